# Apply deployer.yaml first. Then edit the ConfigMap by hand: the next check reports the drift, and
# leaves a plan for `kubectl driftsafe approve settings`. `kubectl driftsafe reconcile settings` checks at once.
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: settings
spec:
  drift:
    interval: 10m
    policy: Report # Correct would apply the plan unasked
  runner:
    serviceAccountName: deployer
    env:
    - name: TF_VAR_namespace
      valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  source:
    inline:
      main.tf: |
        variable "namespace" {
          type = string
        }

        resource "kubernetes_config_map_v1" "settings" {
          metadata {
            name      = "settings"
            namespace = var.namespace
          }
          data = { log_level = "info" }
        }
