package core_test

import (
	"testing"
	"time"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func rules(rules ...api.Rule) sc.Edit { return sc.Spec(func(s *api.WorkspaceSpec) { s.Rules = rules }) }

// window lasts from one offset to another from now, on the clock of a zone.
func (f *fixture) window(zone string, from, to time.Duration) sc.Edit {
	f.t.Helper()
	location, err := time.LoadLocation(zone)
	f.Must(err)
	start, end := time.Now().In(location).Add(from), time.Now().In(location).Add(to)
	return sc.Spec(func(s *api.WorkspaceSpec) {
		s.ApplyWindows = []api.Window{{
			Days: []string{start.Format("Mon")}, Start: api.TimeOfDay(start.Format("15:04")), End: api.TimeOfDay(end.Format("15:04")), TimeZone: zone,
		}}
	})
}

func TestRulesDemandApprovalOrDeny(t *testing.T) {
	f := start(t)
	w := f.readyApp(sc.NoApproval, rules(
		api.Rule{Name: "review-values", Match: `change.action == "update" && change.paths.exists(p, p == ".value")`},
		api.Rule{Name: "keep-objects", Match: `change.type == "fake_object" && change.action in ["replace", "delete"]`, Effect: api.EffectDeny},
	))
	w.Update(sc.Var("value", "two"))
	id := w.WaitPlan().ID
	f.wantReady(w.Get(), api.ReasonAwaitingApproval, "review-values", appAddress)
	w.Approve(id)
	w.WaitReady()

	w.Update(sc.Var("zone", "b"))
	ws := w.WaitStalled(api.ReasonPlanDenied)
	f.wantReady(ws, api.ReasonPlanDenied, "keep-objects", appAddress)
	sc.Equal(f, "a denied plan can be approved", ws.Status.Plan != nil && ws.Status.Plan.ID != "", false)
	f.wantCounts("", counts{Creates: 1, Updates: 1})
	w.Update(rules())
	w.WaitReady()
	f.wantCounts("", counts{Creates: 2, Updates: 1, Deletes: 1})
}

func TestBadRulesAndWindowsNeverFailOpen(t *testing.T) {
	f := start(t)
	w := f.app(sc.NoApproval, sc.Suspend(true))
	for _, row := range []struct {
		edit sc.Edit
		says []string
	}{
		{rules(api.Rule{Name: "syntax", Match: `change.action == `}), []string{"syntax", "line 1, column 18"}},
		{rules(api.Rule{Name: "typo", Match: `change.location == "a"`}), []string{"typo", "location"}},
		{rules(api.Rule{Name: "no-verdict", Match: `change.address`}), []string{"no-verdict", "true or false"}},
		{sc.All(rules(), sc.Spec(func(s *api.WorkspaceSpec) {
			s.ApplyWindows = []api.Window{{Start: "00:00", End: "23:59", TimeZone: "Europe/Atlantis"}}
		})), []string{"applyWindows[0]", "Europe/Atlantis"}},
	} {
		w.Update(row.edit, sc.Suspend(false))
		f.wantReady(w.WaitStalled(api.ReasonInvalidSpec), api.ReasonInvalidSpec, row.says...)
	}
	w.Update(sc.Spec(func(s *api.WorkspaceSpec) { s.ApplyWindows = nil }), rules(api.Rule{Name: "at-run-time", Match: `change.paths[99] == "a"`}))
	ws := w.Wait("it has stopped", func(ws *workspace) bool { return !sc.Is(ws, api.ConditionReconciling) })
	f.Contains("the message", sc.Ready(ws).Message, "at-run-time")
	f.wantCounts("", counts{})
}

func TestAppliesWaitForTheirWindow(t *testing.T) {
	f := start(t)
	// Read in UTC, the closed window would be open, and the open one closed.
	const zone, offset = "Asia/Tokyo", 9 * time.Hour
	closed := f.window(zone, -offset-time.Hour, -offset+time.Hour)
	w := f.app(closed)
	w.WaitReason(api.ReasonWaitingForWindow)
	f.wantCounts("", counts{})
	w.Update(f.window(zone, -time.Hour, time.Hour))
	w.WaitReady()

	// An approval opens no window, and is not lost by waiting for one.
	w.Update(closed, sc.Var("zone", "b"))
	w.Approve(w.WaitPlan().ID)
	w.WaitReason(api.ReasonWaitingForWindow)
	f.wantCounts("", counts{Creates: 1})
	w.Update(f.window(zone, -time.Hour, time.Hour))
	w.WaitReady()
	f.wantCounts("", counts{Creates: 2, Deletes: 1})
}
