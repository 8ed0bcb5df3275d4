// Package policy works out what Kafka deletes when, who still needs it, and
// what to do about it.
//
// It is pure: no clock, file or socket. [Evaluate] takes a [Snapshot], the
// [Rules] and the time, and returns a [Report] and the [Memory] to pass in with
// the next snapshot. Every verdict and action carries its reason in words.
package policy
