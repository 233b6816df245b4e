{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "driftsafe.metadata" (list . "driftsafe" .Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      {{- include "driftsafe.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: gateway}]
    from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: driftsafe-runner}
      namespaceSelector:
        {{- with .Values.watchNamespaces }}
        matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- else }} {}
        {{- end }}
  - ports: [{port: metrics}]
    from: {{ toJson .Values.networkPolicy.metricsFrom }}
  {{- if .Values.git.webhook.enabled }}
  - ports: [{port: webhook}]
    from: {{ toJson .Values.networkPolicy.webhookFrom }}
  {{- end }}
{{- range concat .Values.watchNamespaces .Values.networkPolicy.runnerNamespaces | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "driftsafe.metadata" (list $ (print (include "driftsafe.prefix" $) "-runners") .) }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: driftsafe-runner}
  policyTypes: [Ingress]
{{- end }}
{{- end }}
{{- if .Values.flux.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "driftsafe.metadata" (list . (print (include "driftsafe.prefix" .) "-to-flux") .Values.flux.networkPolicy.namespace) }}
spec:
  podSelector:
    matchExpressions:
    - {key: app, operator: In, values: [source-controller, source-watcher, notification-controller]}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 9090}]
    from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
      podSelector:
        matchLabels:
          {{- include "driftsafe.selector" . | nindent 10 }}
{{- end }}
