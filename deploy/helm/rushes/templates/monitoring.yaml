{{- if .Values.monitoring.prometheusOperator }}
{{- $labels := merge (include "rushes.labels" . | fromYaml) .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "rushes.name" . }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "rushes.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: monitor, interval: 15s}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rushes.name" . }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rushes.name" . }}-dashboard
  labels:
    {{- include "rushes.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  rushes.json: | {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
