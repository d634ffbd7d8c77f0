- apiGroups: [chary.dev]
  resources: [apibindings]
  verbs: [get, list, watch, patch]
- apiGroups: [chary.dev]
  resources: [apibindings/status]
  verbs: [patch]
- apiGroups: [chary.dev]
  resources: [apibindings/finalizers]
  verbs: [update]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
# Kubeconfigs, renewed tokens, and related Secrets and ConfigMaps.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
{{- with .Values.sharedGroups }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [create, patch, delete]
# Finalizers and status of the bound objects.
- apiGroups: {{ toJson . }}
  resources: ["*"]
  verbs: [get, list, watch, patch]
{{- end }}
