package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/cmd/retaind/internal/sizing"
)

const (
	sizedTopic    = "size --rate 20MiB/s --partitions 24 --brokers 6 --time 72h "
	sizedBackfill = "--backfill 1TiB --age 30d --write-rate 200MiB/s --read-rate 50MiB/s "
)

func TestSizeAnswers(t *testing.T) {
	for args, want := range map[string][]string{
		// 20 MiB/s for 72 h and 6 min over 24 partitions is 211.2 GiB, and a segment comes on top.
		sizedTopic:                                                      {"The time limit wins", "up to 3d.", "retention.ms=259200000", "retention.bytes=-1", "212GiB", "2.5TiB", "14.9TiB"},
		sizedTopic + "--disk 2TiB":                                      {"The size limit wins", "up to 2d, not 3d", "a disk of 3TiB"},
		sizedTopic + "--disk 3TiB":                                      {"The time limit wins"},
		sizedTopic + "--disk 4TiB":                                      {"The time limit wins", "(73% of 3.4TiB)"},
		sizedTopic + "--skew 2":                                         {"423GiB", "One partition gets 2 times"},
		sizedTopic + "--replicas 1":                                     {"With one replica"},
		sizedTopic + "--disk 2TiB --partition-bytes unlimited":          {"DOES NOT FIT"},
		sizedTopic + "--partitions 025 --consumer-rate 512KiB/s":        {"25 partitions are too few", "40 is the least", "30 would", "suggest 42", "no outage at all"},
		sizedTopic + sizedBackfill + "--disk 8TiB":                      {"NEEDS A PIN: the time limit", "Pinned, it fits", "retaind pin TOPIC --for 20h --max-time 30d20h"},
		sizedTopic + sizedBackfill + "--disk 3.5TiB":                    {"DOES NOT FIT the disks", "room for a pinned backfill of"},
		sizedTopic + sizedBackfill + "--age 0s --partition-bytes 10GiB": {"NEEDS A PIN: the size limit"},
		sizedTopic + "--records 1024 --record-size 1MiB --age 1d --write-rate 1GiB/s --read-rate 1GiB/s": {"The backfill survives", "Backfill of 1GiB"},
	} {
		retaind(t, strings.Fields(args)...).want(t, exitOK, want...)
	}
}

func TestSizeRefuses(t *testing.T) {
	retaind(t, "size").want(t, exitFailed, "--rate is missing", "--brokers is missing", "--time is missing")
	for args, want := range map[string]string{
		"--rate 0": "give the topic's inflow", "--rate 7EiB/s": "over 1EiB", "--brokers 2": "3 replicas need as many", "--partitions 0": "not a count",
		"--brokers 9999999": "from 1 to 1000000", "--skew 25": "the most is 24", "--skew NaN": "1 is even", "--skew 0.5": "1 is even",
		"--time 72": "no unit", "--time 0s": "above 0", "--time unlimited": "grows for ever", "--disk 2T": "ambiguous", "--disk 2000": "no unit: add B, MiB",
		"--reserve 100%": "not a share", "--disk 1GiB --reserve 1GiB": "leaves nothing", "--segment-bytes 2GiB": "below 2GiB",
		"--consumer-rate 1B/s": "over 1000000 partitions", "--topic a;b": "not a topic's name", "--disk=": "--disk is empty",
		"--age 1d": "give the backfill's volume", "--records 5": "--record-size is missing", "--backfill 1TiB": "--age is missing",
		sizedBackfill + "--read-rate 20MiB/s": "never catch up", sizedBackfill + "--write-rate 1B/s": "lifetime", sizedBackfill + "--group a\x1bb": "cannot carry",
	} {
		retaind(t, strings.Fields(sizedTopic+args)...).want(t, exitFailed, want)
	}
}

func TestSizePrintsAPinThatAShellAndPinAccept(t *testing.T) {
	const group = `-bill'ing "$HOME" *`
	printed := func(topic string) []string {
		args := append(strings.Fields(sizedTopic+sizedBackfill+"--disk 8TiB"), "--topic", topic, "--group", group)
		var plan sizing.Plan
		if err := json.Unmarshal([]byte(retaind(t, append(args, "-o", "json")...).stdout), &plan); err != nil {
			t.Fatal(err)
		}
		_, line, _ := strings.Cut(retaind(t, args...).stdout, "  retaind pin ")
		line, _, _ = strings.Cut(line, "\n")
		output, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' retaind pin `+line).Output()
		if words := strings.Split(strings.TrimSpace(string(output)), "\n"); err != nil || !slices.Equal(words, plan.Backfill.Pin) {
			t.Fatalf("the shell read %q as %q, %v; want %q", line, words, err, plan.Backfill.Pin)
		}
		return plan.Backfill.Pin[2:]
	}
	withCluster(t, nil, func(c cluster) {
		pin := []string{"pin", "--bootstrap", c.bootstrap, "--cluster-id", c.id}
		retaind(t, slices.Concat(pin, printed("orders"))...).want(t, exitOK, "orders is pinned until", "-> 30d20h", group)
		retaind(t, slices.Concat(pin, printed("-absent"))...).want(t, exitFailed, "topic", "-absent")
	})
}

func TestSizesPageShowsRealOutput(t *testing.T) {
	page, err := os.ReadFile("../../docs/size.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := strings.Split(string(page), "\n$ retaind ")[1:]
	if len(examples) == 0 {
		t.Fatal("the page has no example")
	}
	for _, example := range examples {
		example, _, _ = strings.Cut(strings.ReplaceAll(example, "\\\n    --backfill", "--backfill"), "```")
		command, output, _ := strings.Cut(example, "\n")
		retaind(t, strings.Fields(command)...).want(t, exitOK, strings.Split(output, "...\n")...)
	}
}
