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
          The full plan of a rollout or of a change that needed approval, with secrets
          masked. Chary writes it.
        properties:
          spec:
            description: The plan and its outcome.
            properties:
              approvedAt:
                description: When Chary saw the approval.
                nullable: true
                type: string
              approvedBy:
                description: |-
                  The approvers' user names, verified by the API server and separated by commas. If only `approvedAt` is set, the
                  approver is unknown.
                nullable: true
                type: string
              content:
                description: "This part of the plan: JSON, gzipped, in base64."
                type: string
              formatVersion:
                description: The format version of `content`.
                format: int64
                type: integer
              heading:
                description: >-
                  The plan's title. It names a revision with its origin and pusher, a rollback, a
                  drift repair or a deletion.
                nullable: true
                type: string
              id:
                description: The plan's id.
                type: string
              message:
                description: Why the plan failed or was rejected.
                nullable: true
                type: string
              origin:
                description: The chart or the source that the revision was made from.
                nullable: true
                type: string
              part:
                description: >-
                  Which part of the plan this record holds, starting at 0. Only part 0 has the
                  optional fields.
                format: int64
                type: integer
              pushMessage:
                description: The `--message` of the push.
                nullable: true
                type: string
              pushedBy:
                description: The user who pushed the revision, verified by the API server.
                nullable: true
                type: string
              rejectedBy:
                description: The user who rejected the plan, verified by the API server.
                nullable: true
                type: string
              resource:
                description: The Chary resource that the plan is for.
                type: string
              revision:
                description: The revision's number. Inline manifests have none.
                format: int64
                nullable: true
                type: integer
              sha256:
                description: The SHA-256 checksum of the plan's id and all its parts.
                type: string
              since:
                description: When the plan entered its current state.
                nullable: true
                type: string
              state:
                description: The plan's state.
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
                description: A one-line summary of the plan.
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
