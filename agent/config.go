// Package agent wires the observer, the policy and the enforcer into the
// daemon. The packages below it serve the other commands.
package agent

import (
	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/login"
)

type (
	// Source is where a configuration comes from: a file, flags, or both.
	Source = config.Source
	// Config is a checked configuration.
	Config = config.Config
	// Reader is an entry of readers.
	Reader = config.Reader
	// Silences are the entries of doctor.silence.
	Silences = config.Silences
	// Strimzi says where the KafkaTopics are.
	Strimzi = config.Strimzi
	// Login says how retaind logs in to Kafka, and holds no secret.
	Login = login.Summary
)

// LoadConfig reads and checks a configuration. Its error lists every problem, one a line.
func LoadConfig(source Source) (*Config, error) {
	return config.Load(config.WithCheckNames(source, doctor.Names()))
}
