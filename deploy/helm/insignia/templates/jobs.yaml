{{- $jobs := dict "root" . "component" "jobs" "values" .Values.jobs -}}
{{ include "insignia.deployment" $jobs }}
      containers:
        - {{- include "insignia.worker" (merge (dict "name" "jobs" "args" (list "--role" "jobs")) $jobs) | nindent 10 }}
