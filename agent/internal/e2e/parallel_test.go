//go:build realkafka

package e2e

import (
	"flag"
	"testing"
)

// These tests mostly wait, and each broker takes memory, so the number of cores
// is the wrong measure for how many run at once. -parallel still overrides this.
func init() {
	testing.Init()
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
}
