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
              related:
                description: The export's `related`.
                items:
                  properties:
                    kind:
                      description: "`Secret` or `ConfigMap`."
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    namePath:
                      description: >-
                        The field of the provider's object that holds the name, such as
                        `status.secretName`.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - kind
                  - namePath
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
