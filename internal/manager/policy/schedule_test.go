package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestNextOpening(t *testing.T) {
	night := v1alpha1.Window{Days: []string{"Fri"}, Start: "22:00", End: "2:00", TimeZone: "Europe/Berlin"}
	for _, test := range []struct {
		window    v1alpha1.Window
		now, want string
	}{
		{night, "2027-01-01T20:59:00Z", "2027-01-01T21:00:00Z"},
		{night, "2027-01-02T00:59:00Z", "2027-01-02T00:59:00Z"}, // Saturday, in Friday's window
		{night, "2027-01-02T01:00:00Z", "2027-01-08T21:00:00Z"},
		{night, "2027-03-27T12:00:00Z", "2027-04-02T20:00:00Z"}, // summer time begins in between
		{v1alpha1.Window{Start: "00:00", End: "00:00", TimeZone: "UTC"}, "2027-01-02T05:00:00Z", "2027-01-02T05:00:00Z"},
		{v1alpha1.Window{Start: "00:00", End: "00:00", TimeZone: "Mars/Base"}, "2027-01-02T05:00:00Z", "2027-01-10T05:00:00Z"},
	} {
		if got := nextOpening([]v1alpha1.Window{test.window}, instant(t, test.now)); !got.Equal(instant(t, test.want)) {
			t.Errorf("%+v at %s opens at %s, want %s", test.window, test.now, got.UTC(), test.want)
		}
	}
}

func TestRulesNeverFailOpen(t *testing.T) {
	changes := []plan.Change{{Address: "fake.a", Type: "fake", Action: plan.Update, Import: "id", Fields: []plan.Field{{Path: ".size", After: "2"}}}}
	for match, want := range map[string]string{
		`change.action == "import"`:                            "rule r matches fake.a",
		`change.action == "update" && ".size" in change.paths`: "rule r matches fake.a",
		`change.type.startsWith("aws_")`:                       "",
		`change.paths[3] == ".zone"`:                           "rule r fails on fake.a",
		`change.unknown == ""`:                                 "line 1, column 7",
		`change.address`:                                       "must give true or false",
	} {
		got := strings.Join(matchRules([]v1alpha1.Rule{{Name: "r", Match: match, Effect: v1alpha1.EffectDeny}}, v1alpha1.EffectDeny, changes), "")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", match, got, want)
		}
	}
}

func TestARuleThatNamesNoActionIsRefused(t *testing.T) {
	for match, refused := range map[string]bool{
		`change.action == "destroy"`:                           true,
		`"Delete" == change.action`:                            true,
		`change.action != "no-op"`:                             true,
		`change.action in ["delete", "recreate"]`:              true,
		`change.action in {"destroy": true}`:                   true,
		`change.action.lowerAscii().startsWith("destr")`:       true,
		`change.action.matches("^(destroy|remove)$")`:          true,
		`["destroy", "replace"].exists(a, a == change.action)`: true,
		`change.action in ["delete", "invoke", "move"]`:        false,
		`change.action.startsWith("re")`:                       false,
		`change.action.matches("delete|replace")`:              false,
		`change.address.contains("destroy")`:                   false,
		`change.paths.exists(p, p == change.action)`:           false,
	} {
		ws := workspace()
		ws.Spec.Rules = []v1alpha1.Rule{{Name: "r", Match: match}}
		err := Validate(ws)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "create, update, delete, replace, forget, import, move, invoke") {
			t.Errorf("%s: got %v, want refused to be %t", match, err, refused)
		}
	}
}

func TestRunNamesFitAPodsHostName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ws, l := workspace(), ledger.New()
		ws.Name = rapid.StringMatching(`[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?`).Draw(t, "name")
		l.Sequence = rapid.Int64Range(1, 1e9).Draw(t, "sequence")
		if name := runName(ws, l); len(validation.IsDNS1123Label(name+"-abcde")) > 0 {
			t.Fatalf("%q makes no host name", name)
		}
	})
}

func TestOverdueChecksAreSpreadAfterARestart(t *testing.T) {
	start := instant(t, "2027-01-02T00:00:00Z")
	perMinute := make([]int, int(overdueSpread/time.Minute))
	for i := range 3000 {
		ws, l := workspace(), ledger.New()
		ws.Name, l.Phase, l.Check.LastRun = fmt.Sprint("app-", i), ledger.Settled{}, start.Add(-48*time.Hour)
		perMinute[Snapshot{Workspace: ws, Ledger: l, Now: start, LeaderSince: start}.nextCheck().Sub(start)/time.Minute]++
	}
	if slices.Max(perMinute) > 2*slices.Min(perMinute) {
		t.Errorf("checks per minute: %v", perMinute)
	}
}

func TestARunnerThatMayLiveIsNotTakenForDead(t *testing.T) {
	now, limits := instant(t, "2027-01-02T00:00:00Z"), Limits{Silence: 10 * time.Second, RetryBase: time.Second}
	l := ledger.New()
	l.Phase, l.Journal = ledger.Running{}, &ledger.Journal{}
	l.Run = &ledger.Run{Pod: &ledger.Pod{Name: "pod", Node: "node"}, Step: ledger.Step{Number: 2, Kind: ledger.StepApply}}
	gone := PodObservation{Status: PodGone, NodeSeen: now, Problem: ledger.Note{Reason: v1alpha1.ReasonRunnerLost}}
	Supervise(l, gone, limits, now)

	now = now.Add(time.Hour)
	if Supervise(l, gone, limits, now); !l.RunOpen() || !l.Run.HasProblem(ledger.ProblemUnreachable) {
		t.Fatalf("with a silent node, the run has the result %+v and the problem %+v", l.Run.Result, l.Run.Problem)
	}
	gone.NodeSeen, l.Run.LastCallAt = now, now.Add(-time.Second)
	if Supervise(l, gone, limits, now); !l.RunOpen() {
		t.Fatal("a runner that still calls was taken for dead")
	}
	Supervise(l, gone, limits, now.Add(limits.Silence))
	if l.RunOpen() || l.Journal == nil || !slices.Equal(l.DeadPods, []string{"pod"}) || l.Phase.Name() != ledger.PhaseBackingOff {
		t.Errorf("after the proof: busy %t, journal %v, dead pods %v, phase %s", l.RunOpen(), l.Journal, l.DeadPods, l.Phase.Name())
	}
}

func FuzzParseScope(f *testing.F) {
	f.Add(`{"id":"1","exclude":[" module.a[\"x y\"].helm_release.b "]}`)
	f.Add(`{"target":["-destroy"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		scope, err := parseScope(text)
		if err != nil {
			return
		}
		for _, address := range slices.Concat(scope.Exclude, scope.Target, scope.Replace) {
			if address == "" || address[0] == '-' || address != strings.TrimSpace(address) {
				t.Errorf("accepted %q", address)
			}
		}
	})
}
