package broker

import (
	"cmp"

	"github.com/retaind/retaind/disk/engine"
)

// found is a topic that a request names, or why the request cannot have it.
type found struct {
	*engine.Topic
	err error
}

func (b *Broker) byName(name string) found {
	if topic, ok := b.store.Topic(name); ok {
		return found{Topic: topic}
	}
	return found{err: engine.ErrUnknownTopic}
}

// byNameOrID is for requests whose newer versions give only the id.
func (b *Broker) byNameOrID(name string, id engine.TopicID) found {
	if id == (engine.TopicID{}) {
		return b.byName(name)
	}
	if topic, ok := b.store.TopicByID(id); ok {
		return found{Topic: topic}
	}
	return found{err: errUnknownTopicID}
}

// toChange refuses the broker's own topic.
func (f found) toChange() found {
	if f.err == nil && f.Name() == offsetsTopic {
		f.err = errInternalTopic
	}
	return f
}

// unless adds a reason why the request cannot have the topic, which comes before any other.
func (f found) unless(err error) found {
	f.err = cmp.Or(err, f.err)
	return f
}

func (f found) partition(index int32) (*engine.Partition, error) {
	if f.err != nil {
		return nil, f.err
	}
	if partition, ok := f.Partition(index); ok {
		return partition, nil
	}
	return nil, engine.ErrUnknownTopic
}

func (b *Broker) hasPartition(topic string, index int32) bool {
	_, err := b.byName(topic).partition(index)
	return err == nil
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// label is the topic's name for the log, if there is such a topic.
func (f found) label() string {
	if f.Topic == nil {
		return ""
	}
	return f.Name()
}
