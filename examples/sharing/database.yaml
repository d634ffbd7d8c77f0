# On the consumer, once it has bound the grant of ../sharing.yaml.
apiVersion: example.com/v1
kind: Database
metadata:
  name: orders
  namespace: demo
spec:
  size: 10
  engine: postgres
