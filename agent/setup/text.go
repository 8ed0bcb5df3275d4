package setup

import (
	"strconv"
	"strings"

	"github.com/retaind/retaind/agent/internal/config"
)

func configText(cfg *config.Config, request Request, clusterID string) string {
	var text strings.Builder
	add := func(lines ...string) { text.WriteString(strings.Join(lines, "\n") + "\n") }
	add("# Written by `retaind init`. After a change, run `retaind check-config`.", "")
	if cfg.ServerProperties != "" {
		add("# The broker's own file gives its id and its log dirs.", "server_properties: "+strconv.Quote(cfg.ServerProperties))
	}
	if len(request.LogDirs) > 0 {
		add("log_dirs: " + yamlList(cfg.LogDirs))
	}
	if request.StateDir != "" {
		add("state_dir: " + strconv.Quote(cfg.StateDir))
	}
	add("", "kafka:", "  bootstrap: "+yamlList(cfg.Bootstrap))
	if cfg.ClientProperties != "" {
		add("  # TLS and SASL, as for Kafka's own tools.", "  client_properties: "+strconv.Quote(cfg.ClientProperties))
	}
	if clusterID == "" {
		add("  # The cluster's id was not found. retaind changes nothing without it.", `  # cluster_id: ""`)
	} else {
		add("  # retaind refuses to work with any other cluster.", "  cluster_id: "+strconv.Quote(clusterID))
	}
	add("", "# observe changes nothing. Add a rule and read `retaind plan` before you switch to enforce.", "mode: observe", "",
		"# Keep orders for up to 14 days while the group billing is behind.",
		"# rules:", "#   - topics: [orders]", "#     hold: {groups: [billing], max_time: 14d, max_partition_bytes: 200GiB}")
	return text.String()
}

// yamlList relies on Go's escapes being YAML's too, as they are for valid UTF-8.
func yamlList(items []string) string {
	quoted := make([]string, len(items))
	for at, item := range items {
		quoted[at] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
