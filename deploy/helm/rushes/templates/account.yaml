apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "rushes.name" . }}
  labels: {{- include "rushes.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
