package sim

// Counter names something that a run counts, to show that its checks had work to do.
type Counter string

// Counters lists them all.
var Counters []Counter

func counter(name string) Counter {
	Counters = append(Counters, Counter(name))
	return Counter(name)
}

var (
	countCycle     = counter("agents: cycles")
	countAfar      = counter("agents: cycles with no disk")
	countHold      = counter("agents: holds")
	countRelease   = counter("agents: releases")
	countDeclare   = counter("agents: declarations")
	countTighten   = counter("agents: tightenings")
	countShed      = counter("agents: sheds")
	countReclaim   = counter("agents: reclaims")
	countUnread    = counter("agents: reclaims of unread data")
	countSized     = counter("agents: holds below their ceiling")
	countShedFor   = counter("agents: sheds for a broker with no agent")
	countFailover  = counter("agents: writer failovers")
	countPin       = counter("operator: pins")
	countByHand    = counter("operator: releases")
	countCeiling   = counter("operator: chose the ceiling after a release")
	countDefaults  = counter("operator: changed the defaults")
	countCrash     = counter("faults: crashes")
	countLateWrite = counter("faults: late writes")
	countUnknown   = counter("faults: unknown outcomes")
	countLostBook  = counter("faults: lost ledgers")

	countSaved       = counter("checked: broker checks at which a hold saved a protected reader")
	countSavedDisk   = counter("checked: disks relieved that never filled")
	countTwinPass    = counter("checked: deletions, against the twin")
	countTwinFull    = counter("checked: full disks whose twin filled too")
	countOutlived    = counter("checked: tight disks with a hold that outlived every agent")
	countWarned      = counter("checked: lowerings that cost an unprotected reader data after a warning")
	countOnRecord    = counter("checked: resets whose missed records were on record")
	countQuiet       = counter("checked: looks in a healthy restart that missed something and opened nothing")
	countLedgerCheck = counter("checked: ledger sizes")

	excuseCeiling     = counter("loss excused: beyond the ceiling")
	excuseNoRoom      = counter("loss excused: the disks do not allow more")
	excuseShed        = counter("loss excused: hold shed")
	excuseGaveUp      = counter("loss excused: give_up_after")
	excuseFrozen      = counter("loss excused: frozen, or changed from outside")
	excuseReverted    = counter("loss excused: reverted, or a late write")
	excuseLagging     = counter("loss excused: the broker had not yet got the hold")
	excuseTooFast     = counter("loss excused: faster than a cycle")
	excuseNoAgent     = counter("loss excused: no agent able to act")
	excuseAllDead     = counter("loss excused: every agent is dead")
	excuseForgotten   = counter("loss excused: vanished group unknown to the agent")
	excuseUnwitnessed = counter("secret loss excused: no agent saw the reader both stand and reset")
	excuseStaleCommit = counter("false loss excused: its last commit vanished before an agent saw it")
	excuseNews        = counter("deletion excused: the facts changed after the look")

	excuseHarmAllDead    = counter("early deletion excused: a default rose, and every agent died")
	excuseHarmUnanswered = counter("early deletion excused: a default rose, and no cycle has run since")
	excuseHarmUnrecorded = counter("early deletion excused: a default rose above a value that no ledger has")
	excuseHarmOldCopy    = counter("early deletion excused: the ledger was lost, and every copy had an earlier baseline")
	excuseHarmRaced      = counter("early deletion excused: no compare-and-set")

	excuseFullAllDead    = counter("dead broker excused: a change, and every agent died")
	excuseFullUnanswered = counter("dead broker excused: a change faster than space returns")
	excuseFullPinned     = counter("dead broker excused: a pin, no size limit and no agent")
	excuseFullFrozen     = counter("dead broker excused: an operator's freeze")
	excuseFullUnrecorded = counter("dead broker excused: a value that no ledger has")

	excuseNothingMayGo = counter("full disk excused: nothing may go")
	excuseSurge        = counter("full disk excused: surge")
	excuseUnguarded    = counter("full disk excused: its agent unable to act")

	excuseRaced   = counter("baseline excused: no compare-and-set")
	excuseStrayed = counter("baseline excused: the sender of a late write died")
	excuseNoCopy  = counter("baseline excused: ledger lost with every copy")
)
