apiVersion: v1
kind: Namespace
metadata:
  labels:
    chary.dev/grant: pallets
    kubernetes.io/metadata.name: chary-pallets-9109c0adb9
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:labels":
          "f:chary.dev/grant": {}
        "f:ownerReferences":
          "k:{\"uid\":\"9aecc478-e2a2-41ce-aedd-dc7743019ead\"}": {}
    manager: chary/apigrant/pallets
    operation: Apply
    time: "2026-12-25T11:45:40Z"
  name: chary-pallets-9109c0adb9
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: estate
  name: estate
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: chary.dev/v1alpha1
kind: APIBinding
metadata:
  annotations:
    example.com/expect: Ready
  finalizers:
  - chary.dev/finalizer
  name: parcels
spec:
  acceptRelated: false
  approval: Automatic
  autoApprove:
  - safe
  groups:
  - example.com
  kubeconfigSecretRef:
    key: kubeconfig
    name: provider
    namespace: estate
  mode: Manage
status:
  apis:
  - crd: parcels.example.com
    shares: Objects
    version: v1alpha1
  claims:
  - CustomResourceDefinition.apiextensions.k8s.io parcels.example.com @ local
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:41Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:45:41Z"
    message: 0 synced
    observedGeneration: 1
    reason: Synced
    status: "True"
    type: ObjectsSynced
  inventory:
  - apiVersion: apiextensions.k8s.io/v1
    id: 0424534b-eccd-41fb-808a-3334b234fea6
    kind: CustomResourceDefinition
    name: parcels.example.com
    place: local
    state: Created
  objects:
    held: 0
    notGranted: 0
    orphaned: 0
    pending: 0
    refused: 0
    synced: 0
  observedGeneration: 1
  outputs:
  - Secret/estate/parcels-token-be1d425138
  provider: b5544eac-3aeb-46cb-99e1-9fd8b30d5dac/t-xmyzinvr
---
apiVersion: chary.dev/v1alpha1
kind: APIExport
metadata:
  annotations:
    example.com/expect: Ready
  name: pallets
spec:
  crds:
  - pallets.example.com
  schemaUpdatePolicy: Never
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  observedGeneration: 1
---
apiVersion: chary.dev/v1alpha1
kind: APIGrant
metadata:
  annotations:
    example.com/expect: Ready
  finalizers:
  - chary.dev/finalizer
  name: pallets
spec:
  exportRef:
    name: pallets
  namespaces:
  - shop
  schemaUpdatePolicy: Never
status:
  claims:
  - BoundSchema.chary.dev chary-pallets-9109c0adb9/pallets.example.com @ local
  - ConfigMap chary-pallets-9109c0adb9/chary-consumer @ local
  - Lease.coordination.k8s.io chary-pallets-9109c0adb9/chary-consumer @ local
  - Namespace chary-pallets-9109c0adb9 @ local
  - Namespace chary-pallets-shop-e12448faad @ local
  - Role.rbac.authorization.k8s.io chary-pallets-9109c0adb9/chary-consumer @ local
  - >-
    Role.rbac.authorization.k8s.io chary-pallets-shop-e12448faad/chary-consumer @
    local
  - >-
    RoleBinding.rbac.authorization.k8s.io chary-pallets-9109c0adb9/chary-consumer @
    local
  - >-
    RoleBinding.rbac.authorization.k8s.io
    chary-pallets-shop-e12448faad/chary-consumer @ local
  - ServiceAccount chary-pallets-9109c0adb9/chary-consumer @ local
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:41Z"
    message: ""
    observedGeneration: 2
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:41Z"
    message: An update would change nothing.
    observedGeneration: 2
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:45:41Z"
    message: no consumer has synced with this grant yet
    observedGeneration: 2
    reason: NeverSeen
    status: "False"
    type: ConsumerConnected
  inventory:
  - apiVersion: v1
    id: 9f2425f1-ee2f-48ec-8c3d-e6ed786212c1
    kind: Namespace
    name: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: v1
    id: 6400478e-d89d-43eb-affd-7524a8991b41
    kind: ServiceAccount
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: coordination.k8s.io/v1
    id: 05ea05de-a84a-439a-be88-86947eb4a223
    kind: Lease
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: e6183eeb-bb9e-4ce3-9ac0-c4a8367bf8a8
    kind: Role
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: chary.dev/v1alpha1
    id: 82224c24-27de-4f58-b7f7-60d108d70e0e
    kind: BoundSchema
    name: pallets.example.com
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: v1
    id: 99230294-28a7-43a7-9218-a7be40874e24
    kind: Namespace
    name: chary-pallets-shop-e12448faad
    place: local
    state: Created
  - apiVersion: v1
    id: 7bb755b0-624d-4bf8-a063-b6b9034d2451
    kind: ConfigMap
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: 7894ee46-b735-4fcb-a655-0cf6ce36ae69
    kind: RoleBinding
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: adcacbf4-879f-40ea-a8e2-d8ac9df02120
    kind: Role
    name: chary-consumer
    namespace: chary-pallets-shop-e12448faad
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: ff43cc6b-0c34-4e28-aa72-c8fd966bc344
    kind: RoleBinding
    name: chary-consumer
    namespace: chary-pallets-shop-e12448faad
    place: local
    state: Created
  namespace: chary-pallets-9109c0adb9
  namespaces:
    shop: chary-pallets-shop-e12448faad
  observedGeneration: 2
---
apiVersion: chary.dev/v1alpha1
kind: BoundSchema
metadata:
  annotations:
    chary.dev/source-spec-hash: eddf4480c277659910e43dd5440c92a5f50c604af65a88d60b2ba435869dfa3b
  labels:
    chary.dev/grant: pallets
  managedFields:
  - apiVersion: chary.dev/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          "f:chary.dev/source-spec-hash": {}
        "f:labels":
          "f:chary.dev/grant": {}
        "f:ownerReferences":
          "k:{\"uid\":\"9aecc478-e2a2-41ce-aedd-dc7743019ead\"}": {}
      "f:spec": {}
    manager: chary/apigrant/pallets
    operation: Apply
    time: "2026-12-25T11:45:40Z"
  name: pallets.example.com
  namespace: chary-pallets-9109c0adb9
spec:
  crd:
    group: example.com
    names:
      kind: Pallet
      listKind: PalletList
      plural: pallets
      singular: pallet
    scope: Namespaced
    versions:
    - name: v1alpha1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: chary.dev/v1alpha1
kind: ClusterObject
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-cluster-a
spec:
  approval: Automatic
  homeNamespace: estate
  interval: 24h
  manifest:
    apiVersion: v1
    data:
      mark: r0
    kind: ConfigMap
    metadata:
      name: m-cluster-a
  mode: Manage
  propagationPolicy: Background
  serviceAccountName: chary-manager
status:
  claims:
  - ConfigMap estate/m-cluster-a @ local
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  inventory:
  - apiVersion: v1
    id: e72def39-cbe9-41a6-8444-b61c8d26234a
    kind: ConfigMap
    name: m-cluster-a
    namespace: estate
    place: local
    state: Created
  observedGeneration: 1
---
apiVersion: chary.dev/v1alpha1
kind: Exposure
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-exposure-a
  namespace: estate
spec:
  approval: Automatic
  configMapName: m-exposure-a
  gateway:
    hostname: m-exposure-a.example.com
    labels:
      mark: r0
    parentRef:
      name: edge
    path: /
    stripPath: false
  interval: 24h
  mode: Manage
  networkPolicy:
    allowGatewayNamespace: true
    from:
    - podSelector:
        matchLabels:
          mark: r0
  publicEndpoint: https://example.com/r0
  service:
    name: api
    port: 5000
status:
  claims:
  - HTTPRoute.gateway.networking.k8s.io estate/m-exposure-a @ local
  - NetworkPolicy.networking.k8s.io estate/m-exposure-a @ local
  - the address m-exposure-a.example.com/ @ Gateway estate/edge
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: "no controller serves Gateway estate/edge, as its GatewayClass none does not exist: create it"
    observedGeneration: 1
    reason: GatewayClassNotFound
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: "no controller serves Gateway estate/edge, as its GatewayClass none does not exist: create it"
    observedGeneration: 1
    reason: GatewayClassNotFound
    status: "True"
    type: Reconciling
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: "no controller serves Gateway estate/edge, as its GatewayClass none does not exist: create it"
    observedGeneration: 1
    reason: GatewayClassNotFound
    status: "False"
    type: HTTPRouteReady
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: the NetworkPolicy is in place
    observedGeneration: 1
    reason: InPlace
    status: "True"
    type: NetworkPolicyReady
  endpoint: http://m-exposure-a.example.com
  internalEndpoint: http://api.estate.svc.cluster.local:5000
  inventory:
  - apiVersion: gateway.networking.k8s.io/v1
    id: ea23c87b-4721-4d1a-954b-da311ba58561
    kind: HTTPRoute
    name: m-exposure-a
    namespace: estate
    place: local
    state: Created
  - apiVersion: networking.k8s.io/v1
    id: ca2d186b-3fdf-4800-a6f9-6041f70b3153
    kind: NetworkPolicy
    name: m-exposure-a
    namespace: estate
    place: local
    state: Created
  observedGeneration: 1
  outputs:
  - ConfigMap/estate/m-exposure-a
  publicEndpoint: https://example.com/r0
---
apiVersion: chary.dev/v1alpha1
kind: GatewayConnection
metadata:
  annotations:
    example.com/expect: Ready
  finalizers:
  - chary.dev/finalizer
  name: kong
spec:
  adoption: RequireApproval
  allowedNamespaces:
    from: None
  credentialsSecretRef:
    name: kong
    namespace: estate
  ownerId: estate
  type: Kong
  url: http://127.0.0.1:52237
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  observedGeneration: 1
  version: "3.10.0"
---
apiVersion: chary.dev/v1alpha1
kind: GatewayConnection
metadata:
  annotations:
    example.com/expect: Ready
  finalizers:
  - chary.dev/finalizer
  name: newer
spec:
  adoption: RequireApproval
  allowedNamespaces:
    from: All
  credentialsSecretRef:
    name: wso2
    namespace: estate
  ownerId: estate
  type: WSO2
  url: http://127.0.0.1:39543
status:
  basePath: /api/management/v1
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  observedGeneration: 1
  version: later than v1.2
---
apiVersion: chary.dev/v1alpha1
kind: GatewayConnection
metadata:
  annotations:
    example.com/expect: Ready
  finalizers:
  - chary.dev/finalizer
  name: older
spec:
  adoption: RequireApproval
  allowedNamespaces:
    from: All
  credentialsSecretRef:
    name: wso2
    namespace: estate
  ownerId: estate
  type: WSO2
  url: http://127.0.0.1:60647
status:
  basePath: /api/management/v1
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: >-
      It picks each subscription's id itself, so externalRefId can only name one that
      exists. It cannot change a subscription's plan or token. It cannot remove a
      plan's throttle limit or expiry time.
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  limitations:
  - >-
    It picks each subscription's id itself, so externalRefId can only name one that
    exists.
  - It cannot change a subscription's plan or token.
  - It cannot remove a plan's throttle limit or expiry time.
  observedGeneration: 1
  version: v1.2 or earlier
---
apiVersion: chary.dev/v1alpha1
kind: Object
metadata:
  annotations:
    example.com/expect: Stalled=True/ApprovalRequired
  finalizers:
  - chary.dev/finalizer
  name: foreign
  namespace: estate
spec:
  approval: Automatic
  manifest:
    apiVersion: v1
    data:
      owner: chary
    kind: ConfigMap
  mode: Manage
  propagationPolicy: Background
  serviceAccountName: chary-manager
status:
  claims:
  - ConfigMap estate/foreign @ local
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: "ConfigMap estate/foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve object/foreign -n estate`, or the annotation chary.dev/approve: \"603bc8e7c8252662\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: "ConfigMap estate/foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve object/foreign -n estate`, or the annotation chary.dev/approve: \"603bc8e7c8252662\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: |-
      ~ data.owner: "someone else" -> "chary" (owned by testbed)
      Approve it with `chary approve object/foreign -n estate`, or the annotation chary.dev/approve: "603bc8e7c8252662".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  observedGeneration: 1
  plan:
    id: 603bc8e7c8252662
    resources:
    - action: update
      adopt: true
      apiVersion: v1
      changes:
      - after: chary
        before: someone else
        op: replace
        owners:
        - testbed
        path: data.owner
      kind: ConfigMap
      name: foreign
      namespace: estate
---
apiVersion: chary.dev/v1alpha1
kind: Object
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-config-a
  namespace: estate
spec:
  approval: Automatic
  interval: 24h
  manifest:
    apiVersion: v1
    data:
      mark: r0
    kind: ConfigMap
    metadata:
      name: m-config-a
  mode: Manage
  propagationPolicy: Background
  serviceAccountName: chary-manager
status:
  claims:
  - ConfigMap estate/m-config-a @ local
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  inventory:
  - apiVersion: v1
    id: 11302799-991f-4601-86ad-01235f11f8eb
    kind: ConfigMap
    name: m-config-a
    namespace: estate
    place: local
    state: Created
  observedGeneration: 1
---
apiVersion: chary.dev/v1alpha1
kind: Object
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-secret-a
  namespace: estate
spec:
  approval: Automatic
  interval: 24h
  manifest:
    apiVersion: v1
    kind: Secret
    stringData:
      mark: r0
  mode: Manage
  outputs:
    secretName: m-secret-a-out
    values:
      mark: data.mark
  propagationPolicy: Background
  serviceAccountName: chary-manager
  valuesFrom:
  - source:
      apiVersion: v1
      kind: Secret
      name: tokens
      path: data.m-secret-a
    to: stringData.password
status:
  claims:
  - Secret estate/m-secret-a @ local
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  inventory:
  - apiVersion: v1
    id: 90046e47-eab4-4bf5-98c5-bb955414acea
    kind: Secret
    name: m-secret-a
    namespace: estate
    place: local
    state: Created
  observedGeneration: 1
  outputs:
  - Secret/estate/m-secret-a-out
---
apiVersion: chary.dev/v1alpha1
kind: Object
metadata:
  annotations:
    example.com/expect: UpToDate=False/UpdateRestricted
  name: observed
  namespace: estate
spec:
  approval: Automatic
  manifest:
    apiVersion: v1
    data:
      owner: chary
    kind: ConfigMap
  mode: Observe
  propagationPolicy: Background
  serviceAccountName: chary-observer
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: |-
      ~ data.owner: "someone else" -> "chary" (owned by testbed)
      Held back by mode Observe: to apply it, set spec.mode to Manage. Approve it with `chary approve object/observed -n estate`, or the annotation chary.dev/approve: "cf8830feb3d62b7f".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  observedGeneration: 1
  plan:
    id: cf8830feb3d62b7f
    resources:
    - action: update
      adopt: true
      apiVersion: v1
      changes:
      - after: chary
        before: someone else
        op: replace
        owners:
        - testbed
        path: data.owner
      kind: ConfigMap
      name: observed
      namespace: estate
---
apiVersion: chary.dev/v1alpha1
kind: Subscription
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-newer-sub-a
  namespace: estate
spec:
  apiId: orders
  applicationId: m-newer-sub-a
  approval: Automatic
  connectionRef:
    name: newer
  interval: 24h
  mode: Manage
  planRef:
    name: gold-newer
  status: ACTIVE
  subscriptionToken:
    valueFrom:
      key: m-newer-sub-a
      name: tokens
status:
  claims:
  - subscription id 33ca9f40-160b-5234-939a-10c1a3d174dc @ http://127.0.0.1:39543
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: The gateway took this token from Chary.
    observedGeneration: 1
    reason: Applied
    status: "True"
    type: TokenApplied
  id: 33ca9f40-160b-5234-939a-10c1a3d174dc
  inventory:
  - apiVersion: wso2
    id: 33ca9f40-160b-5234-939a-10c1a3d174dc
    kind: Subscription
    memo:
      appliedAt: "2026-12-25T11:45:42.260795Z"
      key: ee7b69148bab21eb
      token: 3f8f02322bb337f7
      updatedAt: "2026-12-25T11:45:42.260795Z"
    name: m-newer-sub-a
    state: Created
  observedGeneration: 1
  tokenAppliedAt: "2026-12-25T11:45:42Z"
---
apiVersion: chary.dev/v1alpha1
kind: Subscription
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-older-sub-a
  namespace: estate
spec:
  apiId: orders
  applicationId: m-older-sub-a
  approval: Automatic
  connectionRef:
    name: older
  interval: 24h
  mode: Manage
  planRef:
    name: gold-older
  status: ACTIVE
  subscriptionToken:
    valueFrom:
      key: m-older-sub-a
      name: tokens
status:
  claims:
  - subscription id 53d7d228-95a9-4ea6-a44c-f5a6620e1a08 @ http://127.0.0.1:60647
  - subscription id a931c016-35f7-50ec-b753-7284c8cd8888 @ http://127.0.0.1:60647
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: The gateway took this token from Chary.
    observedGeneration: 1
    reason: Applied
    status: "True"
    type: TokenApplied
  id: 53d7d228-95a9-4ea6-a44c-f5a6620e1a08
  inventory:
  - apiVersion: wso2
    id: 53d7d228-95a9-4ea6-a44c-f5a6620e1a08
    kind: Subscription
    memo:
      appliedAt: "2026-12-25T11:45:42.223334Z"
      key: ee7b69148bab21eb
      token: 68da148f614d802c
      updatedAt: "2026-12-25T11:45:42.223334Z"
    name: m-older-sub-a
    state: Created
  observedGeneration: 1
  tokenAppliedAt: "2026-12-25T11:45:42Z"
---
apiVersion: chary.dev/v1alpha1
kind: SubscriptionPlan
metadata:
  annotations:
    example.com/expect: Stalled=True/ApprovalRequired
  finalizers:
  - chary.dev/finalizer
  name: foreign
  namespace: estate
spec:
  approval: Automatic
  connectionRef:
    name: older
  mode: Manage
  planName: foreign
  status: ACTIVE
  stopOnQuotaReach: true
  throttleLimitCount: 1
  throttleLimitUnit: Min
status:
  claims:
  - subscription plan 00fbd5ef-4be1-4460-a805-7b17b4fa38cb @ http://127.0.0.1:60647
  - subscription plan name foreign @ http://127.0.0.1:60647
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: "SubscriptionPlan foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve subscriptionplan/foreign -n estate`, or the annotation chary.dev/approve: \"12d3f202b4b8e61d\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: "SubscriptionPlan foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve subscriptionplan/foreign -n estate`, or the annotation chary.dev/approve: \"12d3f202b4b8e61d\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: |-
      + throttleLimitCount: 1
      + throttleLimitUnit: "Min"
      Approve it with `chary approve subscriptionplan/foreign -n estate`, or the annotation chary.dev/approve: "12d3f202b4b8e61d".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  id: 00fbd5ef-4be1-4460-a805-7b17b4fa38cb
  observedGeneration: 1
  plan:
    id: 12d3f202b4b8e61d
    resources:
    - action: update
      adopt: true
      apiVersion: wso2
      changes:
      - after: "1"
        op: add
        owners: []
        path: throttleLimitCount
      - after: Min
        op: add
        owners: []
        path: throttleLimitUnit
      kind: SubscriptionPlan
      name: foreign
---
apiVersion: chary.dev/v1alpha1
kind: SubscriptionPlan
metadata:
  annotations:
    example.com/expect: Ready
  finalizers:
  - chary.dev/finalizer
  name: gold-newer
  namespace: estate
spec:
  approval: Automatic
  connectionRef:
    name: newer
  mode: Manage
  planName: gold
  status: ACTIVE
  stopOnQuotaReach: true
status:
  claims:
  - subscription plan 5abce85d-5b35-4056-b237-6dfe508582c4 @ http://127.0.0.1:39543
  - subscription plan name gold @ http://127.0.0.1:39543
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: 5abce85d-5b35-4056-b237-6dfe508582c4
  inventory:
  - apiVersion: wso2
    id: 5abce85d-5b35-4056-b237-6dfe508582c4
    kind: SubscriptionPlan
    name: gold-newer
    state: Created
  observedGeneration: 1
---
apiVersion: chary.dev/v1alpha1
kind: SubscriptionPlan
metadata:
  annotations:
    example.com/expect: Ready
  finalizers:
  - chary.dev/finalizer
  name: gold-older
  namespace: estate
spec:
  approval: Automatic
  connectionRef:
    name: older
  mode: Manage
  planName: gold
  status: ACTIVE
  stopOnQuotaReach: true
status:
  claims:
  - subscription plan 3045b9f8-0191-4d58-843c-65b82b07e87e @ http://127.0.0.1:60647
  - subscription plan name gold @ http://127.0.0.1:60647
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: 3045b9f8-0191-4d58-843c-65b82b07e87e
  inventory:
  - apiVersion: wso2
    id: 3045b9f8-0191-4d58-843c-65b82b07e87e
    kind: SubscriptionPlan
    name: gold-older
    state: Created
  observedGeneration: 1
---
apiVersion: chary.dev/v1alpha1
kind: SubscriptionPlan
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-newer-plan-a
  namespace: estate
spec:
  approval: Automatic
  billingPlan: r0
  connectionRef:
    name: newer
  interval: 24h
  mode: Manage
  planName: m-newer-plan-a
  status: ACTIVE
  stopOnQuotaReach: true
status:
  claims:
  - subscription plan d8c1d40a-88a2-49d2-9025-761875d3c894 @ http://127.0.0.1:39543
  - subscription plan name m-newer-plan-a @ http://127.0.0.1:39543
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: d8c1d40a-88a2-49d2-9025-761875d3c894
  inventory:
  - apiVersion: wso2
    id: d8c1d40a-88a2-49d2-9025-761875d3c894
    kind: SubscriptionPlan
    name: m-newer-plan-a
    state: Created
  observedGeneration: 1
---
apiVersion: chary.dev/v1alpha1
kind: SubscriptionPlan
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-older-plan-a
  namespace: estate
spec:
  approval: Automatic
  billingPlan: r0
  connectionRef:
    name: older
  interval: 24h
  mode: Manage
  planName: m-older-plan-a
  status: ACTIVE
  stopOnQuotaReach: true
status:
  claims:
  - subscription plan 7646d171-c7fe-4478-b088-00059ce8b2d7 @ http://127.0.0.1:60647
  - subscription plan name m-older-plan-a @ http://127.0.0.1:60647
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: 7646d171-c7fe-4478-b088-00059ce8b2d7
  inventory:
  - apiVersion: wso2
    id: 7646d171-c7fe-4478-b088-00059ce8b2d7
    kind: SubscriptionPlan
    name: m-older-plan-a
    state: Created
  observedGeneration: 1
---
apiVersion: chary.dev/v1alpha1
kind: Vault
metadata:
  annotations:
    example.com/expect: Stalled=True/ApprovalRequired
  finalizers:
  - chary.dev/finalizer
  name: foreign
spec:
  approval: Automatic
  backend: env
  config:
    prefix: CHARY_
  connectionRef:
    name: kong
  mode: Manage
status:
  claims:
  - vault prefix foreign @ http://127.0.0.1:52237
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: "Vault foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve vault/foreign`, or the annotation chary.dev/approve: \"85b7c18d42349fdf\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: "Vault foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve vault/foreign`, or the annotation chary.dev/approve: \"85b7c18d42349fdf\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-25T11:45:40Z"
    message: |-
      ~ config.prefix: "THEIRS_" -> "CHARY_"
      Approve it with `chary approve vault/foreign`, or the annotation chary.dev/approve: "85b7c18d42349fdf".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  observedGeneration: 1
  plan:
    id: 85b7c18d42349fdf
    resources:
    - action: update
      adopt: true
      apiVersion: kong
      changes:
      - after: CHARY_
        before: THEIRS_
        op: replace
        owners: []
        path: config.prefix
      kind: Vault
      name: foreign
  prefix: foreign
---
apiVersion: chary.dev/v1alpha1
kind: Vault
metadata:
  annotations:
    example.com/revision: "0"
  finalizers:
  - chary.dev/finalizer
  name: m-store-a
spec:
  approval: Automatic
  backend: env
  connectionRef:
    name: kong
  description: r0
  interval: 24h
  mode: Manage
  prefix: m-store-a
status:
  claims:
  - vault prefix m-store-a @ http://127.0.0.1:52237
  conditions:
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:45:42Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: e15baec6-944e-543f-a0e8-c71ac2ddc652
  inventory:
  - apiVersion: kong
    id: e15baec6-944e-543f-a0e8-c71ac2ddc652
    kind: Vault
    name: m-store-a
    state: Created
  observedGeneration: 1
  prefix: m-store-a
---
apiVersion: v1
data:
  mark: r0
kind: ConfigMap
metadata:
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:data":
        "f:mark": {}
    manager: chary/object/estate/m-config-a
    operation: Apply
    time: "2026-12-25T11:45:42Z"
  name: m-config-a
  namespace: estate
