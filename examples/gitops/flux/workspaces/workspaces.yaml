apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: network
  namespace: shop
spec:
  source:
    flux: {kind: GitRepository, name: infra}
    path: modules/network
---
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: database
  namespace: shop
spec:
  source:
    flux: {kind: GitRepository, name: infra}
    path: modules/database
  # This also orders the two: database waits until network is Ready.
  varsFrom:
    - workspaceRef: {name: network, outputs: {network_id: id}}
  # To approve a plan that waits, commit its id as approvedPlan.
  requireApproval: Destructive
