package query

import (
	"context"
	"net/url"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/report"
)

// Savings says what a shorter retention would save. With no daemon it adds its own look to what state_dir remembers.
func Savings(ctx context.Context, query Query) (report.Savings, error) {
	status, passedOver := AskDaemon(ctx, query)
	if status != nil {
		savings, err := getFromDaemon[report.Savings](ctx, query, url.URL{Path: "/api/v1/savings"})
		if err == nil {
			return savings, nil
		}
		passedOver = []string{"the daemon has no savings to tell (" + err.Error() + "), so this is a look of its own"}
	}
	result, err := watch(ctx, query, passedOver)
	if err != nil {
		return report.Savings{}, err
	}
	observer, closeClient := observe.Connect(query.Config)
	defer closeClient()
	return result.Savings(result.LookUpCuts(ctx, observer.Kafka))
}
