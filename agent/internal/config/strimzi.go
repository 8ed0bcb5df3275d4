package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/model"
)

const maxNamespaceLength = 63

var namespaceName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// Strimzi says where the KafkaTopics are that a hold pauses. With no Namespace none is paused.
type Strimzi struct {
	Namespace string `json:"namespace"`
	// APIServer and CredentialsDir are empty for the pod's own.
	APIServer      string `json:"api_server"`
	CredentialsDir string `json:"credentials_dir"`
}

func (d *draft) readStrimzi(v value) {
	problems := len(v.found.problems)
	v.mapping(
		field{"namespace", scalar(&d.Strimzi.Namespace, "the namespace of the KafkaTopics", parseNamespace)},
		field{"api_server", optional(scalar(&d.Strimzi.APIServer, "an https URL", parseAPIServer))},
		field{"credentials_dir", optional(scalar(&d.Strimzi.CredentialsDir, "a path", pathFrom(filepath.Dir(v.at.file))))},
	)
	if d.Strimzi.Namespace == "" && len(v.found.problems) == problems {
		v.fail("needs the namespace of the KafkaTopics, as in `strimzi: {namespace: kafka}`")
	}
}

func (d *draft) checkStrimzi() {
	index := slices.IndexFunc(d.Rules.Topics, func(rule model.TopicRule) bool { return rule.Retention != nil })
	if d.Strimzi.Namespace != "" && index >= 0 {
		d.found.warn(d.placeOf("strimzi"), "only a hold pauses a KafkaTopic, so the topic operator undoes the retention of rules[%d] "+
			"on a topic that has one: declare it in that KafkaTopic's spec.config", index)
	}
}

func parseNamespace(text string) (string, error) {
	if !namespaceName.MatchString(text) || len(text) > maxNamespaceLength {
		return "", fmt.Errorf("%q is not a namespace: name one, in up to %d lower-case letters, digits and dashes", text, maxNamespaceLength)
	}
	return text, nil
}

// parseAPIServer does not quote the text, which may have a password in it.
func parseAPIServer(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("write it as https://HOST:PORT, with no login or query")
	}
	return strings.TrimSuffix(text, "/"), nil
}
