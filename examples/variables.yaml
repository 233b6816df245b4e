# Each key of the Secret is a variable. A change to it starts a run, and its values are masked in logs and plans.
apiVersion: v1
kind: Secret
metadata:
  name: database-inputs
stringData:
  password: replace-this-password
---
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: database
spec:
  varsFrom:
  - secretRef: {name: database-inputs}
  # Any JSON value. These win over varsFrom.
  vars:
    server: {host: db.example.test, port: 5432}
  # One key for each output, ready for a Deployment's envFrom. The default name is database-outputs.
  outputs:
    secretName: database-connection
  source:
    inline:
      main.tf: |
        variable "server" {
          type = object({ host = string, port = number })
        }

        variable "password" {
          type      = string
          sensitive = true
        }

        resource "random_pet" "user" {}

        output "DATABASE_URL" {
          value     = "postgres://${random_pet.user.id}:${var.password}@${var.server.host}:${var.server.port}"
          sensitive = true
        }
