- apiGroups: [chary.dev]
  resources: [objects, clusterobjects, bundles]
  verbs: [get, list, watch, patch]
- apiGroups: [chary.dev]
  resources: [objects/status, clusterobjects/status, bundles/status]
  verbs: [patch]
- apiGroups: [chary.dev]
  resources: [objects/finalizers, clusterobjects/finalizers]
  verbs: [update]
# `dependsOn` may name a resource of any kind.
- apiGroups: [chary.dev]
  resources: {{ include "chary.plurals" . }}
  verbs: [get, list, watch]
# Kubeconfigs, revisions and outputs.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, ocirepositories, buckets, externalartifacts]
  verbs: [get, list, watch]
# A claim that binds with its first Pod is not waited for.
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get]
{{- /* With no names, the rule would cover every ServiceAccount. */}}
{{- with .Values.serviceAccountNames }}
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: {{ toJson . }}
  verbs: [impersonate]
{{- end }}
