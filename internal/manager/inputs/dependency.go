package inputs

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Shares says whether workspaces in a namespace may depend on ws.
func Shares(ws *v1alpha1.TerraformWorkspace, namespace string) bool {
	return ws.Namespace == namespace || slices.Contains(ws.Spec.Outputs.ShareWith, namespace)
}

// Serves says whether the manager serves a namespace.
func (r *Resolver) Serves(namespace string) bool {
	return len(r.Namespaces) == 0 || slices.Contains(r.Namespaces, namespace)
}

// Referenced returns the workspace that a reference of ws names. For another namespace, the obstacle is the same
// whether the workspace is missing or not shared, so that nobody learns which workspaces exist there.
func (r *Resolver) Referenced(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ref v1alpha1.WorkspaceReference) (*v1alpha1.TerraformWorkspace, error) {
	key := client.ObjectKey{Namespace: cmp.Or(ref.Namespace, ws.Namespace), Name: ref.Name}
	other := &v1alpha1.TerraformWorkspace{}
	var err error
	if r.Serves(key.Namespace) {
		if err = r.Workspaces.Get(ctx, key, other); err == nil && Shares(other, ws.Namespace) {
			return other, nil
		}
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, err
	case key.Namespace != ws.Namespace:
		return nil, waitForDependency("Workspace %s does not exist, or does not list namespace %s in outputs.shareWith.", key, ws.Namespace)
	}
	return nil, waitForDependency("Workspace %s does not exist. Create it, or remove the reference.", ref.Name)
}

// Dependency returns the same workspace as Referenced, and also its ledger.
func (r *Resolver) Dependency(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ref v1alpha1.WorkspaceReference) (*v1alpha1.TerraformWorkspace, *store.Entry, error) {
	other, err := r.Referenced(ctx, ws, ref)
	if err != nil {
		return nil, nil, err
	}
	entry, err := store.Read(ctx, r.Ledgers, store.KeyOf(other))
	if apierrors.IsNotFound(err) || store.IsUnusable(err) {
		err = waitForDependency("Workspace %s is not Ready yet.", other.Name)
	}
	return other, entry, err
}

// outputs returns another workspace's outputs as variables.
func (r *Resolver) outputs(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ref v1alpha1.OutputsReference) (values []ledger.Value, err error) {
	other, entry, err := r.Dependency(ctx, ws, ref.WorkspaceReference)
	if err != nil {
		return nil, err
	}
	outputs, err := r.Store.Outputs(ctx, entry)
	if apierrors.IsNotFound(err) || entry.Outputs.TooLarge {
		return nil, waitForDependency("The outputs of workspace %s cannot be read. See its conditions.", other.Name)
	} else if err != nil {
		return nil, err
	}
	wanted := ref.Outputs
	if len(wanted) == 0 {
		wanted = map[string]string{}
		for name := range outputs {
			wanted[name] = name
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(wanted)) {
		output, found := outputs[wanted[variable]]
		if !found {
			return nil, waitForDependency("Workspace %s has no output %s yet, which spec.varsFrom names.", other.Name, wanted[variable])
		}
		values = append(values, ledger.Value{Name: variable, JSON: output.Value, Secret: output.Sensitive})
	}
	return values, nil
}

func waitForDependency(format string, args ...any) error {
	return policy.NewObstacle(policy.Missing, v1alpha1.ReasonWaitingForDependency, format, args...)
}
