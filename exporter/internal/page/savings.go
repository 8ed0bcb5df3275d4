package page

import "github.com/retaind/retaind/policy/report"

// saver is a Source that knows what a shorter retention would save.
type saver interface {
	RecentSavings() (report.Savings, error)
}

type savings struct {
	report.Savings
	// Listed has the topics with a suggestion, or on a topic's page that one, whatever its state.
	Listed       list[report.TopicSaving]
	PerDisk      list[report.DiskSaving]
	Kept, Unread int
}

func savingsOf(source Source, q query, f filter) *savings {
	saver, ok := source.(saver)
	if !ok {
		return nil
	}
	answer, err := saver.RecentSavings()
	if err != nil || len(answer.Topics) == 0 {
		return nil // the verdict says why nothing is known
	}
	s := &savings{Savings: answer, PerDisk: fold(q, "saved", foldedItems, answer.Disks, all)}
	s.Listed = fold(q, "savings", foldedItems, answer.Topics, func(x report.TopicSaving) bool {
		return (x.State == report.SavingShorter || q.Topic != "") && f.keeps(x.Topic, "")
	})
	if q.Topic != "" && s.Listed.Total == 0 {
		return nil
	}
	s.Kept, s.Unread = len(answer.In(report.SavingKeep)), len(answer.In(report.SavingNoReader))
	return s
}
