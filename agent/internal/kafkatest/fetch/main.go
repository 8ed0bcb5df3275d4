// Command fetch downloads the Kafka versions that the tests use and archives
// their classes, so that neither counts against a test's time.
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
	for _, prepare := range []func() (string, error){kafkatest.TieredJars, kafkatest.ClassArchive} {
		if _, err := prepare(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}
