---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: workspaceruns.driftsafe.dev
spec:
  group: driftsafe.dev
  names:
    categories:
    - driftsafe
    kind: WorkspaceRun
    listKind: WorkspaceRunList
    plural: workspaceruns
    shortNames:
    - wsrun
    singular: workspacerun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workspace
      name: Workspace
      type: string
    - jsonPath: .spec.trigger
      name: Trigger
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WorkspaceRun is the record of one run. driftsafe makes them;
          people make only those with trigger Preview.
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
            description: Spec says what the run is for.
            properties:
              ref:
                description: Ref is the git branch, tag or commit that a preview plans,
                  in place of the workspace's.
                maxLength: 255
                type: string
              scope:
                description: Scope limits a one-time run.
                properties:
                  exclude:
                    description: Exclude lists addresses to leave alone.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  id:
                    description: ID is any text that tells this request from an earlier
                      one with the same addresses.
                    type: string
                  replace:
                    description: Replace lists resource instances to replace.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  target:
                    description: Target lists the only addresses to change, with what
                      they depend on.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              stateName:
                description: StateName is the state that the run uses. A preview leaves
                  it out.
                maxLength: 63
                type: string
              trigger:
                description: Trigger is why the run started.
                enum:
                - Change
                - Check
                - Approval
                - Retry
                - Once
                - Deletion
                - Preview
                type: string
              workspace:
                description: Workspace names the TerraformWorkspace.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - trigger
            - workspace
            type: object
            x-kubernetes-validations:
            - message: a run's spec cannot change
              rule: self == oldSelf
          status:
            description: Status is what happened.
            properties:
              approval:
                description: Approval says who approved the plan.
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
              completionTime:
                description: CompletionTime is when it ended.
                format: date-time
                type: string
              engine:
                description: Engine is the engine and its version.
                type: string
              findings:
                description: Findings lists the inconsistencies that the run met,
                  50 at most.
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
              jobName:
                description: JobName names the Job. A warm Job serves several runs.
                type: string
              message:
                description: Message says the same for people.
                type: string
              outcome:
                description: Outcome is Applied, NoChanges, Planned (a plan waits,
                  or was only to be shown), Paused, Failed, Cancelled or Superseded.
                type: string
              phase:
                description: Phase is Queued, Planning, Applying, Replanning, Destroying
                  or Finished.
                type: string
              plan:
                description: Plan sums up the first plan that was applied, or else
                  the last one made.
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
              podName:
                description: PodName names the one pod that is bound to the run.
                type: string
              progress:
                description: Progress counts the resources of the running apply.
                properties:
                  done:
                    description: Done counts those that are finished.
                    format: int32
                    type: integer
                  total:
                    description: Total counts those that the plan changes.
                    format: int32
                    type: integer
                required:
                - done
                - total
                type: object
              reason:
                description: Reason says in one word why the run waits, or why it
                  ended as it did.
                type: string
              revision:
                description: Revision is the source revision that the run is pinned
                  to.
                type: string
              sequence:
                description: Sequence orders the runs of one state.
                format: int64
                type: integer
              startTime:
                description: StartTime is when the run became due.
                format: date-time
                type: string
              steps:
                description: Steps lists what the runner did, in order.
                items:
                  description: RunStep is one thing that the runner did.
                  properties:
                    duration:
                      description: Duration is how long it took. A running step has
                        none.
                      type: string
                    failed:
                      description: Failed is true if the step ended with an error.
                      type: boolean
                    name:
                      description: Name is Init, Plan, Probe, Describe, Apply, Untaint
                        or Unlock.
                      type: string
                    startTime:
                      description: StartTime is when the step began.
                      format: date-time
                      type: string
                  required:
                  - name
                  - startTime
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              verdict:
                description: Verdict says what would happen to a preview's plan if
                  it were the workspace's own. A plan with no changes has none.
                properties:
                  decision:
                    description: Decision is Applies, Waits or Denied.
                    type: string
                  message:
                    description: Message is a sentence that gives the decision and
                      its reason.
                    type: string
                required:
                - decision
                - message
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name names the Job: shorten it to 63 characters'
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
