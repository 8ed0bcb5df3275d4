package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type panel = cog.Builder[dashboard.Panel]

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// variable lists a label's values, but for those with a backtick. It is not label_values, whose selector
// Grafana takes apart and quotes anew for the series endpoint, which spoils raw strings and escapes.
func variable(name, title, label, series string) *dashboard.QueryVariableBuilder {
	query := "query_result(group by (" + label + ") (" + series + "))"
	return dashboard.NewQueryVariableBuilder(name).Label(title).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &query}).Regex("/^." + label + "=\"([^`]*)\". /").
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc)
}

// anyOf lets a variable take several values. Its "All" also matches a name with a line break.
func anyOf(variable *dashboard.QueryVariableBuilder) *dashboard.QueryVariableBuilder {
	return variable.Multi(true).IncludeAll(true).AllValue("(?s:.*)").Current(dashboard.VariableOption{
		Text: dashboard.StringOrArrayOfString{String: new("All")}, Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	})
}

func target(index int, query string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(datasource).RefId(refID(index)).Expr(query)
}

func refID(index int) string { return string(rune('A' + index)) }

// figure is one number, as of the end of the time range.
func figure(title, description, query string, format format) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Height(4).
		WithTarget(target(0, query).Instant()).
		Unit(format.unit).Mappings(format.mappings).Thresholds(format.thresholds()).NoValue("unknown").
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"})).
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue)
}

type line struct{ query, legend string }

const (
	readerLegend = "{{consumergroup}} on {{topic}}"
	diskLegend   = "broker {{broker_id}} {{path}}"
)

func graph(title, description string, format format, lines ...line) *timeseries.PanelBuilder {
	graph := timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Span(12).Height(8).
		Unit(format.unit).Min(0).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for index, line := range lines {
		graph.WithTarget(target(index, line.query).Range().LegendFormat(line.legend))
	}
	return graph
}

// heading is a table's column that shows a label.
type heading struct{ label, title string }

var readerLabels = []heading{{"consumergroup", "Group"}, {"topic", "Topic"}}

// column shows a query's values. One without a title only brings its labels.
type column struct {
	title, query string
	format       format
}

type organizeOptions struct {
	Exclude map[string]bool   `json:"excludeByName"`
	Index   map[string]int    `json:"indexByName"`
	Rename  map[string]string `json:"renameByName"`
}

type sortOptions struct {
	Sort []sortField `json:"sort"`
}

type sortField struct {
	Field      string `json:"field"`
	Descending bool   `json:"desc"`
}

// list joins queries on their labels, and sorts the rows by its first two columns, which must have no empty cell.
// Grafana shows missing both in an empty cell and in place of a table with no rows.
func list(title, description, missing string, headings []heading, columns ...column) *table.PanelBuilder {
	list := table.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Height(8).NoValue(missing).Filterable(true)
	organize := organizeOptions{Exclude: map[string]bool{"Time": true}, Index: map[string]int{}, Rename: map[string]string{}}
	show := func(field, title string) {
		organize.Index[field], organize.Rename[field] = len(organize.Rename), title
	}
	for _, heading := range headings {
		show(heading.label, heading.title)
	}
	for index, column := range columns {
		list.WithTarget(target(index, column.query).Instant().Format(prometheus.PromQueryFormatTable))
		// Grafana tells the value fields apart only when there are several.
		field := "Value"
		if len(columns) > 1 {
			field += " #" + refID(index)
		}
		if column.title == "" {
			organize.Exclude[field] = true
			continue
		}
		show(field, column.title)
		list.OverrideByName(column.title, column.format.properties())
	}
	list.WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: organize})
	// One sortBy takes one field, and is stable, so the last one decides first.
	for index := min(len(columns), 2) - 1; index >= 0; index-- {
		by := sortField{Field: columns[index].title, Descending: columns[index].format.largestFirst}
		list.WithTransformation(dashboard.DataTransformerConfig{Id: "sortBy", Options: sortOptions{[]sortField{by}}})
	}
	return list
}
