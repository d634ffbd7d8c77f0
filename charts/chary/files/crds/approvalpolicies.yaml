# Written by `cargo xtask generate` from crates/chary-api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvalpolicies.chary.dev
spec:
  group: chary.dev
  names:
    kind: ApprovalPolicy
    plural: approvalpolicies
    shortNames:
    - chpolicy
    singular: approvalpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.approvers
      name: Approvers
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A list of the changes that need no approval. All others wait for a person.
        properties:
          spec:
            description: >-
              Which resources the policy applies to, which changes need no approval, and how
              many people must approve the rest.
            properties:
              allow:
                description: Changes that need no approval. A rule matches if all of its fields match.
                items:
                  properties:
                    actions:
                      description: |-
                        Matches these actions: `create`, `update`, `replace`, `delete`, `release` (stop managing without deleting),
                        `run` (a hook) or `adopt` (take over an existing resource).
                      items:
                        enum:
                        - create
                        - update
                        - replace
                        - delete
                        - release
                        - run
                        - adopt
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                    drift:
                      description: "`true` matches a change that only restores what was applied before. `false` matches any other change."
                      nullable: true
                      type: boolean
                    effects:
                      description: |-
                        Matches a change with one of these effects. `widensAccess` and `replacesSecret` are allowed only by a rule that
                        lists them.
                      items:
                        enum:
                        - replacesSecret
                        - widensAccess
                        - restartsPods
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                    kinds:
                      description: >-
                        Matches a change to a target of one of these kinds, written `Deployment` or
                        `Deployment.apps`.
                      items:
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                    paths:
                      description: >-
                        Matches an update that changes only fields within these paths, such as
                        `**.image`.
                      items:
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: "an empty rule would allow everything; set kinds, actions, paths, effects or drift: true"
                    rule: >-
                      has(self.kinds) || has(self.actions) || has(self.paths) || has(self.effects) ||
                      (has(self.drift) && self.drift)
                maxItems: 100
                type: array
              approvers:
                default: 1
                description: How many different people must approve a plan that needs approval.
                format: int32
                maximum: 10.0
                minimum: 1.0
                type: integer
              namespaceSelector:
                description: |-
                  The namespaces whose Chary resources the policy applies to. If unset, the policy applies to all Chary resources,
                  including cluster-scoped ones.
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
        required:
        - spec
        title: ApprovalPolicy
        type: object
    served: true
    storage: true
