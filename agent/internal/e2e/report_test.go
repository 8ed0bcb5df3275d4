//go:build realkafka

package e2e

import (
	"encoding/json"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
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

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for at, item := range items {
		converted[at] = convert(item)
	}
	return converted
}

// readerIn returns the zero Reader if the report has none such.
func readerIn(status report.Report, group, topic string, partition int32) report.Reader {
	for _, reader := range status.Readers {
		if reader.Name == group && reader.Topic == topic && reader.Partition == partition {
			return reader
		}
	}
	return report.Reader{}
}

func lossesIn(status report.Report, topic string) []model.Loss {
	return only(status.Losses, func(loss model.Loss) bool { return loss.Topic == topic })
}

func holdsIn(status report.Report, topic string) []report.Hold {
	return only(status.Holds, func(hold report.Hold) bool { return hold.Topic == topic })
}

func incidentsIn(status report.Report, topic string) []report.Incident {
	return only(status.Incidents, func(incident report.Incident) bool { return incident.Topic == topic })
}

func adviceIn(status report.Report, topic string) []report.Advice {
	return only(status.Advice, func(advice report.Advice) bool { return advice.Topic == topic })
}
