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
            description: The schema that is offered to one grant's consumer.
            properties:
              apiApproval:
                description: The CRD's annotation `api-approved.kubernetes.io`, if its group needs one.
                nullable: true
                type: string
              clusterScoped:
                description: The export's `clusterScoped`, if the kind is cluster-scoped.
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
                    description: The CRD's `names`, such as `kind` and `plural`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  scope:
                    description: "`Namespaced` or `Cluster`."
                    type: string
                  versions:
                    description: The CRD's `versions`, each with its schema.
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
                description: >-
                  Additional `related` rules, as stored by Chary 0.1.0. Chary still reads this
                  field, but no longer writes it.
                items:
                  properties:
                    crds:
                      description: The CRDs that this rule applies to. The default is all of the export's CRDs.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 64
                      type: array
                    direction:
                      description: |-
                        `Down`, the default, copies from the provider to consumers that set `acceptRelated`. `Up` copies from the
                        consumer to the provider, while the Secret or ConfigMap has the label `chary.dev/share` set to the binding's
                        name.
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
                      description: >-
                        The Secret's or ConfigMap's name. `{name}` stands for the object's name, as in
                        `{name}-tls`.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                    namePath:
                      description: |-
                        The path of the object's field that holds the Secret's or ConfigMap's name, such as `status.secretName`. The
                        wildcards `*`, `[*]` and `**` are allowed. Set either `namePath` or `name`.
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
                    description: Annotation keys. `*` matches any text.
                    items:
                      maxLength: 317
                      pattern: ^[A-Za-z0-9*._/-]+$
                      type: string
                    maxItems: 64
                    type: array
                  labels:
                    description: Label keys. `*` matches any text.
                    items:
                      maxLength: 317
                      pattern: ^[A-Za-z0-9*._/-]+$
                      type: string
                    maxItems: 64
                    type: array
                type: object
              related:
                description: The export's `related` rules that apply to this CRD.
                items:
                  properties:
                    crds:
                      description: The CRDs that this rule applies to. The default is all of the export's CRDs.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 64
                      type: array
                    direction:
                      description: |-
                        `Down`, the default, copies from the provider to consumers that set `acceptRelated`. `Up` copies from the
                        consumer to the provider, while the Secret or ConfigMap has the label `chary.dev/share` set to the binding's
                        name.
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
                      description: >-
                        The Secret's or ConfigMap's name. `{name}` stands for the object's name, as in
                        `{name}-tls`.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                    namePath:
                      description: |-
                        The path of the object's field that holds the Secret's or ConfigMap's name, such as `status.secretName`. The
                        wildcards `*`, `[*]` and `**` are allowed. Set either `namePath` or `name`.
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
