package fakecloud_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

// trial is one fault met during one action, by an object of its own.
type trial struct {
	kind   fakecloud.Kind
	action string
	// verdict is the class or kind of problem, and next the action of the plan that follows.
	verdict, next string
	written       bool
}

func trials() []trial {
	all := []trial{{kind: fakecloud.ChangeAction, action: "update", verdict: "ActionChanged", next: "replace"}}
	for _, row := range []struct {
		kind                              fakecloud.Kind
		verdict, afterCreate, afterUpdate string
		written                           bool
	}{
		{fakecloud.ChangePlan, "PlanChanged", "create", "update", false},
		{fakecloud.Unstable, "PlanChanged", "create", "update", false},
		{fakecloud.ChangeComputed, "ResultDiffers", "tainted", "", true},
		{fakecloud.LowerValue, "ResultDiffers", "tainted", "update", true},
		{fakecloud.LowerZone, "ResultDiffers", "tainted", "replace", true},
		{fakecloud.LeaveUnknown, "ResultDiffers", "tainted", "", true},
		{fakecloud.Vanish, "ResourceVanished", "create", "", true},
		{fakecloud.Revert, "", "update", "update", true},
		{fakecloud.Throttle, "Throttled", "create", "update", false},
		{fakecloud.Deny, "Credentials", "create", "update", false},
		{fakecloud.FailLate, "Provider", "tainted", "", true},
	} {
		all = append(all, trial{row.kind, "update", row.verdict, row.afterUpdate, row.written})
		for _, action := range []string{"create", "destroy-first", "create-first"} {
			all = append(all, trial{row.kind, action, row.verdict, row.afterCreate, row.written})
		}
	}
	return all
}

func (tr trial) name() string    { return string(tr.kind) + "_" + tr.action }
func (tr trial) address() string { return "fake_object." + tr.name() }

// module returns the trial's resource before or after the change that brings its action about.
func (tr trial) module(changed bool) string {
	value, zone := "Old", "Old"
	switch {
	case !changed && tr.action == "create":
		return ""
	case changed && tr.action == "update":
		value = "New"
	case changed:
		zone = "New"
	}
	return fmt.Sprintf("resource \"fake_object\" %[1]q {\nname = %[1]q\nvalue = %q\nzone = %q\nlifecycle { create_before_destroy = %t }\n}\n",
		tr.name(), value, zone, tr.action == "create-first")
}

func (tr trial) counts() fakecloud.Counts {
	var c fakecloud.Counts
	if tr.action != "create" {
		c.Creates++
	}
	if tr.written && tr.action == "update" {
		c.Updates++
	} else if tr.written {
		c.Creates++
	}
	if tr.action == "destroy-first" || tr.action == "create-first" && tr.verdict == "" {
		c.Deletes++
	}
	return c
}

// verdicts returns the classes and kinds of problem that were reported for each address.
func verdicts(out outcome) map[string][]string {
	found := map[string][]string{}
	for _, d := range out.errors {
		f, _ := diagnose.Classify(d, slices.Collect(maps.Keys(out.changes)))
		address := cmp.Or(f.Address, d.Address)
		found[address] = append(found[address], cmp.Or(string(f.Class), string(diagnose.Summarize([]diagnose.Diagnostic{d}).Kind)))
	}
	return found
}

func TestEachFaultYieldsItsClass(t *testing.T) {
	eachEngine(t, func(w *workspace) {
		var before, after string
		for _, tr := range trials() {
			before, after = before+tr.module(false), after+tr.module(true)
		}
		w.write(before)
		w.converge()
		for _, tr := range trials() {
			fault := fakecloud.Fault{Kind: tr.kind, Name: tr.name()}
			if tr.action == "destroy-first" && (tr.kind == fakecloud.Throttle || tr.kind == fakecloud.Deny) {
				fault.Op = fakecloud.Create
			}
			w.check(w.cloud.Inject(w.Context(), fault))
		}
		w.write(after)
		w.plan()
		got := verdicts(w.apply())
		next := w.plan().changes
		for _, tr := range trials() {
			if seen := got[tr.address()]; (tr.verdict == "") != (len(seen) == 0) || tr.verdict != "" && !slices.Contains(seen, tr.verdict) {
				w.Errorf("%s: reported %v, want %q", tr.name(), seen, tr.verdict)
			}
			// After create-first, the deposed object's delete shares the address.
			if tr.action != "create-first" && next[tr.address()] != tr.next {
				w.Errorf("%s: the next plan has %q, want %q", tr.name(), next[tr.address()], tr.next)
			}
			w.wantCounts(tr.name(), tr.counts())
		}
	})
}

func TestConvergentCases(t *testing.T) {
	eachEngine(t, func(w *workspace) {
		var module string
		want := []diagnose.Finding{
			{Cause: diagnose.DynamicBlockGrew, Address: "fake_object.dynamic", Path: ".log"},
			{Cause: diagnose.NameBecameLink, Address: "fake_object.link", Path: ".network"},
			{Address: "fake_object.once", Path: ".etag"},
			{Cause: diagnose.HelmSetType, Address: "fake_object.untyped", Path: ".set"},
		}
		for name, text := range map[string]string{
			"dynamic": faketest.DynamicBlockGrew, "link": faketest.NameBecameLink, "untyped": faketest.SetWithoutType,
			"once": `resource "fake_object" "app" { name = "app" }` + "\n",
		} {
			module += strings.NewReplacer("app", name, "base", name+"-base").Replace(text)
		}
		w.write(module)
		w.check(w.cloud.Inject(w.Context(), fakecloud.Fault{Kind: fakecloud.ChangePlan, Name: "once", Times: 1}))
		w.plan()
		var got []diagnose.Finding
		for _, d := range w.apply().errors {
			f, _ := diagnose.Classify(d, nil)
			got = append(got, f)
		}
		if got = diagnose.Dedupe(got); !slices.EqualFunc(got, want, func(g, f diagnose.Finding) bool {
			return g.Class == diagnose.PlanChanged && g.Cause == f.Cause && g.Address == f.Address && g.Path == f.Path
		}) {
			w.Errorf("findings are %+v, want %+v", got, want)
		}
		w.converge()
		if changes := w.plan().changes; len(changes) > 0 {
			w.Errorf("a third plan has %v", changes)
		}
		w.wantCounts("", fakecloud.Counts{Creates: 7})
	})
}

func TestImportDriftAndInvalidPlan(t *testing.T) {
	eachEngine(t, func(w *workspace) {
		made, err := w.cloud.Put(w.Context(), fakecloud.Object{Name: "a", Secret: "s"})
		w.check(err)
		w.write(fmt.Sprintf(`
import {
  to = fake_object.a
  id = %q
}
resource "fake_object" "a" {
  name   = "a"
  secret = "s"
}
data "fake_token" "t" {}
resource "fake_object" "b" {
  name  = "b"
  value = data.fake_token.t.token
}
resource "fake_object" "c" { name = "c" }
`, made.ID))
		w.converge()
		w.wantCounts("a", fakecloud.Counts{})

		made.Value = "drifted"
		_, err = w.cloud.Put(w.Context(), made)
		w.check(err)
		c, err := w.cloud.Objects(w.Context(), "c")
		w.check(err)
		w.check(w.cloud.Remove(w.Context(), c[0].ID))
		want := map[string]string{"fake_object.a": "update", "fake_object.b": "update", "fake_object.c": "create"}
		if got := w.plan().changes; !maps.Equal(got, want) {
			w.Errorf("the plan has %v, want %v", got, want)
		}

		w.check(w.cloud.Inject(w.Context(), fakecloud.Fault{Kind: fakecloud.BreakPlan}))
		got := verdicts(w.plan())
		for address := range want {
			if !slices.Equal(got[address], []string{"InvalidPlan"}) {
				w.Errorf("%s: reported %v, want InvalidPlan", address, got[address])
			}
		}
	})
}

func TestGracefulStopKeepsWhatWasMade(t *testing.T) {
	eachEngine(t, func(w *workspace) {
		var module string
		var gates []fakecloud.Gate
		for _, when := range []fakecloud.When{fakecloud.Before, fakecloud.After} {
			module += fmt.Sprintf("resource \"fake_object\" %[1]q { name = %[1]q }\n", when)
			gate, err := w.cloud.Block(w.Context(), fakecloud.Create, string(when), when)
			w.check(err)
			gates = append(gates, gate)
		}
		w.write(module)
		w.plan()
		apply := w.command("apply", "-json", "plan")
		w.check(apply.Start())
		for _, gate := range gates {
			w.check(gate.Wait(w.Context()))
		}
		w.check(apply.Process.Signal(os.Interrupt))
		if apply.Wait() == nil {
			w.Error("the interrupted apply succeeded")
		}
		w.check(gates[0].Release(w.Context()))
		want := map[string]string{"fake_object.before": "create", "fake_object.after": "tainted"}
		if got := w.plan().changes; !maps.Equal(got, want) {
			w.Errorf("the next plan has %v, want %v", got, want)
		}
		w.wantCounts("", fakecloud.Counts{Creates: 1})
	})
}
