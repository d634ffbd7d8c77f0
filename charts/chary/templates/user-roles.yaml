{{- /* Roles for people. The chart binds none of them. */}}
{{- $read := list "get" "list" "watch" }}
{{- $roles := dict
  "viewer" $read
  "editor" (concat $read (list "create" "update" "patch" "delete"))
  "approver" (concat $read (list "patch" "approve")) }}
{{- range $name, $verbs := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chary-{{ $name }}
  labels: {{- include "chary.labels" $ | nindent 4 }}
rules:
- apiGroups: [chary.dev]
  resources: {{ include "chary.plurals" $ }}
  verbs: {{ toJson $verbs }}
- apiGroups: [chary.dev]
  resources: [planrecords, approvalpolicies]
  verbs: {{ toJson $read }}
{{- end }}
