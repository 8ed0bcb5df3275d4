package doctor

import (
	"errors"
	"testing"

	"github.com/retaind/retaind/agent/internal/brokerproc"
)

func restartCases(t *testing.T) []checkCase {
	const restart, hours = "broker.restart-changes-retention", "log.retention.hours=72"
	running := world{file: []string{hours, "log.retention.bytes=-1"}}
	overridden := func(f *Facts) {
		f.process = &brokerProcess{Process: brokerproc.Process{Overrides: map[string]string{"log.retention.hours": "72"}}}
	}
	return []checkCase{
		{restart, "fewer hours", edited(t, running, "log.retention.hours=1"), Warning, says("from 3d to 1h", "server.properties:1", "--override")},
		{restart, "a stronger key", edited(t, running, hours, "log.retention.ms=1000"), Warning, says("from 3d to 1s", "server.properties:2")},
		{restart, "a size limit", edited(t, running, hours, "log.retention.bytes=1073741824"), Warning, says("from no limit to 1GiB")},
		{restart, "no longer compacted", edited(t, world{file: []string{hours, "log.cleanup.policy=compact"}}, hours), Warning, says("log.cleanup.policy=delete", "from no limit to 3d")},
		{restart, "a line removed", edited(t, running), Info, says("from 3d to 7d", kafkaDefault)},
		{restart, "no limit", edited(t, running, "log.retention.hours=-1"), Info, says("to no limit")},
		{restart, "the same in another unit", edited(t, running, "log.retention.minutes=4320"), silent, nil},
		{restart, "under a dynamic default", edited(t, world{file: running.file, dynamic: []string{"log.retention.ms=7200000"}}, "log.retention.hours=1"), silent, nil},
		{restart, "under an override", changed(edited(t, running, "log.retention.hours=1"), overridden), silent, nil},
	}
}

func TestARefusedFileChangesNothingAtTheRestart(t *testing.T) {
	facts := edited(t, world{file: []string{"log.retention.hours=720"}})
	facts.ServerProblem = errors.New("it is UTF-16")
	if diagnosis := Run(restartChecks, facts); len(diagnosis.Skipped) != 1 {
		t.Errorf("got %+v", diagnosis)
	}
}
