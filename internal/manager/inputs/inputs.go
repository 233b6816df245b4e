// Package inputs resolves what a workspace refers to: Secrets, ConfigMaps, Flux sources and other workspaces'
// outputs. It reads only in the workspace's namespace, except for outputs that are shared with it. If an input is
// missing or invalid, the error is a *policy.Obstacle. Any other error comes from the API server.
package inputs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Resolver resolves inputs.
type Resolver struct {
	// API reads Secrets, ConfigMaps and Flux sources, because the cache has only their metadata.
	API client.Client
	// Workspaces and Ledgers read dependencies.
	Workspaces, Ledgers client.Reader
	Store               *store.Store
	// Namespaces lists those that the manager serves, or is empty for all.
	Namespaces []string
}

// Resolved is a workspace's inputs.
type Resolved struct {
	Module ledger.Module
	// Artifact is nil unless the source is a Flux source.
	Artifact *Artifact
	// IsDestroyCopy is true if the Module is the stored copy of the last applied inputs. Its source is already pinned.
	IsDestroyCopy bool

	workspace *v1alpha1.TerraformWorkspace
	// dependencyApplies names the last apply of each dependency.
	dependencyApplies []string
}

// Resolve returns the inputs of the workspace's next run. For one that is being deleted, they are the stored copy.
func (r *Resolver) Resolve(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (Resolved, error) {
	if ws.DeletionTimestamp != nil && entry.DestroyInputs != nil {
		module, err := r.destroyCopy(ctx, ws, entry)
		if !apierrors.IsNotFound(err) {
			return Resolved{Module: module, IsDestroyCopy: true, workspace: ws}, err
		}
	}
	resolved, err := r.readWithoutVariables(ctx, ws)
	if err == nil {
		resolved.Module.Variables, resolved.dependencyApplies, err = r.variables(ctx, ws)
	}
	if err != nil {
		return Resolved{}, err
	}
	resolved.workspace = ws
	return resolved, nil
}

// Remote returns the inputs' git or OCI source, or nil.
func (r Resolved) Remote() *source.Remote {
	remote := r.Module.Source.Remote
	if remote == nil {
		return nil
	}
	return &source.Remote{
		Kind: source.Kind(remote.Kind), URL: remote.URL, Ref: remote.Ref, Credentials: remote.Credentials,
		Submodules: remote.Submodules, Sparse: remote.Sparse, Insecure: remote.Insecure,
	}
}

// readWithoutVariables reads the inputs as they are now, except the variables.
func (r *Resolver) readWithoutVariables(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (resolved Resolved, err error) {
	spec := ws.Spec
	m := ledger.Module{
		Path: string(cmp.Or(spec.Source.Path, ".")), VarFiles: spec.VarFiles, Fallback: jsonValues(spec.Nondeterminism.FallbackVars),
		BackendWorkspace: spec.BackendWorkspace, Parallelism: int(spec.Engine.Parallelism),
	}
	if m.Source, err = r.source(ctx, ws); err != nil {
		return resolved, err
	}
	if spec.Source.Flux != nil {
		if resolved.Artifact, err = r.Artifact(ctx, ws); err != nil {
			return resolved, err
		}
	}
	if m.Backend, err = r.backend(ctx, ws); err != nil {
		return resolved, err
	}
	m.Env, err = r.env(ctx, ws)
	resolved.Module = m
	return resolved, err
}

// destroyCopy returns the stored copy of the inputs. Credentials may have been rotated since, so the environment and the
// backend's settings are the current ones, as long as those still exist.
func (r *Resolver) destroyCopy(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (ledger.Module, error) {
	m, err := store.Get[ledger.Module](ctx, r.Store, entry.Key, entry.DestroyInputs.Module)
	if err != nil {
		return m, err
	}
	if entry.DestroyInputs.Source.Chunks > 0 {
		m.Source.Archive, m.Source.Pin = true, ""
	}
	if entry.DestroyInputs.UsesFallback {
		m.Variables = append(m.Variables, m.Fallback...)
	}
	for _, part := range []struct {
		values *[]ledger.Value
		read   func(context.Context, *v1alpha1.TerraformWorkspace) ([]ledger.Value, error)
	}{{&m.Env, r.env}, {&m.Backend, r.backend}} {
		values, err := part.read(ctx, ws)
		if err == nil {
			*part.values = values
		} else if _, missing := errors.AsType[*policy.Obstacle](err); !missing {
			return m, err
		}
	}
	return m, nil
}

func (r *Resolver) source(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (src ledger.ModuleSource, err error) {
	var secretRef *v1alpha1.LocalReference
	switch spec := ws.Spec.Source; {
	case spec.Inline != nil:
		src.Files = map[string][]byte{}
		for name, text := range spec.Inline {
			src.Files[name] = []byte(text)
		}
	case spec.ConfigMap != nil:
		src.Files, err = r.read(ctx, ws, Ref{ConfigMap, spec.ConfigMap.Name}, "spec.source.configMap")
		if err == nil && len(src.Files) == 0 {
			err = policy.NewObstacle(policy.Missing, v1alpha1.ReasonInputMissing, "ConfigMap %s has no keys. Put the module's files in it.", spec.ConfigMap.Name)
		}
	case spec.Git != nil:
		src.Remote = &ledger.Remote{Kind: string(source.Git), URL: spec.Git.URL, Ref: spec.Git.Ref, Submodules: spec.Git.Submodules == nil || *spec.Git.Submodules}
		secretRef, src.WatchPaths = spec.Git.SecretRef, pathStrings(spec.Git.WatchPaths)
		if len(spec.Git.SparseCheckout) > 0 {
			src.Remote.Sparse = append(pathStrings(spec.Git.SparseCheckout), string(spec.Path))
		}
	case spec.OCI != nil:
		src.Remote = &ledger.Remote{Kind: string(source.OCI), URL: spec.OCI.URL, Insecure: spec.OCI.Insecure}
		secretRef = spec.OCI.SecretRef
	case spec.Flux != nil:
		src.Archive = true
	}
	if secretRef != nil {
		src.Remote.Credentials, err = r.read(ctx, ws, Ref{Secret, secretRef.Name}, "the source's secretRef")
	}
	return src, err
}

func pathStrings(paths []v1alpha1.RelativePath) (list []string) {
	for _, path := range paths {
		list = append(list, string(path))
	}
	return list
}

// variables returns the variables, and the last apply of each dependency.
func (r *Resolver) variables(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (values []ledger.Value, applies []string, err error) {
	for _, from := range ws.Spec.VarsFrom {
		var more []ledger.Value
		if from.WorkspaceRef != nil {
			more, err = r.outputs(ctx, ws, *from.WorkspaceRef)
		} else {
			more, err = r.keys(ctx, ws, refOf(from.SecretRef, from.ConfigMapRef), "spec.varsFrom")
		}
		if err != nil {
			return nil, nil, err
		}
		values = append(values, more...)
	}
	for _, ref := range ws.Dependencies() {
		_, entry, err := r.Dependency(ctx, ws, ref)
		if _, gone := errors.AsType[*policy.Obstacle](err); gone && ws.DeletionTimestamp != nil {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		applies = append(applies, entry.LastApply)
	}
	return append(values, jsonValues(ws.Spec.Vars)...), applies, nil
}

func (r *Resolver) backend(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (values []ledger.Value, err error) {
	for _, from := range ws.Spec.BackendConfigFrom {
		more, err := r.keys(ctx, ws, refOf(from.SecretRef, from.ConfigMapRef), "spec.backendConfigFrom")
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	return append(values, jsonValues(ws.Spec.BackendConfig)...), nil
}

func jsonValues(byName map[string]apiextensionsv1.JSON) (values []ledger.Value) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		raw := byName[name].Raw
		if len(raw) == 0 {
			raw = []byte("null")
		}
		values = append(values, ledger.Value{Name: name, JSON: raw})
	}
	return values
}
