package source

import (
	"errors"
	"math"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// mirrorTrails is how long a running mirror may keep its progress to itself: the defaults of offset.flush.interval.ms and offset.flush.timeout.ms.
const mirrorTrails = 65 * time.Second

var errNotMirrorOffset = errors.New("an offset is not in MirrorMaker's form")

// mirrorPartition is the key under which a MirrorSourceConnector saves an offset. Other connectors' keys lack some of it.
type mirrorPartition struct {
	Cluster   string `json:"cluster"`
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
}

func (p mirrorPartition) isWhole() bool {
	return p.Cluster != "" && isTopicName(p.Topic) && p.Partition != nil && *p.Partition >= 0
}

func (p mirrorPartition) key() model.TopicPartition {
	return model.TopicPartition{Topic: p.Topic, Partition: *p.Partition}
}

// mirrorOffset is that of the last record copied.
type mirrorOffset struct {
	Offset *int64 `json:"offset"`
}

func (o mirrorOffset) next() (int64, error) {
	switch {
	case o.Offset == nil || *o.Offset == math.MaxInt64:
		return 0, errNotMirrorOffset
	case *o.Offset < 0:
		return -1, nil // it starts from the log start
	}
	return *o.Offset + 1, nil
}

func trailsIf(mayBeRunning bool) time.Duration {
	if mayBeRunning {
		return mirrorTrails
	}
	return 0
}
