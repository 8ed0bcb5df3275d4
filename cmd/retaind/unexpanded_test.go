package main

import (
	"strings"
	"testing"
)

func TestStandaloneRefusesADataDirThatAShellLeftUnexpanded(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"~/data", "$HOME/data"} {
		options := standaloneOptions{}
		options.log.DataDir = dir
		if err := options.prepare(); err == nil || !strings.Contains(err.Error(), "--data-dir") {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}
