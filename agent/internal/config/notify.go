package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Webhook is where incidents are posted. Its URL may be a secret, as Slack's are.
type Webhook struct {
	URL   string
	Slack bool
}

func readWebhooks(v value) []Webhook {
	var webhooks []Webhook
	for _, item := range v.items() {
		var webhook Webhook
		problems := len(item.found.problems)
		given := item.mapping(
			field{"webhook", scalar(&webhook.URL, "an http or https URL", parseWebhookURL)},
			field{"format", scalar(&webhook.Slack, "json or slack", parseWebhookFormat)},
		)
		if _, ok := given["webhook"]; !ok && len(item.found.problems) == problems {
			item.fail(`it needs its address, as in {webhook: "https://example.com/hook", format: json}`)
		}
		webhooks = append(webhooks, webhook)
	}
	return webhooks
}

func parseWebhookURL(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", errors.New("this is not a URL: start it with http:// or https:// and a host")
	}
	return text, nil
}

func parseWebhookFormat(text string) (slack bool, err error) {
	if slack = strings.EqualFold(text, "slack"); !slack && !strings.EqualFold(text, "json") {
		return false, fmt.Errorf("%q is not a format: write json or slack", text)
	}
	return slack, nil
}
