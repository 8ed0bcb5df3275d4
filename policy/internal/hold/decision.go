package hold

import "github.com/retaind/retaind/policy/model"

// Decision is what happens to a topic in one cycle.
type Decision struct {
	// Write is nil if nothing is written.
	Write *Write
	Wait  Wait
	// WaitSeconds is the most that WaitClear and WaitBystanders last. WaitChange is the declared lowering that waits.
	WaitSeconds float64
	WaitChange  model.Change
	// IsStopped is true when the agents leave the topic alone, so that no reader may count on its hold.
	IsStopped bool
}

// Write is an action that still lacks its words.
type Write struct {
	model.Action
	Why Why
	// OpensHold is true for a hold's first intent, which keeps the reason.
	OpensHold bool
	// Bound is set for a raise.
	Bound Bound
}

// Why is the reason for a [Write].
type Why uint8

// The reasons to write.
const (
	WhyWanted Why = iota + 1
	WhyBelowBaseline
	WhyReverted
	WhyReleaseOff
	WhyNewClaim
	WhyDisowned
	WhyLocalLimit
	WhyUnconfirmedHold
	WhyAboveCeiling
	WhyNoRoom
	WhyShed
	WhyBystanders
	WhyClear
	WhyUnneeded
	WhyUnconfirmedRelease
	WhyForeign
	WhyDeclared
	WhyDeclaredLower
)

// Wait is what a release, or a declared lowering, waits for.
type Wait uint8

// The reasons to wait. Missing evidence of any kind is WaitEvidence, with a [Gap].
const (
	NoWait Wait = iota
	WaitSettings
	WaitBarred
	WaitShedding
	WaitFrozen
	WaitForeign
	WaitBroker
	WaitShed
	WaitWanted
	WaitEvidence
	WaitLingers
	WaitClear
	WaitBystanders
	WaitLocalLimit
	WaitDue
	WaitNeverShortened
	WaitLowerEvidence
	WaitLowerInherited
	WaitLowerReader
	WaitWindow
)

// Bound is what sets the size of a hold.
type Bound uint8

// The bounds of a hold.
const (
	BoundByCeiling Bound = iota + 1
	BoundByNeed          // while a disk's room is awaited
	BoundByDisk
)
