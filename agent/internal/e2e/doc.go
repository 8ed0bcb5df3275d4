// Package e2e holds every test that needs a real Kafka broker.
//
// The tests carry the build tag realkafka, so that a plain "go test ./..." needs
// Go alone. Run them with "make test-kafka". They fail, and never skip, when
// Java is missing.
package e2e
