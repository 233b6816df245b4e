//go:build cluster

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	dev "github.com/driftsafe/driftsafe/test/devcluster"
)

// The commands of a floor. Its script may call `start` to restart the clock, and fails unless all commands succeed.
const (
	initialize = "terraform init -input=false\n"
	plan       = "terraform plan -input=false -out=plan\n"
	show       = "terraform show -json plan >plan.json\n"
	apply      = "terraform apply -input=false plan\n"
	start      = "mark start\n"
	everything = initialize + plan + show + apply
)

// marks takes the calls with which bare Jobs tell the time. A Job reads Complete over 2 s late.
type marks struct {
	address string
	// byJob holds a chan mark for each Job's name.
	byJob sync.Map
}

type mark struct {
	name string
	at   time.Time
}

func (b *bench) serveMarks() {
	mux := http.NewServeMux()
	mux.HandleFunc("/{job}/{mark}", func(_ http.ResponseWriter, r *http.Request) {
		if calls, known := b.byJob.Load(r.PathValue("job")); known {
			calls.(chan mark) <- mark{r.PathValue("mark"), time.Now()}
		}
	})
	url, _ := dev.Serve(b.T, mux)
	b.address = strings.TrimPrefix(url, "http://")
}

// bare is a module in a ConfigMap, and the pod that runs commands on it.
type bare struct {
	b   *bench
	pod corev1.PodSpec
}

// image returns the name in a file of .dev.
func (b *bench) image(file string) string {
	name, err := os.ReadFile(dev.Path(".dev/" + file))
	if err != nil {
		b.T.Fatalf("%v: run `make bench`", err)
	}
	return strings.TrimSpace(string(name))
}

func (b *bench) bare(files map[string]string) *bare {
	name, data := "module-"+strings.ToLower(rand.Text()), map[string]string{}
	module := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	for path, text := range files {
		key := strings.ReplaceAll(path, "/", "_")
		data[key], module.Items = text, append(module.Items, corev1.KeyToPath{Key: key, Path: path})
	}
	b.ConfigMap(name, data)
	return &bare{b: b, pod: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{
			{Name: "module", VolumeSource: corev1.VolumeSource{ConfigMap: module}},
			{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
		Containers: []corev1.Container{{
			Name: "runner", Image: b.image("runner-image"), WorkingDir: "/tmp",
			// As a runner does, it asks for 50m of CPU, which sets its share of a busy node.
			Resources:    corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m")}},
			Env:          []corev1.EnvVar{{Name: "CHECKPOINT_DISABLE", Value: "1"}, {Name: "HELM_NAMESPACE", Value: b.Namespace}},
			VolumeMounts: []corev1.VolumeMount{{Name: "module", MountPath: "/module"}, {Name: "tmp", MountPath: "/tmp"}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}}
}

// run returns the time from the creation of a Job, or from start, to the end of its commands.
func (f *bare) run(commands string) (time.Duration, error) {
	b, name, calls := f.b, "bare-"+strings.ToLower(rand.Text()), make(chan mark, 2)
	b.byJob.Store(name, calls)
	pod := f.pod.DeepCopy()
	pod.Containers[0].Command = []string{"bash", "-ec", fmt.Sprintf(`
mark() { printf 'GET /%s/%%s HTTP/1.0\r\n\r\n' "$1" >/dev/tcp/%s; }
trap 'mark $?' EXIT
cp -rL /module/* .
%s`, name, strings.Replace(b.address, ":", "/", 1), commands)}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: name},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: *pod}},
	}
	ctx, cancel := context.WithTimeout(b.Ctx, b.Timeout)
	defer cancel()
	began := time.Now()
	if err := b.Client.Create(ctx, job); err != nil {
		return 0, err
	}
	for {
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("waiting for Job %s: %w", name, ctx.Err())
		case m := <-calls:
			switch m.name {
			case "start":
				began = m.at
			case "0":
				return m.at.Sub(began), nil
			default:
				return 0, fmt.Errorf("the commands of Job %s ended with exit code %s", name, m.name)
			}
		}
	}
}

// sample is run, once the namespace is quiet.
func (f *bare) sample(commands string) time.Duration {
	f.b.quiet()
	took, err := f.run(commands)
	f.b.must(err)
	return took
}

// fleet returns the time that n Jobs take. Only 30 run at once, since hundreds would measure the node's memory.
func (f *bare) fleet(n int, commands string) time.Duration {
	f.b.vacate()
	began := time.Now()
	f.b.each(n, 30, func(int) error {
		_, err := f.run(commands)
		return err
	})
	return time.Since(began)
}
