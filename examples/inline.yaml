# The smallest workspace. It is planned and applied at once, and checked for drift every hour.
# The module has no backend, so its state is kept in Secrets of this namespace.
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: hello
spec:
  source:
    inline:
      main.tf: |
        resource "random_pet" "name" {}

        output "name" {
          value = random_pet.name.id
        }
