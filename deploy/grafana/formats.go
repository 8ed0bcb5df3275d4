package main

import (
	"strconv"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// format is how a value is written and coloured.
type format struct {
	unit     string
	mappings []dashboard.ValueMapping
	// steps colour a value. The base is plain text, since it also colours one that is unknown.
	steps        []dashboard.Threshold
	largestFirst bool
}

// stateNames are worst first.
var stateNames = []string{"lost", "at_risk", "unknown", "held", "safe"}

var (
	number    = format{unit: "short", largestFirst: true}
	byteSize  = format{unit: "bytes", largestFirst: true}
	share     = format{unit: "percentunit"}
	duration  = format{unit: "s", mappings: never("never")}
	timeLimit = format{unit: "s", mappings: never("unlimited")}
	timeLeft  = format{unit: "s", mappings: never("never"), steps: []dashboard.Threshold{from(0, "red"), from(4*3600, "orange"), from(24*3600, "green")}}

	redAboveZero    = format{unit: "short", largestFirst: true, steps: []dashboard.Threshold{from(0, "green"), from(1, "red")}}
	orangeAboveZero = format{unit: "short", largestFirst: true, steps: []dashboard.Threshold{from(0, "green"), from(1, "orange")}}

	yesOrNo     = format{mappings: words("no", "yes")}
	mustBeYes   = format{mappings: words("no", "yes"), steps: []dashboard.Threshold{from(0, "red"), from(1, "green")}}
	mustBeNo    = format{mappings: words("no", "yes"), largestFirst: true, steps: redAboveZero.steps}
	readerState = format{mappings: words(stateNames...), steps: []dashboard.Threshold{from(0, "red"), from(1, "orange"), from(2, "purple"), from(3, "blue"), from(4, "green")}}
)

func from(value float64, color string) dashboard.Threshold {
	return dashboard.Threshold{Value: &value, Color: color}
}

func never(word string) []dashboard.ValueMapping {
	return named(map[int64]string{neverSeconds: word})
}

// words name the values 0, 1 and so on.
func words(names ...string) []dashboard.ValueMapping {
	byValue := map[int64]string{}
	for value, name := range names {
		byValue[int64(value)] = strings.ReplaceAll(name, "_", " ")
	}
	return named(byValue)
}

// named maps exact values, since Grafana 10 and 11 take a range with no end for one that ends at 0.
func named(names map[int64]string) []dashboard.ValueMapping {
	results := map[string]dashboard.ValueMappingResult{strconv.Itoa(unknownNumber): {Text: new("unknown")}}
	for value, name := range names {
		results[strconv.FormatInt(value, 10)] = dashboard.ValueMappingResult{Text: &name}
	}
	return []dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: results}}}
}

func (f format) allSteps() []dashboard.Threshold {
	return append([]dashboard.Threshold{{Color: "text"}}, f.steps...)
}

func (f format) thresholds() *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(f.allSteps())
}

// properties apply the format to one column of a table.
func (f format) properties() []dashboard.DynamicConfigValue {
	var properties []dashboard.DynamicConfigValue
	set := func(id string, value any) {
		properties = append(properties, dashboard.DynamicConfigValue{Id: id, Value: value})
	}
	if f.unit != "" {
		set("unit", f.unit)
	}
	if f.mappings != nil {
		set("mappings", f.mappings)
	}
	if f.steps != nil {
		set("thresholds", dashboard.ThresholdsConfig{Mode: dashboard.ThresholdsModeAbsolute, Steps: f.allSteps()})
		set("custom.cellOptions", common.NewTableColorTextCellOptions())
	}
	return properties
}
