{{- $parts := prepend .Values.controllers "base" }}
{{- if or (has "vault" $parts) (has "subscription" $parts) }}
{{- $parts = append $parts "connection" }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chary
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chary
  labels: {{- include "chary.labels" . | nindent 4 }}
rules:
{{- range $path, $_ := .Files.Glob "files/rbac/*.yaml" }}
{{- if has (base $path | trimSuffix ".yaml") $parts }}
{{ tpl ($.Files.Get $path) $ | trim }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chary
  labels: {{- include "chary.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chary}
subjects:
- {kind: ServiceAccount, name: chary, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chary
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
rules:
# RBAC cannot narrow `create` to a name.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [chary-keys]
  verbs: [get, update]
{{- with .Values.notify.secretName }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ quote . }}]
  verbs: [get]
{{- end }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [chary]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chary
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chary}
subjects:
- {kind: ServiceAccount, name: chary, namespace: {{ .Release.Namespace }}}
