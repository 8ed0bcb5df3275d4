package config

import (
	"fmt"
	"testing"
	"time"
)

func TestRuleMayNotAskForMoreThanItsDeadline(t *testing.T) {
	for keys, want := range map[string]string{
		"delete_by: 3d, retention: {time: 7d}":              "rules[0].delete_by: 3d is under the declared time 7d",
		"delete_by: 3d, retention: {time: unlimited}":       "3d is under the declared unlimited time",
		"delete_by: 3d, hold: {groups: [g], max_time: 14d}": "3d is under the hold's max_time 14d",
		"delete_by: 0s":        "rules[0].delete_by",
		"delete_by: 30":        "rules[0].delete_by",
		"delete_by: -1":        "rules[0].delete_by",
		"delete_by: unlimited": "rules[0].delete_by",
		"delete_by: ":          "rules[0].delete_by",
	} {
		_, err := loadText(t, "rules: [{topics: [a], "+keys+"}]")
		wantError(t, err, want)
	}
}

func TestDeadlineIsRead(t *testing.T) {
	config, err := loadText(t, "rules: [{topics: [a], delete_by: 7d, retention: {time: 3d}, hold: {groups: [g], max_time: 7d}}, {topics: [b], delete_by: 1m}]")
	if err != nil || config.Rules.Topics[0].DeleteBy != 7*24*time.Hour {
		t.Fatalf("got %+v, %v", config, err)
	}
	wantError(t, fmt.Errorf("%v", config.Warnings), "the delete_by of rules[1] is less than ten intervals")
}
