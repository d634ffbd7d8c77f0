apiVersion: v1
kind: ServiceAccount
metadata: {name: chary-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: chary-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: chary-manager, namespace: $NS}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: chary-observer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: chary-observer}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, create, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: chary-observer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chary-observer}
subjects: [{kind: ServiceAccount, name: chary-observer, namespace: $NS}]
