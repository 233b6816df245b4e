{{- $files := include "driftsafe.files" . }}
{{- $optional := dict
  "watch-namespaces" (join "," .Values.watchNamespaces)
  "terraform-mirror" .Values.engines.terraform.mirror
  "opentofu-mirror" .Values.engines.opentofu.mirror
  "provider-mirror" .Values.engines.providerMirror
  "cache-claim" .Values.runner.cacheClaim
  "flux-events-url" .Values.flux.eventsURL -}}
apiVersion: apps/v1
kind: Deployment
{{ include "driftsafe.metadata" (list . "driftsafe" .Release.Namespace) }}
spec:
  replicas: {{ .Values.replicas }}
  # Runners keep a gateway all through an upgrade.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "driftsafe.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* The manager migrates no ledger while one of its pods lacks the label driftsafe.dev/format. */}}
        {{- merge (dict "driftsafe.dev/format" "2") (include "driftsafe.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- if or $files .Values.podAnnotations }}
      annotations:
        {{- merge (dict "driftsafe.dev/files-checksum" (sha256sum $files)) .Values.podAnnotations | toYaml | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: driftsafe
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: {{ include "driftsafe.image" (list . .Values.image) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - --gateway-url=https://driftsafe.$(POD_NAMESPACE).svc
        - --webhook-address={{ if .Values.git.webhook.enabled }}:9292{{ end }}
        - --runner-image=$(RUNNER_IMAGE)
        - --runner-pull-policy={{ .Values.runner.image.pullPolicy }}
        - {{ print "--runner-resources=" (toJson (.Values.runner.resources | default dict)) | squote }}
        - --default-engine={{ .Values.engines.default }}
        - --terraform-version={{ .Values.engines.terraform.version }}
        - --opentofu-version={{ .Values.engines.opentofu.version }}
        - --max-runs={{ int .Values.runs.max }}
        - --max-runs-per-namespace={{ int .Values.runs.maxPerNamespace }}
        - --run-history={{ int .Values.runs.history }}
        - --job-ttl={{ .Values.runs.jobTTL }}
        - --poll-interval={{ .Values.git.pollInterval }}
        - --zap-log-level={{ .Values.logLevel }}
        {{- range $flag, $value := $optional }}
        {{- if $value }}
        - {{ printf "--%s=%s" $flag $value | quote }}
        {{- end }}
        {{- end }}
        {{- range $flag, $_ := fromYaml $files }}
        - --{{ $flag }}=/etc/driftsafe/{{ $flag }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: RUNNER_IMAGE
          value: {{ include "driftsafe.image" (list . .Values.runner.image) | quote }}
        {{- with .Values.env }}{{ toYaml . | nindent 8 }}{{ end }}
        ports:
        - {name: gateway, containerPort: 8443}
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        {{- if .Values.git.webhook.enabled }}
        - {name: webhook, containerPort: 9292}
        {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 1
          failureThreshold: 180
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        # A replica that does not lead is ready too: it serves the gateway.
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $files }}
        - {name: files, mountPath: /etc/driftsafe, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
      - {name: tmp, emptyDir: {}}
      {{- if $files }}
      - {name: files, secret: {secretName: driftsafe-files}}
      {{- end }}
      {{- with .Values.extraVolumes }}{{ toYaml . | nindent 6 }}{{ end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "driftsafe.selector" . | nindent 12 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}{{ dict $field $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
{{- if $files }}
---
apiVersion: v1
kind: Secret
{{ include "driftsafe.metadata" (list . "driftsafe-files" .Release.Namespace) }}
data:
  {{- trim $files | nindent 2 }}
{{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "driftsafe.metadata" (list . "driftsafe" .Release.Namespace) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "driftsafe.selector" . | nindent 6 }}
{{- end }}
