package notify

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	// kindHold is the notice of a hold, which is no incident and pages nobody.
	kindHold     report.IncidentKind = "hold"
	severityInfo report.Severity     = "info"

	maxMessageBytes = 700
	maxNameBytes    = 255
)

// look is a report, as far as webhooks go.
type look struct {
	self      identity
	host      string
	bootstrap []string
	at        time.Time
	elapsed   time.Duration
	patience  time.Duration
	incidents []sighted
	// superseded has the ids of the risks whose loss has come.
	superseded   map[string]bool
	room         int
	closesTopics bool
}

// sighted is an incident of a look. Its severity is a warning until it has been critical for long enough.
type sighted struct {
	ledger.Incident
	// hasLasted is true once it is worth an opening.
	hasLasted bool
	// isRising is true while it is critical in the report.
	isRising bool
}

// worthTelling returns a report's incidents and holds, less what another incident stands in for, as in the alert rules.
func worthTelling(status report.Report) (incidents, superseded []report.Incident) {
	losses := map[report.Subject]report.Severity{}
	for _, open := range status.Incidents {
		if open.Kind == report.IncidentLoss {
			risk := report.Incident{Kind: report.IncidentAtRisk, Topic: open.Topic, Group: open.Group}
			losses[risk.Subject()], superseded = open.Severity, append(superseded, risk)
		}
	}
	isCutOff := !status.Complete && status.Agent != nil && !status.Agent.CanAct
	incidents = slices.DeleteFunc(slices.Clone(status.Incidents), func(open report.Incident) bool {
		loss, isLost := losses[open.Subject()]
		isWorseThanItsLoss := open.Severity == report.Critical && loss != report.Critical
		return (isLost && !isWorseThanItsLoss) || (open.Kind == report.IncidentCannotAct && isCutOff)
	})
	for _, hold := range status.Holds {
		if hold.State == report.HoldHeld || hold.State == report.HoldTight {
			incidents = append(incidents, noticesOf(hold)...)
		}
	}
	return incidents, superseded
}

// noticesOf has one for each group that the hold was taken for, or else one for the topic.
func noticesOf(hold report.Hold) (notices []report.Incident) {
	notice := report.Incident{
		Kind: kindHold, Topic: hold.Topic, Since: hold.Since, Severity: severityInfo, Labels: hold.Labels,
		Message: fmt.Sprintf("retaind keeps the data of %s for longer: %s", hold.Topic, hold.Reason),
	}
	if hold.ProtectedUntil != nil {
		notice.Message += "; as things go it protects until " + hold.ProtectedUntil.UTC().Format("2006-01-02 15:04 MST")
	}
	if len(hold.Groups) == 0 {
		return []report.Incident{notice}
	}
	for _, group := range hold.Groups {
		notice.Group = group
		notices = append(notices, notice)
	}
	return notices
}

// isLocal is true for an incident about a disk or an agent, and no topic.
func isLocal(incident ledger.Incident) bool { return incident.Topic == "" }

func (l look) describe(open report.Incident) ledger.Incident {
	incident := ledger.Incident{
		Kind: string(open.Kind), ClusterID: l.self.ClusterID, BrokerID: l.self.BrokerID, Host: l.host, Topic: open.Topic,
		Group: clip(open.Group, maxNameBytes), Path: clip(open.Path, maxNameBytes), Since: open.Since.UTC(), Message: clip(open.Message, maxMessageBytes),
		Severity: string(open.Severity), Labels: open.Labels,
	}
	if disk := open.Described; disk != nil {
		// As that broker's own agent would report it.
		incident.BrokerID, incident.Path, open.Path = disk.BrokerID, clip(disk.Path, maxNameBytes), disk.Path
	}
	incident.ID = digest(l.self.ClusterID, l.ownerOf(incident), incident.Kind, open.Topic, open.Group, open.Path)
	return incident
}

// ownerOf tells apart the incidents that name no topic. Agents with no disk count as one, since their hosts come and go.
func (l look) ownerOf(incident ledger.Incident) string {
	switch {
	case !isLocal(incident):
		return ""
	case incident.BrokerID >= 0:
		return strconv.Itoa(int(incident.BrokerID))
	case !hasNoDisk(incident.BrokerID):
		return "host " + l.host
	case l.self.ClusterID == "":
		return "cluster at " + strings.Join(l.bootstrap, ",")
	}
	return "cluster"
}

func hasNoDisk(agentID int32) bool { return model.AgentID(agentID).CoversCluster() }

func (l look) idsOf(incidents []report.Incident) map[string]bool {
	ids := make(map[string]bool, len(incidents))
	for _, incident := range incidents {
		ids[l.describe(incident).ID] = true
	}
	return ids
}

func clip(text string, maxBytes int) string {
	const mark = "…"
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes-len(mark)], "") + mark
}
