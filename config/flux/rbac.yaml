# An Alert reads a workspace to match its labels, and a Receiver annotates it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftsafe-flux-notifications
rules:
  - {apiGroups: [driftsafe.dev], resources: [terraformworkspaces], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: driftsafe-flux-notifications
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driftsafe-flux-notifications}
subjects:
  - {kind: ServiceAccount, name: notification-controller, namespace: flux-system}
