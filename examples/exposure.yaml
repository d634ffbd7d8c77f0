# Publishes Keystone at https://keystone.example.com/v3, through a Gateway that already exists.
apiVersion: v1
kind: Service
metadata:
  name: keystone-api
  namespace: demo
spec:
  selector:
    app: keystone
  ports:
    - name: api
      port: 5000
---
apiVersion: chary.dev/v1alpha1
kind: Exposure
metadata:
  name: keystone
  namespace: demo
spec:
  service:
    name: keystone-api
    port: api
  basePath: /v3
  gateway:
    parentRef:
      name: openstack-gateway
      namespace: openstack-infra
      sectionName: https
    hostname: keystone.example.com
  networkPolicy:
    # Every pod of this namespace. The Gateway's namespace and the health check are added.
    from:
      - podSelector: {}
  healthCheck:
    interval: 10s
  configMapName: keystone-endpoints
---
# Its pod starts once the ConfigMap exists, and enters both URLs in Keystone's catalog.
apiVersion: batch/v1
kind: Job
metadata:
  name: keystone-bootstrap
  namespace: demo
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: bootstrap
          # Your Keystone image, with its configuration.
          image: registry.example.com/keystone:30.0.0
          command: [keystone-manage, bootstrap, --bootstrap-region-id, RegionOne]
          envFrom:
            # OS_BOOTSTRAP_PUBLIC_URL and OS_BOOTSTRAP_INTERNAL_URL
            - prefix: OS_BOOTSTRAP_
              configMapRef:
                name: keystone-endpoints
          env:
            - name: OS_BOOTSTRAP_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: keystone-admin
                  key: password
