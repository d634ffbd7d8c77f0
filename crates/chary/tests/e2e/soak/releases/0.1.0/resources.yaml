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
          "k:{\"uid\":\"1471eb98-f414-47c5-9f84-468355d69e90\"}": {}
    manager: chary/apigrant/pallets
    operation: Apply
    time: "2026-12-25T11:59:08Z"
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
  - lastTransitionTime: "2026-12-25T11:59:09Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:59:09Z"
    message: 0 synced
    observedGeneration: 1
    reason: Synced
    status: "True"
    type: ObjectsSynced
  inventory:
  - apiVersion: apiextensions.k8s.io/v1
    id: 4b0c6364-4460-4e7c-b48e-d48f79637eb6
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
  provider: caf59e9b-3970-4a27-bc91-125d678dc06e/t-wsehpbdy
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
  - lastTransitionTime: "2026-12-25T11:59:07Z"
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
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 2
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 2
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:59:09Z"
    message: no consumer has synced with this grant yet
    observedGeneration: 2
    reason: NeverSeen
    status: "False"
    type: ConsumerConnected
  inventory:
  - apiVersion: v1
    id: ed010828-f010-4aa6-93fb-7e689b05eeef
    kind: Namespace
    name: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: v1
    id: 80dd5c16-6c00-4676-b085-64c2bbb00622
    kind: ServiceAccount
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: coordination.k8s.io/v1
    id: 1c311522-efec-4059-be50-b0096d3e2c6d
    kind: Lease
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: b078fc18-e3e5-4dc8-b490-7a66308f1822
    kind: Role
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: chary.dev/v1alpha1
    id: ba14c198-3e38-4327-805b-0d15e2f8a739
    kind: BoundSchema
    name: pallets.example.com
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: v1
    id: e419b851-9f97-4253-9147-6f748d089a5d
    kind: Namespace
    name: chary-pallets-shop-e12448faad
    place: local
    state: Created
  - apiVersion: v1
    id: 06531b80-a255-4fc3-9915-b3a2ec1d65c1
    kind: ConfigMap
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: 31264c1c-028c-49c7-b0e3-c0727940c16b
    kind: RoleBinding
    name: chary-consumer
    namespace: chary-pallets-9109c0adb9
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: 32693893-bcb0-4324-9979-152e65b256e4
    kind: Role
    name: chary-consumer
    namespace: chary-pallets-shop-e12448faad
    place: local
    state: Created
  - apiVersion: rbac.authorization.k8s.io/v1
    id: 848f3c77-660d-4834-a984-d1bf1e1d2e9d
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
          "k:{\"uid\":\"1471eb98-f414-47c5-9f84-468355d69e90\"}": {}
      "f:spec": {}
    manager: chary/apigrant/pallets
    operation: Apply
    time: "2026-12-25T11:59:08Z"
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
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  inventory:
  - apiVersion: v1
    id: bd845ce0-b615-42eb-8c21-1414ad6e8a61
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
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: "no controller serves Gateway estate/edge, as its GatewayClass none does not exist: create it"
    observedGeneration: 1
    reason: GatewayClassNotFound
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: "no controller serves Gateway estate/edge, as its GatewayClass none does not exist: create it"
    observedGeneration: 1
    reason: GatewayClassNotFound
    status: "True"
    type: Reconciling
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: "no controller serves Gateway estate/edge, as its GatewayClass none does not exist: create it"
    observedGeneration: 1
    reason: GatewayClassNotFound
    status: "False"
    type: HTTPRouteReady
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: the NetworkPolicy is in place
    observedGeneration: 1
    reason: InPlace
    status: "True"
    type: NetworkPolicyReady
  endpoint: http://m-exposure-a.example.com
  internalEndpoint: http://api.estate.svc.cluster.local:5000
  inventory:
  - apiVersion: gateway.networking.k8s.io/v1
    id: 257bf381-abc0-4f03-8d49-147da389b968
    kind: HTTPRoute
    name: m-exposure-a
    namespace: estate
    place: local
    state: Created
  - apiVersion: networking.k8s.io/v1
    id: b18f32c7-1ac0-418d-80fb-225d65907061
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
  url: http://127.0.0.1:48909
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:08Z"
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
  url: http://127.0.0.1:44301
status:
  basePath: /api/management/v1
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:08Z"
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
  url: http://127.0.0.1:41735
status:
  basePath: /api/management/v1
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:08Z"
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
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: "ConfigMap estate/foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve object/foreign -n estate`, or the annotation chary.dev/approve: \"d66444d0f37ae759\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: "ConfigMap estate/foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve object/foreign -n estate`, or the annotation chary.dev/approve: \"d66444d0f37ae759\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: |-
      ~ data.owner: "someone else" -> "chary" (owned by testbed)
      Approve it with `chary approve object/foreign -n estate`, or the annotation chary.dev/approve: "d66444d0f37ae759".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  observedGeneration: 1
  plan:
    id: d66444d0f37ae759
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
  - lastTransitionTime: "2026-12-25T11:59:09Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:09Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  inventory:
  - apiVersion: v1
    id: 882ec270-a943-4e87-8718-12e353be3ee2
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
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  inventory:
  - apiVersion: v1
    id: 5eb67c23-cbc4-47d8-85f2-d59df42a524b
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
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: |-
      ~ data.owner: "someone else" -> "chary" (owned by testbed)
      Held back by mode Observe: to apply it, set spec.mode to Manage. Approve it with `chary approve object/observed -n estate`, or the annotation chary.dev/approve: "414425e96b10c9f8".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  observedGeneration: 1
  plan:
    id: 414425e96b10c9f8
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
  - subscription id 33ca9f40-160b-5234-939a-10c1a3d174dc @ http://127.0.0.1:44301
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:59:10Z"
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
      appliedAt: "2026-12-25T11:59:10.303387Z"
      key: 47088c077fd9c72d
      token: f6190f2b4fcdb84b
      updatedAt: "2026-12-25T11:59:10.303387Z"
    name: m-newer-sub-a
    place: http://127.0.0.1:44301
    state: Created
  observedGeneration: 1
  tokenAppliedAt: "2026-12-25T11:59:10Z"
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
  - subscription id 3bf6edb1-a2a9-4b70-ab30-63a86b09fa32 @ http://127.0.0.1:41735
  - subscription id a931c016-35f7-50ec-b753-7284c8cd8888 @ http://127.0.0.1:41735
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: The gateway took this token from Chary.
    observedGeneration: 1
    reason: Applied
    status: "True"
    type: TokenApplied
  id: 3bf6edb1-a2a9-4b70-ab30-63a86b09fa32
  inventory:
  - apiVersion: wso2
    id: 3bf6edb1-a2a9-4b70-ab30-63a86b09fa32
    kind: Subscription
    memo:
      appliedAt: "2026-12-25T11:59:10.407077Z"
      key: 47088c077fd9c72d
      token: d144d3de7d14a3bb
      updatedAt: "2026-12-25T11:59:10.407077Z"
    name: m-older-sub-a
    place: http://127.0.0.1:41735
    state: Created
  observedGeneration: 1
  tokenAppliedAt: "2026-12-25T11:59:10Z"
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
  - subscription plan 9d0ece33-9511-434d-8305-a0c3e018ade4 @ http://127.0.0.1:41735
  - subscription plan name foreign @ http://127.0.0.1:41735
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: "SubscriptionPlan foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve subscriptionplan/foreign -n estate`, or the annotation chary.dev/approve: \"f25d1681ae44dc07\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: "SubscriptionPlan foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve subscriptionplan/foreign -n estate`, or the annotation chary.dev/approve: \"f25d1681ae44dc07\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: |-
      + throttleLimitCount: 1
      + throttleLimitUnit: "Min"
      Approve it with `chary approve subscriptionplan/foreign -n estate`, or the annotation chary.dev/approve: "f25d1681ae44dc07".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  id: 9d0ece33-9511-434d-8305-a0c3e018ade4
  observedGeneration: 1
  plan:
    id: f25d1681ae44dc07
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
  - subscription plan 635eb682-7c04-473b-ae35-1f93652c39cb @ http://127.0.0.1:44301
  - subscription plan name gold @ http://127.0.0.1:44301
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: 635eb682-7c04-473b-ae35-1f93652c39cb
  inventory:
  - apiVersion: wso2
    id: 635eb682-7c04-473b-ae35-1f93652c39cb
    kind: SubscriptionPlan
    name: gold-newer
    place: http://127.0.0.1:44301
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
  - subscription plan 070b6f96-6f93-4691-8b80-1488df668954 @ http://127.0.0.1:41735
  - subscription plan name gold @ http://127.0.0.1:41735
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: 070b6f96-6f93-4691-8b80-1488df668954
  inventory:
  - apiVersion: wso2
    id: 070b6f96-6f93-4691-8b80-1488df668954
    kind: SubscriptionPlan
    name: gold-older
    place: http://127.0.0.1:41735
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
  - subscription plan 6e2a274d-f89f-4214-a043-2df68c108b6f @ http://127.0.0.1:44301
  - subscription plan name m-newer-plan-a @ http://127.0.0.1:44301
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: 6e2a274d-f89f-4214-a043-2df68c108b6f
  inventory:
  - apiVersion: wso2
    id: 6e2a274d-f89f-4214-a043-2df68c108b6f
    kind: SubscriptionPlan
    name: m-newer-plan-a
    place: http://127.0.0.1:44301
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
  - subscription plan e600b3cb-475a-431c-9a95-20f0a8809eff @ http://127.0.0.1:41735
  - subscription plan name m-older-plan-a @ http://127.0.0.1:41735
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: An update would change nothing.
    observedGeneration: 1
    reason: ObserveMatched
    status: "True"
    type: UpToDate
  id: e600b3cb-475a-431c-9a95-20f0a8809eff
  inventory:
  - apiVersion: wso2
    id: e600b3cb-475a-431c-9a95-20f0a8809eff
    kind: SubscriptionPlan
    name: m-older-plan-a
    place: http://127.0.0.1:41735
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
  - vault prefix foreign @ http://127.0.0.1:48909
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: "Vault foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve vault/foreign`, or the annotation chary.dev/approve: \"dc0a0e445bd8a3a9\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: "Vault foreign: Approval is required: it exists already, and taking it over would change it. Approve it with `chary approve vault/foreign`, or the annotation chary.dev/approve: \"dc0a0e445bd8a3a9\"."
    observedGeneration: 1
    reason: ApprovalRequired
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-25T11:59:08Z"
    message: |-
      ~ config.prefix: "THEIRS_" -> "CHARY_"
      Approve it with `chary approve vault/foreign`, or the annotation chary.dev/approve: "dc0a0e445bd8a3a9".
    observedGeneration: 1
    reason: UpdateRestricted
    status: "False"
    type: UpToDate
  observedGeneration: 1
  plan:
    id: dc0a0e445bd8a3a9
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
  - vault prefix m-store-a @ http://127.0.0.1:48909
  conditions:
  - lastTransitionTime: "2026-12-25T11:59:10Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:59:10Z"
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
    place: http://127.0.0.1:48909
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
    time: "2026-12-25T11:59:09Z"
  name: m-config-a
  namespace: estate
