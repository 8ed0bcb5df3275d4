package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/retaind/retaind/policy/units"
)

// loginInURL finds user:password@, whatever has become of the scheme.
var loginInURL = regexp.MustCompile(`:[^/]*@`)

// withoutURLs keeps URLs out of the errors, which quote what they find
// and reach the log, the API and the page after a reload.
func withoutURLs(v value, read func(value)) {
	first := len(v.found.problems)
	read(v)
	urls := urlsIn(v.node, map[*yaml.Node]bool{})
	for index := first; index < min(len(v.found.problems), first+maxProblems); index++ {
		message := v.found.problems[index].err.Error()
		for _, url := range urls {
			// These are the forms in which the decoder quotes a value.
			for _, quoted := range []string{describe(url), strconv.Quote(strings.TrimSpace(url.Value)), units.Text(strings.TrimSpace(url.Value))} {
				message = strings.ReplaceAll(message, quoted, "the URL")
			}
		}
		v.found.problems[index].err = errors.New(message)
	}
}

// urlsIn returns the keys and values that may be a URL, even without a scheme.
func urlsIn(node *yaml.Node, seen map[*yaml.Node]bool) (urls []*yaml.Node) {
	if node == nil || seen[node] {
		return nil
	}
	if seen[node] = true; (strings.Contains(node.Value, "/") && strings.ContainsAny(node.Value, ".:")) || loginInURL.MatchString(node.Value) {
		urls = append(urls, node)
	}
	for _, child := range node.Content {
		urls = append(urls, urlsIn(child, seen)...)
	}
	return append(urls, urlsIn(node.Alias, seen)...)
}
