{{- $services := list (list "driftsafe" "gateway" 443) (list "driftsafe-metrics" "metrics" 8080) }}
{{- if .Values.git.webhook.enabled }}
{{- $services = append $services (list "driftsafe-webhook" "webhook" 80) }}
{{- end }}
{{- range $services }}
{{- $port := index . 1 }}
---
apiVersion: v1
kind: Service
{{ include "driftsafe.metadata" (list $ (first .) $.Release.Namespace (dict "app.kubernetes.io/component" $port)) }}
spec:
  selector:
    {{- include "driftsafe.selector" $ | nindent 4 }}
  ports:
  - {name: {{ $port }}, port: {{ last . }}, targetPort: {{ $port }}}
{{- end }}
