{{- if .Values.flux.networkPolicy }}
# Flux's own policy admits only its namespace to the port on which source-controller serves its archives.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-chary
  namespace: {{ quote .Values.flux.namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app: source-controller}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
      podSelector:
        matchLabels: {{- include "chary.selector" . | nindent 10 }}
    ports:
    - {protocol: TCP, port: 9090}
{{- end }}
