// Package job builds a run's Job, in pure functions.
package job

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Names in a runner's pod.
const (
	// NameLabel is NameValue on every Job and pod.
	NameLabel = "app.kubernetes.io/name"
	NameValue = "driftsafe-runner"

	tokenVolume, tokenDir = "driftsafe-token", "/var/run/driftsafe"
	workVolume, workDir   = "driftsafe-work", "/workspace"
	tmpVolume, tmpDir     = "driftsafe-tmp", "/tmp"
	cacheVolume, cacheDir = "driftsafe-cache", "/cache"

	user = 65532
	// gracePeriod is how long an interrupted apply may take to finish what it has started and save its state.
	gracePeriod = time.Hour
)

// Config has the settings that the manager gives every Job.
type Config struct {
	Image      string
	PullPolicy corev1.PullPolicy
	Resources  corev1.ResourceRequirements
	GatewayURL string
	// GatewayCA is the PEM certificates that a runner trusts.
	GatewayCA string
	// CacheClaim is a PersistentVolumeClaim that exists in the workspace's namespace, or empty.
	CacheClaim string
	TTL        time.Duration
}

// Build returns the Job of an entry's run. It has no owner, so that no deletion cascades to a running apply, and its TTL
// removes it. Only a preview's Job has an owner, which is the preview's record.
func Build(ws *v1alpha1.TerraformWorkspace, entry *store.Entry, config Config) (*batchv1.Job, error) {
	template, err := Pod(ws, entry.UsesReadOnlyIdentity(entry.Run), config)
	if err != nil {
		return nil, err
	}
	metadata := metav1.ObjectMeta{Namespace: ws.Namespace, Name: entry.Run.JobName, Labels: labels(ws)}
	if preview := entry.Key.Preview; preview != "" {
		metadata.Labels[store.PreviewLabel], template.Labels[store.PreviewLabel] = preview, preview
		metadata.OwnerReferences = []metav1.OwnerReference{entry.AsOwner()}
	}
	return &batchv1.Job{
		ObjectMeta: metadata,
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(0)),
			PodReplacementPolicy:    new(batchv1.Failed),
			TTLSecondsAfterFinished: new(int32(config.TTL.Seconds())),
			Template:                template,
		},
	}, nil
}

func labels(ws *v1alpha1.TerraformWorkspace) map[string]string {
	return map[string]string{NameLabel: NameValue, v1alpha1.WorkspaceLabel: ws.Name, store.StateLabel: ws.StateName()}
}

// Pod returns the runner's pod, which passes the restricted Pod Security level, with the workspace's podTemplate
// merged in. The error says what is wrong with the podTemplate.
func Pod(ws *v1alpha1.TerraformWorkspace, readOnly bool, config Config) (corev1.PodTemplateSpec, error) {
	runner := ws.Spec.Runner
	account := runner.ServiceAccountName
	if readOnly {
		account = cmp.Or(runner.ReadOnlyServiceAccountName, account)
	}
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels(ws), Annotations: map[string]string{"kubectl.kubernetes.io/default-container": protocol.Container}},
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			ServiceAccountName:            account,
			AutomountServiceAccountToken:  new(account != ""),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(gracePeriod.Seconds())),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(user)), RunAsGroup: new(int64(user)), FSGroup: new(int64(user)),
				FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
				SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{container(ws, config)},
		},
	}
	if !readOnly && runner.KeepWarm.Duration == 0 {
		pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false"
		pod.Annotations["karpenter.sh/do-not-disrupt"] = "true"
	}
	mount(&pod.Spec, workVolume, workDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount(&pod.Spec, tmpVolume, tmpDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount(&pod.Spec, tokenVolume, tokenDir, corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{
		ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: protocol.Audience, Path: "token"},
	}}}})
	if config.CacheClaim != "" {
		mount(&pod.Spec, cacheVolume, cacheDir, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: config.CacheClaim}})
	}
	if runner.PodTemplate == nil {
		return pod, nil
	}
	return customize(pod, runner.PodTemplate.Raw)
}

func container(ws *v1alpha1.TerraformWorkspace, config Config) corev1.Container {
	c := corev1.Container{
		Name:      protocol.Container,
		Image:     ws.Spec.Runner.Image,
		Resources: config.Resources,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		Env: []corev1.EnvVar{
			{Name: protocol.EnvGateway, Value: config.GatewayURL},
			{Name: protocol.EnvCA, Value: config.GatewayCA},
			{Name: protocol.EnvNamespace, Value: ws.Namespace},
			{Name: protocol.EnvState, Value: ws.StateName()},
			{Name: protocol.EnvTokenFile, Value: tokenDir + "/token"},
			{Name: protocol.EnvWorkDir, Value: workDir},
		},
	}
	if c.Image == "" {
		c.Image, c.ImagePullPolicy = config.Image, config.PullPolicy
	}
	if config.CacheClaim != "" {
		c.Env = append(c.Env, corev1.EnvVar{Name: protocol.EnvCacheDir, Value: cacheDir})
	}
	// Only the kubelet knows these. All other variables reach the runner through the gateway.
	for _, env := range ws.Spec.Runner.Env {
		if from := env.ValueFrom; from != nil && from.SecretKeyRef == nil && from.ConfigMapKeyRef == nil && !isReserved(env) {
			c.Env = append(c.Env, env)
		}
	}
	return c
}

func mount(pod *corev1.PodSpec, name, path string, volume corev1.VolumeSource) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: volume})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
}

// Budget returns the PodDisruptionBudget that keeps a drain or an autoscaler from evicting the Job's pod.
func Budget(job *batchv1.Job) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: job.Namespace, Name: job.Name, Labels: job.Labels,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID}},
		},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: job.Name}},
		},
	}
}
