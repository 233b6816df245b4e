{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "driftsafe.metadata" (list $ "driftsafe" $.Release.Namespace .serviceMonitor.labels) }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "driftsafe.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
  - port: metrics
    scheme: https
    interval: {{ .serviceMonitor.interval }}
    # The namespace label is the workspace's, not the manager's.
    honorLabels: true
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    # Each replica signs its own certificate for this port.
    tlsConfig: {insecureSkipVerify: true}
{{- end }}
{{- if .prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "driftsafe.metadata" (list $ "driftsafe" $.Release.Namespace .prometheusRule.labels) }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "driftsafe.metadata" (list $ "driftsafe-dashboard" $.Release.Namespace .dashboard.labels) }}
data:
  driftsafe.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
