{{/*
A namespace holds one release, so objects in it have fixed names. Objects outside it start with this.
*/}}
{{- define "driftsafe.prefix" -}}
{{- if contains "driftsafe" .Release.Name }}{{ .Release.Name }}{{ else }}driftsafe-{{ .Release.Name }}{{ end }}
{{- end }}

{{- define "driftsafe.selector" -}}
app.kubernetes.io/name: driftsafe
{{- end }}

{{- define "driftsafe.labels" -}}
{{ include "driftsafe.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
{{- end }}

{{/* The metadata of an object. Takes (list $ NAME NAMESPACE MORE_LABELS); the namespace may be empty. */}}
{{- define "driftsafe.metadata" -}}
metadata:
  name: {{ index . 1 }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "driftsafe.labels" (first .) | nindent 4 }}
    {{- range slice . 3 }}{{ with . }}{{ toYaml . | nindent 4 }}{{ end }}{{ end }}
{{- end }}

{{/* Takes (list $ IMAGE_VALUES). */}}
{{- define "driftsafe.image" -}}
{{ (last .).repository }}:{{ (last .).tag | default (first .).Chart.AppVersion }}
{{- end }}

{{/* A role and its binding to the manager. Takes (list $ NAME NAMESPACE RULES); no namespace means cluster-wide. */}}
{{- define "driftsafe.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 2)) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "driftsafe.metadata" (initial .) }}
rules:
{{ last . | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "driftsafe.metadata" (initial .) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 1 }}}
subjects:
- {kind: ServiceAccount, name: driftsafe, namespace: {{ quote (first .).Release.Namespace }}}
{{- end }}

{{/* The files that the manager's flags name, keyed by flag. */}}
{{- define "driftsafe.files" -}}
{{- with .Values.engines }}
{{- range $flag, $text := dict "terraform-key-file" .terraform.key "opentofu-key-file" .opentofu.key "cli-config-file" .cliConfig }}
{{- if $text }}
{{ $flag }}: {{ b64enc $text }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
