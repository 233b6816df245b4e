apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: network
spec:
  source:
    inline:
      main.tf: |
        output "subnets" {
          value = cidrsubnets("10.0.0.0/16", 8, 8)
        }
---
# It waits until network is Ready, and is planned again each time that network applies.
# For the order alone, write dependsOn: [{name: network}].
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: servers
spec:
  varsFrom:
  - workspaceRef:
      name: network
      outputs: {ranges: subnets} # this module's variable: that workspace's output
  source:
    inline:
      main.tf: |
        variable "ranges" {
          type = list(string)
        }

        resource "terraform_data" "server" {
          for_each = toset(var.ranges)
          input    = cidrhost(each.key, 10)
        }

        output "addresses" {
          value = [for server in terraform_data.server : server.output]
        }
