package render

import (
	"strconv"
	"testing"

	"github.com/retaind/retaind/agent/doctor"
)

func TestDoctor(t *testing.T) {
	diagnosis := doctor.Diagnosis{At: now, Ran: make([]string, 30), Sources: []string{"server.properties", "1 log dir"}, Unknown: []string{"log dir /b: permission denied"}}
	for _, topic := range []string{"clicks", "orders"} {
		diagnosis.Findings = append(diagnosis.Findings, doctor.Finding{
			Check: "retention.size-bites-first", Severity: doctor.Critical, Subject: topic, Message: "really keeps 1h, not 3d",
			Value: "retention.bytes=1073741824", Where: "set on the topic", Why: "The first limit wins.", Fix: "Raise it.", Command: "retaind explain " + topic,
		})
	}
	for index := range 6 {
		diagnosis.Findings = append(diagnosis.Findings, doctor.Finding{
			Check: "broker.low-replication", Severity: doctor.Warning, Subject: "topic-" + strconv.Itoa(index), Message: "it has 1 replica",
			Value: "replication factor 1", Where: "the cluster's metadata", Why: "It goes with its disk.", Fix: "Add replicas.",
		})
	}
	diagnosis.Findings = append(diagnosis.Findings, doctor.Finding{
		Check: "broker.single-log-dir", Severity: doctor.Info, Subject: "log.dirs", Message: "the broker has one log dir",
		Value: "log.dirs=/a\x1b[2J", Where: "server.properties:2", Why: "One volume takes all.", Fix: "Add disks.",
	})
	for _, check := range []string{"jvm.a", "jvm.b", "host.c"} {
		diagnosis.Skipped = append(diagnosis.Skipped, doctor.Skipped{Check: check, Reason: "no broker runs here"})
	}
	wantGolden(t, "doctor", laidOut(Options{}, func(page *Page) { page.Doctor(diagnosis, false) }))
	wantGolden(t, "doctor-all", laidOut(Options{All: true}, func(page *Page) { page.Doctor(diagnosis, true) }))
}
