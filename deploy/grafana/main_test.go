package main

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

func TestCommittedDashboardIsCurrent(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("retaind.json"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("retaind.json is not what the code builds (%v): run make dashboard", err)
	}
}

func TestPanelsFillTheGridOnce(t *testing.T) {
	text, err := render()
	if err != nil {
		t.Fatal(err)
	}
	var board struct {
		Panels []struct {
			Title   string
			GridPos struct{ X, Y, W, H int }
		}
	}
	if err := json.Unmarshal(text, &board); err != nil {
		t.Fatal(err)
	}
	const columns = 24
	owners, rows := map[[2]int]string{}, 0
	for _, panel := range board.Panels {
		at := panel.GridPos
		rows = max(rows, at.Y+at.H)
		for cell := range at.W * at.H {
			x, y := at.X+cell%at.W, at.Y+cell/at.W
			if other, taken := owners[[2]int{x, y}]; taken || x >= columns {
				t.Fatalf("%q leaves the grid or overlaps %q", panel.Title, other)
			}
			owners[[2]int{x, y}] = panel.Title
		}
	}
	if rows == 0 || len(owners) != rows*columns {
		t.Errorf("panels cover %d cells of %d", len(owners), rows*columns)
	}
}
