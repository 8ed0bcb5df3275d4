package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/cmd/retaind/internal/sizing"
	"github.com/retaind/retaind/policy/units"
)

var backfillFlags = []string{"backfill", "records", "record-size", "age", "write-rate", "read-rate", "group"}

func newSizeCommand() *cobra.Command {
	var output outputFlags
	command := &cobra.Command{
		Use:   "size --rate RATE --partitions N --brokers N --time DURATION",
		Short: "Work out a topic's retention settings and disk use before it exists",
		Long: `Give the settings for a topic, its peak on disk, the limit that deletes first and
the longest consumer outage that it survives. It can also suggest a partition
count, and say whether a backfill survives and fits. It needs no config and no broker.

Exit status: 0 with an answer, whatever it is; 2 if the input is wrong.`,
		Example: `  retaind size --rate 20MiB/s --partitions 24 --replicas 3 --brokers 6 --time 72h --disk 2TiB
  retaind size --rate 200MB/s --producer-rate 10MB/s --consumer-rate 5MB/s --brokers 6 --time 1d
  retaind size --topic orders --rate 2MiB/s --partitions 24 --brokers 6 --time 7d --disk 2TiB \
    --backfill 1TiB --age 30d --write-rate 200MiB/s --read-rate 50MiB/s --group billing`,
		Args:    noArguments,
		PreRunE: refuseEmptyFlags,
		RunE: func(command *cobra.Command, _ []string) error {
			request, err := sizeRequest(command)
			if err != nil {
				return err
			}
			plan, err := sizing.New(request)
			if err != nil {
				return err
			}
			return show(command, output, plan, func(page *render.Page) { page.Size(plan) })
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	// Counts are text too: pflag would read 024 as octal.
	for _, flag := range [][3]string{
		{"rate", "", "the topic's inflow as stored, one copy: a `RATE` such as 20MiB/s or 500GB/d"},
		{"partitions", "", "`N` partitions; if left out, the suggested count"},
		{"replicas", "3", "`N` replicas of each partition"},
		{"brokers", "", "`N` brokers (required)"},
		{"time", "", "keep data for `DURATION`, or unlimited (required)"},
		{"partition-bytes", "", "retention.bytes: a `SIZE` or unlimited; if left out, chosen from --disk"},
		{"disk", "", "the `SIZE` that each broker has for this topic"},
		{"reserve", "15%", "the `SHARE` or size of --disk that stays free"},
		{"skew", "1", "the busiest partition's inflow over the average, a `FACTOR`"},
		{"producer-rate", "", "the `RATE` at which one partition can be written"},
		{"consumer-rate", "", "the `RATE` at which one partition can be consumed"},
		{"segment-bytes", "", "segment.bytes, a `SIZE`; if left out, chosen"},
		{"segment-time", "", "segment.ms, a `DURATION`; if left out, chosen"},
		{"check-interval", "5m", "the brokers' log.retention.check.interval.ms, a `DURATION`"},
		{"delete-delay", "1m", "the brokers' log.segment.delete.delay.ms, a `DURATION`"},
		{"topic", "TOPIC", "the topic's `NAME` in the printed commands"},
		{"backfill", "", "the `SIZE` of a backfill as stored, one copy"},
		{"records", "", "`N` records to backfill, in place of --backfill"},
		{"record-size", "", "the stored `SIZE` of each of --records"},
		{"age", "", "the age of the backfill's oldest timestamp, a `DURATION`; 0s if stamped when written"},
		{"write-rate", "", "the `RATE` at which the backfill is written, on top of --rate"},
		{"read-rate", "", "the `RATE` at which its consumer group reads the whole topic"},
		{"group", "", "the backfill's consumer `GROUP`, for the pin's --until-group"},
	} {
		flags.String(flag[0], flag[1], flag[2])
	}
	output.register(command)
	return command
}

// sizeFlags gathers the mistakes in all flags, so that one run shows them all.
type sizeFlags struct {
	*pflag.FlagSet
	err error
}

func (f *sizeFlags) text(name string) string { return f.Lookup(name).Value.String() }

func (f *sizeFlags) refuse(format string, args ...any) {
	f.err = errors.Join(f.err, fmt.Errorf(format, args...))
}

func (f *sizeFlags) require(name, example string) {
	if !f.Changed(name) {
		f.refuse("--%s is missing, as in --%s %s", name, name, example)
	}
}

// sizeFlag reads a flag, and returns 0 if it is left out.
func sizeFlag[T ~int64 | float64](flags *sizeFlags, name string, parse func(string) (T, error)) T {
	if flags.text(name) == "" {
		return 0
	}
	value, err := parse(flags.text(name))
	if err != nil {
		flags.refuse("--%s: %w", name, err)
	}
	return value
}

func aboveZero[T ~int64 | float64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value <= 0 {
			return 0, fmt.Errorf("%q must be above 0", text)
		}
		return value, err
	}
}

func orUnlimited[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if strings.EqualFold(text, noCeiling) || text == "-1" {
			return sizing.Unlimited, nil
		}
		return parse(text)
	}
}

func parseSizeCount(text string) (int64, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 1 {
		return 0, fmt.Errorf("%q is not a count: write digits only, from 1 up", text)
	}
	return count, nil
}

func parseSkew(text string) (float64, error) {
	skew, err := strconv.ParseFloat(strings.TrimSuffix(text, "x"), 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a factor: write the busiest partition's inflow over the average, such as 2.5", text)
	}
	return skew, nil
}

func parseReserveShare(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(percent >= 0 && percent < 100) {
		return 0, fmt.Errorf("%q is not a share: write one from 0%% to 99%%, or a size", text)
	}
	return percent / 100, nil
}

// parseSizeWithUnit refuses "--disk 2000" and "--reserve 15", which are seldom meant as bytes.
func parseSizeWithUnit(text string) (int64, error) {
	if bytes, err := strconv.ParseFloat(text, 64); err == nil && bytes > 0 && bytes < 1<<20 {
		return 0, fmt.Errorf("%q has no unit: add B, MiB, GiB or TiB", text)
	}
	return units.ParseBytes(text)
}

func sizeRequest(command *cobra.Command) (sizing.Request, error) {
	flags := &sizeFlags{FlagSet: command.Flags()}
	rate, bytes, duration := aboveZero(sizing.ParseRate), aboveZero(parseSizeWithUnit), aboveZero(units.ParseDuration)
	hasBackfill := slices.ContainsFunc(backfillFlags, flags.Changed)
	if !hasBackfill {
		flags.require("rate", "20MiB/s")
	}
	flags.require("brokers", "6")
	flags.require("time", "72h")
	request := sizing.Request{
		Topic:          flags.text("topic"),
		Rate:           sizeFlag(flags, "rate", sizing.ParseRate),
		Partitions:     sizeFlag(flags, "partitions", parseSizeCount),
		Replicas:       sizeFlag(flags, "replicas", parseSizeCount),
		Brokers:        sizeFlag(flags, "brokers", parseSizeCount),
		Skew:           sizeFlag(flags, "skew", parseSkew),
		ProducerRate:   sizeFlag(flags, "producer-rate", rate),
		ConsumerRate:   sizeFlag(flags, "consumer-rate", rate),
		Time:           sizeFlag(flags, "time", orUnlimited(duration)),
		PartitionBytes: sizeFlag(flags, "partition-bytes", orUnlimited(bytes)),
		SegmentBytes:   sizeFlag(flags, "segment-bytes", bytes),
		SegmentTime:    sizeFlag(flags, "segment-time", duration),
		CheckInterval:  sizeFlag(flags, "check-interval", duration),
		DeleteDelay:    sizeFlag(flags, "delete-delay", units.ParseDuration),
		DiskBytes:      sizeFlag(flags, "disk", bytes),
	}
	if strings.HasSuffix(flags.text("reserve"), "%") {
		request.ReserveShare = sizeFlag(flags, "reserve", parseReserveShare)
	} else {
		request.ReserveBytes = sizeFlag(flags, "reserve", parseSizeWithUnit)
	}
	if err := oneTopic(command, []string{request.Topic}); err != nil {
		flags.refuse("--topic: %w", err)
	}
	if hasBackfill {
		request.Backfill = flags.backfill()
	}
	return request, flags.err
}

func (f *sizeFlags) backfill() *sizing.BackfillRequest {
	switch byRecords := f.Changed("records") || f.Changed("record-size"); {
	case byRecords == f.Changed("backfill"):
		f.refuse("give the backfill's volume once: as --backfill 1TiB, or as --records with --record-size")
	case byRecords:
		f.require("records", "500000000")
		f.require("record-size", "1KiB")
	}
	f.require("age", "30d")
	f.require("write-rate", "200MiB/s")
	f.require("read-rate", "50MiB/s")
	group := f.text("group")
	if render.Printable(group) != group {
		f.refuse("--group %q has characters that a printed command cannot carry: leave it out, and give it to pin yourself", group)
	}
	records, recordBytes := sizeFlag(f, "records", parseSizeCount), sizeFlag(f, "record-size", aboveZero(units.ParseBytes))
	return &sizing.BackfillRequest{
		Bytes:     float64(sizeFlag(f, "backfill", aboveZero(parseSizeWithUnit))) + float64(records)*float64(recordBytes),
		Age:       sizeFlag(f, "age", units.ParseDuration),
		WriteRate: sizeFlag(f, "write-rate", aboveZero(sizing.ParseRate)),
		ReadRate:  sizeFlag(f, "read-rate", aboveZero(sizing.ParseRate)),
		Group:     group,
	}
}
