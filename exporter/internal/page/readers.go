package page

import (
	"slices"

	"github.com/retaind/retaind/policy"
)

const readersPerPage = 20

type readerRow struct {
	policy.Rollup
	Advice *policy.Advice
}

// readerPage is one page of rows. First and Last count from 1.
type readerPage struct {
	Rows               []readerRow
	First, Last, Total int
	// Worse and Better link to the pages before and after, if there are any.
	Worse, Better string
}

func paginate(q query, rows []policy.Rollup, advice []policy.Advice) readerPage {
	// A list may have shrunk since the link was made.
	number := min(q.Page, max(len(rows)-1, 0)/readersPerPage)
	from, to := number*readersPerPage, min((number+1)*readersPerPage, len(rows))
	page := readerPage{First: from + 1, Last: to, Total: len(rows)}
	if number > 0 {
		page.Worse = q.toPage(number - 1)
	}
	if to < len(rows) {
		page.Better = q.toPage(number + 1)
	}
	for _, rollup := range rows[from:to] {
		row := readerRow{Rollup: rollup}
		index := slices.IndexFunc(advice, func(x policy.Advice) bool { return x.Name == row.Name && x.Topic == row.Topic })
		if index >= 0 {
			row.Advice = &advice[index]
		}
		page.Rows = append(page.Rows, row)
	}
	return page
}
