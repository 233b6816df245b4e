{{- $prefix := include "driftsafe.prefix" . }}
{{- $rules := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $workspaces := (.Files.Get "generated/role.yaml" | fromYaml).rules -}}
apiVersion: v1
kind: ServiceAccount
{{ include "driftsafe.metadata" (list . "driftsafe" .Release.Namespace) }}
{{ include "driftsafe.grant" (list . "driftsafe-system" .Release.Namespace $rules.ownNamespace) }}
{{ include "driftsafe.grant" (list . (print $prefix "-cluster") "" $rules.cluster) }}
{{ include "driftsafe.grant" (list . (print $prefix "-node-leases") "kube-node-lease" $rules.nodeLeases) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{ include "driftsafe.grant" (list $ (print $prefix "-manager") . $workspaces) }}
{{- end }}
