// Package policy makes every decision, as a function of the spec, the ledger, reported facts and the time. It does
// no I/O: it edits the ledger that it is given, and the caller saves that before it acts.
//
// Start with transitions.go, the one table that moves a workspace from phase to phase, and phases.go, which says what
// each phase means for scheduling and for status. The entry points are:
//
//   - TakeEvents turns changes of the workspace, requests and the clock into transitions.
//   - Schedule opens the run that is due.
//   - Begin and Advance give a runner its steps. evaluate.go reads a plan, gate.go says whether it may be applied, and
//     responses.go answers inconsistencies.
//   - Supervise closes a run whose pod does not report.
//   - Status and RunStatus show the ledger as API objects.
package policy
