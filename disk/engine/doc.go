// Package engine is the durable store of a single-node broker: topics of
// partitioned logs in Kafka's directory layout and byte formats, with Kafka's
// rules for rolling, retention and compaction.
//
// [Open] takes a data directory and returns a [Store], which has [Topic] values,
// which have [Partition] values. All are safe for concurrent use. There is one
// replica, so the high watermark is the end offset and the leader epoch is 0.
//
// An append is in the operating system's hands when it returns, and so outlives
// the process. It outlives lost power once it is synced: see flush.messages and
// flush.ms. Changes to topics are synced before they return. docs/storage.md has
// the details.
package engine
