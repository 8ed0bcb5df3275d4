package kafkatest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// quickOptions trade peak speed for a quick start and a small heap.
var quickOptions = []string{
	"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
	"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
	"-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.showDateTime=true",
	"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
}

// A jvm is how to run the classes of one Kafka version.
type jvm struct {
	options   []string
	classPath string
}

func newJVM(version string, tiered bool) (jvm, error) {
	path, err := classPath(version, tiered)
	if err != nil || version != Kafka4 {
		// The other versions start too seldom to repay an archive.
		return jvm{quickOptions, path}, err
	}
	archive, err := ClassArchive()
	// What the JVM has to say about an archive would mix with a tool's output.
	return jvm{quickOptions, path}.with("-XX:SharedArchiveFile="+archive, "-Xlog:cds*=off"), err
}

func (j jvm) with(options ...string) jvm {
	return jvm{slices.Concat(j.options, options), j.classPath}
}

func (j jvm) arguments(class string, arguments ...string) []string {
	return slices.Concat(j.options, []string{"-cp", j.classPath, class}, arguments)
}

// run returns the standard output of a class that ends by itself.
func (j jvm) run(class string, arguments ...string) (string, error) {
	return runJava(j.with("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn").arguments(class, arguments...)...)
}

func runJava(arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "java", arguments...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := run(command); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", command, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// JavaOptions make a JVM start quickly whose class path is every file in Jars(version).
func JavaOptions(t testing.TB, version string) []string {
	t.Helper()
	java, err := newJVM(version, false)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Clone(java.options)
}

// ClassArchive returns the file, in the user's cache, that has Kafka4's classes
// ready parsed (AppCDS). That nearly halves the work of starting a broker or a tool.
var ClassArchive = sync.OnceValues(func() (string, error) {
	path, err := classPath(Kafka4, false)
	if err != nil {
		return "", err
	}
	// An archive fits one build of Java only.
	build, err := runJava("--version")
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-%.4x.jsa", Kafka4, sha256.Sum256([]byte(build)))
	return cached(name, func(work, archive string) error {
		return makeArchive(jvm{quickOptions, path}, work, archive)
	})
})

func makeArchive(java jvm, work, archive string) error {
	if err := listClassesInUse(java, work); err != nil {
		return err
	}
	lists, err := filepath.Glob(filepath.Join(work, "*.classes"))
	if err != nil {
		return err
	}
	var merged bytes.Buffer
	seen := map[string]bool{}
	for _, list := range lists {
		text, err := os.ReadFile(list)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(text)) {
			entry, _, _ := strings.Cut(strings.TrimSpace(line), " id: ") // the lists' numbers would clash
			if !seen[entry] {
				seen[entry] = true
				fmt.Fprintln(&merged, entry)
			}
		}
	}
	list := filepath.Join(work, "merged")
	if err := os.WriteFile(list, merged.Bytes(), 0o644); err != nil {
		return err
	}
	dump := java.with("-Xshare:dump", "-XX:SharedClassListFile="+list, "-XX:SharedArchiveFile="+archive)
	_, err = runJava(append(dump.options, "-cp", dump.classPath)...)
	return err
}

// listClassesInUse gives a broker and the tools some work, and has each list the classes that it loads.
func listClassesInUse(java jvm, dir string) error {
	listing := func(name string) string { return "-XX:DumpLoadedClassList=" + filepath.Join(dir, name+".classes") }
	cluster, err := launch(java, Config{Version: Kafka4, JavaOptions: []string{listing("broker")}})
	if err != nil {
		return err
	}
	defer cluster.Close()
	broker := cluster.Brokers[0]
	server := []string{"--bootstrap-server", broker.Address}
	for _, tool := range []struct {
		name, flags string
		target      []string
	}{
		{"kafka-producer-perf-test", "--topic t --num-records 1 --record-size 1 --throughput -1", server},
		{"kafka-console-consumer", "--topic t --group g --from-beginning --max-messages 1", server},
		{"kafka-consumer-groups", "--describe --group g", server},
		{"kafka-configs", "--alter --topic t --add-config retention.ms=-1", server},
		{"kafka-dump-log", "--print-data-log --files", []string{filepath.Join(broker.LogDirs[0], "t-0", "00000000000000000000.log")}},
	} {
		arguments := append(strings.Fields(tool.flags), tool.target...)
		if _, err := java.with(listing(tool.name)).run(cluster.toolClass(tool.name), arguments...); err != nil {
			return err
		}
	}
	return broker.server.stop() // a killed one may leave half a line
}
