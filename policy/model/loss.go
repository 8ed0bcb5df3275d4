package model

import "time"

// Loss is a range of offsets that was deleted before a reader had committed it, or that it may have skipped.
type Loss struct {
	Name string `json:"name"`
	TopicPartition
	TopicID    string `json:"topic_id"`
	FromOffset int64  `json:"from_offset"`
	// ToOffset is exclusive.
	ToOffset int64        `json:"to_offset"`
	Evidence LossEvidence `json:"evidence"`
	// At is when the loss was first seen, and UpdatedAt when it last grew.
	At        time.Time `json:"at"`
	UpdatedAt time.Time `json:"updated_at"`
	Reason    string    `json:"reason"`
}

// LossEvidence says how a [Loss] is known.
type LossEvidence string

// The kinds of [LossEvidence].
const (
	// LossSeen: the log start was seen to pass the commit.
	LossSeen LossEvidence = "seen"
	// LossInferred: between two looks the log start passed the reader, and its
	// commit jumped further than its pace explains.
	LossInferred LossEvidence = "inferred"
	// LossOld: the commit was below the log start at first sight, and no rule names the group. It does not page.
	LossOld LossEvidence = "old"
	// LossSkipped: the commit jumped over records that were still there. It is listed apart from the losses.
	LossSkipped LossEvidence = "skipped"
)
