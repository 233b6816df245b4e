package job

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func podWith(template string) (corev1.PodTemplateSpec, error) {
	ws := workspace()
	ws.Spec.Runner.PodTemplate = &runtime.RawExtension{Raw: []byte(template)}
	return Pod(ws, false, config)
}

func inSpec(fields string) string { return `{"spec": {` + fields + `}}` }

func inRunner(fields string) string {
	return inSpec(`"containers": [{"name": "runner", ` + fields + `}]`)
}

func TestAPodTemplateIsMergedIn(t *testing.T) {
	pod, err := podWith(`{"metadata": {"labels": {"team": "a"}}, "spec": {
		"terminationGracePeriodSeconds": 7200,
		"initContainers": [{"name": "proxy", "restartPolicy": "Always", "envFrom": [{"secretRef": {"name": "proxy"}}]}],
		"volumes": [{"name": "ca", "secret": {"secretName": "ca"}}, {"name": "keys", "projected": {"sources": [{"secret": {"name": "keys"}}]}}],
		"containers": [{"name": "runner", "resources": {"limits": {"memory": "4Gi"}},
			"env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "a"}}}],
			"volumeMounts": [{"name": "ca", "mountPath": "/tmp"}]}]}}`)
	must(t, err)
	runner := pod.Spec.Containers[0]
	if pod.Labels["team"] != "a" || runner.Image != "runner:1" || runner.Resources.Limits.Memory().String() != "4Gi" || len(pod.Spec.Volumes) != 5 || len(runner.Env) != 7 {
		t.Errorf("the pod is %+v", pod)
	}
	if got, want := Secrets(pod.Spec), []string{"ca", "keys", "proxy", "token"}; !slices.Equal(got, want) {
		t.Errorf("the Secrets are %v, want %v", got, want)
	}
}

func TestPodTemplatesThatAreRefused(t *testing.T) {
	for want, templates := range map[string][]string{
		"driftsafe's labels": {
			`{"metadata": {"labels": {"driftsafe.dev/state": "other"}}}`, `{"metadata": {"labels": {"driftsafe.dev/preview": "other"}}}`,
			`{"metadata": {"labels": null}}`,
		},
		"restartPolicy:":                {inSpec(`"restartPolicy": "OnFailure"`), inRunner(`"restartPolicy": "Always"`), inRunner(`"restartPolicyRules": [{"action": "Restart"}]`)},
		"terminationGracePeriodSeconds": {inSpec(`"terminationGracePeriodSeconds": 30`), inSpec(`"terminationGracePeriodSeconds": null`)},
		"activeDeadlineSeconds":         {inSpec(`"activeDeadlineSeconds": 60`)},
		"service account":               {inSpec(`"serviceAccountName": "admin"`), inSpec(`"serviceAccount": "admin"`)},
		"host name":                     {inSpec(`"hostname": "a"`), inSpec(`"hostnameOverride": "a"`), inSpec(`"hostNetwork": true`), inSpec(`"setHostnameAsFQDN": true`)},
		"process namespace":             {inSpec(`"hostPID": true`), inSpec(`"shareProcessNamespace": true`)},
		"command or args":               {inRunner(`"command": ["sh"]`), inRunner(`"args": ["a"]`)},
		"probes":                        {inRunner(`"livenessProbe": {}`), inRunner(`"startupProbe": {}`), inRunner(`"readinessProbe": {}`), inRunner(`"lifecycle": {}`)},
		"DRIFTSAFE_": {
			inRunner(`"env": [{"name": "DRIFTSAFE_STATE", "value": "other"}]`), inRunner(`"env": [{"name": "DRIFTSAFE_CACHE_DIR", "value": "/a"}]`),
			inRunner(`"env": [{"name": "DRIFTSAFE_STATE", "$patch": "delete"}]`),
		},
		"the volume driftsafe-token": {
			inSpec(`"volumes": [{"name": "driftsafe-token", "emptyDir": {}}]`),
			inSpec(`"initContainers": [{"name": "a", "volumeMounts": [{"name": "driftsafe-token", "mountPath": "/a"}]}]`),
		},
		"volume mounts":            {inRunner(`"volumeMounts": [{"name": "other", "mountPath": "/workspace"}]`)},
		"only the container named": {inSpec(`"containers": [{"name": "sidecar"}]`), inSpec(`"containers": null`), `{"spec": null}`},
		"unknown field":            {inSpec(`"nodeSelectors": {}`)},
		"does not merge": {
			inSpec(`"containers": [{"image": "hunter2"}]`), `["hunter2"]`, inSpec(`"containers": [null]`),
			inSpec(`"containers": [{"name": {}}, {"name": {}}]`), inSpec(`"volumes": [{"name": ["hunter2"]}]`),
			inSpec(`"$setElementOrder/containers": [{"name": {}}], "containers": [{"name": {}}]`),
		},
	} {
		for _, template := range templates {
			t.Run(want, func(t *testing.T) {
				_, err := podWith(template)
				if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("%s: got %v", template, err)
				}
			})
		}
	}
}
