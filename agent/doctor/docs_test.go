package doctor

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the list of checks in docs/doctor.md")

const (
	manualPath = "../../docs/doctor.md"
	listMarker = "<!-- The rest is written by: go test ./agent/doctor -run Manual -update -->\n"
)

func listOfChecks() string {
	var list strings.Builder
	family := ""
	for _, check := range Checks() {
		if FamilyOf(check.ID) != family {
			family = FamilyOf(check.ID)
			fmt.Fprintf(&list, "\n### %s\n\n", family)
		}
		// Later sentences grade the finding, and are left to doctor --list.
		firesWhen, _, _ := strings.Cut(check.Summary, ". ")
		fmt.Fprintf(&list, "- `%s`: %s.\n", check.ID, strings.TrimSuffix(firesWhen, "."))
	}
	return list.String()
}

func TestManualListsEveryCheck(t *testing.T) {
	manual, err := os.ReadFile(manualPath)
	if err != nil {
		t.Fatal(err)
	}
	prose, list, marked := strings.Cut(string(manual), listMarker)
	switch {
	case !marked:
		t.Fatalf("%s lacks the line %s", manualPath, listMarker)
	case *update:
		if err := os.WriteFile(manualPath, []byte(prose+listMarker+listOfChecks()), 0o644); err != nil {
			t.Fatal(err)
		}
	case list != listOfChecks():
		t.Errorf("the list in %s is out of date: run go test ./agent/doctor -run Manual -update", manualPath)
	}
}
