{{- if not .Values.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "insignia.metadata" (dict "root" . "component" "secrets") | nindent 2 }}
{{ include "insignia.secret" . }}
{{- end }}
