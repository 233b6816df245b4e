# The manager's image. An empty tag means the chart's appVersion.
image:
  repository: localhost/driftsafe/manager
  tag: ""
  pullPolicy: IfNotPresent
# For the manager's pods. A runner takes its own from its ServiceAccount or runner.podTemplate.
imagePullSecrets: []

# Every replica serves the gateway, and one leads. Two or more get a PodDisruptionBudget.
replicas: 1
# The namespaces whose workspaces are run, each through a Role. Empty means all, through a ClusterRole.
watchNamespaces: []
# debug, info or error.
logLevel: info

# Defaults for the pods that run the engine. A workspace's spec.runner overrides them.
runner:
  image:
    repository: localhost/driftsafe/runner
    tag: ""
    pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  # A PersistentVolumeClaim of this name caches engines and providers, in each namespace that has one.
  cacheClaim: ""

runs:
  # Jobs that run at once: in all, and in one namespace.
  max: 50
  maxPerNamespace: 20
  # Finished runs kept for each workspace.
  history: 10
  # How long a finished Job stays.
  jobTTL: 5m

engines:
  # For a workspace that names none: Terraform or OpenTofu.
  default: Terraform
  # A version that the runner image lacks is downloaded and verified. `mirror` replaces the
  # makers' release server, and `key` (an armoured PGP public key) their signing key.
  terraform: {version: 1.15.5, mirror: "", key: ""}
  opentofu: {version: 1.11.5, mirror: "", key: ""}
  # The HTTPS address of a provider network mirror.
  providerMirror: ""
  # The text of a CLI configuration file for every run. Any module can read it.
  cliConfig: ""

git:
  # How often each repository is asked for new commits.
  pollInterval: 1m
  # Receives signed push events, over plain HTTP, at the Service driftsafe-webhook.
  webhook:
    enabled: false

flux:
  # Where to send events, such as http://notification-controller.flux-system.svc.cluster.local./
  eventsURL: ""
  # Lets the manager, and no runner, through Flux's own NetworkPolicies. Leave it off if Flux has none.
  networkPolicy:
    enabled: false
    namespace: flux-system

admissionPolicy:
  # Makes the recorded approver unforgeable.
  enabled: true
  # Approving a plan, or loosening a workspace's gate, takes the verb `approve` on the workspace.
  requireApproveVerb: false

crds:
  # The CRDs are updated on upgrade and kept on uninstall. Turn this off for a second release.
  enabled: true

networkPolicy:
  # Admits only runners to the gateway, and nothing to a runner.
  enabled: false
  # Namespaces with runners, when watchNamespaces does not list them.
  runnerNamespaces: []
  # NetworkPolicy peers that may reach these ports. Empty means any.
  metricsFrom: []
  webhookFrom: []

monitoring:
  # ServiceAccounts that may read /metrics, each as {namespace: …, name: …}.
  readers: []
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  prometheusRule: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# The manager's pods.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}
env: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
