package policy

import (
	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
)

// Bounds returns what the last look knew of a partition from the admin API, and where its readers were.
func (m Memory) Bounds(key model.TopicPartition, topicID string) (log bounds.Log, positions []int64) {
	topic := m.topics[key.Topic]
	if !model.SameTopic(topic.ID, topicID) {
		return log, nil
	}
	if past, isKnown := topic.Bounds.Get(key.Partition); isKnown && past != nil {
		log = *past
	}
	return log, topic.Groups.Positions(key.Partition)
}

// LiveGroups names the consumer groups that had commits at the last look.
func (m Memory) LiveGroups() (names []string) {
	for _, topic := range m.topics {
		names = append(names, topic.Groups.Live()...)
	}
	return names
}
