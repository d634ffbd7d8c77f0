# Written by `cargo xtask generate` from crates/chary-api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: planrecords.chary.dev
spec:
  group: chary.dev
  names:
    kind: PlanRecord
    plural: planrecords
    shortNames:
    - chrecord
    singular: planrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resource
      name: Resource
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .spec.approvedBy
      name: Approver
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A rollout, or a plan that waited for approval, whole and masked. Chary writes
          it.
        properties:
          spec:
            description: The plan, and what became of it.
            properties:
              approvedAt:
                description: When Chary saw the approval.
                nullable: true
                type: string
              approvedBy:
                description: >-
                  The approvers, as the API server vouched, with commas between them. With
                  `approvedAt` and without this, that is not known.
                nullable: true
                type: string
              content:
                description: "This part of the plan: JSON, gzipped, in base64."
                type: string
              formatVersion:
                description: The format of `content`.
                format: int64
                type: integer
              heading:
                description: "What the plan is: a revision with its origin and pusher, a rollback, a repair or a deletion."
                nullable: true
                type: string
              id:
                description: The plan's id.
                type: string
              message:
                description: Why it failed, or was rejected.
                nullable: true
                type: string
              origin:
                description: The chart or the source that the revision was made from.
                nullable: true
                type: string
              part:
                description: >-
                  Which part of the plan this record holds, from 0. Only the first has the fields
                  below `sha256`.
                format: int64
                type: integer
              pushMessage:
                description: The `--message` of the push.
                nullable: true
                type: string
              pushedBy:
                description: Who pushed the revision, as the API server vouched.
                nullable: true
                type: string
              rejectedBy:
                description: Who rejected it, as the API server vouched.
                nullable: true
                type: string
              resource:
                description: The resource whose plan it is.
                type: string
              revision:
                description: The revision's number. Inline manifests have none.
                format: int64
                nullable: true
                type: integer
              sha256:
                description: Of the id and all the parts.
                type: string
              since:
                description: When it came to that.
                nullable: true
                type: string
              state:
                description: How far it has come.
                enum:
                - Pending
                - Approved
                - Applying
                - Applied
                - Failed
                - Superseded
                - Rejected
                - null
                nullable: true
                type: string
              summary:
                description: The plan in one line.
                nullable: true
                type: string
            required:
            - content
            - formatVersion
            - id
            - part
            - resource
            - sha256
            type: object
        required:
        - spec
        title: PlanRecord
        type: object
    served: true
    storage: true
