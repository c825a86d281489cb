{{- $api := dict "root" . "component" "api" "values" .Values.api -}}
{{ include "insignia.deployment" $api }}
      containers:
        - name: api
          command: [insignia, serve, --host, 0.0.0.0, --port, "8000"]
          {{- include "insignia.container" $api | nindent 10 }}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          # Not /readyz: an outage that all pods share would empty the Service, and nobody would get its 503.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Requests go on arriving until the Service has dropped this pod.
            preStop:
              exec:
                command: [sleep, "5"]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "insignia.metadata" $api | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "insignia.selector" $api | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
