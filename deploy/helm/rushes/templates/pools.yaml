{{- range $name, $pool := include "rushes.pools" . | fromYaml }}
{{- $control := eq $pool.queue "control" }}
{{- $pods := dict "root" $ "component" $name "role" $pool "args" (list "worker" "--queue" $pool.queue)
  "catalog" (or $control (eq $pool.queue "io")) "spread" $control }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "rushes.metadata" $pods | nindent 2 }}
spec:
  {{- if not $.Values.keda.enabled }}
  replicas: {{ max 1 $pool.scaling.min }}
  {{- end }}
  {{- include "rushes.pods" $pods | nindent 2 }}
{{- if $control }}
---
{{ include "rushes.budget" $pods }}
{{- end }}
{{- if $.Values.keda.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "rushes.metadata" $pods | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "rushes.name" $ }}-{{ $name }}
  minReplicaCount: {{ ternary 1 0 $control }}
  maxReplicaCount: {{ max 1 $pool.scaling.max }}
  pollingInterval: 5
  # The rule has its own warm period and bounds, so KEDA and the HPA are to add none.
  cooldownPeriod: 15
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 0
          policies: [{type: Pods, value: {{ max 1 $pool.scaling.max }}, periodSeconds: 15}]
        scaleDown:
          stabilizationWindowSeconds: 0
  triggers:
    # With an average of 1 for each pod, the number is the count of pods.
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://{{ include "rushes.name" $ }}-autoscaler.{{ $.Release.Namespace }}.svc:9464/scale/{{ urlquery $pool.queue }}
        valueLocation: workers
        targetValue: "1"
{{- end }}
{{- end }}
