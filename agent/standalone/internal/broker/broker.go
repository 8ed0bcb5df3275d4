// Package broker answers Kafka's requests from the engine, as a cluster of one node.
package broker

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/group"
	"github.com/retaind/retaind/agent/standalone/internal/quiet"
	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

// leaderEpoch never changes, as there is no other node to lead.
const leaderEpoch = 0

// Broker has the [wire.Routes] of a node.
type Broker struct {
	store    *engine.Store
	groups   *group.Coordinator
	settings Settings
	// advertised is zero to tell each client the address that it dialled.
	advertised Endpoint
	log        quiet.Log

	// topicsMu keeps a topic's name from being used again before its commits are gone.
	topicsMu sync.Mutex
}

// Open loads the groups from store.
func Open(store *engine.Store, settings Settings, advertised Endpoint, log *slog.Logger) (*Broker, error) {
	b := &Broker{store: store, settings: settings, advertised: advertised, log: quiet.Log{To: log}}
	commits, err := b.openCommitLog()
	if err == nil {
		b.groups, err = group.Open(settings.groups, commits, b.hasPartition, log)
	}
	if err != nil {
		return nil, fmt.Errorf("load the consumer groups from %s in %s: %w", offsetsTopic, store.Dir(), err)
	}
	b.warnOfCommitsPastTheEnd()
	return b, nil
}

// Close stops the background work. It leaves the store open.
func (b *Broker) Close() { b.groups.Close() }

// Routes has a row in docs/standalone.md for each request.
//
// librdkafka infers features from old versions: it compresses only if Produce 0
// is offered, uses lz4 only with FindCoordinator 0, and groups only with the
// first versions of their requests. Fetch starts where v2 batches do.
func (b *Broker) Routes() wire.Routes {
	offer := func(oldest, newest int16, handle wire.Handler) wire.Route {
		return wire.Route{Oldest: oldest, Newest: newest, Handle: handle}
	}
	return wire.Routes{
		kmsg.Produce:                 offer(0, 13, b.produce),
		kmsg.Fetch:                   offer(4, 17, b.fetch),
		kmsg.ListOffsets:             offer(1, 10, plain(b.listOffsets)),
		kmsg.OffsetForLeaderEpoch:    offer(0, 4, plain(b.offsetForLeaderEpoch)),
		kmsg.InitProducerID:          offer(0, 5, plain(b.initProducerID)),
		kmsg.Metadata:                offer(0, 13, addressed(b, b.metadata)),
		kmsg.DescribeCluster:         offer(0, 2, addressed(b, b.describeCluster)),
		kmsg.FindCoordinator:         offer(0, 6, addressed(b, b.findCoordinator)),
		kmsg.JoinGroup:               offer(0, 9, b.timed(b.joinGroup)),
		kmsg.SyncGroup:               offer(0, 5, b.timed(b.syncGroup)),
		kmsg.Heartbeat:               offer(0, 4, plain(b.groups.Heartbeat)),
		kmsg.LeaveGroup:              offer(0, 5, plain(b.groups.Leave)),
		kmsg.ConsumerGroupHeartbeat:  offer(0, 1, plain(b.refuseConsumerProtocol)),
		kmsg.OffsetCommit:            offer(2, 9, plain(b.groups.Commit)),
		kmsg.OffsetFetch:             offer(1, 9, plain(b.groups.Fetch)),
		kmsg.OffsetDelete:            offer(0, 0, plain(b.groups.DeleteCommits)),
		kmsg.ListGroups:              offer(0, 5, plain(b.groups.List)),
		kmsg.DescribeGroups:          offer(0, 6, plain(b.groups.Describe)),
		kmsg.DeleteGroups:            offer(0, 2, plain(b.groups.Delete)),
		kmsg.CreateTopics:            offer(0, 7, plain(b.createTopics)),
		kmsg.DeleteTopics:            offer(0, 6, plain(b.deleteTopics)),
		kmsg.CreatePartitions:        offer(0, 3, plain(b.createPartitions)),
		kmsg.DeleteRecords:           offer(0, 2, plain(b.deleteRecords)),
		kmsg.DescribeConfigs:         offer(0, 4, plain(b.describeConfigs)),
		kmsg.AlterConfigs:            offer(0, 2, plain(b.alterConfigs)),
		kmsg.IncrementalAlterConfigs: offer(0, 1, plain(b.incrementalAlterConfigs)),
		kmsg.DescribeLogDirs:         offer(0, 4, plain(b.describeLogDirs)),
	}
}

func plain[Q kmsg.Request, A kmsg.Response](answer func(Q) A) wire.Handler {
	return func(_ context.Context, request wire.Request) (wire.Reply, error) {
		return wire.Reply{Body: answer(request.Body.(Q))}, nil
	}
}

// addressed is for answers that say where this node is.
func addressed[Q kmsg.Request, A kmsg.Response](b *Broker, answer func(Q, Endpoint) A) wire.Handler {
	return func(_ context.Context, request wire.Request) (wire.Reply, error) {
		return wire.Reply{Body: answer(request.Body.(Q), b.endpointFor(request))}, nil
	}
}

// timed is for answers that wait on other clients, for as long as those ask. The
// limit frees the connection of a client that has gone; one that is there asks again.
func (b *Broker) timed(handle wire.Handler) wire.Handler {
	return func(ctx context.Context, request wire.Request) (wire.Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, b.settings.Limits.Idle)
		defer cancel()
		return handle(ctx, request)
	}
}

func (b *Broker) joinGroup(ctx context.Context, request wire.Request) (wire.Reply, error) {
	client := group.Client{ID: request.ClientID, Host: "/" + endpointOf(request.Remote).Host}
	return wire.Reply{Body: b.groups.Join(ctx, client, request.Body.(*kmsg.JoinGroupRequest))}, nil
}

func (b *Broker) syncGroup(ctx context.Context, request wire.Request) (wire.Reply, error) {
	return wire.Reply{Body: b.groups.Sync(ctx, request.Body.(*kmsg.SyncGroupRequest))}, nil
}

// Endpoint is where clients reach this node.
type Endpoint struct {
	Host string
	Port int32
}

func endpointOf(address net.Addr) Endpoint {
	tcp := address.(*net.TCPAddr)
	return Endpoint{tcp.IP.String(), int32(tcp.Port)}
}

// endpointFor spares retaind on this host the advertised address, which behind a
// port mapping may work only from outside.
func (b *Broker) endpointFor(request wire.Request) Endpoint {
	const ownClientID = "retaind"
	dialled := endpointOf(request.Local)
	if b.advertised == (Endpoint{}) || request.ClientID == ownClientID && endpointOf(request.Remote).Host == dialled.Host {
		return dialled
	}
	return b.advertised
}
