// Package controllers has the reconcilers. They are thin: they read, ask package policy, and write.
//
// The workspace controller moves a workspace's phase, opens its runs and previews, and shows the ledger in the
// workspace's status. The run controller gives an open run its Job, watches that, and shows the run in its
// WorkspaceRun. The retention controller keeps a state whose Secrets are deleted. None of them waits on an engine: a
// runner reports to the gateway.
package controllers

// +kubebuilder:rbac:groups=driftsafe.dev,resources=terraformworkspaces,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=driftsafe.dev,resources=terraformworkspaces/status;workspaceruns/status,verbs=update
// +kubebuilder:rbac:groups=driftsafe.dev,resources=workspaceruns,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list;watch;create;delete
// +kubebuilder:rbac:groups="",resources=pods;configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get
// +kubebuilder:rbac:groups="",resources=events,verbs=list
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories;ocirepositories;buckets;externalartifacts,verbs=get;list;watch
