package exporter

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/retaind/retaind/policy/report"
)

const maxScrapesInFlight = 8

func newMetricsHandler(source Source, options Options) http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	handler := promhttp.HandlerFor(&gatherer{source: source, options: options, process: process}, promhttp.HandlerOpts{
		DisableCompression:  true,
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: maxScrapesInFlight,
	})
	// promhttp's own gzip took most of a scrape's time.
	compress, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false))
	return compress(handler)
}

// gatherer turns the last report into metrics, once per report. As a collector
// it would have the registry copy, check and sort them all at every scrape.
type gatherer struct {
	source  Source
	options Options
	process prometheus.Gatherer

	mutex    sync.Mutex
	edition  edition
	families []*dto.MetricFamily
}

// edition tells reports apart. One that goes stale keeps its time but changes its health.
type edition struct {
	available bool
	unixNanos int64
	health    report.AgentHealth
}

// Gather returns the families sorted by name, as go_ and process_ come before retaind_.
func (g *gatherer) Gather() ([]*dto.MetricFamily, error) {
	families, err := g.process.Gather()
	return append(families, g.current()...), err
}

func (g *gatherer) current() []*dto.MetricFamily {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	report, available := g.source.Report()
	latest := edition{available: available, unixNanos: report.At.UnixNano()}
	if report.Agent != nil {
		latest.health = *report.Agent
	}
	if g.families != nil && reflect.DeepEqual(latest, g.edition) {
		return g.families
	}
	g.families = nil

	all := exposition{byName: map[string]*dto.MetricFamily{}, pairs: labelPairs{}}
	var first samples
	first.addFlag(reportAvailable, available)
	all.add(first)
	if available {
		all.addReport(report, recentSavings(g.source), g.options)
	}
	g.edition, g.families = latest, all.sorted()
	return g.families
}

// exposition is the series of one report.
type exposition struct {
	byName map[string]*dto.MetricFamily
	pairs  labelPairs
	series int
}

// gauge has the three parts of a series, so that a run takes one allocation.
type gauge struct {
	metric dto.Metric
	gauge  dto.Gauge
	value  float64
}

func (e *exposition) add(run samples) {
	e.series += len(run)
	gauges := make([]gauge, len(run))
	var labels []label
	var pairs []*dto.LabelPair
	for index, sample := range run {
		family := e.byName[sample.family.name]
		if family == nil {
			family = sample.family.empty()
			e.byName[sample.family.name] = family
		}
		if !slices.Equal(sample.labels, labels) {
			labels, pairs = sample.labels, e.pairs.sorted(sample.labels)
		}
		next := &gauges[index]
		next.metric.Label, next.value = pairs, sample.value
		if family.GetType() == dto.MetricType_COUNTER {
			next.metric.Counter = &dto.Counter{Value: &next.value}
		} else {
			next.metric.Gauge, next.gauge.Value = &next.gauge, &next.value
		}
		family.Metric = append(family.Metric, &next.metric)
	}
}

func (e *exposition) sorted() []*dto.MetricFamily {
	families := slices.SortedFunc(maps.Values(e.byName), func(a, b *dto.MetricFamily) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for _, family := range families {
		slices.SortFunc(family.Metric, compareLabels)
		// The format allows a series only once.
		family.Metric = slices.CompactFunc(family.Metric, func(a, b *dto.Metric) bool { return compareLabels(a, b) == 0 })
	}
	return families
}

func (f family) empty() *dto.MetricFamily {
	kind := dto.MetricType_GAUGE
	if strings.HasSuffix(f.name, "_total") {
		kind = dto.MetricType_COUNTER
	}
	return &dto.MetricFamily{Name: new("retaind_" + f.name), Help: &f.help, Type: &kind}
}

func compareLabels(a, b *dto.Metric) int {
	return slices.CompareFunc(a.Label, b.Label, func(a, b *dto.LabelPair) int {
		if a == b {
			return 0
		}
		return cmp.Or(strings.Compare(*a.Name, *b.Name), strings.Compare(*a.Value, *b.Value))
	})
}

// labelPairs shares each pair among the series that have it.
type labelPairs map[label]*dto.LabelPair

func (p labelPairs) sorted(labels []label) []*dto.LabelPair {
	pairs := make([]*dto.LabelPair, len(labels))
	for index, label := range labels {
		pairs[index] = p[label]
		if pairs[index] == nil {
			pairs[index] = &dto.LabelPair{Name: new(label.name), Value: new(escapeLabel(label.value))}
			p[label] = pairs[index]
		}
	}
	slices.SortFunc(pairs, func(a, b *dto.LabelPair) int { return strings.Compare(*a.Name, *b.Name) })
	return pairs
}

// escapeLabel quotes a name that is not UTF-8, which would fail the scrape.
// So that no two names collide, it also quotes one that starts with a quote.
func escapeLabel(name string) string {
	if !utf8.ValidString(name) || strings.HasPrefix(name, `"`) {
		return strconv.Quote(name)
	}
	return name
}
