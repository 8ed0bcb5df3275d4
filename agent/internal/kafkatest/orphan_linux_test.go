package kafkatest

import (
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestChildDiesWithTheTests(t *testing.T) {
	const asParent = "KAFKATEST_EXIT_WITH_A_CHILD"
	if os.Getenv(asParent) != "" {
		child := exec.Command("sleep", "60")
		child.Stdout = os.Stdout
		if _, err := spawn(child); err != nil {
			t.Fatal(err)
		}
		return
	}

	// The pipe ends only when the parent and its child are both gone.
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdout = append(os.Environ(), asParent+"=1"), writer
	err = parent.Run()
	writer.Close()
	if err != nil {
		t.Fatal(err)
	}
	if err := reader.SetReadDeadline(time.Now().Add(20 * time.Second)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the child outlived its parent: %v", err)
	}
}
