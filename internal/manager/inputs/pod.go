package inputs

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// PodConfigMaps is what the kubelet hands to a runner's pod from ConfigMaps: the keys and values of each, by its name.
type PodConfigMaps map[string]map[string][]byte

// PodConfigMaps reads the ConfigMaps that the workspace's podTemplate names. Of each, it returns only the keys that
// reach the pod. One that does not exist is left out, since the kubelet decides whether the pod can start without it.
func (r *Resolver) PodConfigMaps(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (PodConfigMaps, error) {
	found := PodConfigMaps{}
	for name, use := range configMapUsesOf(podWithoutScheduling(ws.Spec.Runner).Spec) {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			continue // no ConfigMap can have this name
		}
		data, err := r.readObject(ctx, ws, Ref{ConfigMap, name}, "spec.runner.podTemplate", true)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(data, func(key string, _ []byte) bool { return !use.allKeys && !slices.Contains(use.keys, key) })
		if len(data) > 0 {
			found[name] = data
		}
	}
	return found, nil
}

// configMapUse says which keys of a ConfigMap reach a pod.
type configMapUse struct {
	allKeys bool
	keys    []string
}

// configMapUsesOf returns the ConfigMaps of a pod's volumes and environment, by name.
func configMapUsesOf(pod corev1.PodSpec) map[string]configMapUse {
	uses := map[string]configMapUse{}
	// A use without items takes all keys.
	add := func(name string, items ...corev1.KeyToPath) {
		use := uses[name]
		use.allKeys = use.allKeys || len(items) == 0
		for _, item := range items {
			use.keys = append(use.keys, item.Key)
		}
		uses[name] = use
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			add(volume.ConfigMap.Name, volume.ConfigMap.Items...)
		}
		for _, projection := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if projection.ConfigMap != nil {
				add(projection.ConfigMap.Name, projection.ConfigMap.Items...)
			}
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				add(from.ConfigMapRef.Name)
			}
		}
		for _, env := range c.Env {
			if ref := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{}).ConfigMapKeyRef; ref != nil {
				add(ref.Name, corev1.KeyToPath{Key: ref.Key})
			}
		}
	}
	return uses
}
