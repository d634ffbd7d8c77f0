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
        description: A whole application, which Chary adopts, upgrades and prunes on one plan.
        properties:
          spec:
            description: The manifests, and how Chary treats their targets.
            properties:
              approval:
                default: Automatic
                description: >-
                  With `Required`, every change waits until the annotation `chary.dev/approve`
                  names its plan.
                enum:
                - Automatic
                - Required
                type: string
              deletionPolicy:
                description: |-
                  What happens to a target when this resource goes. The default is `DeleteIfCreated`, but
                  `Delete` for an Exposure or Subscription and `Retain` for an APIBinding.
                enum:
                - DeleteIfCreated
                - Delete
                - Retain
                - null
                nullable: true
                type: string
              dependsOn:
                description: |-
                  Chary resources, in this namespace or cluster-scoped, that are Ready before this one is written
                  and are deleted after it.
                items:
                  properties:
                    kind:
                      description: One of Chary's kinds. The default is `Object`.
                      type: string
                    name:
                      description: Its name.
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
                  How many revisions a push keeps. The wanted, the applied and the last healthy
                  one always stay.
                format: int64
                minimum: 1.0
                type: integer
              ignore:
                description: Paths that are left as they are once a target exists.
                items:
                  properties:
                    kind:
                      description: Only in targets of this kind.
                      nullable: true
                      type: string
                    name:
                      description: Only in targets of this name.
                      nullable: true
                      type: string
                    namespace:
                      description: Only in targets in this namespace.
                      nullable: true
                      type: string
                    paths:
                      description: The paths, such as `spec.replicas`.
                      items:
                        type: string
                      type: array
                  required:
                  - paths
                  type: object
                type: array
              interval:
                description: |-
                  The longest time between two observations, at least `10s`. The default is `10m`, or `1m` for a
                  target on a gateway.
                maxLength: 32
                nullable: true
                pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be at least 10s
                  rule: duration(self) >= duration('10s')
              kubeconfigSecretRef:
                description: >-
                  A Secret in the Bundle's namespace with the kubeconfig of the cluster that the
                  targets are in.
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
                description: >-
                  Or the resources themselves, for a small Bundle kept in Git. One without a
                  namespace takes the Bundle's.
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
                  Rules of health for kinds that Chary's own rules judge wrongly. The first rule
                  for a kind counts.
                items:
                  properties:
                    cel:
                      description: A CEL expression over `object`, which is true if that is healthy.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    group:
                      default: ""
                      description: The kind's API group. It is empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      minLength: 1
                      type: string
                  required:
                  - cel
                  - kind
                  type: object
                maxItems: 64
                type: array
              revision:
                description: The revision to apply, as `chary bundle push` stored it.
                format: int64
                minimum: 1.0
                nullable: true
                type: integer
              rollout:
                description: When a rollout has failed, and what happens then.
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
                    description: After this long without progress, a rollout has failed.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                type: object
              serviceAccountName:
                default: chary-manager
                description: The ServiceAccount, in the Bundle's namespace, as which Chary acts.
                maxLength: 253
                minLength: 1
                type: string
              source:
                description: Or a source to follow. Each new content of it becomes a revision.
                nullable: true
                properties:
                  flux:
                    description: Or a source of Flux's, in the Bundle's namespace.
                    nullable: true
                    properties:
                      kind:
                        description: Its kind.
                        enum:
                        - GitRepository
                        - OCIRepository
                        - Bucket
                        - ExternalArtifact
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  oci:
                    description: An artifact in a registry, as `chary bundle publish` writes it.
                    nullable: true
                    properties:
                      digest:
                        description: Or one artifact, by its digest.
                        nullable: true
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      insecure:
                        description: Use plain HTTP.
                        type: boolean
                      interval:
                        default: 1m
                        description: How often the tag is looked up.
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
                        description: The repository, as `oci://example.com/shop`, with no tag.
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
                      The folder or file to read, with all that is below it. Without it, the whole
                      artifact.
                    maxLength: 1024
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of oci and flux
                  rule: has(self.oci) != has(self.flux)
              suspend:
                description: Stops all work on the target until it is false again.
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
                description: The last revision that the targets matched, with nothing left to prune.
                format: int64
                nullable: true
                type: integer
              approvalsUsed:
                description: How many approvals were used. It enters the plan's id, so that each works once.
                format: int64
                nullable: true
                type: integer
              approved:
                description: "For a Bundle: what is left of the plan that was approved."
                nullable: true
                properties:
                  changes:
                    description: An HMAC for each change that is still to be made.
                    items:
                      type: string
                    type: array
                  generation:
                    description: The generation that it was approved for. An edit of the spec ends it.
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
                  The targets that this resource waits to take over from another namespace, and has shown that it may write.
                  Their holder goes by this while the kubeconfig does not answer.
                nullable: true
                properties:
                  claims:
                    description: A digest of each target's claim, in order.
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
                  The CRDs that came from a chart's `crds/` folder. As under Helm, they are never
                  deleted.
                items:
                  type: string
                type: array
              claims:
                description: The unique keys that this resource holds; as digests, if there are many.
                items:
                  type: string
                type: array
              conditions:
                description: "`Ready` sums up. `UpToDate` says whether an update would change anything."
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
                description: "The revisions that were applied before that, oldest first: the last 100."
                items:
                  format: int64
                  type: integer
                type: array
              inventory:
                description: >-
                  The targets that this resource owns. Pruning and deletion work from this list
                  alone.
                items:
                  properties:
                    apiVersion:
                      description: The target's API version, or the system that it lives in.
                      type: string
                    applied:
                      description: >-
                        A digest of the manifest that it last matched, which tells a repair from a new
                        change.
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
                      description: What Chary must remember about it. A secret stands here only as an HMAC.
                      type: object
                    name:
                      description: The target's name.
                      type: string
                    namespace:
                      description: The target's namespace, if it has one.
                      nullable: true
                      type: string
                    place:
                      description: "Where it is: `local`, a fingerprint of another cluster's CA, or a gateway's URL."
                      nullable: true
                      type: string
                    state:
                      description: >-
                        Whether Chary created or adopted it. `Creating` is written before the first
                        request.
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
                description: The last value of the annotation `chary.dev/reconcile` that was acted on.
                nullable: true
                type: string
              lastHealthyRevision:
                description: The last revision that was applied and healthy.
                format: int64
                nullable: true
                type: integer
              neverHealthy:
                description: Those of the applied revisions that have never been healthy.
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
                  The Secrets and ConfigMaps written beside this resource, as
                  `Kind/namespace/name`.
                items:
                  type: string
                type: array
              plan:
                description: What `Manage` would change. Present while something differs.
                nullable: true
                properties:
                  approvers:
                    description: Those who have so far.
                    items:
                      type: string
                    type: array
                  approversNeeded:
                    description: "Under an ApprovalPolicy: how many different people must approve it."
                    format: int64
                    nullable: true
                    type: integer
                  heading:
                    description: "What the plan is: a revision with its origin and pusher, a rollback, a repair or a deletion."
                    nullable: true
                    type: string
                  id:
                    description: What the annotation `chary.dev/approve` must name.
                    type: string
                  omitted:
                    description: How many changes and findings were cut for size. An approval covers them too.
                    format: int64
                    nullable: true
                    type: integer
                  omittedResources:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: >-
                      For each action, how many resources were cut for size. An approval covers them
                      too.
                    type: object
                  resources:
                    description: The targets that differ.
                    items:
                      properties:
                        action:
                          description: "`create`, `update`, `replace`, `delete`, `release` or `run`; `unchanged` for an adoption with no diff."
                          type: string
                        adopt:
                          description: The target exists, and is not this resource's yet.
                          type: boolean
                        apiVersion:
                          description: The target's API version, or the system that it lives in.
                          type: string
                        blocked:
                          description: Why the target refuses the change.
                          nullable: true
                          properties:
                            message:
                              description: The field, and the way out.
                              type: string
                            reason:
                              description: The cause, as in a condition.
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
                                description: The value afterwards, shortened.
                                nullable: true
                                type: string
                              before:
                                description: The value now, shortened.
                                nullable: true
                                type: string
                              op:
                                description: "`add`, `remove` or `replace`."
                                type: string
                              owners:
                                default: []
                                description: The field managers that own it now.
                                items:
                                  type: string
                                type: array
                              path:
                                description: The field.
                                type: string
                              sensitive:
                                description: Its values are masked.
                                type: boolean
                            required:
                            - op
                            - path
                            type: object
                          type: array
                        effects:
                          description: "What that does besides: `restartsPods`, `deletesData`, `replacesSecret` or `widensAccess`."
                          items:
                            type: string
                          type: array
                        findings:
                          description: "For a CRD: what the change does to stored objects."
                          items:
                            properties:
                              affected:
                                description: >-
                                  The stored objects that it touches. Absent for a safe change, and if they could
                                  not be checked.
                                nullable: true
                                properties:
                                  count:
                                    description: How many objects it touches.
                                    format: int64
                                    type: integer
                                  names:
                                    default: []
                                    description: The first few that it touches, each as `namespace/name`, or by its name alone.
                                    items:
                                      type: string
                                    type: array
                                  total:
                                    description: How many are stored.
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
                                description: Why they could not be checked.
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
                              description: What a Job or Pod runs.
                              items:
                                properties:
                                  command:
                                    description: Its command and arguments. Empty if it runs the image's own.
                                    type: string
                                  image:
                                    description: The container's image.
                                    type: string
                                required:
                                - image
                                type: object
                              type: array
                            event:
                              description: As the hook's annotation names it, such as `pre-upgrade`.
                              type: string
                            replaces:
                              description: The object that has the hook's name now is deleted first.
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
                          description: What else to know before approving.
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
                      How many values and messages are shown only in part. An approval covers all of
                      each.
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
                    description: The plan's effects.
                    items:
                      type: string
                    type: array
                  generation:
                    description: The resource's generation then.
                    format: int64
                    type: integer
                  heading:
                    description: The plan's heading, for a notification.
                    nullable: true
                    type: string
                  id:
                    description: The plan's id.
                    type: string
                  revision:
                    description: The revision that it rolls out.
                    format: int64
                    nullable: true
                    type: integer
                  rollout:
                    description: The number of the rollout whose result the record waits for.
                    format: int64
                    nullable: true
                    type: integer
                  sha256:
                    description: What the record's own must be.
                    type: string
                  since:
                    description: When it was opened or approved.
                    type: string
                  state:
                    description: "`Pending`, `Rejected`, `Approved`, `Applying` without approval, or `Failed` while it is tried again."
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
                    description: The plan in one line.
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
                description: The pending plan's rejection, if a person has refused it.
                nullable: true
                properties:
                  by:
                    description: Who rejected it, as the API server vouched.
                    nullable: true
                    type: string
                  generation:
                    description: >-
                      The generation that it was rejected for. After an edit of the spec, the plan
                      has a new id.
                    format: int64
                    type: integer
                  id:
                    description: The plan's id.
                    type: string
                  reason:
                    description: Why.
                    type: string
                required:
                - generation
                - id
                - reason
                type: object
              resources:
                description: The resources of the wanted revision.
                nullable: true
                properties:
                  pending:
                    description: The resources in the pending plan, those to prune included.
                    format: int64
                    type: integer
                  ready:
                    description: Those that exist and are healthy.
                    format: int64
                    type: integer
                  total:
                    description: All of them.
                    format: int64
                    type: integer
                required:
                - pending
                - ready
                - total
                type: object
              rollout:
                description: "For a Bundle: the last rollout that has begun."
                nullable: true
                properties:
                  deleteHooks:
                    description: A digest of the manifests' hooks for the Bundle's deletion, if they have any.
                    nullable: true
                    type: string
                  digest:
                    description: Or a digest of the inline manifests.
                    nullable: true
                    type: string
                  earlierHook:
                    description: >-
                      A hook of an earlier rollout that still runs, and that this rollout's hooks
                      wait for.
                    nullable: true
                    type: string
                  formatVersion:
                    description: "The version of this field's format: 1."
                    format: int64
                    type: integer
                  hooks:
                    description: The hooks that have begun, until the rollout is applied.
                    items:
                      properties:
                        id:
                          description: |-
                            The uid of the hook's object, until a delete policy has removed that. While `Starting`, the uid of the
                            object that it replaces.
                          nullable: true
                          type: string
                        message:
                          description: Why it has failed.
                          nullable: true
                          type: string
                        startedAt:
                          description: When it was about to be created.
                          nullable: true
                          type: string
                        state:
                          description: "`Starting` is written before the first request, and then `Running`, `Succeeded` or `Failed`."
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
                    description: An earlier rollout has installed the application.
                    type: boolean
                  insteadOf:
                    description: "Under `onFailure: Rollback`: the revision that the spec names, which has failed."
                    nullable: true
                    properties:
                      message:
                        description: Why it has failed.
                        type: string
                      revision:
                        description: Its number.
                        format: int64
                        type: integer
                    required:
                    - message
                    - revision
                    type: object
                  message:
                    description: Why it has failed.
                    nullable: true
                    type: string
                  number:
                    description: Counts the Bundle's rollouts.
                    format: int64
                    type: integer
                  occasion:
                    description: "`Install`, `Upgrade`, `Rollback` or `Deletion`. It decides which hooks run."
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
                      The most steps that were ever done in this phase, counting hooks, writes, Pods
                      and healthy resources.
                    format: int64
                    nullable: true
                    type: integer
                  progressAt:
                    description: >-
                      When the progress deadline began to count. It is absent while the rollout waits
                      for a person.
                    nullable: true
                    type: string
                  result:
                    description: "`Succeeded` once all has been applied and healthy, or `Failed`."
                    enum:
                    - Succeeded
                    - Failed
                    - null
                    nullable: true
                    type: string
                  retry:
                    description: The last value of the annotation `chary.dev/retry` that was acted on.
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
                          description: Since when the workload has been ready without a break.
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
                description: The last version of the source that could be read.
                nullable: true
                properties:
                  content:
                    description: An HMAC of those manifests.
                    type: string
                  digest:
                    description: Its digest.
                    type: string
                  observedSpec:
                    description: A digest of the `spec.source` that was read.
                    type: string
                  revision:
                    description: Its commit, or its tag and digest.
                    type: string
                  storedAs:
                    description: The number of the Bundle's revision that has its manifests.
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
                description: "While a run is under way or waits: the first stage with a change left, and its wave."
                nullable: true
                type: string
              successors:
                description: >-
                  The resources that wait to take over some of this one's targets. A preview
                  reads it.
                items:
                  properties:
                    name:
                      description: The resource, unless it is in another namespace.
                      type: string
                    succession:
                      description: |-
                        `Certain` if it adopts the targets, `Possible` if its cluster or its rights are not known, and `Rival` if it
                        creates them anew.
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
                description: >-
                  An HMAC for each target that a dry run found as it should be. While it holds, a
                  restart repeats none.
                items:
                  type: string
                type: array
              waitingFor:
                description: What that stage waits for.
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
