package manager

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/job"
	"github.com/driftsafe/driftsafe/internal/store"
)

// cacheOptions configures the main cache. It contains no Secret's data. Of the store's Secrets, it has only the metadata
// of those that are retained when they are deleted, to see that happen.
func cacheOptions(namespaces []string) (cache.Options, error) {
	runners := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{job.NameLabel: job.NameValue})}
	secrets, err := labels.Parse(fmt.Sprintf("%s notin (%s, %s, %s, %s, %s, %s, %s)", store.HoldsLabel,
		store.KindLedger, store.KindPreview, store.KindProgress, store.KindPlan, store.KindTranscript, store.KindRetained, store.KindRetainedData))
	options := baseCacheOptions(namespaces)
	options.ByObject = map[client.Object]cache.ByObject{
		&batchv1.Job{}: runners, &corev1.Pod{}: runners, &policyv1.PodDisruptionBudget{}: runners,
		&corev1.Secret{}: {Label: secrets},
	}
	return options, err
}

// ledgerCacheOptions configures the cache of ledgers, previews and progress. It is a cache of its own, since a selector
// applies to all objects of a kind.
func ledgerCacheOptions(namespaces []string) (cache.Options, error) {
	selector, err := labels.Parse(fmt.Sprintf("%s in (%s, %s, %s)", store.HoldsLabel, store.KindLedger, store.KindPreview, store.KindProgress))
	options := baseCacheOptions(namespaces)
	options.DefaultLabelSelector = selector
	return options, err
}

func baseCacheOptions(namespaces []string) cache.Options {
	options := cache.Options{DefaultTransform: dropUnusedFields}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// dropUnusedFields drops what no reconciler reads. This loses nothing, because a cached object is written back only
// through its status, or if it is one of the store's Secrets.
func dropUnusedFields(in any) (any, error) {
	object, is := in.(metav1.Object)
	if !is {
		return in, nil
	}
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation) // on a Secret, it contains the data
	switch object := in.(type) {
	case *batchv1.Job:
		object.Spec = batchv1.JobSpec{}
	case *corev1.Pod:
		object.Spec = corev1.PodSpec{NodeName: object.Spec.NodeName}
	case *v1alpha1.WorkspaceRun:
		if s := object.Status; object.Finished() {
			object.Status = v1alpha1.RunStatus{Phase: s.Phase, Outcome: s.Outcome, Reason: s.Reason, Sequence: s.Sequence}
		}
	}
	return in, nil
}
