package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// groupTopic is one group's partitions of one topic, worst first.
type groupTopic []policy.Reader

func (g groupTopic) worst() policy.Reader { return g[0] }

// rollUp returns the groups and topics worst first.
func rollUp(readers []policy.Reader) []groupTopic {
	var rolled []groupTopic
	index := map[[2]string]int{}
	for _, reader := range worstFirst(readers) {
		key := [2]string{reader.Name, reader.Topic}
		if _, seen := index[key]; !seen {
			index[key] = len(rolled)
			rolled = append(rolled, nil)
		}
		rolled[index[key]] = append(rolled[index[key]], reader)
	}
	return rolled
}

func worstFirst(readers []policy.Reader) []policy.Reader {
	return slices.SortedStableFunc(slices.Values(readers), func(a, b policy.Reader) int {
		switch {
		case a.State.WorseThan(b.State):
			return -1
		case b.State.WorseThan(a.State):
			return 1
		}
		never := math.Inf(1)
		return cmp.Or(
			cmp.Compare(a.LossInSeconds.Or(never), b.LossInSeconds.Or(never)),
			cmp.Compare(a.MarginSeconds.Or(never), b.MarginSeconds.Or(never)))
	})
}

func (g groupTopic) unreadBytes() policy.Quantity[int64] {
	var total int64
	for _, reader := range g {
		bytes, ok := reader.UnreadBytes.Get()
		if !ok {
			return reader.UnreadBytes
		}
		total += bytes
	}
	return policy.Known(total)
}

// share is how many of the partitions are in the worst one's state.
func (g groupTopic) share() string {
	alike := slices.IndexFunc(g, func(reader policy.Reader) bool { return reader.State != g.worst().State })
	if alike < 0 {
		alike = len(g)
	}
	return fmt.Sprintf("%d of %d", alike, len(g))
}

var forecastHeader = []string{"LOSS IN", "MARGIN", "RULE", "UNREAD", "PACE"}

func forecastCells(reader policy.Reader, unreadBytes policy.Quantity[int64]) []string {
	seen := reader.State != policy.StateUnknown
	pace := spaced(reader.Pace)
	if strings.HasPrefix(reader.Name, "pin:") {
		pace = "-" // a pin is not meant to move
	}
	return []string{timeTo(reader.LossInSeconds, seen), timeTo(reader.MarginSeconds, seen), spaced(reader.Rule), size(unreadBytes), pace}
}

func (p *page) rolledReaders(rolled []groupTopic) {
	const mostRows, mostTroubledRows = 10, 20
	troubled := 0
	for troubled < len(rolled) && rolled[troubled].worst().State != policy.StateSafe {
		troubled++
	}
	shown := p.shown(len(rolled), max(mostRows, min(troubled, mostTroubledRows)))
	var rows []row
	for _, group := range rolled[:shown] {
		worst := group.worst()
		cells := []string{spaced(worst.State), units.Text(worst.Name), units.Text(worst.Topic), group.share()}
		rows = append(rows, row{stateTone(worst.State), append(cells, forecastCells(worst, group.unreadBytes())...)})
	}
	p.table("", append([]string{"STATE", "GROUP", "TOPIC", "PARTITIONS"}, forecastHeader...), rows)
	if hidden := len(rolled) - shown; hidden > 0 {
		p.line(faint, fmt.Sprintf("  ... and %d more, none worse than %s; --all lists them", hidden, spaced(rolled[shown].worst().State)))
	}
}

func (p *page) eachReader(indent string, readers []policy.Reader) {
	var rows []row
	for _, reader := range worstFirst(readers) {
		commit := "-"
		if offset, ok := reader.Offset.Get(); ok {
			commit = strconv.FormatInt(offset, 10)
		}
		cells := []string{spaced(reader.State), units.Text(reader.Name), units.Text(reader.String()), commit}
		rows = append(rows, row{stateTone(reader.State), append(cells, forecastCells(reader, reader.UnreadBytes)...)})
	}
	p.table(indent, append([]string{"STATE", "GROUP", "PARTITION", "OFFSET"}, forecastHeader...), rows)
}
