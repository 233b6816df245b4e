package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"
	strictjson "sigs.k8s.io/json"

	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// customize merges a podTemplate into the pod, and refuses one that could break a promise of docs/architecture.md.
func customize(base corev1.PodTemplateSpec, patch []byte) (pod corev1.PodTemplateSpec, err error) {
	merged, err := merge(base, patch)
	if err != nil {
		// The library's error quotes the patch, values and all.
		return pod, errors.New("spec.runner.podTemplate does not merge into a pod: give each container, volume and variable a name, and each list as a list")
	}
	unknown, err := strictjson.UnmarshalStrict(merged, &pod)
	if err = errors.Join(append(unknown, err)...); err != nil {
		return pod, fmt.Errorf("spec.runner.podTemplate: %w", err)
	}
	if len(pod.Spec.Containers) != 1 || pod.Spec.Containers[0].Name != protocol.Container {
		return pod, fmt.Errorf("spec.runner.podTemplate may have only the container named %s: put a sidecar under initContainers, with restartPolicy Always", protocol.Container)
	}
	for _, guard := range guards(base, pod) {
		if guard.broken {
			return pod, fmt.Errorf("spec.runner.podTemplate must not %s", guard.what)
		}
	}
	return pod, nil
}

// merge applies a strategic merge patch. The library panics on some patches, such as one with an object for a name.
func merge(base corev1.PodTemplateSpec, patch []byte) (merged []byte, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the patch is malformed")
		}
	}()
	original, err := json.Marshal(base)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(original, patch, base)
}

// guard is one thing that a podTemplate must not do. broken is true if it does.
type guard struct {
	broken bool
	what   string
}

func guards(base, pod corev1.PodTemplateSpec) []guard {
	spec, runner, original := pod.Spec, pod.Spec.Containers[0], base.Spec.Containers[0]
	_, relabelled := pod.Labels[store.PreviewLabel]
	for name, value := range base.Labels {
		relabelled = relabelled || pod.Labels[name] != value
	}
	isToken := func(v corev1.Volume) bool { return v.Name == tokenVolume }
	mountsToken := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == tokenVolume })
	}
	shadowsMount := func(m corev1.VolumeMount) bool {
		return m.MountPath != tmpDir && !slices.ContainsFunc(runner.VolumeMounts, func(now corev1.VolumeMount) bool { return equality.Semantic.DeepEqual(now, m) })
	}
	return []guard{
		{relabelled, "change driftsafe's labels"},
		{spec.RestartPolicy != corev1.RestartPolicyNever || runner.RestartPolicy != nil || len(runner.RestartPolicyRules) > 0,
			"set restartPolicy: a run is bound to one process"},
		{ptr.Deref(spec.TerminationGracePeriodSeconds, 0) < *base.Spec.TerminationGracePeriodSeconds,
			"shorten terminationGracePeriodSeconds: an interrupted apply needs it to save its state"},
		{spec.ActiveDeadlineSeconds != nil, "set activeDeadlineSeconds: use runner.planTimeout and runner.applyTimeout"},
		{spec.ServiceAccountName != base.Spec.ServiceAccountName || spec.DeprecatedServiceAccount != "", "set the service account: use runner.serviceAccountName"},
		{spec.Hostname != "" || spec.HostnameOverride != nil || spec.HostNetwork || ptr.Deref(spec.SetHostnameAsFQDN, false),
			"change the host name, or use hostNetwork: it shows whose a backend lock is"},
		{spec.HostPID || ptr.Deref(spec.ShareProcessNamespace, false), "share the process namespace: the runner's credential is in its memory"},
		{len(runner.Command) > 0 || len(runner.Args) > 0, "set the runner's command or args"},
		{runner.LivenessProbe != nil || runner.StartupProbe != nil || runner.ReadinessProbe != nil || runner.Lifecycle != nil,
			"give the runner probes or lifecycle hooks: they could kill an apply"},
		{!equality.Semantic.DeepEqual(filter(runner.Env, isReserved), filter(original.Env, isReserved)), "set DRIFTSAFE_ variables"},
		{!equality.Semantic.DeepEqual(filter(spec.Volumes, isToken), filter(base.Spec.Volumes, isToken)) || slices.ContainsFunc(spec.InitContainers, mountsToken),
			"change or share the volume " + tokenVolume},
		{slices.ContainsFunc(original.VolumeMounts, shadowsMount), "change driftsafe's volume mounts"},
	}
}

func isReserved(env corev1.EnvVar) bool { return strings.HasPrefix(env.Name, "DRIFTSAFE_") }

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// Secrets lists the Secrets that the kubelet hands to a pod.
func Secrets(pod corev1.PodSpec) (names []string) {
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		for _, projection := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if projection.Secret != nil {
				names = append(names, projection.Secret.Name)
			}
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
		for _, env := range c.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				names = append(names, env.ValueFrom.SecretKeyRef.Name)
			}
		}
	}
	return names
}
