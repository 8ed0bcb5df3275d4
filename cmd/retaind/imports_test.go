package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const modulePrefix = "github.com/retaind/retaind/"

// layersBelow lists the top-level directories that each one may import.
var layersBelow = map[string][]string{
	"policy":   {},
	"disk":     {"policy"},
	"exporter": {"policy"},
	"agent":    {"policy", "disk"},
	"cmd":      {"policy", "disk", "agent", "exporter"},
	"deploy":   {"policy", "exporter"},
}

// coreOrder lists the packages of policy, each of which may import only those before it.
var coreOrder = []string{
	"policy/units", "policy/retention", "policy/bounds", "policy/model", "policy/report",
	"policy/internal/forecast", "policy/internal/scene", "policy/internal/hold", "policy/internal/deadline", "policy/internal/readers",
	"policy/internal/demand", "policy/internal/pressure", "policy/internal/savings", "policy/internal/describe", "policy",
}

var (
	// These write to log dirs, which the sidecar must never be able to do.
	logWriters     = []string{"disk/engine", "disk/rescue", "agent/standalone"}
	logWriterUsers = []string{"cmd", "agent/standalone"}

	saramaUsers = []string{"agent/internal/kafka", "cmd/retaind/internal/demo"}

	impurePackages = []string{"os", "net", "io/fs", "io/ioutil", "path/filepath", "syscall", "log", "math/rand", "crypto/rand", "golang.org/x/sys"}
	clockFunctions = []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
)

func TestImportRules(t *testing.T) {
	source := os.DirFS("../..")
	if _, err := fs.Stat(source, "policy/doc.go"); err != nil {
		t.Fatalf("this is not the module's root: %v", err)
	}
	for _, violation := range importViolations(t, source) {
		t.Error(violation)
	}
}

func TestImportRulesCatchViolations(t *testing.T) {
	own := func(dir string) string { return `import "` + modulePrefix + dir + `"` }
	const sarama = `import "github.com/IBM/sarama"`
	for _, test := range []struct{ file, source, want string }{
		{"policy/a.go", own("disk"), "policy may not import disk"},
		{"disk/segment/a.go", own("agent"), "disk may not import agent"},
		{"agent/a.go", own("exporter"), "agent may not import exporter"},
		{"exporter/a.go", own("disk"), "exporter may not import disk"},
		{"tools/a.go", own("policy"), "tools may not import policy"},
		{"policy/internal/hold/a.go", own("policy/internal/describe"), "comes later"},
		{"policy/internal/new/a.go", own("policy/model"), "comes later"},
		{"disk/a.go", own("policy/report"), "needs only"},
		{"policy/a.go", `import "os"`, "policy is pure"},
		{"policy/units/a.go", `import "net/http"`, "policy is pure"},
		{"policy/a.go", `import "io/fs"`, "policy is pure"},
		{"policy/a.go", `import "time"; var now = time.Now()`, "time.Now"},
		{"policy/a.go", `import clock "time"; var since = clock.Since`, "time.Since"},
		{"policy/a.go", `import . "time"`, "hides"},
		{"agent/a.go", sarama, "sarama"},
		{"agent/internal/kafkatest/a.go", sarama, "sarama"},
		{"agent/a.go", own("disk/engine"), "writes to log dirs"},
		{"disk/a.go", own("disk/rescue"), "writes to log dirs"},
		{"agent/a.go", own("agent/standalone"), "writes to log dirs"},

		{"policy/a.go", `import "time"; var d time.Duration`, ""},
		{"policy/a_test.go", `import "os"`, ""},
		{"agent/internal/kafka/a.go", sarama, ""},
		{"agent/a_test.go", sarama, ""},
		{"agent/a_test.go", own("disk/engine"), ""},
		{"agent/standalone/internal/wire/a.go", own("disk/engine"), ""},
		{"disk/engine/a.go", own("disk/engine/internal/files"), ""},
		{"cmd/retaind/a.go", own("disk/rescue"), ""},
	} {
		got := importViolations(t, fstest.MapFS{test.file: {Data: []byte("package p; " + test.source)}})
		if caught := len(got) > 0; caught != (test.want != "") || caught && !strings.Contains(got[0], test.want) {
			t.Errorf("%s with %s: got %q, want %q", test.file, test.source, got, test.want)
		}
	}
}

// importViolations reads the source itself, so that no build tag hides a file.
// Tests may import anything.
func importViolations(t *testing.T, source fs.FS) []string {
	t.Helper()
	var violations []string
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				return err
			}
			broken := brokenImportRule(path.Dir(name), imported)
			if imported == "time" && isUnder(name, "policy") {
				broken = clockUse(file, spec)
			}
			if broken != "" {
				violations = append(violations, fmt.Sprintf("%s imports %s: %s", name, imported, broken))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return violations
}

// brokenImportRule returns the rule that an import from dir breaks, or "".
func brokenImportRule(dir, imported string) string {
	target, isOwn := strings.CutPrefix(imported, modulePrefix)
	if !isOwn {
		switch {
		case isUnder(dir, "policy") && isUnder(imported, impurePackages...):
			return "policy is pure, with no files, sockets, logs or randomness"
		case isUnder(imported, "github.com/IBM/sarama") && !isUnder(dir, saramaUsers...):
			return "sarama stays behind agent/internal/kafka"
		}
		return ""
	}
	from, _, _ := strings.Cut(dir, "/")
	to, _, _ := strings.Cut(target, "/")
	if from != to && !slices.Contains(layersBelow[from], to) {
		return fmt.Sprintf("%s may not import %s", from, to)
	}
	if from == "policy" && slices.Index(coreOrder, target) >= slices.Index(coreOrder, dir) {
		return target + " comes later in coreOrder, or the package has no place in it"
	}
	if from == "disk" && to == "policy" && slices.Index(coreOrder, target) > slices.Index(coreOrder, "policy/model") {
		return "disk needs only the deletion rule and the model"
	}
	for _, writer := range logWriters {
		if isUnder(target, writer) && !isUnder(dir, writer) && !isUnder(dir, logWriterUsers...) {
			return writer + " writes to log dirs, so only cmd and standalone may import it"
		}
	}
	return ""
}

// clockUse describes a use of the clock through an import of time, or returns "".
func clockUse(file *ast.File, timeImport *ast.ImportSpec) string {
	name := "time"
	if timeImport.Name != nil {
		name = timeImport.Name.Name
	}
	if name == "." {
		return "a dot import hides uses of the clock"
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok && slices.Contains(clockFunctions, selector.Sel.Name) {
			if qualifier, ok := selector.X.(*ast.Ident); ok && qualifier.Name == name {
				return "policy is given the time, and may not use time." + selector.Sel.Name
			}
		}
	}
	return ""
}

// isUnder reports whether name is one of roots, or lies below one.
func isUnder(name string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return name == root || strings.HasPrefix(name, root+"/") })
}
