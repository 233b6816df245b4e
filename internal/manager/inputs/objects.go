package inputs

import (
	"context"
	"maps"
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
)

// The kinds of object that have keys.
const (
	Secret    = "Secret"
	ConfigMap = "ConfigMap"
)

// Ref names an object in a workspace's namespace.
type Ref struct {
	Kind, Name string
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

func refOf(secret, configMap *v1alpha1.LocalReference) Ref {
	if secret != nil {
		return Ref{Secret, secret.Name}
	}
	return Ref{ConfigMap, configMap.Name}
}

// Refs lists the objects of its namespace that a workspace reads.
func Refs(ws *v1alpha1.TerraformWorkspace) (refs []Ref) {
	add := func(kind string, ref *v1alpha1.LocalReference) {
		if ref != nil {
			refs = append(refs, Ref{kind, ref.Name})
		}
	}
	spec := ws.Spec
	add(ConfigMap, spec.Source.ConfigMap)
	if git := spec.Source.Git; git != nil {
		add(Secret, git.SecretRef)
	}
	if oci := spec.Source.OCI; oci != nil {
		add(Secret, oci.SecretRef)
	}
	if flux := spec.Source.Flux; flux != nil {
		add(flux.Kind, &flux.LocalReference)
	}
	for _, from := range spec.VarsFrom {
		add(Secret, from.SecretRef)
		add(ConfigMap, from.ConfigMapRef)
	}
	for _, from := range spec.BackendConfigFrom {
		add(Secret, from.SecretRef)
		add(ConfigMap, from.ConfigMapRef)
	}
	for _, use := range envUses(spec.Runner) {
		if use.ref.Kind != "" {
			refs = append(refs, use.ref)
		}
	}
	return refs
}

// read returns the data of a Secret or ConfigMap that must exist. field says where the spec names it.
func (r *Resolver) read(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ref Ref, field string) (map[string][]byte, error) {
	return r.readObject(ctx, ws, ref, field, false)
}

// readObject returns the data of a Secret or ConfigMap. An optional one that does not exist has no data.
func (r *Resolver) readObject(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ref Ref, field string, optional bool) (data map[string][]byte, err error) {
	key := client.ObjectKey{Namespace: ws.Namespace, Name: ref.Name}
	if ref.Name == "" && optional {
		return nil, nil
	}
	if ref.Name == "" {
		return nil, policy.NewObstacle(policy.Invalid, v1alpha1.ReasonInvalidSpec, "%s names a %s without a name.", field, ref.Kind)
	}
	if ref.Kind == Secret {
		var secret corev1.Secret
		err = r.API.Get(ctx, key, &secret)
		data = secret.Data
	} else {
		var configMap corev1.ConfigMap
		err, data = r.API.Get(ctx, key, &configMap), map[string][]byte{}
		maps.Copy(data, configMap.BinaryData)
		for name, text := range configMap.Data {
			data[name] = []byte(text)
		}
	}
	if apierrors.IsNotFound(err) && !optional {
		return nil, policy.NewObstacle(policy.Missing, v1alpha1.ReasonInputMissing, "%s, which %s names, does not exist. Create it in namespace %s.", ref, field, ws.Namespace)
	}
	return data, client.IgnoreNotFound(err)
}

// keys returns each key of a Secret or ConfigMap as text.
func (r *Resolver) keys(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ref Ref, field string) ([]ledger.Value, error) {
	data, err := r.read(ctx, ws, ref, field)
	if err != nil {
		return nil, err
	}
	return textValues(ref, data)
}

func textValues(ref Ref, data map[string][]byte) (values []ledger.Value, err error) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		value, err := textValue(ref, key, data[key])
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func textValue(ref Ref, key string, data []byte) (ledger.Value, error) {
	if !utf8.Valid(data) {
		return ledger.Value{}, policy.NewObstacle(policy.Missing, v1alpha1.ReasonInputMissing, "Key %s of %s is not UTF-8 text. Save it as UTF-8, or encode it in base64.", key, ref)
	}
	return ledger.Value{Name: key, Text: string(data), Secret: ref.Kind == Secret}, nil
}

// envUse is one entry of env or envFrom: a literal, one key of an object, or all its keys under a prefix.
type envUse struct {
	name, literal string
	ref           Ref
	key           string
	optional      bool
}

// envUses lists the environment in rising order of precedence. It leaves out the entries that refer to a field of
// the pod, since the kubelet sets those.
func envUses(runner v1alpha1.Runner) (uses []envUse) {
	for _, from := range runner.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			uses = append(uses, envUse{name: from.Prefix, ref: Ref{Secret, ref.Name}, optional: ptr.Deref(ref.Optional, false)})
		}
		if ref := from.ConfigMapRef; ref != nil {
			uses = append(uses, envUse{name: from.Prefix, ref: Ref{ConfigMap, ref.Name}, optional: ptr.Deref(ref.Optional, false)})
		}
	}
	for _, env := range runner.Env {
		switch from := env.ValueFrom; {
		case from == nil:
			uses = append(uses, envUse{name: env.Name, literal: env.Value})
		case from.SecretKeyRef != nil:
			ref := from.SecretKeyRef
			uses = append(uses, envUse{name: env.Name, ref: Ref{Secret, ref.Name}, key: ref.Key, optional: ptr.Deref(ref.Optional, false)})
		case from.ConfigMapKeyRef != nil:
			ref := from.ConfigMapKeyRef
			uses = append(uses, envUse{name: env.Name, ref: Ref{ConfigMap, ref.Name}, key: ref.Key, optional: ptr.Deref(ref.Optional, false)})
		}
	}
	return uses
}

func (r *Resolver) env(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (values []ledger.Value, err error) {
	for _, use := range envUses(ws.Spec.Runner) {
		more, err := r.envValues(ctx, ws, use)
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	return values, nil
}

func (r *Resolver) envValues(ctx context.Context, ws *v1alpha1.TerraformWorkspace, use envUse) ([]ledger.Value, error) {
	if use.ref.Kind == "" {
		return []ledger.Value{{Name: use.name, Text: use.literal}}, nil
	}
	if use.key == "" {
		data, err := r.readObject(ctx, ws, use.ref, "spec.runner.envFrom", use.optional)
		if err != nil {
			return nil, err
		}
		values, err := textValues(use.ref, data)
		for i := range values {
			values[i].Name = use.name + values[i].Name
		}
		return values, err
	}
	data, err := r.readObject(ctx, ws, use.ref, "spec.runner.env", use.optional)
	if err != nil {
		return nil, err
	}
	_, found := data[use.key]
	if !found && use.optional {
		return nil, nil
	}
	if !found {
		return nil, policy.NewObstacle(policy.Missing, v1alpha1.ReasonInputMissing, "%s has no key %s, which spec.runner.env names. Add it.", use.ref, use.key)
	}
	value, err := textValue(use.ref, use.key, data[use.key])
	if err != nil {
		return nil, err
	}
	value.Name = use.name
	return []ledger.Value{value}, nil
}
