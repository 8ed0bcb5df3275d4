package policy

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func explainedWorld(t *testing.T) *world {
	w := newWorld(t)
	for _, age := range []time.Duration{30 * time.Hour, 20 * time.Hour, -time.Hour} {
		w.produce(10, w.now.Add(-age))
	}
	w.produce(5, w.now.Add(-25*time.Hour))
	w.commits[testGroup] = 4
	w.run(3 * time.Minute)
	return w
}

func TestExplainAgreesWithTheReport(t *testing.T) {
	w := explainedWorld(t)
	snapshot := w.snapshot()
	status, _ := Evaluate(snapshot, w.rules, w.now, w.memory)
	explanation, err := Explain(snapshot, w.rules, w.now, w.memory, report.Question{Topic: "orders-0"})
	if err != nil {
		t.Fatal(err)
	}
	partition := explanation.Partitions[0]
	if !reflect.DeepEqual(partition.Readers, status.Readers) || partition.Segments[0].DeletableInSeconds != status.Readers[0].MarginSeconds {
		t.Errorf("explained %+v, reported %+v", partition, status.Readers)
	}
	wantText(t, partition.Segments[0].Reason, "1d6h old", "retention.ms=2d, inherited from log.retention.hours")
	wantText(t, partition.Segments[2].Reason, "in the future")
	wantText(t, partition.Segments[3].Reason, "waits for an earlier segment")
}

func TestPreviewNamesWhatALowerSettingCosts(t *testing.T) {
	w := explainedWorld(t)
	explanation, err := Explain(w.snapshot(), w.rules, w.now, w.memory, report.Question{Topic: testTopic, Set: []string{"retention.ms=12h"}})
	if err != nil {
		t.Fatal(err)
	}
	want := &report.Preview{Segments: 2, Bytes: 20 * recordBytes, Losses: []model.PreviewLoss{{Name: testGroup, FromOffset: 4, ToOffset: 20}}}
	if partition := explanation.Partitions[0]; !reflect.DeepEqual(partition.Preview, want) || !partition.Segments[1].DeletableNow || partition.Segments[3].DeletableNow {
		t.Errorf("got %+v with preview %+v", partition, partition.Preview)
	}
}

func TestBadQuestions(t *testing.T) {
	w := explainedWorld(t)
	for _, test := range []struct {
		question report.Question
		want     error
	}{
		{report.Question{Topic: "payments"}, ErrNoSuchTopic},
		{report.Question{Topic: "orders-7"}, ErrNoSuchTopic},
		{report.Question{Topic: testTopic, Set: []string{"retention=1"}}, ErrBadQuestion},
	} {
		if _, err := Explain(w.snapshot(), w.rules, w.now, w.memory, test.question); !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v, want %v", test.question, err, test.want)
		}
	}
}

func TestBaselineStartMarksWhatAHoldKeeps(t *testing.T) {
	w := stalledWorld(t)
	explain := func() report.PartitionExplanation {
		explanation, err := Explain(w.snapshot(), w.rules, w.now, w.memory, report.Question{Topic: testTopic})
		if err != nil {
			t.Fatal(err)
		}
		return explanation.Partitions[0]
	}
	w.run(day)
	if partition := explain(); partition.BaselineStartOffset != 0 {
		t.Errorf("the baseline starts at %d before anything is old", partition.BaselineStartOffset)
	}
	w.run(2 * day)
	partition, heldBytes := explain(), int64(0)
	for _, segment := range partition.Segments {
		held, old := segment.EndOffset <= partition.BaselineStartOffset, w.now.Sub(time.UnixMilli(segment.LargestTimestampMs)) > 2*day
		if held != old {
			t.Errorf("%+v is on the wrong side of %d", segment, partition.BaselineStartOffset)
		}
		if held {
			heldBytes += segment.Bytes
		}
	}
	if w.look(); heldBytes == 0 || heldBytes != w.report.Disks[0].HeldBytes {
		t.Errorf("%d bytes are below the baseline's start, and the disk has %d held", heldBytes, w.report.Disks[0].HeldBytes)
	}
}

func TestALimitedAnswerNamesEveryPartition(t *testing.T) {
	w := explainedWorld(t)
	snapshot := w.snapshot()
	topic, replica := snapshot.Topics[testTopic], snapshot.LogDirs[0].Replicas[0]
	replica.Partition = 1
	topic.Partitions = append(topic.Partitions, model.Partition{ID: 1, Local: true})
	snapshot.Topics[testTopic], snapshot.LogDirs[0].Replicas = topic, append(snapshot.LogDirs[0].Replicas, replica)
	explanation, err := Explain(snapshot, w.rules, w.now, w.memory, report.Question{Topic: testTopic, MaxPartitions: 1})
	if err != nil || len(explanation.Partitions) != 1 || !reflect.DeepEqual(explanation.LocalPartitions, []int32{0, 1}) {
		t.Errorf("got %+v, %v", explanation, err)
	}
}
