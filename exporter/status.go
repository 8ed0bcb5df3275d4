package exporter

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/retaind/retaind/policy/report"
)

// reportHead is a report without its long lists: these fields hide theirs.
type reportHead struct {
	report.Report
	Readers struct{} `json:"readers,omitzero"`
	Losses  struct{} `json:"losses,omitzero"`
	Topics  struct{} `json:"topics,omitzero"`
}

// status sends the long lists an item at a time. Encoded whole, they would take more memory than the daemon's own work.
func (r routes) status(w http.ResponseWriter, _ *http.Request) {
	report, ok := r.source.Report()
	if !ok {
		writeError(w, http.StatusServiceUnavailable, errors.New(notYet))
		return
	}
	head, err := json.Marshal(reportHead{Report: report})
	if err != nil {
		writeText(w, http.StatusInternalServerError, "cannot encode the answer: "+err.Error())
		return
	}
	write(w, http.StatusOK, "application/json", bytes.TrimSuffix(head, []byte("}")))

	// It keeps its first error, and returns it from each later call.
	out := bufio.NewWriterSize(w, 32<<10)
	err = errors.Join(writeList(out, "losses", report.Losses), writeList(out, "topics", report.Topics), writeList(out, "readers", report.Readers))
	_, _ = out.WriteString("}\n")
	if err != nil || out.Flush() != nil {
		panic(http.ErrAbortHandler) // so that no client takes a part for the whole
	}
}

func writeList[T any](out *bufio.Writer, key string, items []T) error {
	_, _ = out.WriteString(`,"` + key + `":[`)
	encoder := json.NewEncoder(out)
	for index := range items {
		if index > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(&items[index]); err != nil {
			return err
		}
	}
	return out.WriteByte(']')
}
