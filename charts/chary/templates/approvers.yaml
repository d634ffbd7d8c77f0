---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-approver-name
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [chary.dev]
      apiVersions: ["*"]
      # An id covers the uid, so an approval that a restore brings along can never match.
      operations: [UPDATE]
      resources: ["*"]
  variables:
  {{- range $name, $object := dict "now" "object" "before" "oldObject" }}
  - name: {{ $name }}
    expression: >-
      ['approve', 'approved-by', 'reject', 'rejected-by'].map(key, {{ $object }}.metadata.?annotations[?('chary.dev/' + key)].orValue(''))
  {{- end }}
  - name: mayDecide
    expression: {{ if .Values.policies.approveVerb }}authorizer.requestResource.check('approve').allowed(){{ else }}"true"{{ end }}
  - name: rejected
    expression: variables.now[2].split(' ')[0]
  validations:
  # A name counts only beside the approval that it begins with. Each approver adds one line.
  - expression: >-
      !variables.now[1].startsWith(variables.now[0] + ' ') ||
      variables.now[1].split('\n').all(line,
      (variables.now[0] == variables.before[0] && variables.before[1].startsWith(variables.now[0] + ' ') &&
      line in variables.before[1].split('\n')) ||
      (line == variables.now[0] + ' ' + request.userInfo.username && variables.mayDecide))
    reason: Forbidden
    message: >-
      chary.dev/approved-by may name only the user who approves, which takes the verb "approve"; use `chary approve`, or remove that annotation
  - expression: >-
      !variables.now[3].startsWith(variables.rejected + ' ') ||
      (variables.now[2] == variables.before[2] && variables.now[3] == variables.before[3]) ||
      (variables.now[3] == variables.rejected + ' ' + request.userInfo.username && variables.mayDecide)
    reason: Forbidden
    message: >-
      chary.dev/rejected-by may name only the user who rejects, which takes the verb "approve"; use `chary reject`, or remove that annotation
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-approver-name
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  policyName: chary-approver-name
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-pusher-name
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: chary.dev/revision, operator: Exists}]
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [secrets]
  variables:
  - name: pusher
    expression: object.metadata.?annotations[?'chary.dev/pushed-by'].orValue('')
  - name: isKept
    expression: >-
      oldObject != null && oldObject.metadata.?labels[?'chary.dev/revision'].hasValue() && object.?data == oldObject.?data &&
      variables.pusher == oldObject.metadata.?annotations[?'chary.dev/pushed-by'].orValue('')
  validations:
  # A restore brings other people's names along. Whoever may impersonate them could have pushed under those anyway.
  - expression: >-
      variables.pusher in ['', request.userInfo.username] || variables.isKept ||
      authorizer.group('').resource('users').name(variables.pusher).check('impersonate').allowed()
    reason: Forbidden
    message: chary.dev/pushed-by may name only the user who pushes; use `chary bundle push`, or remove that annotation
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-pusher-name
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  policyName: chary-pusher-name
  validationActions: [Deny]
{{- if .Values.separateDuties }}
{{- if not .Values.policies.approveVerb }}{{ fail "separateDuties needs policies.approveVerb" }}{{ end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chary-separate-duties
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [chary.dev]
      apiVersions: ["*"]
      operations: [UPDATE, DELETE]
      resources: ["*"]
  variables:
  - name: mayApprove
    expression: authorizer.requestResource.check('approve').allowed()
  # Kubernetes' own controllers empty a namespace, and collect garbage.
  - name: isGuarded
    expression: >-
      oldObject.?spec.?approval.orValue('') == 'Required' &&
      !(request.userInfo.username in ['system:kube-controller-manager',
      'system:serviceaccount:kube-system:namespace-controller',
      'system:serviceaccount:kube-system:generic-garbage-collector'])
  - name: annotations
    expression: >-
      object == null ? [] : [object, oldObject].map(it, it.metadata.?annotations.orValue({}))
  - name: edited
    expression: >-
      object == null ? [] :
      variables.annotations[0].filter(key, variables.annotations[1][?key] != variables.annotations[0][?key]) +
      variables.annotations[1].filter(key, !(key in variables.annotations[0]))
  validations:
  # Approving takes `patch`. An editor has `update` too.
  - expression: >-
      object == null || !variables.mayApprove || authorizer.requestResource.check('update').allowed() ||
      (object.?spec == oldObject.?spec &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      variables.edited.all(key, key in ['chary.dev/approve', 'chary.dev/approved-by', 'chary.dev/reject', 'chary.dev/rejected-by']))
    reason: Forbidden
    message: an approver may change nothing but the approval
  # Each of these would let go of a target, or have it written or deleted in a way that no approver saw.
  - expression: >-
      object == null || !variables.isGuarded ||
      (object.spec.?approval == oldObject.spec.?approval &&
      (object.spec.?mode == oldObject.spec.?mode || object.spec.?mode.orValue('') != 'Observe') &&
      object.spec.?deletionPolicy == oldObject.spec.?deletionPolicy &&
      object.spec.?outputs == oldObject.spec.?outputs &&
      object.spec.?serviceAccountName == oldObject.spec.?serviceAccountName &&
      object.spec.?kubeconfigSecretRef == oldObject.spec.?kubeconfigSecretRef &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      !('chary.dev/hand-over' in variables.edited)) ||
      variables.mayApprove
    reason: Forbidden
    message: >-
      under approval: Required, it takes the verb "approve" to change approval, deletionPolicy, outputs, the account,
      the kubeconfig or the owners, to observe, or to hand over
  - expression: object != null || !variables.isGuarded || variables.mayApprove
    reason: Forbidden
    message: >-
      under approval: Required, deleting a resource takes the verb "approve"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chary-separate-duties
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  policyName: chary-separate-duties
  validationActions: [Deny]
{{- end }}
