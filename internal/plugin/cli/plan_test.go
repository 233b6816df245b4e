package cli_test

import (
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
	"github.com/driftsafe/driftsafe/test/scenario"
)

func TestEveryFormatShowsTheVerdict(t *testing.T) {
	s, u := newUser(t)
	s.Apply("app", scenario.Module(greeting), scenario.RequireApproval(v1alpha1.ApprovalAlways)).WaitPlan()
	name := decode[operate.Plan](u.run("plan", "app", "--preview", "-o", "json")).Run

	// The test writes the verdict itself, to choose its text.
	const message = "Rule `x` <b>@team</b>\n# says \x1b[2Jso."
	for decision, code := range map[v1alpha1.Decision]int{
		v1alpha1.DecisionApplies: cli.ExitOK, v1alpha1.DecisionWaits: cli.ExitOK, v1alpha1.DecisionDenied: cli.ExitStopped,
	} {
		run := &v1alpha1.WorkspaceRun{}
		s.Eventually("the verdict to be written", func() bool {
			s.Read(name, run)
			run.Status.Verdict = &v1alpha1.Verdict{Decision: decision, Message: message}
			return s.Client.Status().Update(s.Ctx, run) == nil
		})
		show := func(flags ...string) *session {
			return u.start(append([]string{"plan", "app", "--run", name}, flags...)...)
		}
		show().exits(code).says("Verdict: "+string(decision)+". Rule `x`", "terraform_data.a", "In total: 1 to add").hides("\x1b")
		show("--exit-code").exits(max(code, cli.ExitPending))
		show("-o", "yaml").exits(code).says("decision: " + string(decision))
		show("-o", "markdown").exits(code).says("**Verdict: " + string(decision) + ".** `` Rule `x` <b>@team</b> # says \ufffd[2Jso. ``\n")
		if got := decode[operate.Plan](show("-o", "json").exits(code)).Verdict; got == nil || *got != *run.Status.Verdict {
			t.Errorf("got the verdict %+v", got)
		}
	}
}
