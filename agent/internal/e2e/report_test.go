//go:build realkafka

package e2e

import (
	"encoding/json"
	"slices"

	"github.com/retaind/retaind/policy"
)

// asJSON is for failure messages: fmt prints only the partition of a reader or a loss.
func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func only[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// readerIn returns the zero Reader if the report has none such.
func readerIn(report policy.Report, group, topic string, partition int32) policy.Reader {
	for _, reader := range report.Readers {
		if reader.Name == group && reader.Topic == topic && reader.Partition == partition {
			return reader
		}
	}
	return policy.Reader{}
}

func lossesIn(report policy.Report, topic string) []policy.Loss {
	return only(report.Losses, func(loss policy.Loss) bool { return loss.Topic == topic })
}

func holdsIn(report policy.Report, topic string) []policy.Hold {
	return only(report.Holds, func(hold policy.Hold) bool { return hold.Topic == topic })
}

func incidentsIn(report policy.Report, topic string) []policy.Incident {
	return only(report.Incidents, func(incident policy.Incident) bool { return incident.Topic == topic })
}

func adviceIn(report policy.Report, topic string) []policy.Advice {
	return only(report.Advice, func(advice policy.Advice) bool { return advice.Topic == topic })
}
