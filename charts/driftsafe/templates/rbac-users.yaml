{{- $prefix := include "driftsafe.prefix" . }}
{{- $into := "rbac.authorization.k8s.io/aggregate-to-" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "driftsafe.metadata" (list . (print $prefix "-view") "" (dict (print $into "view") "true")) }}
rules:
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces, workspaceruns], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "driftsafe.metadata" (list . (print $prefix "-edit") "" (dict (print $into "edit") "true")) }}
rules:
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces, workspaceruns], verbs: [get, list, watch]}
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces], verbs: [create, update, patch, delete, deletecollection]}
# For previews.
- {apiGroups: [driftsafe.dev], resources: [workspaceruns], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "driftsafe.metadata" (list . (print $prefix "-approve") "" (dict (print $into "admin") "true")) }}
rules:
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces, workspaceruns], verbs: [get, list, watch]}
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces], verbs: [patch, approve]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "driftsafe.metadata" (list . (print $prefix "-metrics-reader") "") }}
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
{{- with .Values.monitoring.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "driftsafe.metadata" (list $ (print $prefix "-metrics-reader") "") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-metrics-reader}
subjects:
{{- range . }}
- {kind: ServiceAccount, name: {{ quote .name }}, namespace: {{ quote .namespace }}}
{{- end }}
{{- end }}
