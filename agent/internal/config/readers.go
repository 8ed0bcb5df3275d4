package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/policy/model"
)

const (
	maxReaders         = 1000
	maxReaderNameRunes = 200
	maxTopicNameBytes  = 249
)

var (
	// These leave the length out: a counted repeat takes megabytes to compile, at every start.
	readerName = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)
	topicName  = regexp.MustCompile(`^[\w.-]+$`)
	urlScheme  = regexp.MustCompile(`^[A-Za-z][\w+.-]+:/`)
	// A URL that lacks its scheme must not pass for a path, which messages show.
	looksLikeURL = regexp.MustCompile(`\?|://|^[^/]*:[^/\\]`)

	sourceKinds = []model.ReaderKind{model.KindMirrorMaker, model.KindConnect, model.KindSpark, model.KindPositions}
)

// Reader says where to find the position of a reader that is no group. Its kind says which fields are set.
type Reader struct {
	model.Source
	// Path is a checkpoint's directory, or a file of positions.
	Path string
	// URL is Connect's, or that of positions. It may be a secret.
	URL string
	// StaleAfter is 0 for positions that stay true however old they are.
	StaleAfter time.Duration

	// SourceAlias is a mirror's name for this cluster. Connector may be empty for an offsets topic, and SourceAlias for Connect.
	SourceAlias, Connector string
	// Bootstrap and ClientProperties are for the cluster that has the offsets topic. OffsetsTopic is empty for the usual one.
	Bootstrap                      []string
	ClientProperties, OffsetsTopic string
}

func (d *draft) readReaders(list value) {
	items := list.items()
	if len(items) > maxReaders {
		list.fail("has %d entries, and the limit is %d", len(items), maxReaders)
		return
	}
	for _, item := range items {
		reader := readReader(item)
		if reader.Name != "" && slices.ContainsFunc(d.Readers, func(other Reader) bool { return other.Name == reader.Name }) {
			item.fail("another reader is named %s too: give each a name of its own", reader.Name)
		}
		d.Readers, d.Rules.Sources = append(d.Readers, reader), append(d.Rules.Sources, reader.Source)
	}
	slices.SortFunc(d.Rules.Sources, func(a, b model.Source) int { return cmp.Compare(a.Name, b.Name) })
}

func readReader(item value) (reader Reader) {
	path, problems := pathFrom(filepath.Dir(item.at.file)), len(item.found.problems)
	given := item.mapping(
		field{"name", scalar(&reader.Name, "a name", parseReaderName)},
		field{string(model.KindMirrorMaker), reader.readMirrorMaker},
		field{string(model.KindConnect), reader.readConnect},
		field{string(model.KindSpark), scalar(&reader.Path, "a path", func(text string) (string, error) {
			if urlScheme.MatchString(text) || loginInURL.MatchString(text) {
				return "", errors.New("this is a URL, and only a directory can be read: give its path or mount it, or export its offsets as positions")
			}
			return path(text)
		})},
		field{string(model.KindPositions), func(v value) {
			if urlScheme.MatchString(strings.TrimSpace(v.node.Value)) || looksLikeURL.MatchString(v.node.Value) || loginInURL.MatchString(v.node.Value) {
				scalar(&reader.URL, "an http or https URL", parseWebhookURL)(v)
			} else {
				scalar(&reader.Path, "a path or a URL", path)(v)
			}
		}},
		field{"stale_after", duration(&reader.StaleAfter, time.Millisecond)},
	)
	kinds := slices.DeleteFunc(slices.Clone(sourceKinds), func(kind model.ReaderKind) bool { return given[string(kind)] == place{} })
	switch {
	case len(item.found.problems) > problems: // a key that was misspelt or misread is not also missing
	case reader.Name == "":
		item.fail("a reader needs a name, by which rules can protect it, as in name: etl")
	case len(kinds) != 1:
		item.fail("a reader needs exactly one of mirror_maker, connect, spark_checkpoint and positions, and has %d", len(kinds))
	case reader.StaleAfter > 0 && kinds[0] != model.KindPositions:
		item.found.fail(given["stale_after"], "is only for positions: what %s has saved stays true while it is stopped", kinds[0])
	default:
		reader.Kind = kinds[0]
	}
	return reader
}

func (r *Reader) readMirrorMaker(v value) {
	problems := len(v.found.problems)
	given := v.mapping(
		field{"source_alias", scalar(&r.SourceAlias, "the mirror's name for this cluster", parseTopicPart)},
		field{"bootstrap", commaList(&r.Bootstrap, "host:port", parseBroker)},
		field{"client_properties", optional(scalar(&r.ClientProperties, "a path", pathFrom(filepath.Dir(v.at.file))))},
		field{"offsets_topic", scalar(&r.OffsetsTopic, "a topic", parseTopicPart)},
		field{"connector", scalar(&r.Connector, "the connector's name", verbatim)},
	)
	if len(v.found.problems) == problems && (r.SourceAlias == "" || len(r.Bootstrap) == 0) {
		v.fail("it needs the mirror's name for this cluster, and the target's address, as in {source_alias: eu, bootstrap: [dr1:9092]}")
	}
	if r.ClientProperties == "" {
		return
	}
	// It is no error, since another agent may be the one that can log in.
	if _, err := login.Load(r.ClientProperties); err != nil {
		v.found.warn(given["client_properties"], "%w", err)
	}
}

func (r *Reader) readConnect(v value) {
	problems := len(v.found.problems)
	v.mapping(
		field{"url", scalar(&r.URL, "an http or https URL", parseWebhookURL)},
		field{"connector", scalar(&r.Connector, "the connector's name", verbatim)},
		field{"source_alias", scalar(&r.SourceAlias, "the mirror's name for this cluster", verbatim)},
	)
	if len(v.found.problems) == problems && (r.URL == "" || r.Connector == "") {
		v.fail(`it needs a worker's address and the connector's name, as in {url: "http://connect:8083", connector: eu-to-us}`)
	}
}

func parseReaderName(text string) (string, error) {
	if !readerName.MatchString(text) || utf8.RuneCountInString(text) > maxReaderNameRunes {
		return "", fmt.Errorf("%q is not allowed: write up to 200 letters, digits, '.', '_' and '-', starting with a letter or digit", text)
	}
	return text, nil
}

func parseTopicPart(text string) (string, error) {
	if !topicName.MatchString(text) || len(text) > maxTopicNameBytes {
		return "", fmt.Errorf("%q cannot be in a topic's name, which has only letters, digits, '.', '_' and '-'", text)
	}
	return text, nil
}

func (d *draft) warnOfIgnoredReaders() {
	for _, reader := range d.Readers {
		if d.Rules.Ignores(reader.Name) {
			d.found.warn(d.placeOf("readers"), "ignore_groups matches %s, so it is no reader: rename it, or narrow ignore_groups", reader.Name)
		}
	}
}
