{{- $pods := dict "root" . "component" "gateway" "role" .Values.gateway "catalog" true "spread" true
  "args" (list "gateway" "--host" "0.0.0.0") "ports" (dict "http" 8420 "grpc" 8421) }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "rushes.metadata" $pods | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  {{- include "rushes.pods" $pods | nindent 2 }}
---
{{ include "rushes.budget" $pods }}
---
apiVersion: v1
kind: Service
metadata: {{- include "rushes.metadata" $pods | nindent 2 }}
spec:
  selector:
    {{- include "rushes.labels" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  ports:
    - {name: http, port: 8420, targetPort: http}
    - {name: grpc, port: 8421, targetPort: grpc, appProtocol: kubernetes.io/h2c}
{{- with .Values.gateway.ingress }}
{{- if .enabled }}
{{- $host := (urlParse $.Values.url).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "rushes.metadata" $pods | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "rushes.name" $ }}-gateway, port: {name: http}}
{{- end }}
{{- end }}
