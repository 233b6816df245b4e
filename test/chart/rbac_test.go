package chart_test

import (
	"fmt"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
)

type access struct {
	user, verb, group, resource, namespace, name string
	allowed                                      bool
}

func (c *cluster) expectAccess(t *testing.T, cases []access) {
	t.Helper()
	kube := c.as(t, "")
	for _, a := range cases {
		spec := authorizationv1.SubjectAccessReviewSpec{User: a.user}
		if a.resource == "/metrics" {
			spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: a.verb, Path: a.resource}
		} else {
			spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Verb: a.verb, Group: a.group, Resource: a.resource, Namespace: a.namespace, Name: a.name,
			}
		}
		eventually(t, fmt.Sprintf("%+v", a), func() bool {
			review := &authorizationv1.SubjectAccessReview{Spec: spec}
			must(t, kube.Create(t.Context(), review))
			return review.Status.Allowed == a.allowed
		})
	}
}

func TestRoles(t *testing.T) {
	t.Parallel()
	const (
		ours       = "driftsafe.dev"
		leases     = "coordination.k8s.io"
		extensions = "apiextensions.k8s.io"
	)
	inEitherMode := []access{
		{manager, "create", "batch", "jobs", "team", "", true},
		{manager, "watch", ours, "terraformworkspaces", "team", "", true},
		{manager, "create", "authentication.k8s.io", "tokenreviews", "", "", true},
		{manager, "get", "", "namespaces", "", "team", true},
		{manager, "get", leases, "leases", "kube-node-lease", "node", true},
		{manager, "update", leases, "leases", system, "driftsafe", true},
		{manager, "update", "", "secrets", system, "driftsafe-gateway-tls", true},
		{manager, "get", extensions, "customresourcedefinitions", "", "workspaceruns.driftsafe.dev", true},
		{manager, "get", extensions, "customresourcedefinitions", "", "others.example.com", false},
		{manager, "update", leases, "leases", "kube-node-lease", "node", false},
		{manager, "get", "", "nodes", "", "node", false},
		{manager, "approve", ours, "terraformworkspaces", "team", "db", false},
		{"viewer", "list", ours, "workspaceruns", "team", "", true},
		{"viewer", "patch", ours, "terraformworkspaces", "team", "db", false},
		{"editor", "patch", ours, "terraformworkspaces", "team", "db", true},
		{"editor", "create", ours, "workspaceruns", "team", "", true},
		{"editor", "patch", ours, "workspaceruns", "team", "db-1", false},
		{"editor", "approve", ours, "terraformworkspaces", "team", "db", false},
	}
	c := startCluster(t)

	c.install(t)
	c.expectAccess(t, inEitherMode)
	c.expectAccess(t, []access{
		{manager, "get", "", "secrets", "other", "any", true},
		{"system:serviceaccount:other:prometheus", "get", "", "/metrics", "", "", false},
	})

	c.install(t, everything)
	c.expectAccess(t, inEitherMode)
	c.expectAccess(t, []access{
		{manager, "get", "", "secrets", "other", "any", false},
		{manager, "get", "", "secrets", system, "any", true},
		{manager, "list", ours, "terraformworkspaces", "", "", false},
		{"system:serviceaccount:other:prometheus", "get", "", "/metrics", "", "", true},
	})
}
