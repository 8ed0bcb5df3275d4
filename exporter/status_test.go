package exporter

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// pieceRecorder notes the longest write.
type pieceRecorder struct {
	*httptest.ResponseRecorder
	longestBytes int
}

func (r *pieceRecorder) Write(piece []byte) (int, error) {
	r.longestBytes = max(r.longestBytes, len(piece))
	return r.ResponseRecorder.Write(piece)
}

func TestStatusSendsALargeReportWholeAndInPieces(t *testing.T) {
	status := fullReport()
	status.Readers, status.Losses, status.Topics = slices.Repeat(status.Readers, 500), slices.Repeat(status.Losses, 500), slices.Repeat(status.Topics, 500)
	response := &pieceRecorder{ResponseRecorder: httptest.NewRecorder()}
	New(&fakeSource{report: status}, Options{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/api/v1/status", nil))

	whole, err := json.Marshal(status)
	if err != nil {
		t.Fatal(err)
	}
	var got, want report.Report
	if err := json.Unmarshal(response.Body.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(whole, &want); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Error("the answer differs from the report")
	}
	if response.longestBytes > 64<<10 {
		t.Errorf("%d of its %d bytes were written at once", response.longestBytes, len(whole))
	}
}

func TestStatusBreaksOffWhatItCannotEncode(t *testing.T) {
	report := fullReport()
	report.Readers[1].MarginSeconds = units.Known(math.NaN())
	server := httptest.NewServer(New(&fakeSource{report: report}, Options{}))
	defer server.Close()
	response, err := server.Client().Get(server.URL + "/api/v1/status")
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	if err == nil {
		t.Error("the answer ended as if it were whole")
	}
}
