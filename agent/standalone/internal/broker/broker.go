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

// Broker is a [wire.Handler].
type Broker struct {
	store    *engine.Store
	groups   *group.Coordinator
	settings Settings
	// advertised is zero to tell each client the address that it dialled.
	advertised Endpoint
	log        quiet.Log
	routes     map[kmsg.Key]route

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
	b.routes = b.newRoutes()
	return b, nil
}

// Close stops the background work. It leaves the store open.
func (b *Broker) Close() { b.groups.Close() }

type handler func(context.Context, wire.Request) (wire.Reply, error)

type route struct {
	oldest, newest int16
	handle         handler
}

// newRoutes has a row in docs/standalone.md for each request.
//
// librdkafka infers features from old versions: it compresses only if Produce 0
// is offered, uses lz4 only with FindCoordinator 0, and groups only with the
// first versions of their requests. Fetch starts where v2 batches do.
func (b *Broker) newRoutes() map[kmsg.Key]route {
	return map[kmsg.Key]route{
		kmsg.Produce:                 {0, 13, b.produce},
		kmsg.Fetch:                   {4, 17, b.fetch},
		kmsg.ListOffsets:             {1, 10, plain(b.listOffsets)},
		kmsg.OffsetForLeaderEpoch:    {0, 4, plain(b.offsetForLeaderEpoch)},
		kmsg.InitProducerID:          {0, 5, plain(b.initProducerID)},
		kmsg.Metadata:                {0, 13, addressed(b, b.metadata)},
		kmsg.DescribeCluster:         {0, 2, addressed(b, b.describeCluster)},
		kmsg.FindCoordinator:         {0, 6, addressed(b, b.findCoordinator)},
		kmsg.JoinGroup:               {0, 9, b.timed(b.joinGroup)},
		kmsg.SyncGroup:               {0, 5, b.timed(b.syncGroup)},
		kmsg.Heartbeat:               {0, 4, plain(b.groups.Heartbeat)},
		kmsg.LeaveGroup:              {0, 5, plain(b.groups.Leave)},
		kmsg.ConsumerGroupHeartbeat:  {0, 1, plain(b.refuseConsumerProtocol)},
		kmsg.OffsetCommit:            {2, 9, plain(b.groups.Commit)},
		kmsg.OffsetFetch:             {1, 9, plain(b.groups.Fetch)},
		kmsg.OffsetDelete:            {0, 0, plain(b.groups.DeleteCommits)},
		kmsg.ListGroups:              {0, 5, plain(b.groups.List)},
		kmsg.DescribeGroups:          {0, 6, plain(b.groups.Describe)},
		kmsg.DeleteGroups:            {0, 2, plain(b.groups.Delete)},
		kmsg.CreateTopics:            {0, 7, plain(b.createTopics)},
		kmsg.DeleteTopics:            {0, 6, plain(b.deleteTopics)},
		kmsg.CreatePartitions:        {0, 3, plain(b.createPartitions)},
		kmsg.DeleteRecords:           {0, 2, plain(b.deleteRecords)},
		kmsg.DescribeConfigs:         {0, 4, plain(b.describeConfigs)},
		kmsg.AlterConfigs:            {0, 2, plain(b.alterConfigs)},
		kmsg.IncrementalAlterConfigs: {0, 1, plain(b.incrementalAlterConfigs)},
		kmsg.DescribeLogDirs:         {0, 4, plain(b.describeLogDirs)},
	}
}

// Versions lists what Handle takes.
func (b *Broker) Versions() (versions []kmsg.ApiVersionsResponseApiKey) {
	for key, route := range b.routes {
		versions = append(versions, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: route.oldest, MaxVersion: route.newest})
	}
	return versions
}

// Handle answers a request that Versions lists.
func (b *Broker) Handle(ctx context.Context, request wire.Request) (wire.Reply, error) {
	return b.routes[kmsg.Key(request.Body.Key())].handle(ctx, request)
}

func plain[Q kmsg.Request, A kmsg.Response](answer func(Q) A) handler {
	return func(_ context.Context, request wire.Request) (wire.Reply, error) {
		return wire.Reply{Body: answer(request.Body.(Q))}, nil
	}
}

// addressed is for answers that say where this node is.
func addressed[Q kmsg.Request, A kmsg.Response](b *Broker, answer func(Q, Endpoint) A) handler {
	return func(_ context.Context, request wire.Request) (wire.Reply, error) {
		return wire.Reply{Body: answer(request.Body.(Q), b.endpointFor(request))}, nil
	}
}

// timed is for answers that wait on other clients, for as long as those ask. The
// limit frees the connection of a client that has gone; one that is there asks again.
func (b *Broker) timed(handle handler) handler {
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
