{{- $migration := dict "root" . "component" "migration" "values" .Values.api "secret" "migration" -}}
{{- if not .Values.existingSecret }}
# A hook runs before the release's own Secret is made or changed.
apiVersion: v1
kind: Secret
metadata:
  {{- include "insignia.metadata" $migration | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{ include "insignia.secret" . }}
---
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "insignia.metadata" $migration | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "insignia.pod" $migration | nindent 4 }}
      restartPolicy: Never
      containers:
        - name: migrate
          command: [insignia, migrate]
          {{- include "insignia.container" $migration | nindent 10 }}
