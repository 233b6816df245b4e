//go:build browser

package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/dashboard"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

// openWorkspace opens the view of a workspace in a new browser.
func openWorkspace(t *testing.T, s *scenario.Scenario, name string) page {
	t.Helper()
	p := newPage(t)
	p.do(chromedp.Navigate(serve(t, s.Config, dashboard.Session{User: "admin", Namespace: s.Namespace})))
	p.sees("tbody", name)
	p.until(fmt.Sprintf(`location.hash = "#/%s/%s"`, s.Namespace, name))
	p.sees("h1", name)
	return p
}

func TestRejectingAPlanInABrowser(t *testing.T) {
	s := testenv.Parallel(t)
	w := s.Apply("app", scenario.Module(`resource "terraform_data" "a" {}`), scenario.RequireApproval(v1alpha1.ApprovalAlways))
	first := w.WaitPlan().ID
	p := openWorkspace(t, s, "app")

	p.click(".slot-actions button", "Reject")
	p.click("dialog button", "Cancel")
	p.until(`!document.querySelector("dialog")`)

	// A rejection is for the plan that the dialog names.
	p.click(".slot-actions button", "Reject")
	p.sees("dialog", first)
	p.picture("reject")
	w.Update(scenario.Module(`resource "terraform_data" "b" {}`))
	second := w.WaitPlan(first).ID
	p.click("dialog button", "Reject the plan")
	p.sees("#toast", "is "+second+", not")
	if rejected := w.Get().Annotations[v1alpha1.RejectAnnotation]; rejected != "" {
		t.Fatalf("%s was rejected", rejected)
	}

	p.sees(".slot-plan", second)
	p.click(".slot-actions button", "Reject")
	p.click("dialog button", "Reject the plan")
	w.Wait("the rejection", func(ws *v1alpha1.TerraformWorkspace) bool { return ws.Annotations[v1alpha1.RejectAnnotation] == second })
}

func TestForgetsInvocationsAndVerdictsInABrowser(t *testing.T) {
	s := testenv.Parallel(t)
	w := s.Apply("app", scenario.Module(`resource "terraform_data" "a" {}`))
	w.WaitReady()
	w.Update(scenario.RequireApproval(v1alpha1.ApprovalAlways), scenario.Module("removed {\nfrom = terraform_data.a\nlifecycle { destroy = false }\n}"))
	w.WaitPlan()
	p := openWorkspace(t, s, "app")
	p.click("button", "Review and approve")
	p.sees("dialog", "Forgets 1 object")
	p.sees("dialog .diff .forget", `resource "terraform_data" "a"`)
	p.picture("forget")
	p.click("dialog button", "Cancel")

	// The test writes the verdict itself, to choose its text.
	s.Eventually("the verdict to be written", func() bool {
		run := w.LastRun()
		run.Status.Verdict = &v1alpha1.Verdict{Decision: v1alpha1.DecisionDenied, Message: markup}
		run.Status.Plan = &v1alpha1.PlanSummary{Invoke: 2}
		return run.Finished() && s.Client.Status().Update(s.Ctx, run) == nil
	})
	p.sees("summary .counts .invoke", "2")
	p.click("summary .badge.Paused", "Denied")
	p.sees(".verdict", markup)
	p.until(`!document.querySelector("main img")`)
	p.picture("verdict")
}
