package gitops

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

type header struct {
	metav1.TypeMeta

	Metadata metav1.ObjectMeta `json:"metadata"`
}

// application has the fields of Argo CD's Application that the examples use.
type application struct {
	header

	Spec struct {
		Project string `json:"project"`
		Source  struct {
			RepoURL        string `json:"repoURL"`
			TargetRevision string `json:"targetRevision"`
			Path           string `json:"path"`
		} `json:"source"`
		Destination struct {
			Server    string `json:"server"`
			Namespace string `json:"namespace"`
		} `json:"destination"`
		SyncPolicy struct {
			Automated struct {
				Prune    bool `json:"prune"`
				SelfHeal bool `json:"selfHeal"`
			} `json:"automated"`
			Retry struct {
				Limit int `json:"limit"`
			} `json:"retry"`
		} `json:"syncPolicy"`
	} `json:"spec"`
}

// kustomization has the fields of Flux's Kustomization that the examples use.
type kustomization struct {
	header

	Spec struct {
		SourceRef struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"sourceRef"`
		DependsOn []struct {
			Name string `json:"name"`
		} `json:"dependsOn"`
		Path          string          `json:"path"`
		Prune         bool            `json:"prune"`
		Wait          bool            `json:"wait"`
		Interval      metav1.Duration `json:"interval"`
		RetryInterval metav1.Duration `json:"retryInterval"`
		Timeout       metav1.Duration `json:"timeout"`
	} `json:"spec"`
}

// layout is the root of the example repository.
func layout() fs.FS { return os.DirFS(filepath.Join(testtool.Root(), "examples", "gitops")) }

// parseStrictly returns the documents in a folder of the layout. It refuses unknown, miscased and repeated fields.
func parseStrictly[T any](t *testing.T, dir string) (objects []T) {
	t.Helper()
	names, err := fs.Glob(layout(), dir+"/*.yaml")
	if err != nil || len(names) == 0 {
		t.Fatalf("%s has no manifests: %v", dir, err)
	}
	for _, name := range names {
		text, err := fs.ReadFile(layout(), name)
		if err != nil {
			t.Fatal(err)
		}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			var object T
			data, syntax := yaml.YAMLToJSONStrict([]byte(document))
			fields, err := json.UnmarshalStrict(data, &object)
			if err := errors.Join(syntax, err, errors.Join(fields...)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			objects = append(objects, object)
		}
	}
	return objects
}

// want checks an object's type, and that the folder it syncs has manifests.
func (h header) want(t *testing.T, apiVersion, kind, dir string) {
	t.Helper()
	if h.APIVersion != apiVersion || h.Kind != kind {
		t.Errorf("%s is a %s %s, want a %s %s", h.Metadata.Name, h.APIVersion, h.Kind, apiVersion, kind)
	}
	if names, err := fs.Glob(layout(), path.Join(dir, "*.yaml")); err != nil || len(names) == 0 {
		t.Errorf("%s %s syncs %q, which has no manifests: %v", kind, h.Metadata.Name, dir, err)
	}
}

func TestTheExamplesParseAndSyncFoldersThatExist(t *testing.T) {
	for _, a := range parseStrictly[application](t, "argocd/applications") {
		a.want(t, "argoproj.io/v1alpha1", "Application", a.Spec.Source.Path)
	}
	for _, k := range parseStrictly[kustomization](t, "flux/cluster") {
		k.want(t, "kustomize.toolkit.fluxcd.io/v1", "Kustomization", k.Spec.Path)
	}
}
