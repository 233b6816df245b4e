package inputs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

var (
	digestKey        = []byte("key")
	tokenIsEphemeral = ledger.DigestRule{EphemeralVariables: []string{"token"}}
)

// moved says which digests a change moves. credentials is true only while the intent is the same.
type moved struct{ intent, credentials, environment, dependencies bool }

func TestWhichDigestsAChangeMoves(t *testing.T) {
	var (
		nothing     = moved{}
		intent      = moved{intent: true}
		credentials = moved{credentials: true}
		environment = moved{environment: true}
		both        = moved{intent: true, environment: true}
	)
	type change = func(*fixture)
	secret := func(name, key, value string) change { return func(f *fixture) { f.secrets[name][key] = value } }
	configMap := func(name, key string) change { return func(f *fixture) { f.configMaps[name][key] = "two" } }
	copyOf := func(f *fixture, name string) string {
		f.secrets["copy"] = f.secrets[name]
		return "copy"
	}
	podTemplate := func(spec string) change {
		return func(f *fixture) {
			f.ws.Spec.Runner.PodTemplate = &runtime.RawExtension{Raw: []byte(`{"spec": ` + spec + `}`)}
		}
	}
	cases := []struct {
		name   string
		change change
		want   moved
	}{
		{"the source's URL", func(f *fixture) { f.ws.Spec.Source.Git.URL += "2" }, intent},
		{"the source's ref", func(f *fixture) { f.ws.Spec.Source.Git.Ref = "next" }, intent},
		{"the source's path", func(f *fixture) { f.ws.Spec.Source.Path = "db" }, intent},
		{"the source's password", secret("git", "password", "two"), credentials},
		{"the name of the source's Secret", func(f *fixture) { f.ws.Spec.Source.Git.SecretRef.Name = copyOf(f, "git") }, both},

		{"a literal variable", func(f *fixture) { f.ws.Spec.Vars = jsonOf("size", "4") }, intent},
		{"a var file", func(f *fixture) { f.ws.Spec.VarFiles = []string{"prod.tfvars"} }, intent},
		{"a fallback variable", func(f *fixture) { f.ws.Spec.Nondeterminism.FallbackVars = jsonOf("size", "1") }, intent},
		{"a variable in a Secret", secret("vars", "password", "two"), intent},
		{"a variable in a ConfigMap", configMap("vars", "colour"), intent},
		{"a variable in a .tfvars key", secret("vars", "a.tfvars", "token = 1\nname = 2\n"), intent},
		{"a variable in a .tfvars.json key", secret("vars", "b.tfvars.json", `{"token": 1, "name": 2}`), intent},
		{"a variable in the environment", secret("env", "TF_VAR_team", "two"), intent},
		{"a variable in the engine's arguments", secret("env", "TF_CLI_ARGS_plan", "-var=a=2"), both},
		{"an ephemeral variable in a Secret", secret("vars", "token", "two"), credentials},
		{"an ephemeral variable in a .tfvars key", secret("vars", "a.tfvars", "token = 2\nname = 1\n"), credentials},
		{"an ephemeral variable in a .tfvars.json key", secret("vars", "b.tfvars.json", `{"token": 2, "name": 1}`), credentials},
		{"an ephemeral variable in the environment", secret("env", "TF_VAR_token", "two"), credentials},
		{"a dependency's output", func(f *fixture) { f.subnet = `"subnet-2"` }, intent},
		{"a dependency's last apply", func(f *fixture) { f.lastApply = "network-2" }, moved{dependencies: true}},

		{"a literal in env", func(f *fixture) { f.ws.Spec.Runner.Env[0].Value += "2" }, both},
		{"a Secret's value in env", secret("keys", "first", "two"), credentials},
		{"a Secret's key that env does not name", secret("keys", "second", "two"), nothing},
		{"the key that env names", func(f *fixture) { f.ws.Spec.Runner.Env[1].ValueFrom.SecretKeyRef.Key = "second" }, both},
		{"the pod's field that env names", func(f *fixture) { f.ws.Spec.Runner.Env[2].ValueFrom.FieldRef.FieldPath = "spec.nodeName" }, both},
		{"a Secret's value in envFrom", secret("env", "TOKEN", "two"), credentials},
		{"a new key of a Secret in envFrom", secret("env", "SESSION", "one"), credentials},
		{"a ConfigMap's value in envFrom", configMap("env", "REGION"), both},
		{"the name of a Secret in envFrom", func(f *fixture) { f.ws.Spec.Runner.EnvFrom[0].SecretRef.Name = copyOf(f, "env") }, both},
		{"a prefix in envFrom", func(f *fixture) { f.ws.Spec.Runner.EnvFrom[0].Prefix = "X_" }, both},

		{"a literal backend setting", func(f *fixture) { f.ws.Spec.BackendConfig = jsonOf("key", `"db"`) }, both},
		{"a backend setting in a ConfigMap", configMap("backend", "bucket"), both},
		{"a backend setting in a Secret", secret("backend", "secret_key", "two"), credentials},
		{"the name of the backend's Secret", func(f *fixture) { f.ws.Spec.BackendConfigFrom[0].SecretRef.Name = copyOf(f, "backend") }, both},
		{"the backend's workspace", func(f *fixture) { f.ws.Spec.BackendWorkspace = "prod" }, intent},

		{"the engine", func(f *fixture) { f.ws.Spec.Engine.Name = v1alpha1.EngineTerraform }, both},
		{"the engine's version", func(f *fixture) { f.ws.Spec.Engine.Version = "1.12.0" }, intent},
		{"mode Destroy", func(f *fixture) { f.ws.Spec.Mode = v1alpha1.ModeDestroy }, intent},
		{"deletion", func(f *fixture) { f.ws.DeletionTimestamp = new(metav1.Now()) }, intent},
		{"mode Observe", func(f *fixture) { f.ws.Spec.Mode = v1alpha1.ModeObserve }, nothing},
		{"an approval", func(f *fixture) { f.ws.Spec.ApprovedPlan = "plan-1" }, nothing},
		{"a suspension", func(f *fixture) { f.ws.Spec.Suspend = true }, nothing},

		{"the service account", func(f *fixture) { f.ws.Spec.Runner.ServiceAccountName = "admin" }, environment},
		{"the read-only service account", func(f *fixture) { f.ws.Spec.Runner.ReadOnlyServiceAccountName = "reader" }, nothing},
		{"the image", func(f *fixture) { f.ws.Spec.Runner.Image = "other" }, environment},
		{"the pod's env", podTemplate(`{"containers": [{"name": "runner", "env": [{"name": "A", "value": "b"}]}]}`), environment},
		{"the pod's host aliases", podTemplate(`{"hostAliases": [{"ip": "192.0.2.1"}]}`), environment},
		{"the pod's memory", podTemplate(`{"containers": [{"name": "runner", "resources": {"limits": {"memory": "4Gi"}}}]}`), nothing},
		{"the pod's node", podTemplate(`{"nodeSelector": {"pool": "big"}, "tolerations": [{"operator": "Exists"}]}`), nothing},
	}
	before := newFixture().mustResolve(t)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture()
			c.change(f)
			after := f.mustResolve(t)
			a, b := before.Digests(digestKey, tokenIsEphemeral), after.Digests(digestKey, tokenIsEphemeral)
			got := moved{
				intent: a.Intent != b.Intent, credentials: a.Intent == b.Intent && a.Credentials != b.Credentials,
				environment: before.Environment(digestKey, PodConfigMaps{}) != after.Environment(digestKey, PodConfigMaps{}), dependencies: a.Dependencies != b.Dependencies,
			}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

// Ledgers store these digests. If one changes, every workspace sees new intent after an upgrade, and loses its approval
// and its pause. Add a ledger.DigestRule instead of editing a value here.
func TestStoredDigestsNeverChange(t *testing.T) {
	resolved := newFixture().mustResolve(t)
	for _, c := range []struct {
		rule ledger.DigestRule
		want policy.Digests
	}{
		{ledger.DigestRule{Format1: true}, policy.Digests{Intent: "a1a950751792e0bd6fa82008"}},
		{ledger.DigestRule{}, policy.Digests{Intent: "8d94437721c965bc60471ce4", Dependencies: "41178b636926010e90b35091", Credentials: "44874aade525884ae03e3fdb"}},
		{tokenIsEphemeral, policy.Digests{Intent: "f6a776d549d00690e2fbee8e", Dependencies: "41178b636926010e90b35091", Credentials: "44874aade525884ae03e3fdb"}},
	} {
		if got := resolved.Digests(digestKey, c.rule); got != c.want {
			t.Errorf("by rule %+v: got %+v, want %+v", c.rule, got, c.want)
		}
	}
	if got, want := resolved.Environment(digestKey, PodConfigMaps{}), "184e52d22e77809525ac44fc"; got != want {
		t.Errorf("the environment's digest is %s, want %s", got, want)
	}
}

func TestDigestsLeaveTheInputsAsTheyAre(t *testing.T) {
	resolved := newFixture().mustResolve(t)
	resolved.Digests(digestKey, tokenIsEphemeral)
	resolved.Environment(digestKey, PodConfigMaps{})
	if want := newFixture().mustResolve(t).Module; !reflect.DeepEqual(resolved.Module, want) {
		t.Errorf("got %+v, want %+v", resolved.Module, want)
	}
}

// Each file has the objects from which release 0.1.0 made the ledger of the same name. The first workspace is its own.
func TestTheRuleOfFormat1GivesTheDigestsThatRelease010Stored(t *testing.T) {
	for _, name := range []string{"settled", "dependant", "destroy-on-deletion"} {
		t.Run(name, func(t *testing.T) {
			var objects struct {
				Workspaces []*v1alpha1.TerraformWorkspace
				Secrets    []*corev1.Secret
			}
			data, err := os.ReadFile(filepath.Join("testdata", name+".json"))
			must(t, err)
			must(t, json.Unmarshal(data, &objects))
			r := newResolver(t)
			for _, secret := range objects.Secrets {
				must(t, r.API.Create(t.Context(), secret))
			}
			for _, ws := range objects.Workspaces {
				data, err := os.ReadFile(filepath.Join("..", "..", "ledger", "testdata", "format-1", ws.Name+".json"))
				must(t, err)
				entry := store.NewEntry(store.KeyOf(ws))
				entry.Ledger, _, err = ledger.Decode(data)
				must(t, err)
				must(t, r.Store.Commit(t.Context(), entry))
				must(t, r.API.Create(t.Context(), ws))
			}
			ws := objects.Workspaces[0]
			entry, err := r.Store.Load(t.Context(), store.KeyOf(ws))
			must(t, err)
			resolved, err := r.Resolve(t.Context(), ws, entry)
			must(t, err)
			if got := resolved.Digests(entry.DigestKey, entry.DigestRule); !got.Match(entry.Synced) {
				t.Errorf("got %+v, but the ledger has %+v", got, entry.Synced)
			}
		})
	}
}
