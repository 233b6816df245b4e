package inputs

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
)

// checkValues compares values with a list of name=value. A secret value has a star after its name.
func checkValues(t *testing.T, values []ledger.Value, want ...string) {
	t.Helper()
	var got []string
	for _, v := range values {
		if v.Secret {
			v.Name += "*"
		}
		got = append(got, v.Name+"="+v.Text+string(v.JSON))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The runner lets a later value win over an earlier one.
func TestValuesComeInRisingOrderOfPrecedence(t *testing.T) {
	f := newFixture()
	f.secrets["vars"], f.configMaps["vars"] = map[string]string{"subnet": "a"}, map[string]string{"subnet": "b"}
	f.ws.Spec.Vars = jsonOf("subnet", `"c"`)
	f.secrets["env"], f.configMaps["env"] = map[string]string{"KEY": "a"}, map[string]string{"API_KEY": "b"}
	f.ws.Spec.Runner.EnvFrom[0].Prefix = "API_"

	module := f.mustResolve(t).Module

	checkValues(t, module.Variables, "subnet*=a", "subnet=b", `subnet*="subnet-1"`, `subnet="c"`)
	checkValues(t, module.Env, "API_KEY*=a", "API_KEY=b", "ENDPOINT=https://cloud.example", "API_KEY*=one")
	checkValues(t, module.Backend, "secret_key*=one", "bucket=one", `key="app"`)
}

func TestObstacles(t *testing.T) {
	makeOptional := func(f *fixture) {
		f.ws.Spec.Runner.EnvFrom[0].SecretRef.Optional, f.ws.Spec.Runner.Env[1].ValueFrom.SecretKeyRef.Optional = new(true), new(true)
	}
	moveNetwork := func(f *fixture) {
		f.network.Namespace, f.ws.Spec.VarsFrom[2].WorkspaceRef.Namespace = "shared", "shared"
	}
	const notShared = "Workspace shared/network does not exist, or does not list namespace team"
	for _, c := range []struct {
		name   string
		change func(*fixture)
		// want is how the message begins, or empty for no obstacle.
		want string
	}{
		{"no Secret for variables", func(f *fixture) { delete(f.secrets, "vars") }, "Secret vars, which spec.varsFrom names, does not exist."},
		{"no Secret for the source", func(f *fixture) { delete(f.secrets, "git") }, "Secret git, which the source's secretRef names"},
		{"no ConfigMap for the backend", func(f *fixture) { delete(f.configMaps, "backend") }, "ConfigMap backend, which spec.backendConfigFrom names"},
		{"no Secret for envFrom", func(f *fixture) { delete(f.secrets, "env") }, "Secret env, which spec.runner.envFrom names"},
		{"no key for env", func(f *fixture) { delete(f.secrets["keys"], "first") }, "Secret keys has no key first"},
		{"a key that is not text", func(f *fixture) { f.secrets["vars"]["cert"] = "\xff" }, "Key cert of Secret vars is not UTF-8 text."},
		{"no optional Secrets", func(f *fixture) { makeOptional(f); delete(f.secrets, "env"); delete(f.secrets, "keys") }, ""},
		{"no optional key", func(f *fixture) { makeOptional(f); delete(f.secrets["keys"], "first") }, ""},
		{"an optional Secret that is not text", func(f *fixture) { makeOptional(f); f.secrets["env"]["CERT"] = "\xff" }, "Key CERT of Secret env is not UTF-8 text."},
		{"no dependency", func(f *fixture) { f.network.Name = "other" }, "Workspace network does not exist."},
		{"no such output", func(f *fixture) { f.ws.Spec.VarsFrom[2].WorkspaceRef.Outputs = map[string]string{"id": "vpc"} }, "Workspace network has no output vpc"},
		{"a dependency that is shared", func(f *fixture) { moveNetwork(f); f.network.Spec.Outputs.ShareWith = []string{"team"} }, ""},
		{"a dependency that is not shared", moveNetwork, notShared},
		{"no dependency in another namespace", func(f *fixture) { moveNetwork(f); f.network.Name = "other" }, notShared},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture()
			c.change(f)
			_, err := f.resolve(t)
			if got := obstacleOf(t, err); !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestADestroyGetsTheStoredInputsWithCurrentCredentials(t *testing.T) {
	f := newFixture()
	f.ws.DeletionTimestamp = new(metav1.Now())
	f.ws.Spec.Runner.EnvFrom, f.ws.Spec.Runner.Env = nil, []corev1.EnvVar{{Name: "TOKEN", ValueFrom: secretKey("keys", "first")}}
	delete(f.secrets, "vars")
	delete(f.secrets, "backend")
	entry := store.NewEntry(store.KeyOf(f.ws))
	stored := func(name string) []ledger.Value { return []ledger.Value{{Name: name, Text: "stored"}} }
	packed, err := store.Pack(entry.Key, store.KindInputs, ledger.Module{Variables: stored("size"), Fallback: stored("seed"), Env: stored("TOKEN"), Backend: stored("key")})
	must(t, err)
	entry.DestroyInputs = &ledger.DestroyInputs{Module: packed.Blob, UsesFallback: true}

	resolved, err := f.resolver(t).Resolve(t.Context(), f.ws, entry)

	if err != nil || !resolved.IsDestroyCopy {
		t.Fatalf("got %+v, %v", resolved, err)
	}
	checkValues(t, resolved.Module.Variables, "size=stored", "seed=stored")
	checkValues(t, resolved.Module.Env, "TOKEN*=one")
	checkValues(t, resolved.Module.Backend, "key=stored")
}

func TestRefsListsEveryObjectThatIsRead(t *testing.T) {
	want := []Ref{
		{Secret, "git"}, {Secret, "vars"}, {ConfigMap, "vars"}, {Secret, "backend"}, {ConfigMap, "backend"},
		{Secret, "env"}, {ConfigMap, "env"}, {Secret, "keys"},
	}
	if got := Refs(newFixture().ws); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
