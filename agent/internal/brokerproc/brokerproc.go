// Package brokerproc finds the Kafka brokers that run on this host.
package brokerproc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

// mainClasses start a broker or a controller. The second is Confluent's, up to its version 5.
var mainClasses = []string{"kafka.Kafka", "io.confluent.support.metrics.SupportedKafka"}

// Process is a running broker, or a KRaft controller, which only its file tells apart.
type Process struct {
	PID int32
	// ServerProperties is the file that it started with, by a path that reaches
	// it from here. It is empty if the path is relative and the process's working
	// directory is closed to this user.
	ServerProperties string
	// Overrides are the values of --override, which beat the file's. They may be secrets.
	Overrides map[string]string
	// JVMFlags are the flags that start with -X, also those from the environment. A later one wins.
	JVMFlags []string
	// HasUnseenFlags is true if the JVM may have taken more, from a file or an environment that is closed to this user.
	HasUnseenFlags bool
}

// Format prints no override, whatever the verb.
func (p Process) Format(state fmt.State, _ rune) { _, _ = fmt.Fprintf(state, "process %d", p.PID) }

// Find returns the brokers that this user can see, in the order of their ids.
func Find(ctx context.Context) ([]Process, error) {
	pids, err := process.PidsWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list this host's processes: %w", err)
	}
	var brokers []Process
	for _, pid := range pids {
		if broker, ok := inspect(ctx, &process.Process{Pid: pid}); ok {
			brokers = append(brokers, broker)
		}
	}
	return brokers, ctx.Err()
}

func inspect(ctx context.Context, running *process.Process) (Process, bool) {
	// A process that has ended, or is hidden, has no arguments.
	args, _ := running.CmdlineSliceWithContext(ctx)
	main := slices.IndexFunc(args, func(arg string) bool { return slices.Contains(mainClasses, arg) })
	// Wrappers such as sudo and kafka-run-class.sh have the class among their arguments too.
	if main < 1 || main+1 == len(args) || strings.TrimSuffix(filepath.Base(args[0]), ".exe") != "java" {
		return Process{}, false
	}
	broker := Process{PID: running.Pid, Overrides: overrides(args[main+2:])}
	environment, err := running.EnvironWithContext(ctx)
	broker.JVMFlags, broker.HasUnseenFlags = jvmFlags(args[1:main], environment)
	broker.HasUnseenFlags = broker.HasUnseenFlags || err != nil
	if path := args[main+1]; filepath.IsAbs(path) {
		broker.ServerProperties = broker.Reach(path)
	} else if dir, err := running.CwdWithContext(ctx); err == nil {
		broker.ServerProperties = broker.Reach(filepath.Join(dir, path))
	}
	return broker, true
}

// Reach turns an absolute path as the process sees it into one that leads to
// the same file from here. They differ for a broker in another container.
func (p Process) Reach(path string) string {
	inside := filepath.Join(fmt.Sprintf("/proc/%d/root", p.PID), path)
	theirs, err := os.Stat(inside)
	if err != nil {
		return path
	}
	if ours, err := os.Stat(path); err == nil && os.SameFile(ours, theirs) {
		return path
	}
	return inside
}

func overrides(args []string) map[string]string {
	values := map[string]string{}
	for at, arg := range args {
		pair, joined := strings.CutPrefix(arg, "--override=")
		if key, value, ok := strings.Cut(pair, "="); ok && (joined || at > 0 && args[at-1] == "--override") {
			values[key] = value
		}
	}
	return values
}

// jvmFlags leaves out system properties, which may hold passwords.
func jvmFlags(args, environment []string) (flags []string, more bool) {
	variable := func(name string) []string {
		for _, pair := range environment {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return strings.Fields(value)
			}
		}
		return nil
	}
	for _, arg := range slices.Concat(variable("JAVA_TOOL_OPTIONS"), variable("JDK_JAVA_OPTIONS"), args, variable("_JAVA_OPTIONS")) {
		switch {
		case strings.HasPrefix(arg, "@"), strings.HasPrefix(arg, "-XX:VMOptionsFile="), strings.HasPrefix(arg, "-XX:Flags="):
			more = true
		case strings.HasPrefix(arg, "-X"):
			flags = append(flags, arg)
		}
	}
	return flags, more
}
