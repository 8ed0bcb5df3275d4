// Command fetch downloads the Kafka versions that the tests use, so that the
// download does not count against a test's time.
package main

import (
	"fmt"
	"os"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

func main() {
	for _, version := range append(kafkatest.Versions(), kafkatest.OldDumpVersion) {
		dir, err := kafkatest.Jars(version)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Printf("Kafka %s is in %s\n", version, dir)
	}
	if _, err := kafkatest.TieredJars(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
