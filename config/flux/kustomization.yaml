# Lets Flux's Alerts and Receivers name a TerraformWorkspace. Copy this folder beside
# flux-system/kustomization.yaml, and list it there under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
# Each `test` stops the build on a Flux whose CRD lists another version first: change the two indexes then.
patches:
  - target: {kind: CustomResourceDefinition, name: alerts.notification.toolkit.fluxcd.io}
    patch: |
      - {op: test, path: /spec/versions/0/name, value: v1beta3}
      - op: add
        path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/eventSources/items/properties/kind/enum/-
        value: TerraformWorkspace
  - target: {kind: CustomResourceDefinition, name: receivers.notification.toolkit.fluxcd.io}
    patch: |
      - {op: test, path: /spec/versions/0/name, value: v1}
      - op: add
        path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/resources/items/properties/kind/enum/-
        value: TerraformWorkspace
