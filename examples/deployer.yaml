# A runner has no Kubernetes permissions. The kubernetes and helm providers use those of
# spec.runner.serviceAccountName. This account can read every Secret of its namespace, state
# included, so in production grant the Role in the namespace that the module deploys to.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deployer
rules:
- apiGroups: [""]
  resources: [configmaps, secrets] # Helm keeps its releases in Secrets
  verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects:
- {kind: ServiceAccount, name: deployer}
