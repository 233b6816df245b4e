package runner

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

const chain = `
resource "fake_object" "first" { name = "first" }
resource "fake_object" "second" {
  name  = "second"
  value = fake_object.first.id
}`

// midApply returns once an apply has created "first" and is held in the create of "second".
func midApply(t *testing.T, before func(*held)) (*pod, fakecloud.Gate) {
	t.Helper()
	cloud, p := faketest.Start(t), startPod(t, terraform)
	gate, err := cloud.Block(t.Context(), fakecloud.Create, "second", fakecloud.Before)
	must(t, err)
	p.plan(inline(faketest.Header(cloud) + chain))
	p.with(before)
	p.send(protocol.Step{Kind: protocol.StepApply})
	must(t, gate.Wait(t.Context()))
	return p, gate
}

// onlyChild returns the process that pid has started.
func onlyChild(t *testing.T, pid int) int {
	t.Helper()
	lists, err := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/children")
	must(t, err)
	var all string
	for _, list := range lists {
		data, err := os.ReadFile(list)
		must(t, err)
		all += string(data)
	}
	child, err := strconv.Atoi(strings.TrimSpace(all))
	must(t, err)
	return child
}

func (p *pod) keptFirst(r *protocol.Report) {
	p.t.Helper()
	equal(p.t, "stored addresses", p.stored(protocol.RouteState).Addresses, []string{"fake_object.first"})
	equal(p.t, "reported state", r.State, &p.stored(protocol.RouteState).StateInfo)
}

func TestSIGTERMSavesTheState(t *testing.T) {
	t.Parallel()
	p, _ := midApply(t, func(*held) {})
	p.await("the id of the first object", func(h *held) bool { return len(h.created) == 1 && h.created[0].ID != "" })
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	must(t, p.cmd.Process.Signal(syscall.SIGINT))
	report := p.report()
	p.failed(report, protocol.FailedStopped, "told to stop")
	p.keptFirst(report)
	equal(t, "terminating", report.Terminating, true)
	equal(t, "applied", report.Applied, &protocol.Applied{Completed: 1})
	p.send(protocol.Step{Kind: protocol.StepPlan})
	p.exitsCleanly()
}

func TestNoApplyStartsAfterSIGTERM(t *testing.T) {
	t.Parallel()
	p := startPod(t, terraform)
	p.plan(inline(`resource "terraform_data" "a" {}`))
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.await("a heartbeat", func(h *held) bool { return h.calls[protocol.RouteHeartbeat] > 0 })
	report := p.take(protocol.StepApply)
	p.failed(report, protocol.FailedStopped, "told to stop")
	equal(t, "state", report.State, &protocol.StateInfo{})
	equal(t, "stored resources", p.stored(protocol.RouteState).Resources, 0)
}

func TestHeartbeatStopsAnApply(t *testing.T) {
	t.Parallel()
	p, _ := midApply(t, func(*held) {})
	p.with(func(h *held) { h.stop = true })
	report := p.report()
	p.failed(report, protocol.FailedStopped, "was stopped")
	p.keptFirst(report)
}

func TestClosedRunInterruptsAnApply(t *testing.T) {
	t.Parallel()
	p, _ := midApply(t, func(*held) {})
	p.with(func(h *held) {
		for _, route := range []string{protocol.RouteHeartbeat, protocol.RouteState, protocol.RouteReport} {
			h.status[route] = http.StatusGone
		}
	})
	p.exitsCleanly()
	contains(t, p.output(), "Interrupting the engine", "410 Gone")
}

func TestApplyTimeout(t *testing.T) {
	t.Parallel()
	p := startPod(t, terraform)
	p.ok(p.assign(protocol.Assignment{ApplyTimeout: 500 * time.Millisecond, Module: inline(`
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "exec sleep 10" }
}`)}))
	p.failed(p.take(protocol.StepApply), protocol.FailedTimeout, "applyTimeout")
}

func TestKilledEngineLeavesTheLastWholeState(t *testing.T) {
	t.Parallel()
	p, _ := midApply(t, func(h *held) {
		h.status[protocol.RouteState], h.status[protocol.RouteHeartbeat] = http.StatusServiceUnavailable, http.StatusServiceUnavailable
	})
	p.await("a failed upload", func(h *held) bool { return h.calls[protocol.RouteState] > 0 })
	engine := onlyChild(t, p.cmd.Process.Pid)
	provider := onlyChild(t, engine)
	must(t, os.Truncate("/proc/"+strconv.Itoa(engine)+"/cwd/terraform.tfstate", 0))
	must(t, syscall.Kill(engine, syscall.SIGKILL))
	p.await("the restore", func(h *held) bool { return strings.Contains(h.output.String(), "is restored") })
	p.with(func(h *held) { delete(h.status, protocol.RouteState) })

	report := p.report()
	p.failed(report, protocol.FailedStopped, "killed")
	p.keptFirst(report)
	if a := report.Applied; !a.Killed || len(a.Created) != 1 || a.Created[0].Address != "fake_object.first" {
		t.Errorf("got %+v", a)
	}
	if syscall.Kill(provider, 0) == nil {
		t.Error("the provider outlives its engine")
	}
	equal(t, "changes of the next plan", len(p.ok(p.take(protocol.StepPlan)).Plan.Changes), 1)
}

func TestKilledProvider(t *testing.T) {
	t.Parallel()
	p, _ := midApply(t, func(*held) {})
	must(t, syscall.Kill(onlyChild(t, onlyChild(t, p.cmd.Process.Pid)), syscall.SIGKILL))
	report := p.report()
	p.failed(report, protocol.FailedStopped, "killed")
	p.keptFirst(report)
	equal(t, "killed", report.Applied.Killed, true)
}

func TestOutageDoesNotInterrupt(t *testing.T) {
	t.Parallel()
	p, gate := midApply(t, func(h *held) {
		h.status[protocol.RouteState], h.status[protocol.RouteReport] = http.StatusBadGateway, http.StatusTooManyRequests
	})
	p.await("a failed upload", func(h *held) bool { return h.calls[protocol.RouteState] > 0 })
	p.with(func(h *held) { delete(h.status, protocol.RouteState) })
	eventually(t, "the upload to catch up", func() bool { return p.stored(protocol.RouteState).Resources == 1 })
	must(t, gate.Release(t.Context()))
	p.await("a repeated report", func(h *held) bool { return h.calls[protocol.RouteReport] > 2 })
	p.with(func(h *held) { clear(h.status) })
	equal(t, "resources", p.ok(p.report()).State.Resources, 2)
}

func TestFullQuotaInterruptsAndWaits(t *testing.T) {
	t.Parallel()
	p, _ := midApply(t, func(h *held) { h.status[protocol.RouteState] = http.StatusInsufficientStorage })
	p.await("retries", func(h *held) bool { return h.calls[protocol.RouteState] > 3 })
	p.with(func(h *held) { clear(h.status) })
	report := p.report()
	p.keptFirst(report)
	if len(report.Findings) != 1 || report.Findings[0].Class != diagnose.StateNotSaved {
		t.Errorf("got the findings %+v", report.Findings)
	}
}
