# Generated from charts/driftsafe by `make generate`. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: driftsafe
  namespace: "driftsafe-system"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftsafe-cluster
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - terraformworkspaces.driftsafe.dev
  - workspaceruns.driftsafe.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftsafe-manager
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - driftsafe.dev
  resources:
  - terraformworkspaces
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - driftsafe.dev
  resources:
  - terraformworkspaces/status
  - workspaceruns/status
  verbs:
  - update
- apiGroups:
  - driftsafe.dev
  resources:
  - workspaceruns
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - create
  - delete
  - list
  - watch
- apiGroups:
  - source.toolkit.fluxcd.io
  resources:
  - buckets
  - externalartifacts
  - gitrepositories
  - ocirepositories
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftsafe-view
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces, workspaceruns], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftsafe-edit
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces, workspaceruns], verbs: [get, list, watch]}
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces], verbs: [create, update, patch, delete, deletecollection]}
# For previews.
- {apiGroups: [driftsafe.dev], resources: [workspaceruns], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftsafe-approve
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces, workspaceruns], verbs: [get, list, watch]}
- {apiGroups: [driftsafe.dev], resources: [terraformworkspaces], verbs: [patch, approve]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: driftsafe-metrics-reader
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: driftsafe-cluster
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driftsafe-cluster}
subjects:
- {kind: ServiceAccount, name: driftsafe, namespace: "driftsafe-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: driftsafe-manager
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driftsafe-manager}
subjects:
- {kind: ServiceAccount, name: driftsafe, namespace: "driftsafe-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: driftsafe-system
  namespace: "driftsafe-system"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - driftsafe
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: driftsafe-node-leases
  namespace: "kube-node-lease"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: driftsafe-system
  namespace: "driftsafe-system"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: driftsafe-system}
subjects:
- {kind: ServiceAccount, name: driftsafe, namespace: "driftsafe-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: driftsafe-node-leases
  namespace: "kube-node-lease"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: driftsafe-node-leases}
subjects:
- {kind: ServiceAccount, name: driftsafe, namespace: "driftsafe-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: driftsafe
  namespace: "driftsafe-system"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/component: gateway
spec:
  selector:
    app.kubernetes.io/name: driftsafe
  ports:
  - {name: gateway, port: 443, targetPort: gateway}
---
apiVersion: v1
kind: Service
metadata:
  name: driftsafe-metrics
  namespace: "driftsafe-system"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: driftsafe
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftsafe
  namespace: "driftsafe-system"
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  # Runners keep a gateway all through an upgrade.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: driftsafe
  template:
    metadata:
      labels:
        app.kubernetes.io/name: driftsafe
        app.kubernetes.io/version: 0.2.0
        driftsafe.dev/format: "2"
    spec:
      serviceAccountName: driftsafe
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: "localhost/driftsafe/manager:0.2.0"
        imagePullPolicy: IfNotPresent
        args:
        - --gateway-url=https://driftsafe.$(POD_NAMESPACE).svc
        - --webhook-address=
        - --runner-image=$(RUNNER_IMAGE)
        - --runner-pull-policy=IfNotPresent
        - '--runner-resources={"requests":{"cpu":"50m","memory":"128Mi"}}'
        - --default-engine=Terraform
        - --terraform-version=1.15.5
        - --opentofu-version=1.11.5
        - --max-runs=50
        - --max-runs-per-namespace=20
        - --run-history=10
        - --job-ttl=5m
        - --poll-interval=1m
        - --zap-log-level=info
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: RUNNER_IMAGE
          value: "localhost/driftsafe/runner:0.2.0"
        ports:
        - {name: gateway, containerPort: 8443}
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 1
          failureThreshold: 180
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        # A replica that does not lead is ready too: it serves the gateway.
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: tmp, emptyDir: {}}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: driftsafe
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: driftsafe-approvals
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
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
  - name: newPlans
    expression: >-
      [string(object.metadata.?annotations[?'driftsafe.dev/approve'].orValue('')),
      string(object.spec.?approvedPlan.orValue(''))].filter(id, id != '')
  - name: newSignature
    expression: "string(object.metadata.?annotations[?'driftsafe.dev/approved-by'].orValue(''))"
  - name: newPolicy
    expression: string(object.spec.requireApproval)
  - name: oldPlans
    expression: >-
      [string(dyn(variables.old).metadata.?annotations[?'driftsafe.dev/approve'].orValue('')),
      string(dyn(variables.old).spec.?approvedPlan.orValue(''))].filter(id, id != '')
  - name: oldSignature
    expression: "string(dyn(variables.old).metadata.?annotations[?'driftsafe.dev/approved-by'].orValue(''))"
  - name: oldPolicy
    expression: string(dyn(variables.old).spec.requireApproval)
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: driftsafe-approvals
  labels:
    app.kubernetes.io/name: driftsafe
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: driftsafe-approvals
  validationActions: [Deny]
