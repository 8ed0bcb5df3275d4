package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/retaind/retaind/policy/model"
)

// mostLabels bounds what a rule adds to each of its series and messages.
const mostLabels = 16

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// takenLabels are those that Prometheus, the metrics or the alerts already set.
var takenLabels = []string{
	"alertname", "alertstate", "broker_id", "cause", "check", "cluster_id", "consumergroup", "instance", "job",
	"kind", "le", "partition", "path", "pod", "quantile", "severity", "state", "topic",
}

func readLabels(v value) model.Labels {
	// The names are the operator's, so the fields are made from them.
	var entries map[string]yaml.Node
	if v.node.Decode(&entries) != nil || len(entries) > mostLabels {
		v.fail("expected at most %d `name: value` lines, each name once, as in labels: {team: payments}", mostLabels)
		return nil
	}
	if len(entries) == 0 {
		return nil
	}
	labels := model.Labels{}
	var fields []field
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		fields = append(fields, field{name, func(v value) {
			switch {
			case !labelName.MatchString(name) || strings.HasPrefix(name, "__"):
				v.fail("Prometheus takes no such name: use letters, digits and _, and start with a letter")
			case slices.Contains(takenLabels, name):
				v.fail("the alerts already have a label of this name: choose another")
			default:
				labels[name], _ = v.text("the label's value")
			}
		}})
	}
	v.mapping(fields...)
	return labels
}
