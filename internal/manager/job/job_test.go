package job

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

var config = Config{Image: "runner:1", PullPolicy: corev1.PullNever, GatewayURL: "https://gateway", GatewayCA: "ca", TTL: time.Minute}

func workspace() *v1alpha1.TerraformWorkspace {
	return &v1alpha1.TerraformWorkspace{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "app"}, Spec: v1alpha1.WorkspaceSpec{StateName: "db"}}
}

func entryWithRun(trigger ledger.Trigger) *store.Entry {
	entry := store.NewEntry(store.KeyOf(workspace()))
	entry.Run = &ledger.Run{Name: "app-1", JobName: "app-1", Trigger: trigger}
	return entry
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAJobThatMayApplyRunsOnceAndHasNoOwner(t *testing.T) {
	job, err := Build(workspace(), entryWithRun(ledger.TriggerChange), config)
	must(t, err)
	labels := map[string]string{NameLabel: NameValue, v1alpha1.WorkspaceLabel: "app", store.StateLabel: "db"}
	if job.Namespace != "team" || job.Name != "app-1" || len(job.OwnerReferences) > 0 || !maps.Equal(job.Labels, labels) || !maps.Equal(job.Spec.Template.Labels, labels) {
		t.Errorf("the Job has %+v, and its pod %+v", job.ObjectMeta, job.Spec.Template.ObjectMeta)
	}
	if spec := job.Spec; *spec.BackoffLimit != 0 || *spec.TTLSecondsAfterFinished != 60 || spec.Template.Spec.RestartPolicy != corev1.RestartPolicyNever {
		t.Errorf("the Job's spec is %+v", spec)
	}
}

func TestAPreviewsJobBelongsToItsRecord(t *testing.T) {
	s, key := store.New(fake.NewFakeClient()), store.KeyOf(workspace())
	run := &ledger.Run{Name: "try", JobName: "app-2", Trigger: ledger.TriggerPreview, Preview: &ledger.Preview{}}
	must(t, s.Commit(t.Context(), store.NewEntry(key)))
	must(t, s.CreatePreview(t.Context(), key, &v1alpha1.WorkspaceRun{}, run))
	entry, err := s.Load(t.Context(), key.WithPreview("try"))
	must(t, err)

	job, err := Build(workspace(), entry, config)
	must(t, err)

	if store.KeyOfObject(job) != entry.Key || job.Spec.Template.Labels[store.PreviewLabel] != "try" {
		t.Errorf("the Job has labels %v, and its pod %v", job.Labels, job.Spec.Template.Labels)
	}
	if owners := job.OwnerReferences; len(owners) != 1 || owners[0].Kind != "Secret" || owners[0].Name != "driftsafe-try-preview" {
		t.Errorf("the owners are %+v", owners)
	}
}

func TestWhichServiceAccountARunGets(t *testing.T) {
	for _, c := range []struct {
		trigger              ledger.Trigger
		rescued              *ledger.Version
		writer, reader, want string
	}{
		{ledger.TriggerChange, nil, "writer", "reader", "writer"},
		{ledger.TriggerChange, nil, "", "reader", ""},
		{ledger.TriggerCheck, nil, "writer", "reader", "reader"},
		{ledger.TriggerCheck, nil, "writer", "", "writer"},
		{ledger.TriggerCheck, &ledger.Version{}, "writer", "reader", "writer"},
		{ledger.TriggerPreview, nil, "writer", "reader", "reader"},
	} {
		ws, entry := workspace(), entryWithRun(c.trigger)
		ws.Spec.Runner.ServiceAccountName, ws.Spec.Runner.ReadOnlyServiceAccountName, entry.Rescued = c.writer, c.reader, c.rescued
		job, err := Build(ws, entry, config)
		must(t, err)
		if pod := job.Spec.Template.Spec; pod.ServiceAccountName != c.want || *pod.AutomountServiceAccountToken != (c.want != "") {
			t.Errorf("%+v: got %q, with its token mounted: %v", c, pod.ServiceAccountName, *pod.AutomountServiceAccountToken)
		}
	}
}

func TestThePodHasOnlyTheVariablesThatTheKubeletMustSet(t *testing.T) {
	ws, field := workspace(), &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}
	ws.Spec.Runner.Env = []corev1.EnvVar{
		{Name: "LITERAL", Value: "a"}, {Name: "TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{}}},
		{Name: "NODE", ValueFrom: field}, {Name: protocol.EnvGateway, ValueFrom: field},
	}
	pod, err := Pod(ws, false, config)
	must(t, err)
	want := []corev1.EnvVar{
		{Name: protocol.EnvGateway, Value: "https://gateway"}, {Name: protocol.EnvCA, Value: "ca"},
		{Name: protocol.EnvNamespace, Value: "team"}, {Name: protocol.EnvState, Value: "db"},
		{Name: protocol.EnvTokenFile, Value: "/var/run/driftsafe/token"}, {Name: protocol.EnvWorkDir, Value: "/workspace"},
		{Name: "NODE", ValueFrom: field},
	}
	if got := pod.Spec.Containers[0].Env; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyAPodThatMayApplyAndThenEndsKeepsAutoscalersAway(t *testing.T) {
	for _, c := range []struct {
		readOnly bool
		keepWarm time.Duration
		want     string
	}{{false, 0, "true"}, {true, 0, ""}, {false, time.Hour, ""}} {
		ws := workspace()
		ws.Spec.Runner.KeepWarm.Duration = c.keepWarm
		pod, err := Pod(ws, c.readOnly, config)
		must(t, err)
		if got := pod.Annotations["karpenter.sh/do-not-disrupt"]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
