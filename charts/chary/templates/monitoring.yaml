{{- with .Values.metrics.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chary
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge (include "chary.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "chary.selector" $ | nindent 6 }}
  podMetricsEndpoints:
  - port: metrics
{{- end }}
{{- end }}
{{- with .Values.metrics.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: chary
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge (include "chary.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  groups:
  - name: chary
    # `max`, since more than one replica may report the same resources.
    rules:
    - alert: CharyDriftPending
      expr: max by (kind) (chary_resources{condition="UpToDate", status="False", reason="UpdateRestricted"}) > 0
      for: {{ .driftFor }}
      labels: {severity: info}
      annotations:
        summary: {{ `"{{ $value }} {{ $labels.kind }} resources differ from their targets"` }}
        description: A mode or a missing approval holds the change back. `chary diff` shows it.
    - alert: CharyConflict
      expr: max by (kind) (chary_resources{condition="Conflict", status="True"}) > 0
      for: {{ .conflictFor }}
      labels: {severity: warning}
      annotations:
        summary: {{ `"{{ $value }} {{ $labels.kind }} resources want what another holds"` }}
        description: They write nothing until the holder lets go. `chary status -A` lists them.
    - alert: CharyRolloutFailed
      expr: max by (kind) (chary_resources{status="True", reason="RolloutFailed"}) > 0
      labels: {severity: warning}
      annotations:
        summary: {{ `"{{ $value }} Bundles have a failed rollout"` }}
        description: A hook has failed, or the progress deadline has passed. `chary status -A` lists them.
    - alert: CharyFailing
      expr: max by (kind, reason) (chary_resources{condition="UpToDate", reason=~"UpdateFailed|ObserveFailed"}) > 0
      for: {{ .failingFor }}
      labels: {severity: warning}
      annotations:
        summary: {{ `"{{ $value }} {{ $labels.kind }} resources report {{ $labels.reason }}"` }}
        description: A target cannot be read, or refuses a change. The Ready condition has the cause.
{{- end }}
{{- end }}
