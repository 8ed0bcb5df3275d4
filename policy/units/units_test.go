package units_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy/units"
)

const day = 24 * time.Hour

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "8193": 8193, "512B": 512, "200GiB": 200 << 30, "1.5GiB": 3 << 29, "2 GB": 2e9, "2gib": 2 << 30,
		"2Gi": 2 << 30, "1kB": 1000, " 2\u00a0TiB ": 2 << 40, ".5MiB": 1 << 19, "0.125KiB": 128,
		"9223372036854775807": math.MaxInt64,
	} {
		if got, err := units.ParseBytes(text); err != nil || got != want {
			t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "empty", "-1": "negative", "010": "octal", "1,5GiB": "comma", "2G": "2GiB (powers of 1024) or 2GB",
		"1.500GiB": "thousands", "1.5": "whole number", "8EiB": "too large", "2 gigs": "unknown unit",
		"1e9": "not a size", "GiB": "not a size", "1 000": "not a size",
	} {
		if _, err := units.ParseBytes(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseBytes(%q): error %v, want one with %q", text, err, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "7d": 7 * day, "1d12h": 36 * time.Hour, "1d 12h": 36 * time.Hour,
		"1.5h": 90 * time.Minute, "2w": 14 * day, "14 days": 14 * day, "24H": day, "0s": 0, "1h05m": 65 * time.Minute,
	} {
		if got, err := units.ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"30": "no unit", "1h30": "no unit", "-1h": "negative", "1,5h": "comma", "1M": "months", "1y": "unknown unit",
		"106752d": "too long", "15250w 2d": "too long", "1h1h": "repeats", "01:30": "leading zero", "1:30": "not a duration",
	} {
		if _, err := units.ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDuration(%q): error %v, want one with %q", text, err, want)
		}
	}
}

func TestFormat(t *testing.T) {
	for _, test := range [][2]string{
		{units.FormatBytes(512), "512B"},
		{units.FormatBytes(3 << 19), "1.5MiB"},
		{units.FormatBytes(2 << 30), "2GiB"},
		{units.FormatBytes(1<<20 - 1), "1MiB"},
		{units.FormatBytes(-2048), "-2KiB"},
		{units.FormatBytes(math.MaxInt64), "8EiB"},
		{units.FormatDuration(0), "0s"},
		{units.FormatDuration(500 * time.Millisecond), "500ms"},
		{units.FormatDuration(1500 * time.Millisecond), "1.5s"},
		{units.FormatDuration(200 * time.Second), "3m20s"},
		{units.FormatDuration(36*time.Hour + time.Minute), "1d12h"},
		{units.FormatDuration(7*day - time.Second), "7d"},
		{units.FormatDuration(math.MinInt64), "-292y"},
		{units.FormatSeconds(1e300), ">1000y"},
		{units.FormatSeconds(math.Inf(1)), "never"},
		{units.ExactBytes(2 << 30), "2GiB"},
		{units.ExactBytes(8193), "8193B"},
		{units.ExactDuration(14*day + time.Millisecond), "14d1ms"},
		{units.Text("billing é"), "billing é"},
		{units.Text("a\x1b[2Jb\n"), `"a\x1b[2Jb\n"`},
		{units.Text("a\xff"), `"a\xff"`},
		{units.Text("a\u202eb"), `"a\u202eb"`},
		{units.Text(""), `""`},
	} {
		if test[0] != test[1] {
			t.Errorf("got %s, want %s", test[0], test[1])
		}
	}
}

func TestExactValuesParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := (rapid.Int64Min(0).Draw(t, "value") << rapid.IntRange(0, 62).Draw(t, "shift")) & math.MaxInt64
		if got, err := units.ParseBytes(units.ExactBytes(value)); err != nil || got != value {
			t.Fatalf("%d bytes came back as %d, %v", value, got, err)
		}
		if got, err := units.ParseDuration(units.ExactDuration(time.Duration(value))); err != nil || int64(got) != value {
			t.Fatalf("%dns came back as %d, %v", value, got, err)
		}
	})
}
