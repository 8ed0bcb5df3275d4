package agent

import "github.com/retaind/retaind/agent/internal/traffic"

type (
	// DemoStream is a topic with a producer and a consumer group that count its records.
	DemoStream = traffic.Stream
	// DemoOptions describe a DemoStream.
	DemoOptions = traffic.Options
)

// OpenDemoStream creates a topic and its clients, for `retaind demo`.
func OpenDemoStream(options DemoOptions) (*DemoStream, error) { return traffic.Open(options) }
