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
    # For each cause, the first 100 resources have a series of their own. One without a name counts the rest.
    {{- $by := "max by (cause, kind, resource_namespace, name)" }}
    {{- $which := `{{ if $labels.name }}{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more of kind {{ $labels.kind }}{{ end }}` }}
    rules:
    - alert: CharyDriftPending
      expr: {{ $by }} (chary_needs_attention{cause="UpdateRestricted"}) > 0
      for: {{ .driftFor }}
      labels: {severity: info}
      annotations:
        summary: "A change is held back: {{ $which }}"
        description: A mode or a missing approval holds the change back. `chary diff` shows it.
    - alert: CharyConflict
      expr: {{ $by }} (chary_needs_attention{cause="Conflict"}) > 0
      for: {{ .conflictFor }}
      labels: {severity: warning}
      annotations:
        summary: "Another resource holds what is wanted: {{ $which }}"
        description: It writes nothing until the holder lets go. Its Conflict condition has more.
    - alert: CharyRolloutFailed
      expr: {{ $by }} (chary_needs_attention{cause="RolloutFailed"}) > 0
      labels: {severity: warning}
      annotations:
        summary: "A rollout has failed: {{ $which }}"
        description: A hook has failed, or the progress deadline has passed. `chary history` has the cause.
    - alert: CharyFailing
      expr: {{ $by }} (chary_needs_attention{cause=~"UpdateFailed|ObserveFailed|SourceFailed"}) > 0
      for: {{ .failingFor }}
      labels: {severity: warning}
      annotations:
        summary: "{{ `{{ $labels.cause }}` }}: {{ $which }}"
        description: A target or a source cannot be read, or a change is refused. The Ready condition has the cause.
{{- end }}
{{- end }}
