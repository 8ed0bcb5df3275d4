package render

import (
	"strings"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// understoodReader leaves out the URL, which may be a secret.
type understoodReader struct {
	model.Source
	Path              string   `json:"path,omitempty"`
	StaleAfterSeconds float64  `json:"stale_after_seconds,omitempty"`
	SourceAlias       string   `json:"source_alias,omitempty"`
	Connector         string   `json:"connector,omitempty"`
	Bootstrap         []string `json:"bootstrap,omitempty"`
	ClientProperties  string   `json:"client_properties,omitempty"`
	OffsetsTopic      string   `json:"offsets_topic,omitempty"`
}

func understandReader(r agent.Reader) understoodReader {
	return understoodReader{r.Source, r.Path, r.StaleAfter.Seconds(), r.SourceAlias, r.Connector, r.Bootstrap, r.ClientProperties, r.OffsetsTopic}
}

func (p *Page) sources(readers []agent.Reader) {
	if len(readers) == 0 {
		return
	}
	p.heading(bold, "Readers")
	p.table("  ", nil, each(readers, func(reader agent.Reader) row {
		return plain.row(reader.Name, reader.Kind.String(), sourcePhrase(reader))
	}))
}

func sourcePhrase(reader agent.Reader) string {
	var parts []string
	add := func(isSet bool, part string) {
		if isSet {
			parts = append(parts, part)
		}
	}
	add(reader.Path != "", reader.Path)
	add(reader.URL != "", "a URL")
	add(len(reader.Bootstrap) > 0, names(reader.Bootstrap))
	add(reader.ClientProperties != "", "login from "+reader.ClientProperties)
	add(reader.OffsetsTopic != "", "topic "+reader.OffsetsTopic)
	add(reader.Connector != "", "connector "+reader.Connector)
	add(reader.SourceAlias != "", "source alias "+reader.SourceAlias)
	add(reader.StaleAfter > 0, "stale after "+units.ExactDuration(reader.StaleAfter))
	return strings.Join(parts, "; ")
}
