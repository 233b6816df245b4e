package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// prepare lays out the container's volumes under its root, and returns its environment. A value that is a path in a
// volume is moved under that root.
func (p *Process) prepare(ctx context.Context) ([]string, error) {
	container := p.pod.Spec.Containers[0]
	home, tmp := filepath.Join(p.root, "home"), filepath.Join(p.root, "tmp")
	err := errors.Join(os.MkdirAll(home, 0o700), os.MkdirAll(tmp, 0o700))
	for _, mount := range container.VolumeMounts {
		i := slices.IndexFunc(p.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		err = errors.Join(err, p.mount(ctx, p.pod.Spec.Volumes[i], filepath.Join(p.root, mount.MountPath)))
	}
	env := append([]string{"HOME=" + home, "TMPDIR=" + tmp, "HOSTNAME=" + p.pod.Name}, p.node.imageEnv...)
	for _, variable := range container.Env {
		value := variable.Value
		if variable.ValueFrom != nil {
			err = errors.Join(err, fmt.Errorf("the stand-in node cannot resolve valueFrom of %s", variable.Name))
		}
		if slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(value+"/", m.MountPath+"/") }) {
			value = filepath.Join(p.root, value)
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, err
}

// mount leaves any volume but a claim or a token empty.
func (p *Process) mount(ctx context.Context, volume corev1.Volume, dir string) error {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		shared := p.node.ClaimDir(p.pod.Namespace, claim.ClaimName)
		return errors.Join(os.MkdirAll(shared, 0o700), os.MkdirAll(filepath.Dir(dir), 0o700), os.Symlink(shared, dir))
	}
	err := os.MkdirAll(dir, 0o700)
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			if token := source.ServiceAccountToken; token != nil {
				err = errors.Join(err, p.project(ctx, token, dir))
			}
		}
	}
	return err
}

// ClaimDir returns the folder that stands in for a PersistentVolumeClaim.
func (n *Node) ClaimDir(namespace, claim string) string {
	return filepath.Join(n.dir, "claims", namespace, claim)
}

func (p *Process) project(ctx context.Context, token *corev1.ServiceAccountTokenProjection, dir string) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: token.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: p.pod.Name, UID: p.pod.UID},
	}}
	if token.Audience != "" {
		request.Spec.Audiences = []string{token.Audience}
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: p.pod.Namespace, Name: p.pod.Spec.ServiceAccountName}}
	if err := p.node.client.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, token.Path), []byte(request.Status.Token), 0o600)
}
