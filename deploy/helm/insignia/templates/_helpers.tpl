{{- define "insignia.name" -}}
{{ ternary .Release.Name (printf "%s-insignia" .Release.Name) (contains "insignia" .Release.Name) | trunc 36 | trimSuffix "-" }}
{{- end }}

{{/* The templates below take a dict: the chart's context as `root`, and the `component`. */}}

{{- define "insignia.selector" -}}
app.kubernetes.io/name: insignia
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "insignia.metadata" -}}
name: {{ include "insignia.name" .root }}-{{ .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "insignia.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* A pod, up to its containers. `values` says where it may run. */}}
{{- define "insignia.pod" -}}
metadata:
  labels:
    {{- include "insignia.selector" . | nindent 4 }}
  annotations:
    checksum/secrets: {{ toJson .root.Values.secrets | sha256sum | quote }}
spec:
  # A Service's variables, such as INSIGNIA_PORT, would be taken for settings.
  enableServiceLinks: false
  automountServiceAccountToken: false
  {{- with .root.Values.serviceAccountName }}
  serviceAccountName: {{ . | quote }}
  {{- end }}
  imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
  nodeSelector: {{ toJson .values.nodeSelector }}
  tolerations: {{ toJson .values.tolerations }}
  terminationGracePeriodSeconds: {{ .root.Values.terminationGracePeriodSeconds }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "insignia.selector" . | nindent 10 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  volumes:
    {{- $source := .root.Values.cache.volume | default (dict "emptyDir" (dict "sizeLimit" .root.Values.cache.sizeLimit)) }}
    - {{ merge (dict "name" "cache") $source | toJson }}
{{- end }}

{{/* A container, but for its name, command and probes. `env` has its own variables. */}}
{{- define "insignia.container" -}}
{{- $values := .root.Values -}}
image: "{{ required "Set image.repository" $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
imagePullPolicy: {{ $values.image.pullPolicy }}
resources: {{ toJson .values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: cache, mountPath: /cache}
  - {name: cache, mountPath: /tmp, subPath: tmp}
{{- $secret := $values.existingSecret | default (printf "%s-%s" (include "insignia.name" .root) (.secret | default "secrets")) }}
envFrom:
  - secretRef: {name: {{ $secret | quote }}}
env:
  {{- /* By name too, so that a pod cannot start with one missing: without a key, the API would be open. */}}
  {{- range list "INSIGNIA_API_KEY" "INSIGNIA_CATALOG_URL" "INSIGNIA_REDIS_URL" }}
  - name: {{ . }}
    valueFrom:
      secretKeyRef: {name: {{ $secret | quote }}, key: {{ . }}}
  {{- end }}
  {{- $common := dict "INSIGNIA_DATA" "/cache/data" "INSIGNIA_CACHE_BYTES" $values.cache.bytes "INSIGNIA_MAX_SPOOL_BYTES" $values.cache.spoolBytes "INSIGNIA_FILES_URL" (required "Set filesUrl" $values.filesUrl) }}
  {{- range $name, $value := mergeOverwrite $common (deepCopy $values.env) (.env | default dict) }}
  - name: {{ $name }}
    {{- /* As JSON, a large number does not become 1e+08. */}}
    value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}

{{/* A worker's container, with its `name` and `args`. */}}
{{- define "insignia.worker" -}}
{{- $alive := printf "/tmp/%s.alive" .name -}}
name: {{ .name }}
# The volume outlives a restart, and the last run's file would pass the startup probe.
command: {{ concat (list "sh" "-c" `rm -f "$INSIGNIA_ALIVE_FILE" && exec "$@"` "sh" "insignia" "worker") .args | toJson }}
{{ include "insignia.container" (merge (dict "env" (dict "INSIGNIA_ALIVE_FILE" $alive)) .) }}
# Half an hour to compile the kernels and fetch the segments.
startupProbe:
  exec:
    command: [sh, -c, 'find "$INSIGNIA_ALIVE_FILE" -mmin -0.5 | grep -q .']
  initialDelaySeconds: 2
  periodSeconds: 2
  timeoutSeconds: 10
  failureThreshold: 900
readinessProbe:
  exec:
    command: [sh, -c, 'find "$INSIGNIA_ALIVE_FILE" -mmin -0.5 | grep -q .']
  timeoutSeconds: 10
# Patient, since a restart does not help a worker that waits for Redis.
livenessProbe:
  exec:
    command: [sh, -c, 'find "$INSIGNIA_ALIVE_FILE" -mmin -10 | grep -q .']
  periodSeconds: 30
  timeoutSeconds: 10
{{- end }}

{{/* A disruption budget, then its Deployment up to the containers. */}}
{{- define "insignia.deployment" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "insignia.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .root.Values.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "insignia.selector" . | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "insignia.metadata" . | nindent 2 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false .values) }}
  replicas: {{ .values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "insignia.selector" . | nindent 6 }}
  template:
    {{- include "insignia.pod" . | nindent 4 }}
{{- end }}

{{- define "insignia.secret" -}}
{{- range list "INSIGNIA_API_KEY" "INSIGNIA_CATALOG_URL" "INSIGNIA_REDIS_URL" }}
{{- $_ := required (printf "Set existingSecret, or secrets.%s" .) (get $.Values.secrets .) }}
{{- end -}}
stringData:
  {{- range $name, $value := .Values.secrets }}
  {{ $name }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}
