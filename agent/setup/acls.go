package setup

import (
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

const anonymous = "User:ANONYMOUS"

// Grants are the ACLs that one use of retaind needs on top of those before it.
type Grants struct {
	// Use is observe, enforce or reclaim.
	Use string
	// Remark says what they are for.
	Remark string
	// Commands are for a POSIX shell, in which ADMIN_PROPERTIES names an administrator's client.properties.
	Commands []string
}

// grantsFor lists nothing that is not needed: a test on a real broker takes each right away in turn.
func grantsFor(principal string, bootstrap []string, secured bool) []Grants {
	start := "kafka-acls.sh --bootstrap-server " + units.ShellWord(strings.Join(bootstrap, ","))
	if secured {
		start += ` --command-config "$ADMIN_PROPERTIES"`
	}
	start += " \\\n  --add --allow-principal " + units.ShellWord(principal) + " "
	return []Grants{
		{"observe", "To observe. Of all records, it can read only its own.", []string{
			start + "--operation Describe --cluster --topic '*' --group '*'",
			start + "--operation DescribeConfigs --cluster --topic '*'",
			start + "--operation Read --topic " + ledger.Topic,
		}},
		{"enforce", "To enforce, pin, freeze and release, also these. '*' can be narrowed to the topics in the rules.", []string{
			start + "--operation Create --operation Write --topic " + ledger.Topic,
			start + "--operation AlterConfigs --topic '*'",
		}},
		{"reclaim", "Only to reclaim and for delete_by, also this. Kafka's Delete allows deleting whole topics too, so narrow '*'.", []string{
			start + "--operation Delete --topic '*'",
		}},
	}
}

// principalOf returns who the broker will see, or "", and what could make that wrong.
func principalOf(client login.Summary, server *properties.Server) (principal, doubt string) {
	sets := func(key string, values ...string) bool {
		return server != nil && slices.ContainsFunc(server.File.Entries(), func(entry properties.Entry) bool {
			value := strings.TrimSpace(entry.Value)
			return (entry.Key == key || strings.HasSuffix(entry.Key, "."+key)) && value != "DEFAULT" && (len(values) == 0 || slices.Contains(values, value))
		})
	}
	principal = client.Principal
	mapping := []string{"principal.builder.class"}
	switch {
	case client.Mechanism == "GSSAPI":
		mapping = append(mapping, "sasl.kerberos.principal.to.local.rules")
	case client.Mechanism != "":
	case principal == "":
		return anonymous, "retaind does not log in, so these rights go to every client that does not: prefer --client-properties FILE with a user of its own"
	case server != nil && !sets("ssl.client.auth", "required", "requested"):
		return principal, "the broker's file has no ssl.client.auth, without which it ignores retaind's certificate and sees " + anonymous
	default:
		mapping = append(mapping, "ssl.principal.mapping.rules")
	}
	for _, key := range mapping {
		if sets(key) {
			return principal, "the broker sets " + key + ", so it may know retaind by another name: if so, give --principal"
		}
	}
	return principal, ""
}
