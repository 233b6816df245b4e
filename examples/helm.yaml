# A Helm release, with its rendered manifest in the plan. Apply deployer.yaml first.
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: release
spec:
  runner:
    serviceAccountName: deployer
    env:
    - name: HELM_NAMESPACE
      valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  # A chart that calls genCA, randAlphaNum or now renders differently each time, and would pause the
  # workspace. With this, driftsafe plans such a chart again without the manifest.
  nondeterminism:
    fallbackVars: {show_manifest: false}
  source:
    inline:
      main.tf: |
        terraform {
          required_providers {
            helm = { source = "hashicorp/helm", version = "~> 3.1" }
          }
        }

        variable "show_manifest" {
          type    = bool
          default = true
        }

        provider "helm" {
          experiments = { manifest = var.show_manifest }
        }

        resource "helm_release" "web" {
          name   = "web"
          chart  = "./chart"
          values = [yamlencode({ colour = "green" })]
        }
      chart/Chart.yaml: |
        apiVersion: v2
        name: web
        version: 0.1.0
      chart/templates/theme.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: {{ .Release.Name }}-theme
        data:
          colour: {{ .Values.colour }}
