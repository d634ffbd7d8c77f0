---
# `kubectl delete --cascade=orphan` leaves one trace, a finalizer, which the garbage collector removes within
# milliseconds. The operator would then take it for an ordinary delete, and delete the targets.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-orphan-deletes
  labels: {{- include "chary.labels" . | nindent 4 }}
  annotations:
    # Chary's resources outlive the release, and a later operator finishes their deletion.
    helm.sh/resource-policy: keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [chary.dev]
      apiVersions: ["*"]
      operations: [UPDATE]
      resources: ["*"]
  matchConditions:
  - name: is-orphaning
    expression: has(oldObject.metadata.deletionTimestamp) && 'orphan' in oldObject.metadata.?finalizers.orValue([])
  validations:
  - expression: >-
      'orphan' in object.metadata.?finalizers.orValue([]) ||
      !('chary.dev/finalizer' in object.metadata.?finalizers.orValue([]))
    reason: Forbidden
    message: the finalizer "orphan" stays until Chary has let go of the targets
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-orphan-deletes
  labels: {{- include "chary.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: chary-orphan-deletes
  validationActions: [Deny]
{{- if .Values.policies.dryRunOnly }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-dry-run-only
  labels: {{- include "chary.labels" . | nindent 4 }}
  annotations:
    # The observers' `patch` rights outlive the release, so what holds them back must too.
    helm.sh/resource-policy: keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      operations: ["*"]
      # With "*" alone, a write to /scale would pass.
      resources: ["*/*"]
  matchConditions:
  - name: is-observer
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:chary-observer$')
  validations:
  # No subresource at all: the dry run of a token request returns a working token.
  - expression: request.?dryRun.orValue(false) && request.?subResource.orValue('') == ''
    reason: Forbidden
    message: chary-observer may only make dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-dry-run-only
  labels: {{- include "chary.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: chary-dry-run-only
  validationActions: [Deny]
{{- end }}
{{- if .Values.policies.approveVerb }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-approve-verb
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [chary.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: ["*"]
  validations:
  # Anyone who may edit the resource may keep a decision, or withdraw an approval.
  - expression: >-
      ['chary.dev/approve', 'chary.dev/reject'].all(key, object.metadata.?annotations[?key].orValue('') in
      ['', oldObject == null ? '' : oldObject.metadata.?annotations[?key].orValue('')]) ||
      authorizer.requestResource.check('approve').allowed()
    reason: Forbidden
    messageExpression: >-
      'setting chary.dev/approve or chary.dev/reject takes the verb "approve" on ' + request.resource.resource +
      '.chary.dev, which the ClusterRole chary-approver grants'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-approve-verb
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  policyName: chary-approve-verb
  validationActions: [Deny]
{{- end }}
{{- if .Values.sharedGroups }}
---
# RBAC cannot narrow a right to names that begin in a certain way.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-sharing-limits
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [rbac.authorization.k8s.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [clusterroles, clusterrolebindings]
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [DELETE]
      resources: [namespaces]
  matchConditions:
  - name: is-operator
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:chary'
  validations:
  - expression: request.name.matches('^chary-.+-[0-9a-f]{10}$')
    reason: Forbidden
    message: the operator may write only the cluster roles, and delete only the namespaces, of its grants and bindings
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-sharing-limits
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  policyName: chary-sharing-limits
  validationActions: [Deny]
{{- end }}
{{- if and .Values.sharedGroups (has "provider" .Values.controllers) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-consumer-limits
  labels: {{- include "chary.labels" . | nindent 4 }}
  annotations:
    # The consumers' rights outlive the release, so what holds them back must too.
    helm.sh/resource-policy: keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE, DELETE]
      resources: [secrets, configmaps]
    - apiGroups: {{ toJson .Values.sharedGroups }}
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: ["*"]
      scope: Cluster
  matchConditions:
  - name: is-consumer
    expression: request.userInfo.username.matches('^system:serviceaccount:chary-[^:]+:chary-consumer$')
  validations:
  # Its role names each one, but the provider may have taken a name since. And only a copy is counted and offboarded.
  - expression: >-
      request.resource.group == '' ||
      [object, oldObject].all(it, it == null || it.metadata.?annotations[?'chary.dev/consumer-uid'].hasValue())
    reason: Forbidden
    message: outside its namespaces a consumer may write only copies of its own objects
  - expression: >-
      request.resource.group != '' ||
      [object, oldObject].all(it, it == null || it.metadata.?labels[?'chary.dev/from-consumer'].hasValue())
    reason: Forbidden
    message: a consumer may write only the Secrets and ConfigMaps that it has sent
  # Kubernetes would fill it with the token of any account in the namespace.
  - expression: request.resource.group != '' || object == null || object.?type.orValue('') != 'kubernetes.io/service-account-token'
    reason: Forbidden
    message: a consumer may not create a ServiceAccount's token
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-consumer-limits
  labels: {{- include "chary.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: chary-consumer-limits
  validationActions: [Deny]
{{- end }}
