{{- $webhook := include "chary.webhook" . }}
{{- $certificate := and $webhook .Values.webhook.certificateSecret -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chary
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "chary.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "chary.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: chary
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      # Longer than a request's deadline, so that what is in flight at SIGTERM can finish.
      terminationGracePeriodSeconds: 60
      containers:
      - name: chary
        image: {{ include "chary.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - run
        - --leader-elect
        - --operator-namespace={{ .Release.Namespace }}
        - --controllers={{ join "," .Values.controllers }}
        - --metrics-address=0.0.0.0:{{ .Values.metrics.port }}
        - --log-format={{ .Values.log.format }}
        - --cluster-domain={{ .Values.clusterDomain }}
        {{- with .Values.schemaSyncInterval }}
        - --schema-sync-interval={{ . }}
        {{- end }}
        {{- with .Values.notify.secretName }}
        - --notify-secret={{ . }}
        {{- end }}
        {{- if .Values.observeOnly }}
        - --observe-only
        {{- end }}
        {{- if .Values.allowKubeconfigExec }}
        - --allow-kubeconfig-exec
        {{- end }}
        {{- if $webhook }}
        - --webhook-address=0.0.0.0:{{ .Values.webhook.port }}
        {{- if .Values.webhook.kongVaults }}
        - --report-kong-vaults
        {{- end }}
        {{- end }}
        {{- if $certificate }}
        - --webhook-cert-dir=/etc/chary/webhook
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: RUST_LOG, value: {{ quote .Values.log.level }}}
        - {name: CHARY_MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
        # By default glibc keeps freed memory for the thread that freed it, which would add up to more than the limit.
        - {name: MALLOC_ARENA_MAX, value: "1"}
        - {name: MALLOC_MMAP_THRESHOLD_, value: "131072"}
        {{- with .Values.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
        ports:
        - {name: metrics, containerPort: {{ .Values.metrics.port }}}
        {{- if $webhook }}
        - {name: webhook, containerPort: {{ .Values.webhook.port }}}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext: {{- toYaml .Values.securityContext | nindent 10 }}
        {{- if or $certificate .Values.extraVolumeMounts }}
        volumeMounts:
        {{- if $certificate }}
        - {name: webhook, mountPath: /etc/chary/webhook, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
        {{- end }}
      {{- if or $certificate .Values.extraVolumes }}
      volumes:
      {{- if $certificate }}
      - {name: webhook, secret: {secretName: {{ quote $certificate }}}}
      {{- end }}
      {{- with .Values.extraVolumes }}{{ toYaml . | nindent 6 }}{{ end }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "chary.selector" . | nindent 12 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chary
  namespace: {{ .Release.Namespace }}
  labels: {{- include "chary.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "chary.selector" . | nindent 6 }}
{{- end }}
