package observe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
)

const strayNote = "records in " + ledger.Topic + " that are not retaind's, and are ignored: "

// noteLedgerHealth replaces what an earlier reading of the same look has noted.
func (o *Observer) noteLedgerHealth(view *View) {
	view.LedgerUnreadable, view.LedgerFragile = "", fragility(view.Cluster)
	if unreadable := o.Ledger.Unreadable(); len(unreadable) > 0 {
		view.LedgerUnreadable = fmt.Sprintf("records in %s are not understood: %s. "+
			"If a later retaind wrote them, upgrade this one; otherwise erase each key with a tombstone", ledger.Topic, unreadable)
		view.NoRelease = view.LedgerUnreadable
	}
	view.Notes = slices.DeleteFunc(view.Notes, func(note string) bool { return strings.HasPrefix(note, strayNote) })
	if strays := o.Ledger.Strays(); len(strays) > 0 {
		view.Notes = append(view.Notes, strayNote+strays.String())
	}
}

// fragility is empty unless the ledger has fewer replicas than it would get if it were created now.
func fragility(cluster kafka.Cluster) string {
	index := slices.IndexFunc(cluster.Topics, func(topic kafka.Topic) bool { return topic.Name == ledger.Topic })
	if index < 0 || len(cluster.Topics[index].Partitions) == 0 {
		return ""
	}
	replicas := cluster.Topics[index].Partitions[0].Replicas
	others := slices.DeleteFunc(slices.Clone(cluster.Brokers), func(id int32) bool { return slices.Contains(replicas, id) })
	wanted := ledger.ReplicasFor(len(replicas) + len(others))
	if len(replicas) == 0 || len(replicas) >= wanted {
		return ""
	}
	var ids []string
	for _, id := range slices.Concat(replicas, others)[:wanted] {
		ids = append(ids, strconv.Itoa(int(id)))
	}
	plan := fmt.Sprintf(`{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":[%s]}]}`, ledger.Topic, strings.Join(ids, ","))
	fix := fmt.Sprintf("the ledger %s has %d of the %d replicas that it should have, and no hold can be taken or released without it. "+
		"Save %s as ledger.json, and run `kafka-reassign-partitions.sh --bootstrap-server BROKER --execute --reassignment-json-file ledger.json`",
		ledger.Topic, len(replicas), wanted, plan)
	if least := ledger.MinInSyncFor(wanted); least > ledger.MinInSyncFor(len(replicas)) {
		fix += fmt.Sprintf(". Then set the topic's min.insync.replicas to %d", least)
	}
	return fix
}
