# The workspaces have an Application of their own, with no sync waves and no hooks. Its sync therefore
# never waits on health, and a commit that approves a plan cannot queue behind the plan that it approves.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-workspaces
  namespace: argocd
spec:
  project: default
  source: {repoURL: "https://git.example.com/infra.git", targetRevision: main, path: argocd/workspaces}
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  source: {repoURL: "https://git.example.com/infra.git", targetRevision: main, path: app}
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    retry: {limit: 10}
