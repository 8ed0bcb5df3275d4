package render

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

var forecastHeader = []string{"LOSS IN", "MARGIN", "RULE", "UNREAD", "PACE"}

func forecastCells(reader *report.Reader, unread string) []string {
	// JSON has one null for never and unknown. A bounded margin that a rule ends is not "never".
	seen := reader.State != report.StateUnknown
	lossIn := orNever(reader.LossInSeconds, seen)
	margin := orNever(reader.MarginSeconds, seen && (reader.Exact || reader.Rule == retention.RuleNone))
	pace := spaced(reader.Pace)
	if strings.HasPrefix(reader.Name, "pin:") {
		pace = "-" // a pin is not meant to move
	}
	return []string{report.FormatTimeLeft(lossIn, reader.Exact), report.FormatTimeLeft(margin, reader.Exact), spaced(reader.Rule), unread, pace}
}

func (p *Page) rolledReaders(rolled []report.Rollup) {
	const mostRows, mostTroubledRows = 10, 20
	troubled := 0
	for troubled < len(rolled) && rolled[troubled].State != report.StateSafe {
		troubled++
	}
	shown := p.shown(len(rolled), max(mostRows, min(troubled, mostTroubledRows)))
	var rows []row
	for _, group := range rolled[:shown] {
		share := fmt.Sprintf("%d of %d", group.Alike(), len(group.Parts))
		cells := []string{spaced(group.State), units.Text(group.Name), units.Text(group.Topic), share}
		rows = append(rows, row{stateTone(group.State), append(cells, forecastCells(group.Reader, report.FormatUnread(group.TotalUnreadBytes(), group.IsWhollyExact()))...)})
	}
	p.table("", append([]string{"STATE", "GROUP", "TOPIC", "PARTITIONS"}, forecastHeader...), rows)
	if hidden := len(rolled) - shown; hidden > 0 {
		p.line(faint, fmt.Sprintf("  ... and %d more, none worse than %s; --all lists them", hidden, spaced(rolled[shown].State)))
	}
}

func (p *Page) eachReader(indent string, readers []report.Reader) {
	var rows []row
	for _, reader := range report.WorstFirst(readers) {
		commit := "-"
		if offset, ok := reader.Offset.Get(); ok {
			commit = strconv.FormatInt(offset, 10)
		}
		cells := []string{spaced(reader.State), units.Text(reader.Name), units.Text(reader.String()), commit}
		rows = append(rows, row{stateTone(reader.State), append(cells, forecastCells(reader, report.FormatUnread(reader.UnreadBytes, reader.Exact))...)})
	}
	p.table(indent, append([]string{"STATE", "GROUP", "PARTITION", "OFFSET"}, forecastHeader...), rows)
}
