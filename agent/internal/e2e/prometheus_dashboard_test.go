//go:build realkafka

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

type grafanaPanel struct {
	Title, Type string
	Targets     []struct {
		RefID, Expr string
		Instant     bool
	}
	Transformations []struct {
		Options struct{ RenameByName map[string]string }
	}
}

// grafanaView is the shipped dashboard as somebody has it open, over the last hour.
type grafanaView struct {
	promServer
	panels []grafanaPanel
	// options are what each variable's list offers, and filled what stands for each in a query.
	options map[string][]string
	filled  *strings.Replacer
}

// grafanaRegex is Grafana's ${name:regex} format.
func grafanaRegex(values []string) string {
	var escaped []string
	for _, value := range values {
		escaped = append(escaped, strings.ReplaceAll(regexp.QuoteMeta(value), "/", `\/`))
	}
	if len(escaped) == 1 {
		return escaped[0]
	}
	return "(" + strings.Join(escaped, "|") + ")"
}

// variableOptions is Grafana's query_result: it writes each series as a line, with nothing escaped, and the regex picks the option from that.
func variableOptions(p promServer, query, regex string) (options []string) {
	p.t.Helper()
	call := regexp.MustCompile(`^query_result\((.+)\)$`).FindStringSubmatch(query)
	if call == nil {
		p.t.Fatalf("a variable has the query %s", query)
	}
	for _, series := range p.query(call[1]) {
		var labels []string
		for name, value := range series.Metric {
			labels = append(labels, name+`="`+value+`"`)
		}
		line := "{" + strings.Join(labels, ",") + "} " + series.number() + " 1772334000000"
		if match := regexp.MustCompile(strings.Trim(regex, "/")).FindStringSubmatch(line); match != nil {
			options = append(options, match[1])
		}
	}
	slices.Sort(options)
	return options
}

// openDashboard runs the variables' queries in order. One that is not in picks stays at All, or at its first option.
func openDashboard(p promServer, picks map[string][]string) grafanaView {
	p.t.Helper()
	var board struct {
		Panels     []grafanaPanel
		Templating struct {
			List []struct {
				Name, Type, Query, Regex, AllValue string
				IncludeAll                         bool
			}
		}
	}
	if err := json.Unmarshal([]byte(shippedFile(p.t, "grafana/retaind.json")), &board); err != nil {
		p.t.Fatal(err)
	}
	view := grafanaView{promServer: p, panels: board.Panels, options: map[string][]string{}}
	pairs := []string{"$__range_s", "3600", "${__range_s}", "3600"}
	for _, variable := range board.Templating.List {
		if variable.Type != "query" {
			continue
		}
		options := variableOptions(p, strings.NewReplacer(pairs...).Replace(variable.Query), variable.Regex)
		picked := picks[variable.Name]
		if len(options) == 0 || slices.ContainsFunc(picked, func(pick string) bool { return !slices.Contains(options, pick) }) {
			p.t.Fatalf("the variable %s offers %q, and is to be set to %q", variable.Name, options, picked)
		}
		var value string
		switch {
		case picked != nil:
			value = grafanaRegex(picked)
		case !variable.IncludeAll:
			value = grafanaRegex(options[:1])
		default:
			value = variable.AllValue
		}
		view.options[variable.Name], pairs = options, append(pairs, "${"+variable.Name+":regex}", value)
	}
	view.filled = strings.NewReplacer(pairs...)
	return view
}

// run returns the results of a panel's queries.
func (v grafanaView) run(panel grafanaPanel) (results [][]promSeries) {
	v.t.Helper()
	for _, target := range panel.Targets {
		route, parameters := "query", url.Values{"query": {v.filled.Replace(target.Expr)}}
		if now := time.Now().Unix(); !target.Instant {
			route = "query_range"
			parameters["start"], parameters["end"], parameters["step"] = []string{strconv.FormatInt(now-3600, 10)}, []string{strconv.FormatInt(now, 10)}, []string{"15"}
		}
		results = append(results, promGet[promResult](v.promServer, route, parameters).Result)
	}
	return results
}

// awaitDataEverywhere waits until every query has data, and in a table no label that lacks a column.
func (v grafanaView) awaitDataEverywhere() (queries int) {
	v.t.Helper()
	for _, panel := range v.panels {
		queries += len(panel.Targets)
		kafkatest.Eventually(v.t, patience, func() (problems error) {
			for index, result := range v.run(panel) {
				if len(result) == 0 {
					problems = errors.Join(problems, fmt.Errorf("%s has no data for %s", panel.Title, v.filled.Replace(panel.Targets[index].Expr)))
					continue
				}
				for label := range result[0].Metric {
					if panel.Type == "table" && panel.columns()[label] == "" {
						problems = errors.Join(problems, fmt.Errorf("%s has no column for the label %s", panel.Title, label))
					}
				}
			}
			return problems
		})
	}
	return queries
}

// columns maps a table's fields to their titles.
func (p grafanaPanel) columns() map[string]string {
	for _, transformation := range p.Transformations {
		if names := transformation.Options.RenameByName; names != nil {
			return names
		}
	}
	return nil
}

// awaitValues waits until a table's column, or with no column a figure, has these values by a label.
func (v grafanaView) awaitValues(title, column, label string, want map[string]string) {
	v.t.Helper()
	panel := v.panels[slices.IndexFunc(v.panels, func(panel grafanaPanel) bool { return panel.Title == title })]
	kafkatest.Eventually(v.t, patience, func() error {
		got := map[string]string{}
		for index, result := range v.run(panel) {
			if panel.columns()["Value #"+panel.Targets[index].RefID] == column {
				for _, series := range result {
					got[series.Metric[label]] = series.number()
				}
			}
		}
		if asJSON(got) != asJSON(want) {
			return fmt.Errorf("%s %s shows %q, want %q", title, column, got, want)
		}
		return nil
	})
}
