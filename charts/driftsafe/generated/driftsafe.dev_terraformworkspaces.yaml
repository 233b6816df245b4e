---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: terraformworkspaces.driftsafe.dev
spec:
  group: driftsafe.dev
  names:
    categories:
    - driftsafe
    kind: TerraformWorkspace
    listKind: TerraformWorkspaceList
    plural: terraformworkspaces
    shortNames:
    - tfws
    singular: terraformworkspace
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.plan.id
      name: Plan
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drift
      type: string
    - jsonPath: .status.lastAppliedRevision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TerraformWorkspace is a Terraform or OpenTofu root module that
          driftsafe plans, applies and checks for drift.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec describes the module and how to run it.
            properties:
              applyWindows:
                description: ApplyWindows limits when an apply may start. With none,
                  it may start at any time.
                items:
                  description: Window is a weekly span of time in which an apply may
                    start.
                  properties:
                    days:
                      description: Days lists the days on which the window opens.
                        The default is every day.
                      items:
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      type: array
                      x-kubernetes-list-type: set
                    end:
                      description: 'End is when it closes: on the next day if that
                        is not after start.'
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: write HH:MM, from 00:00 to 23:59
                        rule: self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')
                    start:
                      description: Start is when the window opens.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: write HH:MM, from 00:00 to 23:59
                        rule: self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')
                    timeZone:
                      default: UTC
                      description: TimeZone is an IANA name, such as Europe/Berlin.
                      maxLength: 64
                      type: string
                  required:
                  - end
                  - start
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              approvedPlan:
                description: ApprovedPlan approves the plan with this exact id, once.
                maxLength: 128
                type: string
              backendConfig:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: BackendConfig completes the module's own backend block.
                  It wins over backendConfigFrom.
                type: object
              backendConfigFrom:
                description: BackendConfigFrom reads backend settings from the keys
                  of Secrets and ConfigMaps. Later entries win.
                items:
                  description: KeysSource is a Secret or ConfigMap whose keys are
                    settings.
                  properties:
                    configMapRef:
                      description: ConfigMapRef names a ConfigMap.
                      properties:
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    secretRef:
                      description: SecretRef names a Secret.
                      properties:
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of secretRef and configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              backendWorkspace:
                default: default
                description: BackendWorkspace is the engine's workspace. It cannot
                  change.
                maxLength: 90
                pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.]*$
                type: string
                x-kubernetes-validations:
                - message: 'cannot change: create a new workspace to use another state'
                  rule: self == oldSelf
              deletionPolicy:
                default: Orphan
                description: 'DeletionPolicy says what deleting the workspace does:
                  Orphan keeps resources and state, Destroy removes both.'
                enum:
                - Orphan
                - Destroy
                type: string
              dependsOn:
                description: DependsOn lists workspaces that must be Ready first,
                  and are destroyed last.
                items:
                  description: WorkspaceReference names another workspace.
                  properties:
                    name:
                      description: Name is the object's name.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: Namespace defaults to this workspace's. A workspace
                        elsewhere must list this namespace in outputs.shareWith.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              drift:
                default: {}
                description: Drift says how often to check, and what to do about drift.
                properties:
                  interval:
                    default: 1h
                    description: Interval is the time between checks, give or take
                      a tenth.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least 1s in h, m or s, such
                        as 30m or 24h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                  policy:
                    default: Report
                    description: |-
                      Policy is Report, which leaves a plan to approve, Correct, which applies it under the usual approval rules,
                      or Disabled, which checks only on request.
                    enum:
                    - Report
                    - Correct
                    - Disabled
                    type: string
                type: object
              engine:
                description: Engine selects Terraform or OpenTofu. The default is
                  the chart's, pinned at the first run.
                properties:
                  name:
                    description: Name is Terraform or OpenTofu.
                    enum:
                    - Terraform
                    - OpenTofu
                    type: string
                  parallelism:
                    description: Parallelism limits the engine's concurrent operations.
                      The engine's default is 10.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  version:
                    description: |-
                      Version is exact, such as 1.15.5, or a constraint, such as "~> 1.9". What a constraint first selects is kept
                      until it changes.
                    maxLength: 100
                    type: string
                    x-kubernetes-validations:
                    - message: write a version such as 1.15.5, or a constraint such
                        as '~> 1.9'
                      rule: self.matches('^ *((=|!=|>=?|<=?|~>)? *v?[0-9]+([.][0-9]+){0,2}(-[0-9A-Za-z.]+)?
                        *(, *|$))+$')
                type: object
              mode:
                default: Apply
                description: Mode is Apply, Observe, which plans and never applies,
                  or Destroy, which plans the removal while the object stays.
                enum:
                - Apply
                - Observe
                - Destroy
                type: string
              nondeterminism:
                description: Nondeterminism says how to get past a plan that differs
                  each time.
                properties:
                  fallbackVars:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: |-
                      FallbackVars are set, over all other variables, in place of pausing on a nondeterministic manifest or value.
                      They stay in use until the inputs change.
                    type: object
                type: object
              outputs:
                description: Outputs says where outputs go and who may read them.
                properties:
                  secretName:
                    description: |-
                      SecretName is the Secret that gets one key for each output: strings as they are, other values as JSON.
                      The default is <name>-outputs.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  shareWith:
                    description: ShareWith lists other namespaces whose workspaces
                      may depend on this one and read its outputs.
                    items:
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: set
                type: object
              requireApproval:
                default: Destructive
                description: |-
                  RequireApproval says which plans wait for a person: Always, Destructive (those that delete, replace or
                  forget) or Never.
                enum:
                - Always
                - Destructive
                - Never
                type: string
              rules:
                description: Rules demand approval for, or deny, plans with certain
                  changes.
                items:
                  description: Rule judges each change of a plan.
                  properties:
                    effect:
                      default: RequireApproval
                      description: 'Effect is what a match does to the plan: RequireApproval
                        or Deny.'
                      enum:
                      - RequireApproval
                      - Deny
                      type: string
                    match:
                      description: |-
                        Match is a CEL expression over change.address, change.type, change.action and change.paths. The action is
                        create, update, delete, replace, forget, import, move or invoke.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    name:
                      description: Name identifies the rule in messages.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - match
                  - name
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              runner:
                default: {}
                description: Runner configures the pod that runs the engine.
                properties:
                  applyTimeout:
                    default: 6h
                    description: ApplyTimeout limits each apply. The engine is then
                      interrupted, and saves its state.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least 1s in h, m or s, such
                        as 6h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                  env:
                    description: Env sets the engine's environment. Values reach the
                      runner through the gateway, not through the pod's spec.
                    items:
                      description: EnvVar represents an environment variable present
                        in a Container.
                      properties:
                        name:
                          description: |-
                            Name of the environment variable.
                            May consist of any printable ASCII characters except '='.
                          type: string
                        value:
                          description: |-
                            Variable references $(VAR_NAME) are expanded
                            using the previously defined environment variables in the container and
                            any service environment variables. If a variable cannot be resolved,
                            the reference in the input string will be unchanged. Double $$ are reduced
                            to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                            "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                            Escaped references will never be expanded, regardless of whether the variable
                            exists or not.
                            Defaults to "".
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value.
                            Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: |-
                                    The key to select from the ConfigMap's Data field.
                                    Keys in the BinaryData field are not currently propagated to container env vars.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its
                                    key must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              description: |-
                                Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath
                                    is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the
                                    specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              description: |-
                                FileKeyRef selects a key of the env file.
                                Requires the EnvFiles feature gate to be enabled.
                              properties:
                                key:
                                  description: |-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters except '='.
                                    During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                  type: string
                                optional:
                                  default: false
                                  description: |-
                                    Specify whether the file or its key must be defined. If the file or key
                                    does not exist, then the env var is not published.
                                    If optional is set to true and the specified key does not exist,
                                    the environment variable will not be set in the Pod's containers.

                                    If optional is set to false and the specified key does not exist,
                                    an error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: |-
                                    The path within the volume from which to select the file.
                                    Must be relative and may not contain the '..' path or start with '..'.
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing
                                    the env file.
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              description: |-
                                Selects a resource of the container: only resources limits and requests
                                (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes,
                                    optional for env vars'
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Specifies the output format of the
                                    exposed resources, defaults to "1"
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's
                                namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  envFrom:
                    description: EnvFrom sets the engine's environment from Secrets
                      and ConfigMaps, which are watched.
                    items:
                      description: EnvFromSource represents the source of a set of
                        ConfigMaps or Secrets
                      properties:
                        configMapRef:
                          description: The ConfigMap to select from
                          properties:
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the ConfigMap must be defined
                              type: boolean
                          type: object
                          x-kubernetes-map-type: atomic
                        prefix:
                          description: |-
                            Optional text to prepend to the name of each environment variable.
                            May consist of any printable ASCII characters except '='.
                          type: string
                        secretRef:
                          description: The Secret to select from
                          properties:
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the Secret must be defined
                              type: boolean
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  image:
                    description: Image replaces the chart's runner image. Build it
                      from that one.
                    type: string
                  keepWarm:
                    default: 0s
                    description: KeepWarm is how long the Job stays, initialised,
                      for this workspace's next run.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in h, m or s, such as 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s')
                  planTimeout:
                    default: 30m
                    description: PlanTimeout limits fetching, init and each plan.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least 1s in h, m or s, such
                        as 30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                  podTemplate:
                    description: PodTemplate is a strategic merge patch, with metadata
                      and spec, for the pod. Its container is named runner.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  readOnlyServiceAccountName:
                    description: ReadOnlyServiceAccountName takes its place in checks
                      and previews.
                    maxLength: 253
                    type: string
                  serviceAccountName:
                    description: ServiceAccountName gives the pod an identity, and
                      providers its token. With none, no API token is mounted.
                    maxLength: 253
                    type: string
                type: object
              source:
                description: Source says where the module is.
                properties:
                  configMap:
                    description: ConfigMap names a ConfigMap whose keys are the module's
                      files.
                    properties:
                      name:
                        description: Name is the object's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  flux:
                    description: Flux names a Flux source in this namespace.
                    properties:
                      kind:
                        description: Kind is the source's kind.
                        enum:
                        - GitRepository
                        - OCIRepository
                        - Bucket
                        - ExternalArtifact
                        type: string
                      name:
                        description: Name is the object's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  git:
                    description: Git is a repository, polled for new commits.
                    properties:
                      ref:
                        description: Ref is a branch, a tag or a full commit id. The
                          default is the remote's HEAD.
                        maxLength: 255
                        type: string
                      secretRef:
                        description: SecretRef names a Secret with credentials, under
                          the keys that Flux uses.
                        properties:
                          name:
                            description: Name is the object's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      sparseCheckout:
                        description: |-
                          SparseCheckout lists the folders that a run downloads besides source.path, such as those of its local modules.
                          Without it, a run downloads the whole commit.
                        items:
                          description: RelativePath is a path that stays inside the
                            source.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be relative to the source''s root: remove
                              a leading / and any ..'
                            rule: '!self.startsWith(''/'') && !self.matches(''(^|/)[.][.](/|$)'')'
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      submodules:
                        default: true
                        description: Submodules says whether submodules are fetched.
                        type: boolean
                      url:
                        description: URL is an https://, http:// or ssh:// address,
                          or user@host:path.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: use an https://, http:// or ssh:// URL, or user@host:path;
                            file:// and local paths are not supported
                          rule: self.matches('^(?i)(https?|ssh)://.') || self.matches('^[A-Za-z0-9._-]+@[A-Za-z0-9.-]+:.')
                        - message: move the password out of the URL, into the Secret
                            that secretRef names
                          rule: '!self.matches(''^[A-Za-z]+://[^/@]*:[^/@]*@'')'
                      watchPaths:
                        description: |-
                          WatchPaths lists the files and folders that the module reads besides its own folder, local modules and
                          varFiles. A commit that touches none of them starts no run. Only a module that computes paths needs it.
                        items:
                          description: RelativePath is a path that stays inside the
                            source.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be relative to the source''s root: remove
                              a leading / and any ..'
                            rule: '!self.startsWith(''/'') && !self.matches(''(^|/)[.][.](/|$)'')'
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - url
                    type: object
                  inline:
                    additionalProperties:
                      type: string
                    description: Inline holds the module's files by relative path,
                      such as main.tf or chart/Chart.yaml.
                    maxProperties: 500
                    minProperties: 1
                    type: object
                    x-kubernetes-validations:
                    - message: 'file names must be relative and stay inside the source:
                        remove a leading / and any ..'
                      rule: self.all(name, name != '' && !name.startsWith('/') &&
                        !name.matches('(^|/)[.][.](/|$)'))
                  oci:
                    description: OCI is an artifact in a registry, polled for a new
                      digest.
                    properties:
                      insecure:
                        description: Insecure allows plain HTTP.
                        type: boolean
                      secretRef:
                        description: SecretRef names a Secret with .dockerconfigjson,
                          or username and password, and optionally ca.crt.
                        properties:
                          name:
                            description: Name is the object's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: URL is oci://registry/repository, with :tag or
                          @digest.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: use oci://registry/repository:tag or oci://registry/repository@digest
                          rule: self.matches('^(?i)oci://.')
                    required:
                    - url
                    type: object
                  path:
                    default: .
                    description: Path is the root module's folder within the source.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be relative to the source''s root: remove a leading
                        / and any ..'
                      rule: '!self.startsWith(''/'') && !self.matches(''(^|/)[.][.](/|$)'')'
                type: object
                x-kubernetes-validations:
                - message: set exactly one of inline, configMap, git, oci and flux
                  rule: '[has(self.inline), has(self.configMap), has(self.git), has(self.oci),
                    has(self.flux)].filter(x, x).size() == 1'
              stateName:
                description: |-
                  StateName keys managed state and the ledger, so that a workspace can be renamed. It defaults to the
                  workspace's name and cannot change.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              suspend:
                description: Suspend stops new runs. A running apply ends by itself.
                type: boolean
              varFiles:
                description: VarFiles lists .tfvars or .tfvars.json files in the source,
                  relative to source.path. Later entries win.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: must be a path relative to source.path
                    rule: self != '' && !self.startsWith('/')
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              vars:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Vars sets input variables to any JSON value. It wins
                  over varsFrom and varFiles.
                type: object
              varsFrom:
                description: VarsFrom reads variables from other objects, which are
                  watched. Later entries win, and all win over varFiles.
                items:
                  description: |-
                    VarsSource is one object that holds variables. Each key of a Secret or ConfigMap is a variable, read as the
                    engine reads -var; a key that ends in .tfvars or .tfvars.json is a whole file of them.
                  properties:
                    configMapRef:
                      description: ConfigMapRef names a ConfigMap.
                      properties:
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    secretRef:
                      description: SecretRef names a Secret. Its values are masked
                        in logs and plans.
                      properties:
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    workspaceRef:
                      description: WorkspaceRef takes another workspace's outputs,
                        with their types and sensitivity, and depends on it.
                      properties:
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Namespace defaults to this workspace's. A workspace
                            elsewhere must list this namespace in outputs.shareWith.
                          maxLength: 63
                          type: string
                        outputs:
                          additionalProperties:
                            type: string
                          description: Outputs maps each variable to the output that
                            sets it. With none, every output sets the variable of
                            its name.
                          type: object
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of secretRef, configMapRef and workspaceRef
                    rule: '[has(self.secretRef), has(self.configMapRef), has(self.workspaceRef)].filter(x,
                      x).size() == 1'
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
            required:
            - source
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is what driftsafe last saw. It holds no attribute
              values.
            properties:
              approval:
                description: Approval is the approval that is recorded and has not
                  ended.
                properties:
                  plan:
                    description: Plan is the id that was approved.
                    type: string
                  user:
                    description: |-
                      User comes from the driftsafe.dev/approved-by annotation, which the chart's admission policy verifies.
                      It is empty for an approval without one, such as a commit.
                    type: string
                  via:
                    description: Via is Annotation or Spec.
                    type: string
                required:
                - plan
                - via
                type: object
              conditions:
                description: Conditions are Ready, Reconciling, Stalled, Drifted and
                  Inconsistent.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drift:
                description: Drift lists what differs although the inputs did not
                  change, 50 addresses at most.
                items:
                  description: DriftedResource is a resource that differs from the
                    module.
                  properties:
                    address:
                      description: Address is the resource instance.
                      type: string
                    paths:
                      description: Paths lists the attributes that differ, 20 at most.
                        With none, the whole object is missing or unwanted.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - address
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              engine:
                description: Engine is the engine and version in use.
                type: string
              findings:
                description: Findings lists inconsistencies, open ones first, 50 at
                  most.
                items:
                  description: Finding is one inconsistency.
                  properties:
                    address:
                      description: Address is the resource instance.
                      type: string
                    cause:
                      description: Cause is the likely reason, if it is a known one.
                      type: string
                    class:
                      description: Class decides driftsafe's response.
                      type: string
                    hint:
                      description: Hint says what to do.
                      type: string
                    path:
                      description: Path is the attribute.
                      type: string
                    resolved:
                      description: Resolved is true once the finding needs no more
                        attention.
                      type: boolean
                  required:
                  - class
                  - resolved
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastAppliedRevision:
                description: LastAppliedRevision is the source revision that was last
                  applied, or found to need no change.
                type: string
              lastGoodCheckTime:
                description: LastGoodCheckTime is when a plan last succeeded.
                format: date-time
                type: string
              lastHandledReconcileAt:
                description: LastHandledReconcileAt is the reconcile.fluxcd.io/requestedAt
                  value whose run has ended.
                type: string
              lastRun:
                description: LastRun names the newest WorkspaceRun that is no preview.
                type: string
              lock:
                description: Lock is the backend lock that the workspace waits for.
                properties:
                  holder:
                    description: Holder is user@host.
                    type: string
                  id:
                    description: ID is what `kubectl driftsafe unlock` takes.
                    type: string
                  since:
                    description: Since is when the lock was taken.
                    format: date-time
                    type: string
                type: object
              observedGeneration:
                default: -1
                description: ObservedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              phase:
                description: |-
                  Phase is where the workspace is in its lifecycle: Settled, RunOwed, Running, AwaitingApproval, AwaitingWindow,
                  DriftReported, BackingOff, AwaitingLock or Paused. The conditions also say what keeps it from going on.
                type: string
              plan:
                description: Plan is the plan that waits, or that is approved and
                  about to be applied. It has no id if it cannot be approved.
                properties:
                  add:
                    description: Add counts resources to create.
                    format: int32
                    type: integer
                  change:
                    description: Change counts resources to update in place.
                    format: int32
                    type: integer
                  destroy:
                    description: Destroy counts resources to delete.
                    format: int32
                    type: integer
                  forget:
                    description: Forget counts resources that leave the state and
                      go on existing.
                    format: int32
                    type: integer
                  id:
                    description: ID comes from the plan's content. Approve the plan
                      with it.
                    type: string
                  import:
                    description: Import counts resources to import.
                    format: int32
                    type: integer
                  invoke:
                    description: Invoke counts the Terraform actions that the apply
                      would run.
                    format: int32
                    type: integer
                  move:
                    description: Move counts resources whose address changes.
                    format: int32
                    type: integer
                  outputs:
                    description: Outputs counts outputs that change.
                    format: int32
                    type: integer
                  replace:
                    description: Replace counts resources to delete and create again.
                    format: int32
                    type: integer
                required:
                - add
                - change
                - destroy
                - forget
                - import
                - move
                - replace
                type: object
              retries:
                description: Retries counts the failures in a row.
                format: int32
                type: integer
              state:
                description: State describes the state, as of the last run.
                properties:
                  backend:
                    description: Backend is the type of the module's own backend,
                      or "managed".
                    type: string
                  resources:
                    description: Resources counts the resource instances that the
                      state tracks.
                    format: int32
                    type: integer
                  serial:
                    description: Serial is the state's serial number.
                    format: int64
                    type: integer
                required:
                - backend
                - resources
                - serial
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name becomes a label value: shorten it to 63 characters'
          rule: self.metadata.name.size() <= 63
        - message: 'spec.stateName cannot change: create a new workspace to use another
            state'
          rule: '(has(self.spec.stateName) ? self.spec.stateName : self.metadata.name)
            == (has(oldSelf.spec.stateName) ? oldSelf.spec.stateName : oldSelf.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
