# Something that already runs...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keystone
spec:
  replicas: 2
  selector:
    matchLabels: {app: keystone}
  template:
    metadata:
      labels: {app: keystone}
    spec:
      containers:
        - name: api
          image: keystone:2025.1
---
# ...and an Object that shows what managing it would change.
apiVersion: chary.dev/v1alpha1
kind: Object
metadata:
  name: keystone
spec:
  mode: Observe
  serviceAccountName: chary-observer
  manifest:
    apiVersion: apps/v1
    kind: Deployment
    spec:
      replicas: 3
      selector:
        matchLabels: {app: keystone}
      template:
        metadata:
          labels: {app: keystone}
        spec:
          containers:
            - name: api
              image: keystone:2025.2
---
# The identities that the Object acts as. A dry run needs `patch`; the chart's admission policy
# lets `chary-observer` make dry runs only.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chary-observer
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chary-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chary-keystone
rules:
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [keystone]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chary-keystone
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chary-keystone}
subjects:
  - {kind: ServiceAccount, name: chary-observer}
  - {kind: ServiceAccount, name: chary-manager}
