# Every option but those that need the Prometheus operator's CRDs.
replicas: 2
watchNamespaces: [team]
imagePullSecrets: [{name: registry}]
runner: {cacheClaim: cache}
engines:
  terraform: {mirror: "https://mirror.example.com/terraform", key: "terraform key\n"}
  opentofu: {mirror: "https://mirror.example.com/tofu", key: "tofu key\n"}
  providerMirror: https://mirror.example.com/providers/
  cliConfig: "disable_checkpoint = true\n"
git: {webhook: {enabled: true}}
flux:
  eventsURL: http://notification-controller.other.svc/
  networkPolicy: {enabled: true, namespace: other}
admissionPolicy: {requireApproveVerb: true}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}}]
monitoring:
  readers: [{namespace: other, name: prometheus}]
  dashboard: {enabled: true}
env: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/ca}]
podAnnotations: {example.com/note: note}
podLabels: {example.com/team: platform}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: platform, operator: Exists}]
