package config

import (
	"strings"
	"testing"
)

func TestErrorsLeaveAWebhooksURLOut(t *testing.T) {
	const url = "https://hooks.example.com/s3cr3t"
	for text, want := range map[string]string{
		url:                                 "notify: expected `key: value` lines, found the URL; allowed keys: webhook, format",
		"[" + url + "]":                     "notify[0]: expected",
		"hooks.example.com/s3cr3t":          "found the URL",
		url + strings.Repeat("x", 80):       "found the URL",
		"[{" + url + "}]":                   "unknown key",
		"[{webhook: “" + url + "”}]":        "the URL has typographic quotes",
		"[{webhook: '" + url + "/${KEY}'}]": "the URL is an unfilled template",
		"[{webhook: 'http://a/b', format: '" + url + "'}]": "the URL is not a format",
	} {
		_, err := loadText(t, "notify: "+text)
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("the secret is in: %v", err)
		}
	}
}
