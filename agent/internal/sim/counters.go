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
	countHold      = counter("agents: holds")
	countRelease   = counter("agents: releases")
	countDeclare   = counter("agents: declarations")
	countTighten   = counter("agents: tightenings")
	countShed      = counter("agents: sheds")
	countReclaim   = counter("agents: reclaims")
	countUnread    = counter("agents: reclaims of unread data")
	countFailover  = counter("agents: writer failovers")
	countPin       = counter("operator: pins")
	countByHand    = counter("operator: releases")
	countCrash     = counter("faults: crashes")
	countLateWrite = counter("faults: late writes")
	countUnknown   = counter("faults: unknown outcomes")
	countLostBook  = counter("faults: lost ledgers")

	countSaved       = counter("checked: broker checks at which a hold saved a protected reader")
	countSavedDisk   = counter("checked: disks relieved that never filled")
	countLedgerCheck = counter("checked: ledger sizes")

	excuseCeiling   = counter("loss excused: beyond the ceiling")
	excuseShed      = counter("loss excused: hold shed")
	excuseGaveUp    = counter("loss excused: give_up_after")
	excuseFrozen    = counter("loss excused: frozen, or changed from outside")
	excuseReverted  = counter("loss excused: reverted, or a late write")
	excuseLagging   = counter("loss excused: the broker had not yet got the hold")
	excuseTooFast   = counter("loss excused: faster than a cycle")
	excuseNoAgent   = counter("loss excused: no agent able to act")
	excuseForgotten = counter("loss excused: vanished group unknown to the agent")
	excuseNews      = counter("deletion excused: the facts changed after the look")

	excuseNothingMayGo = counter("full disk excused: nothing may go")
	excuseSurge        = counter("full disk excused: surge")
	excuseUnguarded    = counter("full disk excused: its agent unable to act")

	excuseRaced  = counter("baseline excused: no compare-and-set")
	excuseNoCopy = counter("baseline excused: ledger lost with every copy")
)
