# On the provider: a CRD, the offer of it, and one consumer's right to that offer.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.example.com
spec:
  group: example.com
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Size, type: integer, jsonPath: .spec.size}
        - {name: Phase, type: string, jsonPath: .status.phase}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer, minimum: 1, maximum: 100}
                engine: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                phase: {type: string}
                secretName: {type: string}
---
apiVersion: chary.dev/v1alpha1
kind: APIExport
metadata:
  name: databases
spec:
  crds: [databases.example.com]
  schemaUpdatePolicy: Always
  related:
    - {kind: Secret, namePath: status.secretName}
---
apiVersion: chary.dev/v1alpha1
kind: APIGrant
metadata:
  name: shop
spec:
  exportRef: {name: databases}
  namespaces: [demo]
