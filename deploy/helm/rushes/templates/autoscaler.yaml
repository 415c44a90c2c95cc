{{- if .Values.keda.enabled }}
{{- $pods := dict "root" . "component" "autoscaler" "role" .Values.autoscaler "catalog" true
  "args" (list "autoscale" "--no-workers") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "rushes.metadata" $pods | nindent 2 }}
spec:
  replicas: 1
  {{- include "rushes.pods" $pods | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "rushes.metadata" $pods | nindent 2 }}
spec:
  selector:
    {{- include "rushes.labels" . | nindent 4 }}
    app.kubernetes.io/component: autoscaler
  ports:
    - {name: monitor, port: 9464, targetPort: monitor}
{{- end }}
