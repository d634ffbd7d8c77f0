- apiGroups: [chary.dev]
  resources: [vaults]
  verbs: [get, list, watch, patch]
- apiGroups: [chary.dev]
  resources: [vaults/status]
  verbs: [patch]
# The targets of a connection of type KongIngressController.
- apiGroups: [configuration.konghq.com]
  resources: [kongvaults]
  verbs: [get, list, watch, create, patch, delete]
# The default class has the KongVaults that name none.
- apiGroups: [networking.k8s.io]
  resources: [ingressclasses]
  verbs: [list, watch]
# Kong's refusal of a KongVault is told only in an Event.
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
