# In the namespace `demo`, new images and repairs need nobody. All else waits for a person.
apiVersion: chary.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: demo
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: demo}
  allow:
  - {kinds: [Deployment, StatefulSet], actions: [update], paths: ["**.image"]}
  - {drift: true}
