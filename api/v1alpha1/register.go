// Package v1alpha1 holds the driftsafe.dev/v1alpha1 API.
// +kubebuilder:object:generate=true
// +groupName=driftsafe.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "driftsafe.dev", Version: "v1alpha1"}

// The kinds of this API.
const (
	WorkspaceKind = "TerraformWorkspace"
	RunKind       = "WorkspaceRun"
)

// AddToScheme registers both kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &TerraformWorkspace{}, &TerraformWorkspaceList{}, &WorkspaceRun{}, &WorkspaceRunList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
