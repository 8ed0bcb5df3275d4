//go:build linux || darwin

package rescue

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNoFlagTakesWhatAVendorHasTiered(t *testing.T) {
	const enabled = "confluent.tier.enable=true"
	withoutMetadata := func(r *rig) { r.must(os.RemoveAll(filepath.Join(r.dir, metadataDirName))) }
	for name, test := range map[string]struct {
		serverLine string
		change     func(*rig)
	}{
		"topic":           {"", func(r *rig) { r.set(topicResource, "orders", enabled) }},
		"dynamic default": {"", func(r *rig) { r.set(brokerResource, "", enabled) }},
		"broker":          {enabled, func(*rig) {}},
		"under ZooKeeper": {enabled, withoutMetadata},
		"file":            {"", func(r *rig) { r.write(fileName("orders-0", 0, ".tierstate"), nil) }},
		"file after opting out": {"", func(r *rig) {
			r.set(topicResource, "orders", "confluent.tier.enable=false")
			r.write(fileName("orders-0", 0, ".tierstate.adler"), nil)
		}},
		"nothing but the file": {"", func(r *rig) {
			withoutMetadata(r)
			r.server = nil
			r.write(fileName("orders-0", 0, ".tierstate"), nil)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.serverLine)
			r.voters(1)
			r.topic("orders")
			r.partition("orders", nil, yesterday, now, now)
			test.change(r)
			wantText(t, r.takes(Request{Topics: orders, AcceptLoss: true, AssumePlain: true}), "it is tiered (")
		})
	}
}

func TestATopicMayOptOutOfTheBrokersTiering(t *testing.T) {
	r := newRig(t, "confluent.tier.enable=true")
	r.voters(1)
	r.topic("orders", "confluent.tier.enable=false")
	r.partition("orders", nil, yesterday, now)
	r.takes(Request{}, "orders-0 expired 10")
}
