// Package policy works out what Kafka deletes when, who still needs it, and what to do about it.
//
// It is pure: no clock, file or socket. [Evaluate] takes one look at the
// cluster, the rules, the time and the [Memory] of the last look, and returns a
// report with a plan. The agent carries the plan out and looks again. Commands
// go through [Control] and [Explain], which use the same stages.
//
// # Two rules
//
// Raising retention deletes nothing, so old or partial evidence is enough for
// it, from any one agent. Lowering is a deletion, so it needs fresh, complete
// evidence about every protected reader from every replica's agent, and a
// warning to the others. Only a shed, which saves a disk, lowers without. A zero value
// never allows a deletion:
// a units.Quantity is unknown, a hold.Evidence is incomplete.
//
// # Stages
//
// Each stage is a package under internal. It takes the values of those before
// it, changes none of them, and returns its own. Function evaluate has the order.
//
//	scene.Gather      the snapshot by topic, with each replica's inflow measured
//	hold.Classify     the state of each topic's hold, and its baseline and ceiling
//	deadline.Track    under delete_by, when records arrived, and the prefix that is due
//	readers.Track     who reads, where, what it has lost, how it stands under the baseline
//	demand.Assess     what the readers need, here and by the other agents' verdicts
//	pressure.Weigh    the disks' forecast, each hold's room, and the steps against a full disk
//	hold.Decide       at most one write for each topic, and what its release waits for
//	readers.Judge     each reader's state, given that decision
//	savings.Observe   what the readers have needed, by day, from which [Savings] answers when asked
//	describe          the report: its reasons, its advice and its incidents
//
// Beneath them, package retention is Kafka's deletion rule, forecast runs it
// forward in time, model has the inputs and the ledger's types, and report the JSON contract.
//
// # A hold
//
// A hold raises a topic's limits from their baseline towards a rule's ceiling,
// as far as the disks have room. Every write is first an intent in the ledger,
// then a change in Kafka, then a confirmation. The state is derived each cycle
// from the latest intent and the topic's settings as they are, and never stored.
// So a crash at any step, a late write or a revert is only another state, and
// hold.Decide needs no recovery code. docs/architecture.md has the states.
//
// # Reasons and time
//
// Stages decide on typed values: a hold.Cause wants a hold, a hold.Gap forbids
// a lowering, a hold.Why explains a write and a hold.Wait a delay. Package
// describe words them afterwards, and the linter fails a switch that misses a kind.
// What Kafka or another agent said travels as a quote, and is never parsed.
//
// Asking a question changes nothing. A hold's timers advance in one function, once
// in each evaluation, before the decision. A wait that must outlast a change of
// writer is a time in the intent instead. Groups, disks and incidents have a timer
// each, which their stage returns with its result.
//
// # Tests
//
// The scenarios of this package leave transcripts in testdata: what happens, and
// then every action, incident and reader's state. After a change run
// `go test ./policy -update`, and read the diff as an operator would.
package policy
