apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/driftsafe.dev_terraformworkspaces.yaml
  - bases/driftsafe.dev_workspaceruns.yaml
# A CRD that is pruned takes every workspace with it.
commonAnnotations:
  argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
  kustomize.toolkit.fluxcd.io/prune: disabled
