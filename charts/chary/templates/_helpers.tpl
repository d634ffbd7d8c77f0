{{/* Names are fixed: Chary's resources are cluster-wide, so a cluster has one release. */}}

{{- define "chary.selector" -}}
app.kubernetes.io/name: chary
{{- end }}

{{- define "chary.labels" -}}
{{ include "chary.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "chary.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* Not empty when the webhook is served. */}}
{{- define "chary.webhook" -}}
{{- if and .Values.webhook.enabled (has "vault" .Values.controllers) }}true{{ end }}
{{- end }}

{{/* The plural of every kind that an editor writes, as a list. A wildcard would take in their status too. */}}
{{- define "chary.plurals" -}}
{{- $plurals := list }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $plurals = append $plurals (base $path | trimSuffix ".yaml") }}
{{- end }}
{{- toJson (without $plurals "planrecords" "approvalpolicies") }}
{{- end }}
