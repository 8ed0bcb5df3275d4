// Package inspect prints and checks the files of a Kafka log directory. It only
// reads, so it is safe beside a running broker.
package inspect
