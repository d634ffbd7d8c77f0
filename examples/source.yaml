# A Bundle that follows a tag, which `chary bundle publish` moves.
apiVersion: chary.dev/v1alpha1
kind: Bundle
metadata:
  name: web
spec:
  source:
    oci:
      url: oci://registry.example.com/web
      tag: main
      interval: 1m
      secretRef: {name: registry}
