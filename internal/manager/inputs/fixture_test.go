package inputs

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

func TestMain(m *testing.M) {
	// Seeded by default. Use -rapid.seed to try other cases.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newResolver(t *testing.T, objects ...client.Object) *Resolver {
	scheme := runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
	return &Resolver{API: api, Workspaces: api, Ledgers: api, Store: store.New(api)}
}

// fixture is a workspace with one input of every kind, and the objects that it refers to.
type fixture struct {
	ws *v1alpha1.TerraformWorkspace
	// secrets and configMaps have the keys of each object, by its name.
	secrets, configMaps map[string]map[string]string
	// network is the workspace's dependency, with its one output and its last apply.
	network           *v1alpha1.TerraformWorkspace
	subnet, lastApply string
}

func newFixture() *fixture {
	return &fixture{
		ws: &v1alpha1.TerraformWorkspace{ObjectMeta: inTeam("app"), Spec: v1alpha1.WorkspaceSpec{
			Source: v1alpha1.Source{Git: &v1alpha1.GitSource{URL: "https://git.example/infra", Ref: "main", SecretRef: named("git")}},
			Engine: v1alpha1.Engine{Name: v1alpha1.EngineOpenTofu, Version: "1.11.5"},
			Mode:   v1alpha1.ModeApply, BackendWorkspace: "default",
			Vars: jsonOf("size", "3"),
			VarsFrom: []v1alpha1.VarsSource{
				{SecretRef: named("vars")}, {ConfigMapRef: named("vars")},
				{WorkspaceRef: &v1alpha1.OutputsReference{WorkspaceReference: v1alpha1.WorkspaceReference{LocalReference: *named("network")}}},
			},
			BackendConfig:     jsonOf("key", `"app"`),
			BackendConfigFrom: []v1alpha1.KeysSource{{SecretRef: named("backend")}, {ConfigMapRef: named("backend")}},
			Runner: v1alpha1.Runner{
				EnvFrom: []corev1.EnvFromSource{envFromSecret("env"), {ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "env"}}}},
				Env: []corev1.EnvVar{
					{Name: "ENDPOINT", Value: "https://cloud.example"},
					{Name: "API_KEY", ValueFrom: secretKey("keys", "first")},
					{Name: "ZONE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['zone']"}}},
				},
			},
		}},
		secrets: map[string]map[string]string{
			"git":     {"password": "one"},
			"backend": {"secret_key": "one"},
			"keys":    {"first": "one", "second": "one"},
			"env":     {"TOKEN": "one", "TF_VAR_team": "one", "TF_VAR_token": "one", "TF_CLI_ARGS_plan": "-var=a=1"},
			"vars":    {"password": "one", "token": "one", "a.tfvars": "token = 1\nname = 1\n", "b.tfvars.json": `{"token": 1, "name": 1}`},
		},
		configMaps: map[string]map[string]string{"backend": {"bucket": "one"}, "env": {"REGION": "one"}, "vars": {"colour": "one"}},
		network:    &v1alpha1.TerraformWorkspace{ObjectMeta: inTeam("network")},
		subnet:     `"subnet-1"`, lastApply: "network-1",
	}
}

// resolver returns a Resolver for a cluster that has the fixture's objects.
func (f *fixture) resolver(t *testing.T) *Resolver {
	objects := []client.Object{f.network}
	for name, keys := range f.secrets {
		secret := &corev1.Secret{ObjectMeta: inTeam(name), Data: map[string][]byte{}}
		for key, value := range keys {
			secret.Data[key] = []byte(value)
		}
		objects = append(objects, secret)
	}
	for name, keys := range f.configMaps {
		objects = append(objects, &corev1.ConfigMap{ObjectMeta: inTeam(name), Data: keys})
	}
	r := newResolver(t, objects...)
	entry := store.NewEntry(store.KeyOf(f.network))
	outputs, err := store.Pack(entry.Key, store.KindOutputs, map[string]ledger.Output{"subnet": {Value: json.RawMessage(f.subnet), Sensitive: true}})
	must(t, err)
	entry.LastApply, entry.Outputs = f.lastApply, ledger.Outputs{Blob: outputs.Blob, Digest: "digest"}
	must(t, r.Store.Commit(t.Context(), entry))
	return r
}

func (f *fixture) resolve(t *testing.T) (Resolved, error) {
	return f.resolver(t).Resolve(t.Context(), f.ws, store.NewEntry(store.KeyOf(f.ws)))
}

func (f *fixture) mustResolve(t *testing.T) Resolved {
	t.Helper()
	resolved, err := f.resolve(t)
	must(t, err)
	return resolved
}

func inTeam(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "team", Name: name} }

func named(name string) *v1alpha1.LocalReference { return &v1alpha1.LocalReference{Name: name} }

func jsonOf(name, value string) map[string]apiextensionsv1.JSON {
	return map[string]apiextensionsv1.JSON{name: {Raw: []byte(value)}}
}

func envFromSecret(name string) corev1.EnvFromSource {
	return corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}
}

func secretKey(name, key string) *corev1.EnvVarSource {
	return &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: key}}
}

// obstacleOf returns the message of an obstacle, or "" for no error.
func obstacleOf(t *testing.T, err error) string {
	t.Helper()
	if obstacle, is := errors.AsType[*policy.Obstacle](err); is {
		return obstacle.Message
	}
	must(t, err)
	return ""
}
