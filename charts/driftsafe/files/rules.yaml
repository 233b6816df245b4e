# What the manager needs beside the rules for workspaces' namespaces, which controller-gen writes.
cluster:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [terraformworkspaces.driftsafe.dev, workspaceruns.driftsafe.dev]
    verbs: [get]
nodeLeases:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
ownNamespace:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [driftsafe], verbs: [get, update]}
  # The gateway's certificate, and retained states.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, update, patch, delete]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
