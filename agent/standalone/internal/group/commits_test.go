package group

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/engine"
)

func TestCommitIsStoredInKafkasBytes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.consumer().commit("a", 258, nil)
		const (
			key = "\x00\x01" + "\x00\x01g" + "\x00\x01a" + "\x00\x00\x00\x00"
			// Version, offset, leader epoch, metadata, and the fake clock's 2000-01-01.
			value = "\x00\x03" + "\x00\x00\x00\x00\x00\x00\x01\x02" + "\x00\x00\x00\x00" + "\x00\x00" + "\x00\x00\x00\xdc\x6a\xcf\xac\x00"
		)
		if got := w.disk.records; len(got) != 1 || string(got[0].Key) != key || string(got[0].Value) != value {
			t.Errorf("stored %q", got)
		}
		w.restart()
		w.wantCommit("a", 258)
		w.wantCommit("b", -1)
	})
}

func TestCommitRefusals(t *testing.T) {
	inWorld(t, func(w *world) {
		outsider := w.consumer()
		outsider.commit("missing", 1, kerr.UnknownTopicOrPartition)
		wordy := outsider.commitRequest("a", 1)
		wordy.Topics[0].Partitions[0].Metadata = new(strings.Repeat("m", 17))
		w.wantCode(w.Commit(wordy).Topics[0].Partitions[0].ErrorCode, kerr.OffsetMetadataTooLarge)
		w.wantState(dead, 0)
		w.settle(w.consumer())
		outsider.commit("a", 1, kerr.UnknownMemberID)
	})
}

func TestFullDiskRefusesCommitsButNotMembers(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.consumer()
		c.commit("a", 1, nil)
		w.setFull(true)
		w.settle(c)
		c.commit("a", 2, kerr.CoordinatorNotAvailable)
		w.wantCommit("a", 1)
		w.setFull(false)
		c.commit("a", 2, nil)
	})
}

func TestCommitsGoWithTheirTopic(t *testing.T) {
	for name, deleteTopic := range map[string]func(*world){
		"plainly":          func(w *world) { w.DropTopic("a") },
		"before a crash":   func(w *world) { w.topics = []string{"b"}; w.restart(); w.topics = []string{"a", "b"} },
		"with a full disk": func(w *world) { w.setFull(true); w.DropTopic("a"); w.setFull(false); w.pass(expiryInterval) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.consumer().commit("a", 1, nil)
				w.consumer().commit("b", 2, nil)
				deleteTopic(w)
				w.wantCommit("a", -1)
				w.restart()
				w.wantCommit("a", -1)
				w.wantCommit("b", 2)
			})
		})
	}
}

func TestCommitsExpireOnceUnused(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.consumer()
		c.request.SessionTimeoutMillis = int32(5 * retention.Milliseconds())
		w.settle(c)
		c.commit("a", 1, nil)
		c.commit("b", 2, nil)
		w.pass(2 * retention)
		w.wantCommit("a", 1)
		w.wantCommit("b", -1)

		c.leave()
		w.restart()
		w.pass(retention - time.Second)
		w.wantCommit("a", 1)
		w.pass(time.Second)
		w.wantState(dead, 0)
		w.restart()
		w.wantState(dead, 0)
	})
}

func TestCommitsWithoutMembersExpireOneByOne(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.consumer()
		c.commit("a", 1, nil)
		ownRetention := c.commitRequest("b", 2)
		ownRetention.RetentionTimeMillis = 2 * retention.Milliseconds()
		w.Commit(ownRetention)
		w.restart()
		w.pass(retention)
		w.wantCommit("a", -1)
		w.wantCommit("b", 2)
		w.pass(retention)
		w.wantCommit("b", -1)
	})
}

func TestDeletionSparesWhatIsInUse(t *testing.T) {
	inWorld(t, func(w *world) {
		deleteGroup := func(want *kerr.Error) {
			w.wantCode(w.Delete(&kmsg.DeleteGroupsRequest{Groups: []string{"g"}}).Groups[0].ErrorCode, want)
		}
		deleteGroup(kerr.GroupIDNotFound)
		c := w.consumer()
		w.settle(c)
		for topic, want := range map[string]*kerr.Error{"a": kerr.GroupSubscribedToTopic, "b": nil} {
			c.commit(topic, 1, nil)
			request := &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{
				{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
			}}
			w.wantCode(w.DeleteCommits(request).Topics[0].Partitions[0].ErrorCode, want)
		}
		deleteGroup(kerr.NonEmptyGroup)
		w.restart()
		w.wantCommit("a", 1)
		w.wantCommit("b", -1)
		c.leave()
		deleteGroup(nil)
		w.restart()
		w.wantState(dead, 0)
	})
}

func TestOpenSkipsNewerRecordsAndRefusesBrokenOnes(t *testing.T) {
	for key, wantErr := range map[string]bool{"\x00\x05\x00\x01g": false, "\x00\x01\x00\x09g": true, "\x00": true} {
		store := &memoryStore{records: []engine.KeyValue{{Key: []byte(key), Value: []byte("?")}}}
		c, err := Open(Settings{ExpiryInterval: time.Hour}, store, nil, slog.New(slog.DiscardHandler))
		if (err != nil) != wantErr {
			t.Errorf("key %q: %v", key, err)
		}
		if err == nil {
			c.Close()
		}
	}
}

func TestSettledDropsOutliveLostPower(t *testing.T) {
	inWorld(t, func(w *world) {
		w.consumer().commit("a", 5, nil)
		_ = w.disk.Flush()
		w.setFull(true)
		w.DropTopic("a")
		if w.SettleDrops() == nil {
			w.Fatal("settled on a full disk")
		}
		w.setFull(false)
		if err := w.SettleDrops(); err != nil {
			w.Fatal(err)
		}
		w.Close()
		w.disk.records = w.disk.records[:w.disk.flushed]
		w.restart()
		w.wantCommit("a", -1)
	})
}
