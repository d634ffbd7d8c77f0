image:
  # No image is published: `cargo xtask image --push` puts one in your own registry.
  repository: chary
  # Default: the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One replica works at a time. The others serve the webhook, and stand by.
replicas: 2

# What runs. The operator's ClusterRole holds the rights of these alone.
controllers: [object, exposure, vault, subscription, provider, binding]

# The only ServiceAccount names, in any namespace, that Objects may act as.
serviceAccountNames: [chary-manager, chary-observer]

# The API groups whose CRDs this cluster exports or binds.
sharedGroups: []

# Treats every resource as if its mode were Observe, as for a trial restore.
observeOnly: false

# Lets the kubeconfig of a ClusterObject name an exec plugin, which then runs in the operator's Pod.
allowKubeconfigExec: false

clusterDomain: cluster.local

# How often exported CRDs are compared with their BoundSchemas. Default: the operator's own.
schemaSyncInterval: ""

log:
  # text or json
  format: json
  # A RUST_LOG filter.
  level: info

crds:
  # Installed and upgraded with the release, and kept when it is uninstalled.
  install: true

policies:
  # ServiceAccounts named chary-observer can make dry runs only.
  dryRunOnly: true
  # Setting chary.dev/approve takes the RBAC verb `approve`.
  approveVerb: true

# An approver can change nothing but the approval, and weakening `approval: Required` takes the verb `approve`.
separateDuties: false

# Refuses a duplicate Vault prefix early. It runs only with the vault controller.
webhook:
  enabled: true
  # Also refuses a KongVault whose prefix is taken in its ingress class, whoever makes it.
  kongVaults: true
  port: 9443
  # Ignore or Fail
  failurePolicy: Ignore
  # A kubernetes.io/tls Secret to serve with. Default: the operator makes its own certificate.
  certificateSecret: ""
  # That Secret's certificate authority as PEM, unless an annotation has it injected.
  caBundle: ""
  # For the ValidatingWebhookConfiguration, such as cert-manager.io/inject-ca-from.
  annotations: {}

metrics:
  port: 8080
  # These two need the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    labels: {}
  alerts:
    enabled: false
    labels: {}
    driftFor: 1h
    conflictFor: 10m
    failingFor: 15m

flux:
  # Let the operator download from source-controller, which Flux's default NetworkPolicy forbids.
  networkPolicy: false
  namespace: flux-system

notify:
  # A Secret in the release's namespace with the `url` of a webhook, and optionally a `signingKey`.
  secretName: ""

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# It names no uid, so that a platform may assign one. The image's own is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
