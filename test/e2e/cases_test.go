//go:build cluster

package e2e_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

const release = "helm_release.app"

func (f *fixture) helmCase(name string) *sc.Workspace {
	f.t.Helper()
	return f.Apply("app", sc.Files(dev.Case(f.t, name)), dev.AllowHelm(f.Scenario))
}

func TestHelmLateValueHealsInOneJob(t *testing.T) {
	f := start(t)
	w := f.helmCase("helm-late-value")
	ws := w.WaitReady()
	f.Finding(ws, diagnose.PlanChanged, release)
	sc.Equal(f, "Inconsistent", sc.Condition(ws, api.ConditionInconsistent).Reason, api.ReasonRecovered)
	sc.Equal(f, "the Jobs", len(w.Jobs()), 1)
	sc.Equal(f, "the revisions", f.HelmRevisions(), 1)
}

func TestHelmGeneratedCAPausesBeforeTheApplyAndFallsBack(t *testing.T) {
	f := start(t)
	w := f.helmCase("helm-generated-ca")
	found := f.Finding(w.WaitStalled(string(diagnose.NondeterministicManifest)), diagnose.NondeterministicManifest, release)
	f.Contains("the finding", found.Path+found.Hint, "Secret/generated-ca-tls", "genCA")
	sc.Equal(f, "the revisions while paused", f.HelmRevisions(), 0)
	w.Update(sc.Fallback("enable_helm_diff", false))
	w.WaitReady()
	sc.Equal(f, "the revisions", f.HelmRevisions(), 1)
}

func TestHelmTimestampPausesAtTheNextCheck(t *testing.T) {
	f := start(t)
	w := f.helmCase("helm-timestamp")
	w.WaitReady()
	installed := time.Now().Unix()
	f.Eventually("the chart renders another second", func() bool { return time.Now().Unix() > installed })
	ws := w.Check()
	f.Finding(ws, diagnose.NondeterministicManifest, release)
	sc.Equal(f, "Drifted", sc.Is(ws, api.ConditionDrifted), false)
	sc.Equal(f, "the revisions", f.HelmRevisions(), 1)
}

// manifestCase creates a workspace of a case whose object goes to the fixture's namespace. It returns the module too.
func (f *fixture) manifestCase(name string) (*sc.Workspace, string) {
	f.t.Helper()
	f.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "manifests"}})
	// The provider lists CRDs, which no Role allows.
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: f.Namespace},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: f.Namespace, Name: "manifests"}},
	}
	f.Must(f.Client.Create(f.Ctx, binding))
	f.t.Cleanup(func() { f.Must(f.Client.Delete(f.Ctx, binding)) })
	module := strings.NewReplacer("default\"", f.Namespace+`"`, "kube-public", f.Namespace).Replace(dev.Case(f.t, name)["main.tf"])
	// The quota of one case demands a limit of every later pod.
	return f.Apply("app", sc.Module(module), dev.Account("manifests"), sc.NoApproval, memoryLimit("600Mi")), module
}

func TestAManifestThatIsReadBackDifferentlyIsKept(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		address, object, wrong, right string
		cause                         diagnose.Cause
	}{
		"manifest-empty-map": {"kubernetes_manifest.settings", "configmap/empty-map", "annotations = {}", "annotations = null", diagnose.EmptyBecameNull},
		"manifest-quantity":  {"kubernetes_manifest.quota", "resourcequota/quantity", "2048Mi", "2Gi", diagnose.QuantityNormalized},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			uid := func() string { return f.kubectl("get", row.object, "--output", "jsonpath={.metadata.uid}") }
			w, module := f.manifestCase(name)
			found := f.Finding(w.WaitStalled(string(diagnose.ResultDiffers)), diagnose.ResultDiffers, row.address)
			sc.Equal(f, "the cause", found.Cause, string(row.cause))
			kept := uid()
			w.Update(sc.Module(strings.Replace(module, row.wrong, row.right, 1)))
			w.WaitReady()
			sc.Equal(f, "the object's UID", uid(), kept)
		})
	}
}

func TestAManifestOfTheWrongTypePauses(t *testing.T) {
	f := start(t)
	f.kubectl("apply", "--server-side", "--filename", "test/cases/manifest-wrong-type/crd.yaml")
	f.kubectl("wait", "--for", "condition=Established", "crd/pools.demo.test")
	w, _ := f.manifestCase("manifest-wrong-type")
	w.WaitReady()
	f.kubectl("patch", "pools.demo.test", "wrong-type", "--type=merge", "--patch", `{"spec": {"gateway": {"host": "a"}}}`)
	w.Update(sc.Var("port", "81"))
	w.Approve(w.WaitPlan().ID) // The plan touches what has drifted.
	found := f.Finding(w.WaitStalled(string(diagnose.ResultDiffers)), diagnose.ResultDiffers, "kubernetes_manifest.pool")
	sc.Equal(f, "the cause", found.Cause, string(diagnose.WrongType))
}
