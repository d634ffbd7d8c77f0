# Written by `cargo xtask generate` from crates/chary-api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boundschemas.chary.dev
spec:
  group: chary.dev
  names:
    categories:
    - chary
    kind: BoundSchema
    plural: boundschemas
    shortNames:
    - chschema
    singular: boundschema
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.crd.names.kind
      name: Kind
      type: string
    - jsonPath: .spec.crd.scope
      name: Scope
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One grant's copy of an exported CRD. Chary writes it, in the grant's namespace.
        properties:
          spec:
            description: The schema, as one grant's consumer gets it.
            properties:
              apiApproval:
                description: The CRD's annotation `api-approved.kubernetes.io`, if its group needs one.
                nullable: true
                type: string
              clusterScoped:
                description: The export's `clusterScoped`, if the kind is.
                enum:
                - SchemaOnly
                - Prefixed
                type: string
              crd:
                description: The CRD's `spec`, without `conversion`.
                properties:
                  group:
                    description: The API group.
                    type: string
                  names:
                    description: "As in a CRD: `kind`, `plural` and the rest."
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  scope:
                    description: "`Namespaced` or `Cluster`."
                    type: string
                  versions:
                    description: As in a CRD, each with its schema.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                required:
                - group
                - names
                - scope
                - versions
                type: object
              extraRelated:
                description: More of them, as 0.1.0 stored them. It is read, and no longer written.
                items:
                  properties:
                    crds:
                      description: The CRDs whose objects it is for. The default is all of the export's.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 64
                      type: array
                    direction:
                      description: |-
                        `Down`, the default, copies the provider's to consumers that accept them. `Up` copies the consumer's to
                        the provider, while it has the label `chary.dev/share` with the binding's name.
                      enum:
                      - Down
                      - Up
                      type: string
                    kind:
                      description: "`Secret` or `ConfigMap`."
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: The name itself, in which `{name}` stands for the object's, as in `{name}-tls`.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                    namePath:
                      description: |-
                        The field of the object that holds the name, such as `status.secretName`. It may have the wildcards `*`,
                        `[*]` and `**`. Give this or `name`.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - kind
                  type: object
                type: array
              metadata:
                description: The export's `metadata`.
                properties:
                  annotations:
                    description: Keys of annotations, in which `*` stands for any text.
                    items:
                      maxLength: 317
                      pattern: ^[A-Za-z0-9*._/-]+$
                      type: string
                    maxItems: 64
                    type: array
                  labels:
                    description: Keys of labels, in which `*` stands for any text.
                    items:
                      maxLength: 317
                      pattern: ^[A-Za-z0-9*._/-]+$
                      type: string
                    maxItems: 64
                    type: array
                type: object
              related:
                description: >-
                  Those of the export's `related` that come down by a `namePath` without
                  wildcards.
                items:
                  properties:
                    crds:
                      description: The CRDs whose objects it is for. The default is all of the export's.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 64
                      type: array
                    direction:
                      description: |-
                        `Down`, the default, copies the provider's to consumers that accept them. `Up` copies the consumer's to
                        the provider, while it has the label `chary.dev/share` with the binding's name.
                      enum:
                      - Down
                      - Up
                      type: string
                    kind:
                      description: "`Secret` or `ConfigMap`."
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: The name itself, in which `{name}` stands for the object's, as in `{name}-tls`.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                    namePath:
                      description: |-
                        The field of the object that holds the name, such as `status.secretName`. It may have the wildcards `*`,
                        `[*]` and `**`. Give this or `name`.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - kind
                  type: object
                type: array
            required:
            - crd
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: BoundSchema
        type: object
    served: true
    storage: true
