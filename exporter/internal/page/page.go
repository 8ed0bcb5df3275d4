// Package page is the status page. The server renders all of it, a bounded
// part of the report at a time; the script only fetches it again.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"sync"

	"github.com/retaind/retaind/policy/report"
)

// maxRendering bounds the memory and the processor time that viewers take from the loop.
const maxRendering = 2

var (
	//go:embed assets/*.html
	markup embed.FS
	// The style and the script are inline, so that the page is one request under any path.
	//go:embed assets/page.css
	style string
	//go:embed assets/page.js
	script string
)

// The commands that serve no page should not pay for parsing it.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(words).Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
	}).ParseFS(markup, "assets/*.html"))
})

var securityPolicy = sync.OnceValue(func() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; style-src " + hash(style) + "; script-src " + hash(script) +
		"; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
})

// Source is what the page shows.
type Source interface {
	Report() (report.Report, bool)
	Explain(report.Question) (report.Explanation, error)
}

// historian is a Source that keeps history.
type historian interface {
	RecentHistory() ([]report.Event, error)
}

type handler struct {
	source    Source
	rendering chan struct{}
}

// New returns the page's handler. Its links change only the query, so it works under any path.
func New(source Source) http.Handler {
	return handler{source: source, rendering: make(chan struct{}, maxRendering)}
}

func (h handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	select {
	case h.rendering <- struct{}{}:
	case <-request.Context().Done():
		return
	}
	status, body, err := h.render(request.URL.RawQuery)
	if err != nil {
		http.Error(w, "cannot render the page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", securityPolicy())
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// A client that has gone cannot be told.
	_, _ = w.Write(body)
}

// render gives its turn back before the answer is sent, so that a slow client holds up no other.
func (h handler) render(rawQuery string) (status int, body []byte, err error) {
	defer func() { <-h.rendering }()
	view := newView(h.source, rawQuery)
	var buffer bytes.Buffer
	err = templates().ExecuteTemplate(&buffer, "page.html", view)
	return view.status, buffer.Bytes(), err
}
