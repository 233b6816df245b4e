# Teaches Argo CD the health of a TerraformWorkspace, and adds actions to it. Merge it into your own:
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  labels:
    app.kubernetes.io/name: argocd-cm
    app.kubernetes.io/part-of: argocd
data:
  resource.customizations.health.driftsafe.dev_TerraformWorkspace: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end
    local function health(verdict, condition)
      return {status = verdict, message = condition.reason .. ": " .. (condition.message or "")}
    end

    local ready = conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for driftsafe to see the latest spec"}
    elseif holds("Stalled") then
      return health("Degraded", conditions.Stalled)
    elseif ready.reason == "AwaitingApproval" then
      return health("Suspended", ready)
    elseif obj.spec.suspend and not holds("Reconciling") then
      return {status = "Suspended", message = "spec.suspend is set, so no run starts"}
    elseif holds("Ready") then
      return health("Healthy", ready)
    end
    return health("Progressing", ready)
  resource.customizations.actions.driftsafe.dev_TerraformWorkspace: |
    discovery.lua: |
      local plan = (obj.status or {}).plan or {}
      local approval = (obj.status or {}).approval or {}
      local suspended = obj.spec.suspend == true
      return {
        approve = {disabled = plan.id == nil or plan.id == approval.plan, iconClass = "fa fa-fw fa-check"},
        reconcile = {disabled = suspended, iconClass = "fa fa-fw fa-sync"},
        retry = {disabled = suspended, iconClass = "fa fa-fw fa-redo"},
        suspend = {disabled = suspended, iconClass = "fa fa-fw fa-pause"},
        resume = {disabled = not suspended, iconClass = "fa fa-fw fa-play"},
      }
    definitions:
      - name: approve
        action.lua: |
          local plan = (obj.status or {}).plan or {}
          if plan.id == nil then
            error("no plan waits for approval")
          end
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["driftsafe.dev/approve"] = plan.id
          -- An action is not told who pressed the button, so it names no approver.
          obj.metadata.annotations["driftsafe.dev/approved-by"] = nil
          return obj
      - name: reconcile
        action.lua: |
          local os = require("os")
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["reconcile.fluxcd.io/requestedAt"] = os.date("!%Y-%m-%dT%XZ")
          return obj
      - name: retry
        action.lua: |
          local os = require("os")
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["driftsafe.dev/retry"] = os.date("!%Y-%m-%dT%XZ")
          return obj
      - name: suspend
        action.lua: |
          obj.spec.suspend = true
          return obj
      - name: resume
        action.lua: |
          obj.spec.suspend = false
          return obj
