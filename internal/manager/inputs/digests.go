package inputs

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// intent is what the digest of a workspace's intent is made from. Stored digests depend on its JSON: a change to that
// needs a new ledger.DigestRule, or every workspace would see new intent after an upgrade.
type intent struct {
	Module            ledger.Module
	Flux              *v1alpha1.FluxSource
	Engine, Version   string
	Destroy, Deletion bool
	// Applies is set only in format 1, and References only after it.
	Applies    []string
	References []string `json:",omitempty"`
}

// Digests returns the digests of the inputs by a rule. They do not change with the revision of a remote source.
func (r Resolved) Digests(key []byte, rule ledger.DigestRule) policy.Digests {
	ws := r.workspace
	in := intent{
		Module: r.Module, Flux: ws.Spec.Source.Flux, Engine: ws.Spec.Engine.Name, Version: ws.Spec.Engine.Version,
		Destroy: ws.Spec.Mode == v1alpha1.ModeDestroy, Deletion: ws.DeletionTimestamp != nil,
	}
	if rule.Format1 {
		in.Applies = r.dependencyApplies
		return policy.Digests{Intent: digestOf(key, in)}
	}
	in.Module, in.References = withoutCredentials(r.Module, rule.EphemeralVariables), referencesOf(ws)
	// The credentials' digest covers the whole module. It is only compared while the intent is the same.
	digests := policy.Digests{Intent: digestOf(key, in), Credentials: digestOf(key, r.Module)}
	if len(r.dependencyApplies) > 0 {
		digests.Dependencies = plan.Digest(key, r.dependencyApplies...)
	}
	return digests
}

// Environment returns a digest of where a run's providers and backend point, as far as that is not a credential.
func (r Resolved) Environment(key []byte, podConfigMaps PodConfigMaps) string {
	spec, module := r.workspace.Spec, withoutCredentials(r.Module, nil)
	return digestOf(key, struct {
		Env, Backend                  []ledger.Value
		References                    []string
		Engine, ServiceAccount, Image string
		Pod                           corev1.PodTemplateSpec
		PodConfigMaps                 PodConfigMaps `json:",omitempty"`
	}{
		// The runner's digest has the variables that the module really uses.
		Env:     slices.DeleteFunc(module.Env, func(v ledger.Value) bool { return strings.HasPrefix(v.Name, variablePrefix) }),
		Backend: module.Backend, References: referencesOf(r.workspace),
		Engine: spec.Engine.Name, ServiceAccount: spec.Runner.ServiceAccountName, Image: spec.Runner.Image, Pod: podWithoutScheduling(spec.Runner),
		PodConfigMaps: podConfigMaps,
	})
}

// referencesOf names the places of values that the intent does not contain: the Secrets with credentials, and the
// fields of the pod that the kubelet puts in the environment.
func referencesOf(ws *v1alpha1.TerraformWorkspace) (references []string) {
	for _, env := range ws.Spec.Runner.Env {
		if from := env.ValueFrom; from != nil && from.SecretKeyRef == nil && from.ConfigMapKeyRef == nil {
			text, _ := json.Marshal(env) // it was read from JSON
			references = append(references, "pod "+string(text))
		}
	}
	for _, use := range envUses(ws.Spec.Runner) {
		if use.ref.Kind == Secret {
			references = append(references, fmt.Sprintf("env %q %q %q", use.name, use.ref.Name, use.key))
		}
	}
	for _, from := range ws.Spec.BackendConfigFrom {
		if from.SecretRef != nil {
			references = append(references, "backend "+from.SecretRef.Name)
		}
	}
	if git := ws.Spec.Source.Git; git != nil && git.SecretRef != nil {
		references = append(references, "source "+git.SecretRef.Name)
	}
	if oci := ws.Spec.Source.OCI; oci != nil && oci.SecretRef != nil {
		references = append(references, "source "+oci.SecretRef.Name)
	}
	return references
}

// podWithoutScheduling returns the podTemplate without what only decides where the pod runs and how large it is. So
// more memory after a failed apply does not cost the plan its approval.
func podWithoutScheduling(runner v1alpha1.Runner) (pod corev1.PodTemplateSpec) {
	if runner.PodTemplate != nil {
		_ = json.Unmarshal(runner.PodTemplate.Raw, &pod) // no run starts with a podTemplate that does not decode
	}
	spec := &pod.Spec
	spec.NodeSelector, spec.Affinity, spec.Tolerations, spec.TopologySpreadConstraints = nil, nil, nil, nil
	spec.PriorityClassName, spec.ImagePullSecrets, spec.Resources = "", nil, nil
	var containers []corev1.Container
	for _, c := range spec.Containers {
		c.Resources = corev1.ResourceRequirements{}
		if !equality.Semantic.DeepEqual(c, corev1.Container{Name: c.Name}) {
			containers = append(containers, c)
		}
	}
	spec.Containers = containers
	return pod
}

func digestOf[T any](key []byte, value T) string {
	data, _ := json.Marshal(value) // only plain data is digested
	return plan.Digest(key, string(data))
}
