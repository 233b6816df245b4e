apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: guarded
spec:
  # The default: a plan that deletes or replaces anything waits for `kubectl driftsafe approve guarded`.
  requireApproval: Destructive
  # Each rule is a CEL expression that is tried on every change of a plan.
  rules:
  - name: keep-the-key
    match: change.address == "random_id.key" && change.action in ["delete", "replace"]
    effect: Deny
  - name: review-firewall-edits
    match: change.address == "terraform_data.firewall" && change.action == "update"
    effect: RequireApproval
  # At other times the plan waits, with the reason WaitingForWindow.
  applyWindows:
  - {days: [Mon, Tue, Wed, Thu], start: "09:00", end: "16:00", timeZone: Europe/Berlin}
  vars:
    ports: [443]
  source:
    inline:
      main.tf: |
        variable "ports" {
          type = list(number)
        }

        resource "random_id" "key" {
          byte_length = 16
        }

        resource "terraform_data" "firewall" {
          input = var.ports
        }
