# In the namespace `staging`, new images and repairs need nobody. All else waits for a person.
apiVersion: chary.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: staging
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: staging}
  allow:
  - {kinds: [Deployment, StatefulSet], actions: [update], paths: ["**.image"]}
  - {drift: true}
