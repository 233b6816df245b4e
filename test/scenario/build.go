package scenario

import (
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// Edit changes a workspace, for Apply and Update alike.
type Edit = func(*v1alpha1.TerraformWorkspace)

// Edits that many tests share.
var (
	// OpenTofu selects that engine.
	OpenTofu = Engine(v1alpha1.EngineOpenTofu)
	// NoApproval lets every plan be applied.
	NoApproval = RequireApproval(v1alpha1.ApprovalNever)
	// Unschedulable keeps a workspace's pod from starting.
	Unschedulable = PodTemplate(`{"spec": {"nodeSelector": {"pool": "none"}}}`)
)

// Build returns a workspace that is not stored.
func (s *Scenario) Build(name string, edits ...Edit) *v1alpha1.TerraformWorkspace {
	ws := &v1alpha1.TerraformWorkspace{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}
	All(edits...)(ws)
	return ws
}

// All makes one edit of several.
func All(edits ...Edit) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) {
		for _, edit := range edits {
			if edit != nil {
				edit(ws)
			}
		}
	}
}

// Spec changes any field of the spec.
func Spec(change func(*v1alpha1.WorkspaceSpec)) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { change(&ws.Spec) }
}

// Annotation sets an annotation.
func Annotation(key, value string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { metav1.SetMetaDataAnnotation(&ws.ObjectMeta, key, value) }
}

// Module sets main.tf of an inline source.
func Module(hcl string) Edit { return Files(map[string]string{"main.tf": hcl}) }

// Files adds files to an inline source, or replaces them.
func Files(files map[string]string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) {
		if ws.Spec.Source.Inline == nil {
			ws.Spec.Source.Inline = map[string]string{}
		}
		maps.Copy(ws.Spec.Source.Inline, files)
	}
}

// Git sets a git source. The ref and the Secret's name may be empty.
func Git(url, ref, secret string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) {
		ws.Spec.Source.Git = &v1alpha1.GitSource{URL: url, Ref: ref}
		if secret != "" {
			ws.Spec.Source.Git.SecretRef = &v1alpha1.LocalReference{Name: secret}
		}
	}
}

// Path sets the root module's folder.
func Path(path string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Source.Path = v1alpha1.RelativePath(path) }
}

// Engine selects Terraform or OpenTofu.
func Engine(name string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Engine.Name = name }
}

// Var sets a variable to the JSON form of value.
func Var(name string, value any) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { setJSON(&ws.Spec.Vars, name, value) }
}

// Fallback sets a fallback variable.
func Fallback(name string, value any) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { setJSON(&ws.Spec.Nondeterminism.FallbackVars, name, value) }
}

// Backend sets a setting of the module's own backend.
func Backend(name string, value any) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { setJSON(&ws.Spec.BackendConfig, name, value) }
}

// HTTPBackend gives an inline module an http backend, whose state and lock are at url.
func HTTPBackend(url string) Edit {
	return All(Files(map[string]string{"backend.tf": "terraform {\n  backend \"http\" {}\n}\n"}),
		Backend("address", url), Backend("lock_address", url), Backend("unlock_address", url))
}

func setJSON(values *map[string]apiextensionsv1.JSON, name string, value any) {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	if *values == nil {
		*values = map[string]apiextensionsv1.JSON{}
	}
	(*values)[name] = apiextensionsv1.JSON{Raw: raw}
}

// VarsFromSecret adds a Secret to varsFrom.
func VarsFromSecret(name string) Edit {
	return varsFrom(v1alpha1.VarsSource{SecretRef: &v1alpha1.LocalReference{Name: name}})
}

// VarsFromConfigMap adds a ConfigMap to varsFrom.
func VarsFromConfigMap(name string) Edit {
	return varsFrom(v1alpha1.VarsSource{ConfigMapRef: &v1alpha1.LocalReference{Name: name}})
}

// VarsFromWorkspace adds a workspace to varsFrom, with the output that sets each variable, or nil for all.
func VarsFromWorkspace(w *Workspace, outputs map[string]string) Edit {
	return varsFrom(v1alpha1.VarsSource{WorkspaceRef: &v1alpha1.OutputsReference{WorkspaceReference: w.reference(), Outputs: outputs}})
}

func varsFrom(from v1alpha1.VarsSource) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.VarsFrom = append(ws.Spec.VarsFrom, from) }
}

// DependsOn adds a dependency.
func DependsOn(w *Workspace) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.DependsOn = append(ws.Spec.DependsOn, w.reference()) }
}

// Env adds to the engine's environment.
func Env(name, value string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) {
		ws.Spec.Runner.Env = append(ws.Spec.Runner.Env, corev1.EnvVar{Name: name, Value: value})
	}
}

// EnvFromSecret makes a Secret the only source in envFrom.
func EnvFromSecret(name string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) {
		ws.Spec.Runner.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
	}
}

// Image sets the runner's image, or the default for "".
func Image(name string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Runner.Image = name }
}

// PodTemplate sets the pod's patch, given as JSON.
func PodTemplate(patch string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) {
		ws.Spec.Runner.PodTemplate = &runtime.RawExtension{Raw: []byte(patch)}
	}
}

// KeepWarm keeps the Job for the next run.
func KeepWarm(d time.Duration) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Runner.KeepWarm.Duration = d }
}

// Mode sets the mode.
func Mode(mode v1alpha1.Mode) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Mode = mode }
}

// RequireApproval says which plans wait.
func RequireApproval(policy v1alpha1.ApprovalPolicy) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.RequireApproval = policy }
}

// ApprovedPlan approves a plan in the spec.
func ApprovedPlan(id string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.ApprovedPlan = id }
}

// DriftPolicy says what to do about drift.
func DriftPolicy(policy v1alpha1.DriftPolicy) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Drift.Policy = policy }
}

// DriftInterval sets the time between checks.
func DriftInterval(d time.Duration) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Drift.Interval.Duration = d }
}

// DeletionPolicy says what deleting the workspace does.
func DeletionPolicy(policy v1alpha1.DeletionPolicy) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.DeletionPolicy = policy }
}

// StateName sets the key of the state.
func StateName(name string) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.StateName = name }
}

// Suspend stops new runs, or lets them start again.
func Suspend(suspend bool) Edit {
	return func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Suspend = suspend }
}
