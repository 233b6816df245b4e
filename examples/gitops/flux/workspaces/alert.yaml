# Needs the component in config/flux, the chart value flux.eventsURL, and a Secret with the key `address`.
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata:
  name: chat
  namespace: shop
spec:
  type: slack
  secretRef: {name: chat-webhook}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata:
  name: workspaces
  namespace: shop
spec:
  providerRef: {name: chat}
  eventSeverity: info
  eventSources:
    - {kind: TerraformWorkspace, name: "*"}
