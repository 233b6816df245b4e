package describe_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/describe"
	rootmodule "github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

const (
	oldTerraform = "terraform-1.5.7"
	terraform    = "terraform-1.15.5"
	tofu         = "tofu-1.11.5"
)

var key = []byte("test key")

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func forEachEngine(t *testing.T, test func(*testing.T, *module)) {
	for _, engine := range []string{oldTerraform, terraform, tofu} {
		t.Run(engine, func(t *testing.T) { test(t, newModule(t, engine)) })
	}
}

// module is a folder that a real engine works in.
type module struct {
	t           *testing.T
	engine, dir string
	env         []string
	// secrets names the variables that come from a Secret.
	secrets []string
}

func newModule(t *testing.T, engine string) *module {
	env := append(os.Environ(), "TF_CLI_CONFIG_FILE="+faketest.CLIConfig(t), "HOME="+t.TempDir())
	return &module{t: t, engine: testtool.Engine(t, engine), dir: t.TempDir(), env: env}
}

func (m *module) write(name, content string) {
	m.t.Helper()
	path := filepath.Join(m.dir, name)
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(m.t, os.WriteFile(path, []byte(content), 0o600))
}

func (m *module) read(name string) string {
	m.t.Helper()
	content, err := os.ReadFile(filepath.Join(m.dir, name))
	must(m.t, err)
	return string(content)
}

func (m *module) run(args ...string) string {
	m.t.Helper()
	var problems bytes.Buffer
	cmd := exec.CommandContext(m.t.Context(), m.engine, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = m.dir, m.env, &problems
	out, err := cmd.Output()
	if err != nil {
		m.t.Fatalf("%v: %v\n%s", args, err, &problems)
	}
	return string(out)
}

func (m *module) apply(args ...string) {
	m.t.Helper()
	m.run(append([]string{"apply", "-auto-approve", "-no-color"}, args...)...)
}

// plan also checks what holds for every plan: no secret, each of which has "canary" in it, and no missed release.
func (m *module) plan(args ...string) *describe.Description {
	m.t.Helper()
	m.run(append([]string{"plan", "-no-color", "-out=plan"}, args...)...)
	code, err := rootmodule.Load(m.dir, ".", strings.HasPrefix(filepath.Base(m.engine), "tofu"))
	must(m.t, err)
	resources, err := code.Resources()
	must(m.t, err)
	providerInputs, err := code.ProviderInputs()
	must(m.t, err)
	d, err := describe.Describe(describe.Input{
		JSON: strings.NewReader(m.run("show", "-json", "plan")), Text: m.run("show", "-no-color", "plan"),
		Key: key, ModuleDir: m.dir, FilesDigest: "files", Resources: resources, IgnoredVariables: code.IgnoredVariables(),
		SecretVariables: m.secrets, ProviderInputs: providerInputs,
	})
	must(m.t, err)
	whole, err := json.Marshal(d.Plan)
	must(m.t, err)
	// The others are "canary" and the start of the Helm provider's unkeyed hashes, in base64.
	for _, leak := range []string{"canary", "Y2FuYXJ5", "KHNlbnNpdGl2ZS", "could not all be located"} {
		if bytes.Contains(whole, []byte(leak)) {
			m.t.Fatalf("the plan holds %q:\n%s\n%+v", leak, d.Plan.Text, d.Plan.Changes)
		}
	}
	m.t.Log(d.Plan.Text)
	return d
}

func changeOf(t *testing.T, p *plan.Plan, address string) plan.Change {
	t.Helper()
	i := slices.IndexFunc(p.Changes, func(c plan.Change) bool { return c.Address == address })
	if i < 0 {
		t.Fatalf("no change of %s in %+v", address, p.Changes)
	}
	return p.Changes[i]
}

// paths lists the fields inside outer, each with a word for every flag that it has.
func paths(fields []plan.Field, outer string) []string {
	var lines []string
	for _, f := range fields {
		if outer != "" && !plan.Within(f.Path, outer) {
			continue
		}
		line := f.Path
		if f.Unknown {
			line += " unknown"
		}
		if f.Outside {
			line += " outside"
		}
		if f.Unstable {
			line += " unstable"
		}
		if f.Rendered != nil && f.Rendered.Function != "" {
			line += " " + f.Rendered.Function
		}
		lines = append(lines, line)
	}
	return lines
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n  %s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func wantText(t *testing.T, p *plan.Plan, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(p.Text, part) {
			t.Errorf("the text lacks %q:\n%s", part, p.Text)
		}
	}
}
