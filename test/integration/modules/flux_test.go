package modules_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
)

// offer makes a Flux source hold an artifact, as source-controller would.
func (f *fixture) offer(kind string, artifact servers.Artifact) {
	f.t.Helper()
	source := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": map[string]any{"name": "infra", "namespace": f.Namespace},
		"status": map[string]any{"artifact": map[string]any{"url": artifact.URL, "digest": artifact.Digest, "revision": artifact.Revision}},
	}}
	f.Must(f.Client.Apply(f.Ctx, client.ApplyConfigurationFromUnstructured(source), client.FieldOwner("source-controller")))
}

func TestFluxSourcesWorkAlsoIfFluxIsInstalledLater(t *testing.T) {
	f := start(t)
	byKind := map[string]*sc.Workspace{}
	for _, kind := range []string{"GitRepository", "OCIRepository", "Bucket", "ExternalArtifact"} {
		byKind[kind] = f.Apply(strings.ToLower(kind), sc.Spec(func(s *api.WorkspaceSpec) {
			s.Source.Flux = &api.FluxSource{Kind: kind, LocalReference: api.LocalReference{Name: "infra"}}
		}))
		byKind[kind].WaitMessage("Install Flux")
	}
	const crds = "test/integration/modules/testdata/flux.yaml"
	f.env.Kubectl(t, "apply", "--server-side", "--validate=false", "-f", crds)
	f.env.Kubectl(t, "wait", "--for=condition=Established", "-f", crds)

	artifacts := servers.NewArtifacts(t)
	for kind := range byKind {
		f.offer(kind, artifacts.Publish(files{"main.tf": says(kind)}))
	}
	for kind, w := range byKind {
		f.waitSaid(w, kind)
	}

	w, next := byKind["Bucket"], artifacts.Publish(files{"main.tf": says("next")})
	altered := next
	altered.Digest = "sha256:" + strings.Repeat("0", 64)
	f.offer("Bucket", altered)
	f.wantStalled(w, api.ReasonInvalidSpec, "digest")
	f.offer("Bucket", next)
	sc.Equal(f, "the revision", f.waitSaid(w, "next").Status.LastAppliedRevision, next.Revision)
}
