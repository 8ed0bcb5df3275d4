package config

import (
	"strings"
	"testing"
)

func TestStrimzi(t *testing.T) {
	const base = "log_dirs: [.]\nstate_dir: /nowhere\n"
	for text, want := range map[string]string{
		"strimzi:":                     "needs the namespace",
		"strimzi: true":                "allowed keys: namespace",
		"strimzi: {namespace: a/../b}": "is not a namespace",
		"strimzi: {namespace: a, api_server: 'http://h:1'}":        "https://HOST:PORT",
		"strimzi: {namespace: a, api_server: 'https://u:pw1@h:1'}": "with no login",
	} {
		_, err := loadText(t, base+text)
		if wantError(t, err, want); strings.Contains(err.Error(), "pw1") {
			t.Errorf("it shows the password: %v", err)
		}
	}
	got, err := loadText(t, base+"strimzi: {namespace: kafka}\nrules: [{topics: a, retention: {time: 3d}}]")
	if err != nil || got.Strimzi != (Strimzi{Namespace: "kafka"}) || !strings.Contains(strings.Join(got.Warnings, ""), "undoes the retention of rules[0]") {
		t.Errorf("got %+v, %v", got, err)
	}
}
