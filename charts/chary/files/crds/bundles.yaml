# Written by `cargo xtask generate` from crates/chary-api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.chary.dev
spec:
  group: chary.dev
  names:
    categories:
    - chary
    kind: Bundle
    plural: bundles
    shortNames:
    - chbundle
    singular: bundle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .status.appliedRevision
      name: Applied
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A whole application. Chary plans and applies the changes to all its resources
          together.
        properties:
          spec:
            description: >-
              The application's manifests, and how Chary manages their resources (the
              targets).
            properties:
              approval:
                default: Automatic
                description: >-
                  With `Required`, every change waits until the annotation `chary.dev/approve` is
                  set to the plan's id.
                enum:
                - Automatic
                - Required
                type: string
              deletionPolicy:
                description: |-
                  What happens to a target when this resource is deleted. The default is `DeleteIfCreated`, but `Delete` for an
                  Exposure or Subscription and `Retain` for an APIBinding.
                enum:
                - DeleteIfCreated
                - Delete
                - Retain
                - null
                nullable: true
                type: string
              dependsOn:
                description: |-
                  Chary resources that must be Ready before Chary writes the targets, and that are deleted after this Bundle. They
                  must be in this namespace or cluster-scoped.
                items:
                  properties:
                    kind:
                      description: The dependency's kind, which must be a Chary kind. The default is `Object`.
                      type: string
                    name:
                      description: The dependency's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                type: array
              historyLimit:
                default: 10
                description: >-
                  How many revisions a push keeps. The desired, the applied and the last healthy
                  revision are always kept.
                format: int64
                minimum: 1.0
                type: integer
              ignore:
                description: Field paths that Chary does not change once a target exists.
                items:
                  properties:
                    kind:
                      description: Limits the rule to targets of this kind.
                      nullable: true
                      type: string
                    name:
                      description: Limits the rule to targets with this name.
                      nullable: true
                      type: string
                    namespace:
                      description: Limits the rule to targets in this namespace.
                      nullable: true
                      type: string
                    paths:
                      description: The field paths to ignore, such as `spec.replicas`.
                      items:
                        type: string
                      type: array
                  required:
                  - paths
                  type: object
                type: array
              interval:
                description: |-
                  The longest time between two checks of the target, at least `10s`. The default is `10m`, or `1m` for a target on
                  a gateway.
                maxLength: 32
                nullable: true
                pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be at least 10s
                  rule: duration(self) >= duration('10s')
              kubeconfigSecretRef:
                description: A Secret in the Bundle's namespace with the kubeconfig of the targets' cluster.
                nullable: true
                properties:
                  key:
                    default: kubeconfig
                    description: The key that holds the kubeconfig.
                    type: string
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              manifests:
                description: |-
                  Inline manifests, instead of `revision` or `source`, for a small Bundle kept in Git. A manifest's namespace
                  defaults to the Bundle's.
                items:
                  properties:
                    apiVersion:
                      description: The target's group and version.
                      minLength: 1
                      type: string
                    kind:
                      description: The target's kind.
                      minLength: 1
                      type: string
                    metadata:
                      description: The target's metadata.
                      properties:
                        name:
                          description: The target's name.
                          minLength: 1
                          type: string
                        namespace:
                          description: The target's namespace.
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - apiVersion
                  - kind
                  - metadata
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 2000
                minItems: 1
                nullable: true
                type: array
              mode:
                default: Manage
                description: |-
                  What Chary may do. `Manage` creates, adopts and updates. `CreateOnly` never adopts or updates.
                  `UpdateOnly` never creates. `Observe` never writes, and shows what `Manage` would change.
                enum:
                - Manage
                - Observe
                - CreateOnly
                - UpdateOnly
                type: string
              readiness:
                description: >-
                  Custom health checks by kind, which replace the built-in ones. The first rule
                  for a kind is used.
                items:
                  properties:
                    cel:
                      description: >-
                        A CEL expression that is true when the target is healthy. `object` is the live
                        target.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    group:
                      default: ""
                      description: The kind's API group. Empty for the core group.
                      type: string
                    kind:
                      description: The kind that the health check applies to.
                      minLength: 1
                      type: string
                  required:
                  - cel
                  - kind
                  type: object
                maxItems: 64
                type: array
              revision:
                description: The number of the revision to apply, stored by `chary bundle push`.
                format: int64
                minimum: 1.0
                nullable: true
                type: integer
              rollout:
                description: When a rollout counts as failed, and what Chary does then.
                nullable: true
                properties:
                  onFailure:
                    default: Stop
                    description: "`Stop` leaves a failed rollout as it is. `Rollback` goes back to the last healthy revision."
                    enum:
                    - Stop
                    - Rollback
                    type: string
                  progressDeadline:
                    default: 10m
                    description: A rollout fails after this long without progress.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                type: object
              serviceAccountName:
                default: chary-manager
                description: >-
                  The ServiceAccount that Chary uses to manage the targets, in the Bundle's
                  namespace.
                maxLength: 253
                minLength: 1
                type: string
              source:
                description: |-
                  A registry or Flux source to follow, instead of `revision` or `manifests`. Each change to the source's content
                  becomes a revision.
                nullable: true
                properties:
                  flux:
                    description: A Flux source in the Bundle's namespace, instead of `oci`.
                    nullable: true
                    properties:
                      kind:
                        description: The Flux source's kind.
                        enum:
                        - GitRepository
                        - OCIRepository
                        - Bucket
                        - ExternalArtifact
                        type: string
                      name:
                        description: The Flux source's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  oci:
                    description: An OCI artifact pushed by `chary bundle publish`.
                    nullable: true
                    properties:
                      digest:
                        description: The digest of the artifact to use, instead of `tag`.
                        nullable: true
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      insecure:
                        description: Use plain HTTP.
                        type: boolean
                      interval:
                        default: 1m
                        description: How often Chary checks the tag for a new artifact.
                        maxLength: 32
                        pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                        type: string
                        x-kubernetes-validations:
                        - message: must be at least 1s
                          rule: duration(self) >= duration('1s')
                      secretRef:
                        description: >-
                          A Secret in the Bundle's namespace with a `.dockerconfigjson`, a `ca.crt`, or
                          both.
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      tag:
                        description: The tag to follow. The default is `latest`.
                        nullable: true
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$
                        type: string
                      url:
                        description: The repository URL without a tag, such as `oci://example.com/shop`.
                        maxLength: 512
                        pattern: ^oci://[^/@]+/[^:@]+$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: set tag or digest, and not both
                      rule: "!has(self.tag) || !has(self.digest)"
                  path:
                    description: >-
                      The file or folder to read, including subfolders. The default is the whole
                      artifact.
                    maxLength: 1024
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of oci and flux
                  rule: has(self.oci) != has(self.flux)
              suspend:
                description: Suspends reconciliation of the target while true.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: set exactly one of revision, manifests and source
              rule: has(self.source) || (has(self.revision) != has(self.manifests))
            - message: with source, set neither revision nor manifests
              rule: "!has(self.source) || (!has(self.revision) && !has(self.manifests))"
            - message: "inline manifests leave no earlier revision to roll back to; use chary bundle push, or onFailure: Stop"
              rule: "!has(self.rollout) || !has(self.manifests) || self.rollout.onFailure != 'Rollback'"
          status:
            default:
              observedGeneration: -1
            description: What Chary last observed.
            nullable: true
            properties:
              appliedRevision:
                description: The last revision that was fully applied, with nothing left to prune.
                format: int64
                nullable: true
                type: integer
              approvalsUsed:
                description: >-
                  How many approvals have been used. The count goes into the plan's id, so each
                  approval works only once.
                format: int64
                nullable: true
                type: integer
              approved:
                description: "For a Bundle: the remaining changes of the approved plan."
                nullable: true
                properties:
                  changes:
                    description: An HMAC for each change that is still to be made.
                    items:
                      type: string
                    type: array
                  generation:
                    description: >-
                      The generation at which the plan was approved. Editing the spec cancels the
                      approval.
                    format: int64
                    type: integer
                  id:
                    description: The plan's id.
                    type: string
                required:
                - changes
                - generation
                - id
                type: object
              awaited:
                description: |-
                  The targets that this resource is waiting to take over from another namespace, and has proved it may write. The
                  current owner relies on this field while this resource cannot connect with its kubeconfig.
                nullable: true
                properties:
                  claims:
                    description: A digest of each target's claim, sorted.
                    items:
                      type: string
                    type: array
                  place:
                    description: The cluster that the targets are in.
                    type: string
                required:
                - claims
                - place
                type: object
              chartCrds:
                description: >-
                  The CRDs from a chart's `crds/` folder. As in Helm, these CRDs are never
                  deleted.
                items:
                  type: string
                type: array
              claims:
                description: |-
                  The targets and unique names that this resource has reserved, so that no other Chary resource manages them.
                  Stored as digests if there are many.
                items:
                  type: string
                type: array
              conditions:
                description: "`Ready` is the overall state. `UpToDate` says whether an update would change anything."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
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
              earlierRevisions:
                description: The last 100 revisions applied before `appliedRevision`, oldest first.
                items:
                  format: int64
                  type: integer
                type: array
              healthUnknown:
                description: >-
                  The revisions whose health is unknown, because Chary 0.1.0 applied them and did
                  not record it.
                items:
                  format: int64
                  type: integer
                type: array
              inventory:
                description: >-
                  The targets that this resource owns. Chary prunes and deletes only targets in
                  this list.
                items:
                  properties:
                    apiVersion:
                      description: >-
                        The target's API version, or the name of the external system that holds the
                        target.
                      type: string
                    applied:
                      description: >-
                        A digest of the manifest that the target last matched. Chary uses it to tell a
                        drift repair from a new change.
                      nullable: true
                      type: string
                    id:
                      description: The target's uid, or its id on a gateway.
                      nullable: true
                      type: string
                    kind:
                      description: The target's kind.
                      type: string
                    memo:
                      additionalProperties:
                        type: string
                      description: Chary's internal data about the target. Secret values are stored only as HMACs.
                      type: object
                    name:
                      description: The target's name.
                      type: string
                    namespace:
                      description: The target's namespace, if it has one.
                      nullable: true
                      type: string
                    place:
                      description: "The target's location: `local`, a fingerprint of another cluster's CA, or a gateway's URL."
                      nullable: true
                      type: string
                    state:
                      description: >-
                        Whether Chary created or adopted the target. `Creating` is set before the
                        create request is sent.
                      enum:
                      - Creating
                      - Created
                      - Adopted
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  - state
                  type: object
                type: array
              lastHandledReconcile:
                description: The last value of the annotation `chary.dev/reconcile` that Chary handled.
                nullable: true
                type: string
              lastHealthyRevision:
                description: The last revision that was applied and healthy.
                format: int64
                nullable: true
                type: integer
              neverHealthy:
                description: The applied revisions that never became healthy.
                items:
                  format: int64
                  type: integer
                type: array
              observedGeneration:
                description: The generation that this status describes; -1 until Chary has seen the resource.
                format: int64
                nullable: true
                type: integer
              outputs:
                description: >-
                  The Secrets and ConfigMaps that Chary wrote as this resource's outputs, as
                  `Kind/namespace/name`.
                items:
                  type: string
                type: array
              plan:
                description: "The pending plan: the changes that `Manage` mode would make. Set while a target differs from the desired state."
                nullable: true
                properties:
                  approvers:
                    description: The users who have approved the plan so far.
                    items:
                      type: string
                    type: array
                  approversNeeded:
                    description: How many different people must approve the plan, if an ApprovalPolicy applies.
                    format: int64
                    nullable: true
                    type: integer
                  heading:
                    description: >-
                      The plan's title. It names a revision with its origin and pusher, a rollback, a
                      drift repair or a deletion.
                    nullable: true
                    type: string
                  id:
                    description: >-
                      The plan's id. To approve the plan, set the annotation `chary.dev/approve` to
                      this value.
                    type: string
                  omitted:
                    description: >-
                      How many changes and findings were omitted to limit the status size. An
                      approval covers them too.
                    format: int64
                    nullable: true
                    type: integer
                  omittedResources:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: >-
                      For each action, how many resources were omitted to limit the status size. An
                      approval covers them too.
                    type: object
                  resources:
                    description: The targets that differ from the desired state.
                    items:
                      properties:
                        action:
                          description: "`create`, `update`, `replace`, `delete`, `release` or `run`; `unchanged` for an adoption with no diff."
                          type: string
                        adopt:
                          description: True if the target exists, and this resource does not own it yet.
                          type: boolean
                        apiVersion:
                          description: >-
                            The target's API version, or the name of the external system that holds the
                            target.
                          type: string
                        blocked:
                          description: Why the change cannot be applied.
                          nullable: true
                          properties:
                            message:
                              description: Which field is affected, and how to fix the problem.
                              type: string
                            reason:
                              description: The cause, in the form of a condition's `reason`.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        changes:
                          default: []
                          description: The fields that would change.
                          items:
                            properties:
                              after:
                                description: The new value, truncated if long.
                                nullable: true
                                type: string
                              before:
                                description: The current value, truncated if long.
                                nullable: true
                                type: string
                              op:
                                description: "`add`, `remove` or `replace`."
                                type: string
                              owners:
                                default: []
                                description: The field managers that currently own the field.
                                items:
                                  type: string
                                type: array
                              path:
                                description: The field's path.
                                type: string
                              sensitive:
                                description: True if the field's values are masked.
                                type: boolean
                            required:
                            - op
                            - path
                            type: object
                          type: array
                        effects:
                          description: "The change's side effects: `restartsPods`, `deletesData`, `replacesSecret` or `widensAccess`."
                          items:
                            type: string
                          type: array
                        findings:
                          description: "For a CRD: what the change does to stored objects."
                          items:
                            properties:
                              affected:
                                description: >-
                                  The stored objects that the change affects. Absent for a safe change, or if the
                                  objects could not be checked.
                                nullable: true
                                properties:
                                  count:
                                    description: How many stored objects the change affects.
                                    format: int64
                                    type: integer
                                  names:
                                    default: []
                                    description: The first few affected objects, each as `namespace/name` or `name`.
                                    items:
                                      type: string
                                    type: array
                                  total:
                                    description: The total number of stored objects.
                                    format: int64
                                    type: integer
                                required:
                                - count
                                - total
                                type: object
                              class:
                                description: "`safe`, `rejectsWrites`, `losesData` or `unknown`."
                                type: string
                              crd:
                                description: The CRD's name.
                                type: string
                              message:
                                description: What would break.
                                type: string
                              path:
                                description: The field that changes.
                                type: string
                              unchecked:
                                description: Why the stored objects could not be checked.
                                nullable: true
                                type: string
                              version:
                                description: The version that changes; empty for the CRD as a whole.
                                type: string
                            required:
                            - class
                            - crd
                            - message
                            - path
                            - version
                            type: object
                          type: array
                        hook:
                          description: "For `run`: the hook's event, and what it runs."
                          nullable: true
                          properties:
                            containers:
                              description: The containers of a Job or Pod hook.
                              items:
                                properties:
                                  command:
                                    description: >-
                                      The container's command and arguments. Empty if the container runs the image's
                                      default command.
                                    type: string
                                  image:
                                    description: The container's image.
                                    type: string
                                required:
                                - image
                                type: object
                              type: array
                            event:
                              description: The event in the hook's annotation, such as `pre-upgrade`.
                              type: string
                            replaces:
                              description: True if an existing object with the hook's name is deleted first.
                              type: boolean
                          required:
                          - event
                          type: object
                        kind:
                          description: The target's kind.
                          type: string
                        name:
                          description: The target's name.
                          type: string
                        namespace:
                          description: The target's namespace, if it has one.
                          nullable: true
                          type: string
                        warnings:
                          description: Warnings to read before approving.
                          items:
                            type: string
                          type: array
                      required:
                      - action
                      - apiVersion
                      - kind
                      - name
                      type: object
                    type: array
                  shortened:
                    description: >-
                      How many values and messages are truncated. An approval covers their full
                      content.
                    format: int64
                    nullable: true
                    type: integer
                required:
                - id
                - resources
                type: object
              record:
                description: >-
                  The PlanRecord of the plan that waits for approval, has been rejected, or is
                  being applied.
                nullable: true
                properties:
                  effects:
                    description: The plan's side effects, such as `restartsPods`.
                    items:
                      type: string
                    type: array
                  generation:
                    description: This resource's generation at the time in `since`.
                    format: int64
                    type: integer
                  heading:
                    description: The plan's title, used in notifications.
                    nullable: true
                    type: string
                  id:
                    description: The plan's id.
                    type: string
                  revision:
                    description: The revision that the plan rolls out.
                    format: int64
                    nullable: true
                    type: integer
                  rollout:
                    description: The number of the rollout whose result will be recorded.
                    format: int64
                    nullable: true
                    type: integer
                  sha256:
                    description: The `sha256` that the PlanRecord must have.
                    type: string
                  since:
                    description: When the record was opened or the plan was approved.
                    type: string
                  state:
                    description: |-
                      The plan's state: `Pending`, `Rejected`, `Approved`, `Applying` (no approval was needed) or `Failed` (being
                      retried).
                    enum:
                    - Pending
                    - Approved
                    - Applying
                    - Applied
                    - Failed
                    - Superseded
                    - Rejected
                    type: string
                  summary:
                    description: A one-line summary of the plan.
                    nullable: true
                    type: string
                required:
                - generation
                - id
                - sha256
                - since
                - state
                type: object
              rejection:
                description: Set if a user has rejected the pending plan.
                nullable: true
                properties:
                  by:
                    description: The user who rejected the plan, verified by the API server.
                    nullable: true
                    type: string
                  generation:
                    description: >-
                      The generation at which the plan was rejected. Editing the spec gives the plan
                      a new id.
                    format: int64
                    type: integer
                  id:
                    description: The plan's id.
                    type: string
                  reason:
                    description: Why the plan was rejected.
                    type: string
                required:
                - generation
                - id
                - reason
                type: object
              resources:
                description: Resource counts for the desired revision.
                nullable: true
                properties:
                  pending:
                    description: The number of resources in the pending plan, including resources to prune.
                    format: int64
                    type: integer
                  ready:
                    description: The number of resources that exist and are healthy.
                    format: int64
                    type: integer
                  total:
                    description: The total number of resources.
                    format: int64
                    type: integer
                required:
                - pending
                - ready
                - total
                type: object
              rollout:
                description: "For a Bundle: the last rollout that started."
                nullable: true
                properties:
                  deleteHooks:
                    description: A digest of the Bundle's delete hooks, if the manifests have any.
                    nullable: true
                    type: string
                  digest:
                    description: A digest of the inline manifests, set instead of `revision`.
                    nullable: true
                    type: string
                  earlierHook:
                    description: >-
                      A hook from an earlier rollout that is still running. This rollout's hooks wait
                      for it.
                    nullable: true
                    type: string
                  formatVersion:
                    description: "The format version of `status.rollout`: 1."
                    format: int64
                    type: integer
                  hooks:
                    description: The hooks that have started. Kept until the rollout is applied.
                    items:
                      properties:
                        id:
                          description: |-
                            The uid of the hook's object, until a delete policy removes the object. While `Starting`, the uid of the object
                            that the hook replaces.
                          nullable: true
                          type: string
                        message:
                          description: Why the hook failed.
                          nullable: true
                          type: string
                        startedAt:
                          description: The time just before Chary created the hook's object.
                          nullable: true
                          type: string
                        state:
                          description: "The hook's state: `Starting` before the first request is sent, then `Running`, `Succeeded` or `Failed`."
                          enum:
                          - Starting
                          - Running
                          - Succeeded
                          - Failed
                          type: string
                        step:
                          description: The part of the rollout that the hook runs in.
                          enum:
                          - Preparation
                          - PreHooks
                          - Waves
                          - PostHooks
                          - PostSync
                          - SyncFail
                          type: string
                        target:
                          description: The hook's kind, group, namespace and name.
                          type: string
                      required:
                      - state
                      - step
                      - target
                      type: object
                    type: array
                  installed:
                    description: True if an earlier rollout installed the application.
                    type: boolean
                  insteadOf:
                    description: "With `onFailure: Rollback`: the failed revision that the spec still names."
                    nullable: true
                    properties:
                      message:
                        description: Why the revision failed.
                        type: string
                      revision:
                        description: The failed revision's number.
                        format: int64
                        type: integer
                    required:
                    - message
                    - revision
                    type: object
                  message:
                    description: Why the rollout failed.
                    nullable: true
                    type: string
                  number:
                    description: The rollout's sequence number within the Bundle.
                    format: int64
                    type: integer
                  occasion:
                    description: "The type of rollout, which decides which hooks run: `Install`, `Upgrade`, `Rollback` or `Deletion`."
                    enum:
                    - Install
                    - Upgrade
                    - Rollback
                    - Deletion
                    type: string
                  phase:
                    description: |-
                      `Preparing` until the pre-hooks have succeeded, then `Applying`, and `Applied` once nothing is left to do.
                      `Restored` while the hooks of a Bundle that has lost its status wait for approval.
                    enum:
                    - Planned
                    - Restored
                    - Preparing
                    - Applying
                    - Applied
                    type: string
                  progress:
                    description: >-
                      The highest count so far in this phase of completed hooks, writes, Pods and
                      healthy resources.
                    format: int64
                    nullable: true
                    type: integer
                  progressAt:
                    description: >-
                      When the timer for `progressDeadline` started. Absent while the rollout waits
                      for a person.
                    nullable: true
                    type: string
                  result:
                    description: "`Succeeded` once all resources are applied and healthy, or `Failed`."
                    enum:
                    - Succeeded
                    - Failed
                    - null
                    nullable: true
                    type: string
                  retry:
                    description: The last value of the annotation `chary.dev/retry` that Chary handled.
                    nullable: true
                    type: string
                  revision:
                    description: The revision that is rolled out.
                    format: int64
                    nullable: true
                    type: integer
                  stabilizing:
                    additionalProperties:
                      properties:
                        readySince:
                          description: The time since which the workload has been continuously ready.
                          nullable: true
                          type: string
                      type: object
                    description: >-
                      The workloads without a readiness probe whose new Pods have not stayed ready
                      for ten seconds yet.
                    type: object
                required:
                - formatVersion
                - number
                - occasion
                - phase
                type: object
              source:
                description: The last version of the source that Chary could read.
                nullable: true
                properties:
                  content:
                    description: An HMAC of the source's manifests.
                    type: string
                  digest:
                    description: The artifact's digest.
                    type: string
                  observedSpec:
                    description: A digest of the `spec.source` that was read.
                    type: string
                  revision:
                    description: The source's commit, or its tag and digest.
                    type: string
                  storedAs:
                    description: The number of the Bundle revision that stores the source's manifests.
                    format: int64
                    type: integer
                required:
                - content
                - digest
                - observedSpec
                - revision
                - storedAs
                type: object
              stage:
                description: >-
                  The first stage with changes left, and its wave. Set while a rollout is in
                  progress or waiting.
                nullable: true
                type: string
              successors:
                description: >-
                  The Chary resources that are waiting to take over some of this resource's
                  targets. Plan previews read this list.
                items:
                  properties:
                    name:
                      description: The waiting resource. A resource in another namespace is not named.
                      type: string
                    succession:
                      description: |-
                        `Certain` if the waiting resource will adopt the targets, `Possible` if its cluster or permissions are unknown,
                        and `Rival` if it would create the targets again.
                      enum:
                      - Certain
                      - Possible
                      - Rival
                      type: string
                    targets:
                      description: A digest of each target's name.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - succession
                  - targets
                  type: object
                type: array
              verified:
                description: |-
                  An HMAC for each target that a dry run found up to date. After a restart, the operator skips the dry run if the
                  HMAC still matches.
                items:
                  type: string
                type: array
              waitingFor:
                description: What the stage in `stage` is waiting for.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Bundle
        type: object
    served: true
    storage: true
    subresources:
      status: {}
