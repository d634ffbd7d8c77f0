# A Kustomization for Chary's resources, in Flux 2.5 or later. Keep it in Git, where you keep your other ones.
# What waits for a person fails at once. In progress, it would hold one of Flux's few workers until the timeout.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps
  prune: true
  interval: 10m
  retryInterval: 1m
  wait: true
  healthCheckExprs:
  - apiVersion: chary.dev/v1alpha1
    kind: Bundle
    failed: &failed >-
      has(status.conditions) && status.conditions.exists(it, it.type == 'Stalled' && it.reason != 'ReconcilePaused')
    current: &current >-
      has(status.conditions) &&
      status.conditions.exists(it, it.type == 'Ready' && (it.status == 'True' || it.reason == 'ReconcilePaused'))
  - {apiVersion: chary.dev/v1alpha1, kind: APIBinding, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: APIExport, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: APIGrant, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: ClusterObject, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: Exposure, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: GatewayConnection, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: Object, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: Subscription, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: SubscriptionPlan, failed: *failed, current: *current}
  - {apiVersion: chary.dev/v1alpha1, kind: Vault, failed: *failed, current: *current}
