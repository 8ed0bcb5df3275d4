package page

import (
	"slices"

	"github.com/retaind/retaind/policy/report"
)

const readersPerPage = 20

type readerRow struct {
	report.Rollup
	Advice *report.Advice
}

// readerPage is one page of rows. First and Last count from 1.
type readerPage struct {
	Rows               []readerRow
	First, Last, Total int
	// Worse and Better link to the pages before and after, if there are any.
	Worse, Better string
}

func paginate(q query, rows []report.Rollup, advice []report.Advice) readerPage {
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
		page.Rows = append(page.Rows, readerRow{rollup, adviceFor(advice, rollup.Name, rollup.Topic)})
	}
	return page
}

func adviceFor(advice []report.Advice, group, topic string) *report.Advice {
	index := slices.IndexFunc(advice, func(x report.Advice) bool { return x.Name == group && x.Topic == topic })
	if index < 0 {
		return nil
	}
	return &advice[index]
}
