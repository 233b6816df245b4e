//go:build browser

package dashboard_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/systeminfo"
	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/dashboard"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const fleetSize = 2000

// fill makes settled workspaces, each with 1 KiB of inline source, in a cluster whose manager is stopped.
func fill(b *testing.B, s *scenario.Scenario) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range fleetSize {
		ws := s.Build(fmt.Sprint("workspace-", i), scenario.Module(strings.Repeat("# sixteen bytes\n", 64)))
		group.Go(func() error {
			if err := s.Client.Create(s.Ctx, ws); err != nil {
				return err
			}
			ws.Status = v1alpha1.WorkspaceStatus{
				ObservedGeneration: 1, LastRun: ws.Name + "-1-abcde", LastGoodCheckTime: new(metav1.Now()), Engine: "Terraform 1.15.5",
				State: &v1alpha1.StateSummary{Backend: "managed", Serial: 3, Resources: 10},
			}
			for kind, status := range map[string]metav1.ConditionStatus{v1alpha1.ConditionReady: "True", v1alpha1.ConditionDrifted: "False"} {
				meta.SetStatusCondition(&ws.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: v1alpha1.ReasonInSync, Message: "In sync."})
			}
			return s.Client.Status().Update(s.Ctx, ws)
		})
	}
	scenario.Must(b, group.Wait())
}

// reportCPU returns a function that reports how far a count of seconds has risen since.
func reportCPU(b *testing.B, name string, seconds func() float64) func() {
	start := seconds()
	return func() { b.ReportMetric((seconds()-start)*1000/float64(b.N), name+"-cpu-ms/op") }
}

func apiServerCPU(b *testing.B, env *testenv.Env) (seconds float64) {
	_, rest, _ := strings.Cut(env.Kubectl(b, "get", "--raw", "/metrics"), "\nprocess_cpu_seconds_total ")
	_, err := fmt.Sscan(rest, &seconds)
	scenario.Must(b, err)
	return seconds
}

func (p page) cpu() (seconds float64) {
	info, err := chromedp.CallBrowser(p.ctx, systeminfo.GetProcessInfo, cdp.Empty{})
	scenario.Must(p.tb, err)
	for _, process := range info.ProcessInfo {
		seconds += process.CPUTime
	}
	return seconds
}

func BenchmarkLargeFleet(b *testing.B) {
	env := testenv.Start(b)
	env.Manager.Stop(b)
	s := env.New(b)
	fill(b, s)

	b.Run("list", func(b *testing.B) {
		plugin := testenv.Build(b, "kubectl-driftsafe")
		var cpu time.Duration
		defer reportCPU(b, "apiserver", func() float64 { return apiServerCPU(b, env) })()
		for b.Loop() {
			cmd := exec.CommandContext(b.Context(), plugin, "list", "-A", "--kubeconfig", env.Kubeconfig)
			out, err := cmd.Output()
			if rows := bytes.Count(out, []byte("\n")) - 1; err != nil || rows != fleetSize {
				b.Fatalf("got %d rows, %v", rows, err)
			}
			cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "plugin-cpu-ms/op")
	})
	b.Run("first screen", func(b *testing.B) {
		address, p := serve(b, env.Config, dashboard.Session{}), newPage(b)
		p.do(chromedp.Navigate(address))
		p.sees("tbody", "workspace-0")
		defer reportCPU(b, "apiserver", func() float64 { return apiServerCPU(b, env) })()
		defer reportCPU(b, "chromium", p.cpu)()
		for b.Loop() {
			p.do(chromedp.Reload())
			p.sees("tbody", "workspace-0")
		}
	})
}
