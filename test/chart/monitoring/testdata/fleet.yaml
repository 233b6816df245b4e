{apiVersion: v1, kind: Namespace, metadata: {name: monitoring-test}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: prometheus, namespace: monitoring-test}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: monitoring-test}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driftsafe-metrics-reader}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: monitoring-test}]
---
# The first apply changes a file that its plan read: an inconsistency that a re-plan heals.
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata: {name: healed, namespace: monitoring-test}
spec:
  source:
    inline:
      value: before
      main.tf: |
        resource "terraform_data" "writer" {
          provisioner "local-exec" { command = "printf after >value" }
        }
        resource "terraform_data" "reader" {
          input      = file("value")
          depends_on = [terraform_data.writer]
        }
---
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata: {name: broken, namespace: monitoring-test}
spec:
  source:
    inline: {main.tf: "resource {"}
---
# This file differs on every read, so no re-plan helps, and the finding stays open.
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata: {name: paused, namespace: monitoring-test}
spec:
  source:
    inline:
      main.tf: |
        resource "terraform_data" "unstable" {
          input = file("/proc/sys/kernel/random/uuid")
        }
