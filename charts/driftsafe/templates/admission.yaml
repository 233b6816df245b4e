{{- if and .Values.admissionPolicy.requireApproveVerb (not .Values.admissionPolicy.enabled) }}
{{- fail "admissionPolicy.requireApproveVerb needs admissionPolicy.enabled" }}
{{- end }}
{{- if .Values.admissionPolicy.enabled }}
{{- $name := print (include "driftsafe.prefix" .) "-approvals" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "driftsafe.metadata" (list . $name "") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [driftsafe.dev], apiVersions: ["*"], resources: [terraformworkspaces], operations: [CREATE, UPDATE]}
  variables:
  - name: creating
    expression: oldObject == null
  # A workspace that is being created is compared with one that has the default gate and no approval.
  - name: old
    expression: "variables.creating ? dyn({'metadata': dyn({}), 'spec': dyn({'requireApproval': 'Destructive'})}) : dyn(oldObject)"
  {{- range $variable, $object := dict "new" "object" "old" "dyn(variables.old)" }}
  - name: {{ $variable }}Plans
    expression: >-
      [string({{ $object }}.metadata.?annotations[?'driftsafe.dev/approve'].orValue('')),
      string({{ $object }}.spec.?approvedPlan.orValue(''))].filter(id, id != '')
  - name: {{ $variable }}Signature
    expression: "string({{ $object }}.metadata.?annotations[?'driftsafe.dev/approved-by'].orValue(''))"
  - name: {{ $variable }}Policy
    expression: string({{ $object }}.spec.requireApproval)
  {{- end }}
  - name: addedPlans
    expression: variables.newPlans.filter(id, !(id in variables.oldPlans))
  # Adding an approval beside a signature that was left behind would revive it, so that counts as signing.
  - name: signs
    expression: >-
      variables.newSignature != '' && (variables.newSignature != variables.oldSignature ||
      variables.addedPlans.exists(id, variables.newSignature.startsWith(id + ':')))
  validations:
  # A restore creates workspaces with other people's signatures. It is open to those who may
  # impersonate the signer, since they could sign in that name anyway.
  - expression: >-
      !variables.signs ||
      variables.newPlans.exists(id, variables.newSignature == id + ':' + request.userInfo.username) ||
      (variables.creating && authorizer.group('').resource('users')
      .name(variables.newSignature.substring(variables.newSignature.indexOf(':') + 1)).check('impersonate').allowed())
    reason: Forbidden
    messageExpression: >-
      'the annotation driftsafe.dev/approved-by must be "<id of the approved plan>:' + request.userInfo.username +
      '"; set it so, or remove it'
  {{- if .Values.admissionPolicy.requireApproveVerb }}
  {{- $mayApprove := "authorizer.requestResource.check('approve').allowed()" }}
  - expression: (size(variables.addedPlans) == 0 && !variables.signs) || {{ $mayApprove }}
    reason: Forbidden
    message: approving a plan takes the verb "approve" on this workspace; ask someone who has it
  - expression: >-
      (variables.newPolicy in ['Always', variables.oldPolicy] || variables.oldPolicy == 'Never') &&
      dyn(variables.old).spec.?rules.orValue([]).all(rule, rule in object.spec.?rules.orValue([])) ||
      {{ $mayApprove }}
    reason: Forbidden
    message: relaxing spec.requireApproval, or changing or removing one of spec.rules, takes the verb "approve" on this workspace
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "driftsafe.metadata" (list . $name "") }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with .Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}
