package runner

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/redact"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/servers"
)

func TestInputsReachTheEngineAndNotTheLog(t *testing.T) {
	for _, release := range []string{terraform, tofu} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			p, seen := startPod(t, release), filepath.Join(t.TempDir(), "seen")
			m := inline(`
variable "password" {}
variable "from_env" { sensitive = true }
variable "from_args" {}
variable "size" { type = number }
variable "mode" {}
variable "passing" { ephemeral = true }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo ${base64encode(var.password)} $TOKEN $TF_VAR_from_env; env | grep ^DRIFTSAFE_ && exit 1; touch $HOME/a $TMPDIR/a" }
  provisioner "local-exec" { command = "echo ${var.passing} > `+seen+`" }
}
output "all" { value = [var.from_args, var.size, var.mode] }
`, "prod.tfvars", "\ufeffmode = \"file\"\r\nsize = 1\r\n")
			m.VarFiles = []string{"prod.tfvars"}
			m.Variables = []protocol.Value{
				{Name: "password", Text: "canary-password", Secret: true},
				{Name: "size", Text: " 3\r\n"},
				{Name: "passing", Text: "canary-ephemeral"},
				{Name: "for.another.app", Text: "x"},
			}
			m.Fallback = []protocol.Value{{Name: "mode", JSON: json.RawMessage(`"fallback"`)}}
			m.Env = []protocol.Value{
				{Name: "TOKEN", Text: "canary-token\n", Secret: true},
				{Name: "TF_VAR_from_env", Text: "canary-sensitive"},
				{Name: "TF_CLI_ARGS", Text: "-no-color -input=false"},
				{Name: "TF_CLI_ARGS_plan", Text: "-parallelism 2 -var 'from_args=a b'"},
				{Name: "TF_WORKSPACE", Text: "default"},
				{Name: "TF_LOG", Text: "info"},
			}
			first := p.ok(p.assign(protocol.Assignment{Module: m, Step: protocol.Step{Plan: protocol.PlanOptions{Fallback: true}}}))
			equal(t, "ephemeral variables", first.Setup.EphemeralVariables, []string{"passing"})
			report := p.ok(p.take(protocol.StepApply))
			equal(t, "output", report.Outputs["all"].Value, json.RawMessage(`["a b",3,"fallback"]`))
			passed, err := os.ReadFile(seen)
			must(t, err)
			equal(t, "ephemeral value", string(passed), "canary-ephemeral\n")
			contains(t, report.Log, "TOKEN ends in a newline", "[INFO]", "-parallelism=2", "(local-exec): "+redact.Placeholder)
			p.conceals(report, "canary-", base64.StdEncoding.EncodeToString([]byte("canary-password")))
		})
	}
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	with := func(change func(*protocol.Module)) protocol.Module {
		m := inline(`variable "n" { type = list(number) }`)
		change(&m)
		return m
	}
	env := func(name, text string) protocol.Module {
		return with(func(m *protocol.Module) { m.Env = []protocol.Value{{Name: name, Text: text}} })
	}
	p := startPod(t, terraform)
	for _, c := range []struct {
		module protocol.Module
		kind   protocol.FailureKind
		text   string
	}{
		{with(func(m *protocol.Module) { m.Backend = []protocol.Value{{Name: "key", Text: "k"}} }), protocol.FailedSpec, "no backend block"},
		{with(func(m *protocol.Module) { m.Path = "../.." }), protocol.FailedSpec, "source.path"},
		{with(func(m *protocol.Module) { m.VarFiles = []string{"../private/plan"} }), protocol.FailedSpec, "../private/plan"},
		{with(func(m *protocol.Module) { m.Variables = []protocol.Value{{Name: "n", Text: "[canary"}} }), protocol.FailedSpec, `"n"`},
		{env("TF_CLI_ARGS_plan", "-target=canary.a"), protocol.FailedSpec, "TF_CLI_ARGS_plan holds -target,"},
		{env("TF_CLI_ARGS_init", "--upgrade"), protocol.FailedSpec, "-upgrade"},
		{env("TF_CLI_ARGS", "-lock=false"), protocol.FailedSpec, "-lock,"},
		{env("TF_WORKSPACE", "other"), protocol.FailedSpec, "backendWorkspace"},
		{inline("", "terraform.tfstate", `{"version": 4, "resources": [{"mode": "managed", "instances": [{}]}]}`), protocol.FailedSpec, "state push"},
		{inline("\nresource {"), protocol.FailedEngine, "main.tf:2"},
		{inline("\n\nnonsense {}"), protocol.FailedEngine, "main.tf:3"},
		{inline("\noutput \"a\" { value = var.missing }"), protocol.FailedEngine, "main.tf:2"},
		{with(func(*protocol.Module) {}), protocol.FailedEngine, "required variable"},
	} {
		report := p.assign(protocol.Assignment{Module: c.module})
		p.failed(report, c.kind, c.text)
		p.conceals(report, "canary")
		equal(t, c.text+" is retryable", report.Failure.Retryable, false)
		equal(t, c.text+" is about credentials", report.Failure.Credentials, false)
	}
}

func TestProviderVersionsStayUntilOutgrown(t *testing.T) {
	for _, release := range []string{terraform, tofu} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			mirror, p := t.TempDir(), startPod(t, release)
			// The versions are those that init chose, so the providers need not work.
			for _, version := range []string{"1.0.0", "1.1.0"} {
				dir := filepath.Join(mirror, "example.test/a/b", version, runtime.GOOS+"_"+runtime.GOARCH)
				must(t, os.MkdirAll(dir, 0o755))
				must(t, os.WriteFile(filepath.Join(dir, "terraform-provider-b"), []byte(version), 0o700))
			}
			run := func(constraint string, locked protocol.Locked, more ...string) *protocol.Report {
				m := inline(fmt.Sprintf("terraform {\n required_providers {\n b = { source = \"example.test/a/b\", version = %q }\n}\n}", constraint), more...)
				m.Env = []protocol.Value{{Name: "TF_CLI_ARGS_init", Text: "-plugin-dir=" + mirror}}
				return p.assign(protocol.Assignment{Module: m, Locked: locked})
			}
			old := run("1.0.0", protocol.Locked{}).Setup.Locked
			contains(t, run(">= 1", old).Setup.Locked.File, `version     = "1.0.0"`)
			contains(t, run(">= 1", protocol.Locked{}).Setup.Locked.File, `version     = "1.1.0"`)
			newer := run(">= 1.1", old).Setup.Locked
			contains(t, newer.File, `version     = "1.1.0"`)
			contains(t, run(">= 1", newer, ".terraform.lock.hcl", old.File).Setup.Locked.File, `version     = "1.0.0"`)
			p.failed(run(">= 1.1", newer, ".terraform.lock.hcl", old.File), protocol.FailedEngine, "lock")
		})
	}
}

func TestGitSourceItsModulesAndItsCopy(t *testing.T) {
	t.Parallel()
	git := servers.NewGit(t, servers.BasicAuth("user", "canary-git"))
	shared, repo := git.Repo("shared"), git.Repo("infra")
	shared.Commit(map[string]string{"main.tf": `resource "terraform_data" "remote" {}`})
	pin := repo.Commit(map[string]string{
		"envs/prod/main.tf":   `module "app" { source = "../../modules/app" }` + "\n" + `module "shared" { source = "git::` + shared.URL + `" }`,
		"modules/app/main.tf": `resource "terraform_data" "local" {}`,
		"vars/prod.tfvars":    "",
	})
	remote := &source.Remote{Kind: source.Git, URL: repo.URL, Credentials: git.Credentials()}
	m := protocol.Module{Source: protocol.Source{Remote: remote, Pin: pin}, Path: "envs/prod/", VarFiles: []string{"../../vars/prod.tfvars"}}
	p := startPod(t, terraform)
	report := p.ok(p.assign(protocol.Assignment{Module: m, KeepSource: true}))
	equal(t, "changes", len(report.Plan.Changes), 2)
	equal(t, "paths in use", report.Setup.Uses, []string{"envs/prod", "modules/app", "vars/prod.tfvars"})
	equal(t, "has a digest of them", report.Setup.Content != "", true)
	configuration := p.ok(p.take(protocol.StepDescribe)).Plan.Configuration

	m.Source = protocol.Source{Archive: true, Remote: remote}
	equal(t, "plan from the copy", p.plan(m).Plan, report.Plan)
	equal(t, "configuration", p.ok(p.take(protocol.StepDescribe)).Plan.Configuration, configuration)

	m.Source = protocol.Source{Remote: &source.Remote{Kind: source.Git, URL: repo.URL}, Pin: pin}
	report = p.assign(protocol.Assignment{Module: m})
	equal(t, "reason", report.Failure.Reason, source.SourceAuthFailed)
	equal(t, "is about credentials", report.Failure.Credentials, true)
	p.conceals(report, "canary-git")
}

func TestRefusedDownloads(t *testing.T) {
	t.Parallel()
	p := startPod(t, terraform)
	for status, reason := range map[int]string{http.StatusNotFound: source.SourceUnavailable, http.StatusUnprocessableEntity: source.InvalidSource} {
		p.with(func(h *held) { h.status[protocol.RouteSource] = status })
		equal(t, "failure", p.assign(protocol.Assignment{Module: protocol.Module{Source: protocol.Source{Archive: true}}}).Failure,
			&protocol.Failure{Kind: protocol.FailedSource, Reason: reason, Message: "scripted", Retryable: status == http.StatusNotFound})
	}
	for _, status := range []int{0, http.StatusNotFound} {
		p.with(func(h *held) { h.bodies[protocol.RouteState], h.status[protocol.RouteState] = []byte("torn"), status })
		p.failed(p.assign(protocol.Assignment{Module: inline(oneResource)}), protocol.FailedMissing, "state restore")
	}
}

func TestLongLogLosesItsMiddle(t *testing.T) {
	l := newLog(io.Discard)
	l.begin("a", redact.New())
	for range 10 * protocol.MaxLogBytes / 2000 {
		l.line(strings.Repeat("é", 1000))
	}
	l.line("the end")
	text := l.text()
	if len(text) > protocol.MaxLogBytes || !utf8.ValidString(text) || !strings.HasPrefix(text, "Run a\n") || !strings.HasSuffix(text, "the end\n") {
		t.Errorf("got %d bytes, from %q to %q", len(text), text[:10], text[len(text)-10:])
	}
	contains(t, text, logGap)
}

func TestTooManyFindingsKeepEachAddress(t *testing.T) {
	var diagnostics []diagnose.Diagnostic
	add := func(address string, path int) {
		diagnostics = append(diagnostics, diagnose.Diagnostic{
			Severity: diagnose.SeverityError, Summary: "Provider produced inconsistent result after apply",
			Detail: fmt.Sprintf(`When applying changes to %s, provider "p" produced an unexpected new value: .a%d: was null, but now cty.True.`, address, path),
		})
	}
	for path := range protocol.MaxFindings + 1 {
		add("a.a", path)
	}
	add("z.z", 0)
	if list := collectFindings(diagnostics, nil); len(list) >= protocol.MaxFindings || list[len(list)-1].Address != "z.z" {
		t.Errorf("got %d findings, up to %+v", len(list), list[len(list)-1])
	}
}
