apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-workspaces
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./flux/workspaces
  interval: 10m
  prune: true
  wait: true
  # A plan that waits holds the health check until the timeout. Keep it short, so that
  # the commit that approves the plan is applied soon. A long apply goes on regardless.
  timeout: 2m
  retryInterval: 30s
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./app
  interval: 10m
  prune: true
  dependsOn: [{name: shop-workspaces}]
