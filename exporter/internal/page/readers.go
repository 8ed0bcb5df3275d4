package page

import (
	"slices"

	"github.com/retaind/retaind/policy"
)

const readersPerPage = 20

// readerRow is one group's partitions of one topic. The worst stands for them.
type readerRow struct {
	*policy.Reader
	// Alike counts the partitions that are in the worst one's state.
	Alike, Partitions int
	TotalUnreadBytes  policy.Quantity[int64]
	Advice            *policy.Advice
}

// rollUp keeps the report's order, which is worst first.
func rollUp(readers []policy.Reader) []readerRow {
	type key struct{ group, topic string }
	var rows []readerRow
	indexes := map[key]int{}
	for i := range readers {
		reader := &readers[i]
		index, seen := indexes[key{reader.Name, reader.Topic}]
		if !seen {
			index, indexes[key{reader.Name, reader.Topic}] = len(rows), len(rows)
			rows = append(rows, readerRow{Reader: reader, TotalUnreadBytes: policy.Known[int64](0)})
		}
		row := &rows[index]
		if row.Partitions++; reader.State == row.State {
			row.Alike++
		}
		if bytes, ok := reader.UnreadBytes.Get(); ok && !row.TotalUnreadBytes.IsUnknown() {
			row.TotalUnreadBytes = policy.Known(row.TotalUnreadBytes.Or(0) + bytes)
		} else {
			row.TotalUnreadBytes = policy.Quantity[int64]{}
		}
	}
	return rows
}

// tally is how many rows are in a state.
type tally struct {
	State policy.State
	Count int
}

func tallies(rows []readerRow) []tally {
	counts := map[policy.State]int{}
	for _, row := range rows {
		counts[row.State]++
	}
	var result []tally
	for _, state := range states {
		result = append(result, tally{state, counts[state]})
	}
	return result
}

// readerPage is one page of rows. First and Last count from 1.
type readerPage struct {
	Rows               []readerRow
	First, Last, Total int
	// Worse and Better link to the pages before and after, if there are any.
	Worse, Better string
}

func paginate(q query, rows []readerRow, advice []policy.Advice) readerPage {
	// A list may have shrunk since the link was made.
	number := min(q.Page, max(len(rows)-1, 0)/readersPerPage)
	from, to := number*readersPerPage, min((number+1)*readersPerPage, len(rows))
	page := readerPage{Rows: rows[from:to], First: from + 1, Last: to, Total: len(rows)}
	if number > 0 {
		page.Worse = q.toPage(number - 1)
	}
	if to < len(rows) {
		page.Better = q.toPage(number + 1)
	}
	for i, row := range page.Rows {
		if index := slices.IndexFunc(advice, func(x policy.Advice) bool { return x.Name == row.Name && x.Topic == row.Topic }); index >= 0 {
			page.Rows[i].Advice = &advice[index]
		}
	}
	return page
}
