package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/disk/inspect"
)

type dumpFlags struct {
	options                  inspect.DumpOptions
	output                   outputFlags
	compat                   choice
	files                    []string
	keyDecoder, valueDecoder string
	topics                   [len(topicDecoders)]bool
	maxBytes, toOffset       int64
	since                    string
	version                  bool
}

// topicDecoders are in Kafka's order, in which the first that is given wins.
var topicDecoders = [...]struct {
	flag, name string
	topic      inspect.InternalTopic
}{
	{"offsets-decoder", "__consumer_offsets", inspect.ConsumerOffsets},
	{"transaction-log-decoder", "__transaction_state", inspect.TransactionState},
	{"cluster-metadata-decoder", "__cluster_metadata", inspect.ClusterMetadata},
	{"remote-log-metadata-decoder", "__remote_log_metadata", inspect.RemoteLogMetadata},
	{"share-group-state-decoder", "__share_group_state", inspect.ShareGroupState},
}

var payloadFormats = map[string]inspect.PayloadFormat{
	"StringDecoder":  inspect.PayloadUTF8,
	"IntegerDecoder": inspect.PayloadInt32,
	"LongDecoder":    inspect.PayloadInt64,
	"DefaultDecoder": inspect.PayloadHex, // Kafka prints the address of a Java array
	"hex":            inspect.PayloadHex,
	"base64":         inspect.PayloadBase64,
}

func newDumpCommand() *cobra.Command {
	f := dumpFlags{compat: choice{"4.4", []string{"4.4", "2.7"}}}
	command := &cobra.Command{
		Use:   "dump FILE|DIR...",
		Short: "Print segments, indexes and snapshots, as kafka-dump-log does",
		Long: `Print Kafka's .log, .index, .timeindex, .txnindex, .snapshot and .checkpoint
files, with the flags and the output of kafka-dump-log.sh. A directory stands for
the logs below it. It only reads, so it is safe beside a running broker.

Exit status: 0, also for a wrong checksum or a torn end, which it reports;
2 if a file could not be read to its end.`,
		Example: `  retaind dump --print-data-log --files orders-3/00000000000000000000.log
  retaind dump orders-3 --from-offset 41200 --to-offset 41210 --print-data-log
  retaind dump __consumer_offsets-7 --offsets-decoder --since 1h -o json`,
		RunE: f.run,
	}
	f.output.register(command)
	flags := command.Flags()
	flags.StringArrayVar(&f.files, "files", nil, "the `FILES` to print, joined with commas")
	flags.BoolVar(&f.options.Records, "deep-iteration", false, "add a line for each record")
	flags.BoolVar(&f.options.Payloads, "print-data-log", false, "add each record's key and value; every decoder flag implies it")
	flags.BoolVar(&f.options.SkipRecordMetadata, "skip-record-metadata", false, "leave only key and value on a record's line")
	flags.Int64Var(&f.maxBytes, "max-bytes", 0, "print only the batches within the first `N` bytes of each log")
	flags.Int64Var(&f.options.MaxMessageBytes, "max-message-size", 5<<20, "refuse an index entry whose batch has over `N` bytes; also raises the 100 MiB limit on any batch")
	flags.BoolVar(&f.options.IndexSanityCheck, "index-sanity-check", false, "check each index by itself, and print no entries")
	flags.BoolVar(&f.options.VerifyIndexOnly, "verify-index-only", false, "check each index against its log, and print no entries")
	const decoders = "`DECODER`: StringDecoder, IntegerDecoder, LongDecoder, hex or base64"
	flags.StringVar(&f.keyDecoder, "key-decoder-class", "StringDecoder", "print keys with "+decoders)
	flags.StringVar(&f.valueDecoder, "value-decoder-class", "StringDecoder", "print values with "+decoders)
	for i, decoder := range topicDecoders {
		flags.BoolVar(&f.topics[i], decoder.flag, false, "decode the records of "+decoder.name)
	}
	flags.Int64Var(&f.options.FromOffset, "from-offset", 0, "start at `OFFSET`")
	flags.Int64Var(&f.toOffset, "to-offset", 0, "stop before `OFFSET`")
	flags.StringVar(&f.since, "since", "", "print only records from `TIME` on, such as 90m, 2026-03-01 or 2026-03-01T03:00:00Z")
	flags.Var(&f.compat, "compat", "print as the tool of this Kafka version does")
	flags.BoolVar(&f.version, "version", false, "show retaind's version")
	return command
}

func (f *dumpFlags) run(command *cobra.Command, args []string) error {
	out, notes := command.OutOrStdout(), command.ErrOrStderr()
	if f.version {
		_, err := fmt.Fprintln(out, "retaind", buildVersion())
		return err
	}
	paths := args
	if len(f.files) > 0 {
		paths = strings.Split(strings.Join(f.files, ","), ",")
		if len(args) > 0 {
			complain(notes, "retaind: ", fmt.Sprintf("ignoring %q, as Kafka's tool does: --files names the files", strings.Join(args, " ")))
		}
	}
	if paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" }); len(paths) == 0 {
		return errors.New("name files or directories, as in `retaind dump orders-3` or `retaind dump --files a.log,b.log`")
	}
	if err := errors.Join(f.settleDecoders(command), f.settleRange(command)); err != nil {
		return err
	}
	f.options.JSON, f.options.Kafka27 = f.output.format.value == "json", f.compat.value == "2.7"
	if f.options.JSON && (f.options.Kafka27 || f.options.SkipRecordMetadata) {
		return errors.New("--compat 2.7 and --skip-record-metadata shape the text output; leave them out with -o json")
	}
	f.options.EscapeControls = mayBeTerminal(out)
	return inspect.Dump(command.Context(), out, notes, paths, f.options)
}

func (f *dumpFlags) settleDecoders(command *cobra.Command) error {
	if i := slices.Index(f.topics[:], true); i >= 0 {
		f.options.Topic, f.options.Payloads = topicDecoders[i].topic, true
		return nil
	}
	settle := func(flag, class string, format *inspect.PayloadFormat) error {
		name := strings.TrimPrefix(strings.TrimPrefix(class, "org.apache.kafka.tools.api."), "kafka.serializer.")
		var known bool
		if *format, known = payloadFormats[name]; !known {
			return fmt.Errorf("--%s: retaind cannot run the Java class %q: choose StringDecoder, IntegerDecoder, LongDecoder, "+
				"hex or base64, or decode the output of -o json with a program of your own", flag, class)
		}
		f.options.Payloads = f.options.Payloads || command.Flags().Changed(flag)
		return nil
	}
	return errors.Join(settle("key-decoder-class", f.keyDecoder, &f.options.Keys), settle("value-decoder-class", f.valueDecoder, &f.options.Values))
}

func (f *dumpFlags) settleRange(command *cobra.Command) (err error) {
	// To Kafka's tool the greatest int means that the flag is absent.
	if command.Flags().Changed("max-bytes") && f.maxBytes != math.MaxInt32 {
		f.options.MaxBytes = &f.maxBytes
	}
	if command.Flags().Changed("to-offset") {
		f.options.ToOffset = &f.toOffset
	}
	switch {
	case f.maxBytes < 0 || f.options.FromOffset < 0 || f.toOffset < 0:
		return errors.New("--max-bytes, --from-offset and --to-offset must be 0 or more")
	case f.options.MaxMessageBytes < 1 || f.options.MaxMessageBytes > math.MaxInt32:
		return fmt.Errorf("--max-message-size must be from 1 to %d", math.MaxInt32)
	case f.options.ToOffset != nil && f.toOffset <= f.options.FromOffset:
		return fmt.Errorf("--to-offset is exclusive, so it must be above %d", f.options.FromOffset)
	}
	f.options.Since, err = parseSince(f.since, time.Now())
	return err
}
