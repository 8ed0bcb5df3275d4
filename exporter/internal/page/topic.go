package page

import (
	"errors"
	"net/http"
	"slices"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	overviewPictures = 2
	overviewLanes    = 3
	foldedLanes      = 10
	foldedPartitions = 24
)

// topicDetail is one partition of a topic, and the way to the others.
type topicDetail struct {
	// Problem says why there is no picture.
	Problem    string
	Picture    *picture
	Partitions list[partitionLink]
	// Segments are oldest first, since those go next.
	Segments list[segmentRow]
}

// partitionLink has its worst reader's state, or none if nobody reads it.
type partitionLink struct {
	ID    int32
	State report.State
}

type segmentRow struct {
	report.SegmentExplanation
	Kind segmentKind
	Age  string
}

// worstPictures shows the first partitions that are lost, at risk or held.
func worstPictures(source Source, rows []readerRow, f filter) []picture {
	var pictures []picture
	var asked []model.TopicPartition
	for _, row := range rows {
		isTroubled := row.State != report.StateSafe && row.State != report.StateUnknown && row.Exact
		if !isTroubled || len(asked) == overviewPictures || slices.Contains(asked, row.TopicPartition) {
			continue
		}
		asked = append(asked, row.TopicPartition)
		id := units.Known(int64(row.Partition))
		explanation, err := source.Explain(report.Question{Topic: row.Topic, Partition: id})
		if err != nil || len(explanation.Partitions) == 0 {
			continue // the row still tells all, and links to the reason
		}
		partition := explanation.Partitions[0]
		lanes := lanesOf(query{}, overviewLanes, partition, f)
		// Readers are worst first. The safe ones would push the list of readers off the screen.
		if safe := slices.IndexFunc(lanes.Items, func(x report.Reader) bool { return x.State == report.StateSafe }); safe >= 0 {
			lanes = lanesOf(query{}, safe, partition, f)
		}
		lanes.Link = query{Topic: row.Topic, Partition: id}.link()
		pictures = append(pictures, draw(partition, explanation.At, lanes))
	}
	return pictures
}

func lanesOf(q query, most int, partition report.PartitionExplanation, f filter) list[report.Reader] {
	return fold(q, "lanes", most, partition.Readers, func(x report.Reader) bool { return f.keeps(x.Topic, x.Name) })
}

func detail(source Source, outcome report.Report, q query, f filter) (topic *topicDetail, status int) {
	var links []partitionLink
	linked := map[int32]bool{}
	for _, reader := range outcome.Readers {
		if reader.Topic == q.Topic && !linked[reader.Partition] && f.keepsPartition(reader.TopicPartition, reader.Name) {
			linked[reader.Partition] = true
			links = append(links, partitionLink{reader.Partition, reader.State})
		}
	}
	question := report.Question{Topic: q.Topic, Partition: q.Partition, MaxPartitions: 1}
	if question.Partition.IsUnknown() && len(links) > 0 {
		question.Partition = units.Known(int64(links[0].ID))
	}
	explanation, err := source.Explain(question)
	for _, id := range explanation.LocalPartitions {
		if !linked[id] {
			links = append(links, partitionLink{ID: id})
		}
	}
	topic = &topicDetail{Partitions: fold(q, "partitions", foldedPartitions, links, all)}
	switch {
	case errors.Is(err, policy.ErrNoSuchTopic):
		topic.Problem = err.Error()
		return topic, http.StatusNotFound
	case err != nil:
		topic.Problem = err.Error()
	case len(explanation.Partitions) == 0 || explanation.Partitions[0].Topic != q.Topic:
		// Explain reads "orders-3" as a partition, but the lists here would match nothing.
		topic.Problem = outcome.Scope() + " has no topic of that name"
		return topic, http.StatusNotFound
	default:
		partition := explanation.Partitions[0]
		topic.Picture = new(draw(partition, explanation.At, lanesOf(q, foldedLanes, partition, f)))
		topic.Picture.Detailed = true
		rows := make([]segmentRow, len(partition.Segments))
		for i, segment := range partition.Segments {
			rows[i] = segmentRow{segment, kindOf(partition, segment), age(explanation.At, segment.LargestTimestampMs)}
		}
		topic.Segments = fold(q, "segments", foldedItems, rows, all)
	}
	return topic, http.StatusOK
}
