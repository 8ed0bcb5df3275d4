// Grafana writes retaind's dashboard to the file that it is given. `make dashboard` runs it.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: go run ./deploy/grafana FILE")
		os.Exit(2)
	}
	text, err := render()
	if err == nil {
		err = os.WriteFile(os.Args[1], text, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func render() ([]byte, error) {
	board, err := newDashboard().Build()
	if err != nil {
		return nil, fmt.Errorf("build the dashboard: %w", err)
	}
	// Links to a panel go by its id.
	for index, panel := range board.Panels {
		if id := uint32(index + 1); panel.RowPanel != nil {
			panel.RowPanel.Id = id
		} else {
			panel.Panel.Id = &id
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(board)
	return text.Bytes(), err
}
