# Written by `cargo xtask generate` from crates/chary-api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gatewayconnections.chary.dev
spec:
  group: chary.dev
  names:
    categories:
    - chary
    kind: GatewayConnection
    plural: gatewayconnections
    shortNames:
    - chconn
    singular: gatewayconnection
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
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
          The management API of a Kong or WSO2 gateway, or an ingress class of Kong's
          controller.
        properties:
          spec:
            description: Where the gateway is, how to log in, and who may use it.
            properties:
              adoption:
                default: RequireApproval
                description: |-
                  With `RequireApproval`, adopting an existing entry on the gateway always needs approval. With `Automatic`,
                  adoption needs approval only if it changes the entry.
                enum:
                - RequireApproval
                - Automatic
                type: string
              allowedNamespaces:
                default:
                  from: None
                description: |-
                  The namespaces whose Subscriptions and SubscriptionPlans may use this connection. The default
                  is none.
                properties:
                  from:
                    default: None
                    description: "`None`, `All`, or `Selector` for the namespaces that `selector` matches."
                    enum:
                    - None
                    - All
                    - Selector
                    type: string
                  selector:
                    description: A label selector for namespaces.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "`from: Selector` and `selector` go together"
                  rule: (self.from == 'Selector') == has(self.selector)
              credentialsSecretRef:
                description: |-
                  A Secret with `username` and `password`, or with `token`. It may also have `ca.crt` for a private CA, and
                  `tls.crt` and `tls.key` for a client certificate. Changes to the Secret take effect at once.
                nullable: true
                properties:
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: The Secret's namespace.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                - namespace
                type: object
              ingressClass:
                description: "For `KongIngressController`: the controller's ingress class. The default is `kong`. Immutable."
                maxLength: 253
                nullable: true
                pattern: ^[A-Za-z0-9][A-Za-z0-9._/-]*$
                type: string
              maxConcurrentRequests:
                description: The maximum number of concurrent requests on this connection. The default is 8.
                format: int32
                maximum: 64.0
                minimum: 1.0
                nullable: true
                type: integer
              ownerId:
                description: |-
                  Identifies this cluster's entries on the gateway. Give each cluster a different value, and keep the value when
                  you restore a cluster. Required with `url`. Immutable.
                maxLength: 63
                nullable: true
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
                x-kubernetes-validations:
                - message: "is immutable: what is on the gateway is marked with it"
                  rule: self == oldSelf
              tls:
                description: How the certificate of an `https` URL is checked.
                nullable: true
                properties:
                  insecureSkipVerify:
                    default: false
                    description: >-
                      Accepts any certificate, so anyone on the network path can read the
                      credentials. The status shows a warning.
                    type: boolean
                  serverName:
                    description: >-
                      The TLS server name to request and to expect in the certificate, instead of the
                      URL's host.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
              type:
                description: The gateway's product. Immutable.
                enum:
                - Kong
                - WSO2
                - KongIngressController
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              url:
                description: >-
                  The base URL of Kong's Admin API, or of WSO2's gateway controller. Not allowed
                  for `KongIngressController`.
                maxLength: 512
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be an http:// or https:// URL without credentials, query or fragment
                  rule: isURL(self) && self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$')
              workspace:
                description: A workspace of Kong Enterprise, which must exist. Immutable.
                maxLength: 253
                nullable: true
                pattern: ^[A-Za-z0-9_~-][A-Za-z0-9._~-]*$
                type: string
            required:
            - type
            type: object
            x-kubernetes-validations:
            - fieldPath: .workspace
              message: only Kong has workspaces
              rule: self.type == 'Kong' || !has(self.workspace)
            - fieldPath: .workspace
              message: "is immutable: make another GatewayConnection for another workspace"
              rule: "has(self.workspace) ? has(oldSelf.workspace) && self.workspace == oldSelf.workspace : !has(oldSelf.workspace)"
            - fieldPath: .url
              message: is required
              rule: has(self.url) || self.type == 'KongIngressController'
            - fieldPath: .ownerId
              message: is required
              rule: has(self.ownerId) || self.type == 'KongIngressController'
            - fieldPath: .tls
              message: needs an https:// url
              rule: "!has(self.tls) || (has(self.url) && self.url.startsWith('https://'))"
            - fieldPath: .ingressClass
              message: is for the type KongIngressController
              rule: "!has(self.ingressClass) || self.type == 'KongIngressController'"
            - message: >-
                the type KongIngressController takes no url or credentialsSecretRef, as its
                vaults are KongVaults of this cluster
              rule: >-
                self.type != 'KongIngressController' || !(has(self.url) ||
                has(self.credentialsSecretRef))
            - fieldPath: .ingressClass
              message: "is immutable: make another GatewayConnection for another class"
              rule: >-
                self.type != 'KongIngressController' || (has(self.ingressClass) ==
                has(oldSelf.ingressClass) && (!has(self.ingressClass) || self.ingressClass ==
                oldSelf.ingressClass))
          status:
            default:
              observedGeneration: -1
            description: Whether the gateway is usable, and its details as of its last response.
            nullable: true
            properties:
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
              basePath:
                description: The API's base path under `url`.
                nullable: true
                type: string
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
              limitations:
                description: The gateway's limitations.
                items:
                  type: string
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
              version:
                description: The gateway's version, as far as the gateway reports it.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: GatewayConnection
        type: object
    served: true
    storage: true
    subresources:
      status: {}
