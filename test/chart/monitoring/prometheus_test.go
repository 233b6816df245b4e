//go:build cluster

// Package monitoring_test checks the dashboard and the alerts in a real Prometheus that scrapes the local cluster's manager.
package monitoring_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

const scrapeConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: driftsafe
    scheme: https
    honor_labels: true
    tls_config: {insecure_skip_verify: true}
    authorization: {credentials: %q}
    static_configs: [{targets: [%q]}]
`

var (
	files            = filepath.Join(testtool.Root(), "charts", "driftsafe", "files")
	grafanaVariables = strings.NewReplacer("$namespace", "monitoring-test", "$__rate_interval", "1m")
)

func TestEveryPanelShowsData(t *testing.T) {
	kubectl(t, "apply", "--filename", "testdata/fleet.yaml")
	t.Cleanup(func() {
		// A workspace with state holds up a namespace that is deleted before it.
		kubectl(t, "delete", "terraformworkspaces", "--all", "--namespace", "monitoring-test", "--timeout", "2m")
		kubectl(t, "delete", "--ignore-not-found", "--timeout", "2m", "--filename", "testdata/fleet.yaml")
	})
	server := startPrometheus(t)

	for _, query := range dashboardQueries(t) {
		eventually(t, query, func(ctx context.Context) error {
			value, _, err := server.Query(ctx, grafanaVariables.Replace(query), time.Now())
			if vector, _ := value.(model.Vector); err == nil && len(vector) == 0 {
				return errors.New("no data")
			}
			return err
		})
	}
	eventually(t, "the alert for the broken module", func(ctx context.Context) error {
		result, err := server.Alerts(ctx)
		for _, alert := range result.Alerts {
			if alert.Labels["alertname"] == "DriftsafeWorkspaceStalled" && alert.Labels["workspace"] == "broken" {
				return nil
			}
		}
		return fmt.Errorf("got %v (%w)", result.Alerts, err)
	})
}

func dashboardQueries(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(files, "dashboard.json"))
	must(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(text, &dashboard))
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			// Without its fallback, a query of a misspelt metric is empty.
			queries = append(queries, strings.TrimSuffix(target.Expr, " or vector(0)"))
		}
	}
	return queries
}

func startPrometheus(t *testing.T) prometheus.API {
	t.Helper()
	dir := t.TempDir()
	token := kubectl(t, "create", "token", "prometheus", "--namespace", "monitoring-test")
	config := fmt.Sprintf(scrapeConfig, filepath.Join(files, "alerts.yaml"), token, forwardMetrics(t))
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := listener.Addr().String()
	must(t, listener.Close())
	start(t, "prometheus", "--web.listen-address", address,
		"--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", dir)
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	must(t, err)
	return prometheus.NewAPI(client)
}

// forwardMetrics returns a loopback address that leads to the leader's metrics.
func forwardMetrics(t *testing.T) string {
	t.Helper()
	const system = "--namespace=driftsafe-system"
	leader, _, _ := strings.Cut(kubectl(t, system, "get", "lease/driftsafe", "--output", "jsonpath={.spec.holderIdentity}"), "_")
	line, err := bufio.NewReader(start(t, "kubectl", system, "port-forward", "--address", "127.0.0.1", leader, ":metrics")).ReadString('\n')
	must(t, err)
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}

// start runs a tool until the test ends, and returns its output.
func start(t *testing.T, tool string, args ...string) io.Reader {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testtool.Path(t, tool), args...)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It reports the kill.
	return out
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command(testtool.Path(t, "kubectl"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func eventually(t *testing.T, what string, check func(context.Context) error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		last = check(t.Context())
		return last == nil, nil
	})
	if err != nil {
		t.Fatalf("%s: %v", what, last)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
