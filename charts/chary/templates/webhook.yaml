{{- if include "chary.webhook" . }}
apiVersion: v1
kind: Service
metadata:
  name: chary-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  selector: {{- include "chary.selector" . | nindent 4 }}
  ports:
  - {name: webhook, port: {{ .Values.webhook.port }}, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: chary
  labels: {{- include "chary.labels" . | nindent 4 }}
  {{- with .Values.webhook.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
- name: vaults.chary.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 5
  failurePolicy: {{ .Values.webhook.failurePolicy }}
  clientConfig:
    service: {namespace: {{ .Release.Namespace }}, name: chary-webhook, port: {{ .Values.webhook.port }}, path: /vaults}
    {{- if and .Values.webhook.certificateSecret .Values.webhook.caBundle }}
    caBundle: {{ b64enc .Values.webhook.caBundle }}
    {{- end }}
  rules:
  - {apiGroups: [chary.dev], apiVersions: [v1alpha1], resources: [vaults], operations: [CREATE, UPDATE], scope: Cluster}
  # So that even under `Fail`, a webhook that is down blocks no repair and no deletion.
  matchConditions:
  - name: adds-a-claim
    expression: object.spec.mode != 'Observe' && (oldObject == null || oldObject.spec.mode == 'Observe')
{{- if .Values.webhook.kongVaults }}
- name: kongvaults.chary.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 5
  failurePolicy: {{ .Values.webhook.failurePolicy }}
  clientConfig:
    service: {namespace: {{ .Release.Namespace }}, name: chary-webhook, port: {{ .Values.webhook.port }}, path: /kongvaults}
    {{- if and .Values.webhook.certificateSecret .Values.webhook.caBundle }}
    caBundle: {{ b64enc .Values.webhook.caBundle }}
    {{- end }}
  rules:
  - {apiGroups: [configuration.konghq.com], apiVersions: [v1alpha1], resources: [kongvaults], operations: [CREATE, UPDATE], scope: Cluster}
  # Its prefix is immutable, so no other edit can make a duplicate.
  matchConditions:
  - name: enters-a-class
    expression: >-
      oldObject == null ||
      object.spec.?controlPlaneRef.?type.orValue('kic') != oldObject.spec.?controlPlaneRef.?type.orValue('kic') ||
      object.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue('') !=
      oldObject.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue('')
{{- end }}
{{- if not .Values.webhook.certificateSecret }}
---
# The operator makes its own certificate, and has the API server trust it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chary-webhook
  labels: {{- include "chary.labels" . | nindent 4 }}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [chary]
  verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chary-webhook
  labels: {{- include "chary.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chary-webhook}
subjects:
- {kind: ServiceAccount, name: chary, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chary-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [chary-webhook-certificate]
  verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chary-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chary-webhook}
subjects:
- {kind: ServiceAccount, name: chary, namespace: {{ .Release.Namespace }}}
{{- end }}
{{- end }}
