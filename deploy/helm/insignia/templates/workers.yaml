{{- range $name, $own := .Values.workers }}
{{- $values := mergeOverwrite (deepCopy $.Values.workerDefaults) $own }}
{{- $group := dict "root" $ "component" (printf "workers-%s" $name) "values" $values }}
{{- $args := list "--role" "requests" }}
{{- range $values.collections }}
{{- $args = concat $args (list "--only-collection" (toString .)) }}
{{- end }}
---
{{ include "insignia.deployment" $group }}
      containers:
        {{- range until (int $values.processes) }}
        - {{- include "insignia.worker" (merge (dict "name" (printf "worker-%d" .) "args" $args) $group) | nindent 10 }}
        {{- end }}
{{- if $values.autoscaling.enabled }}
{{- $patterns := $values.collections | uniq | sortAlpha | join "," }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "insignia.metadata" $group | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "insignia.name" $ }}-{{ $group.component }}
  minReplicas: {{ $values.replicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: insignia_backlog
          selector:
            matchLabels:
              group: {{ ternary "all" (sha256sum $patterns | trunc 12) (empty $patterns) | quote }}
        target:
          type: AverageValue
          averageValue: {{ mulf $values.autoscaling.backlog $values.processes | quote }}
{{- end }}
{{- end }}
