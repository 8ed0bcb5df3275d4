package kafkatest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// OldDumpVersion is fetched for its dump tool alone, which prints an older format.
const OldDumpVersion = "2.7.1"

const fetchTimeout = 5 * time.Minute

const pomTemplate = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>retaind</groupId><artifactId>kafka-jars</artifactId><version>1</version>
  <dependencies>%s</dependencies>
</project>
`

const (
	dependencyTemplate = "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>"
	slf4jSimple        = "org.slf4j:slf4j-simple:1.7.36"
)

// Jars returns the directory that holds a Kafka version's jars, in the user's
// cache. On first use it fetches them with Maven.
func Jars(version string) (string, error) {
	return cachedJars(version, version, "dependency:copy-dependencies", "-DexcludeArtifactIds=slf4j-log4j12,slf4j-reload4j")
}

// TieredJars is Jars for the remote storage of Kafka4's own tests.
func TieredJars() (string, error) {
	return cachedJars(Kafka4+"-tiered", Kafka4, "dependency:copy", "-Dartifact=org.apache.kafka:kafka-storage:"+Kafka4+":jar:test-fixtures")
}

func classPath(version string, tiered bool) (string, error) {
	dir, err := Jars(version)
	if err != nil || !tiered {
		return filepath.Join(dir, "*"), err
	}
	more, err := TieredJars()
	return filepath.Join(dir, "*") + string(filepath.ListSeparator) + filepath.Join(more, "*"), err
}

func cachedJars(name, version string, goal ...string) (string, error) {
	return mavenJars(name, []string{"org.apache.kafka:kafka_2.13:" + version, "org.apache.kafka:kafka-tools:" + version, slf4jSimple}, goal...)
}

// mavenJars takes artifacts as GROUP:ARTIFACT:VERSION.
func mavenJars(name string, artifacts []string, goal ...string) (string, error) {
	var dependencies []byte
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		dependencies = fmt.Appendf(dependencies, dependencyTemplate, parts[0], parts[1], parts[2])
	}
	return cached(name, func(work, jars string) error {
		if err := os.WriteFile(filepath.Join(work, "pom.xml"), fmt.Appendf(nil, pomTemplate, dependencies), 0o644); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		command := exec.CommandContext(ctx, "mvn", append([]string{"-B", "-q", "-DoutputDirectory=" + jars}, goal...)...)
		var output bytes.Buffer
		command.Dir, command.Stdout, command.Stderr = work, &output, &output
		// Maven is short-lived, so the optimising compiler only costs time.
		command.Env = append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "+os.Getenv("MAVEN_OPTS"))
		if err := run(command); err != nil {
			return fmt.Errorf("fetch Kafka %s: %w\n%s", name, err, &output)
		}
		return nil
	})
}

// cached returns the path of a file or directory in the user's cache. If it is
// missing, create makes it as result, with work as a directory for scraps.
func cached(name string, create func(work, result string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "retaind", "kafka", name)
	if exists(path) {
		return path, nil
	}
	return path, createWhole(path, create)
}

// createWhole renames the result into place, so one that exists is whole.
func createWhole(path string, create func(work, result string) error) error {
	parent := filepath.Dir(path)
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	// One at a time, whatever the name: fetches share Maven's repository.
	lock, err := os.Create(filepath.Join(parent, ".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if exists(path) {
		return nil
	}

	work, err := os.MkdirTemp(parent, ".work-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	result := filepath.Join(work, "result")
	if err := create(work, result); err != nil {
		return err
	}
	return os.Rename(result, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
