{{- $scaling := dict }}
{{- range $name, $pool := include "rushes.pools" . | fromYaml }}
{{- if hasKey $scaling $pool.queue }}
{{- fail (printf "Two pools serve the queue %s. Each would be scaled to the whole of its work." $pool.queue) }}
{{- end }}
{{- $_ := set $scaling $pool.queue $pool.scaling }}
{{- end }}
{{- range $side := list "private" "public" }}
{{- if not (hasPrefix "s3://" (dig "stores" "default" $side "" $.Values.config)) }}
{{- fail (printf "config.stores.default.%s must be s3://bucket/prefix, since pods share no folder." $side) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rushes.name" . }}
  labels: {{- include "rushes.labels" . | nindent 4 }}
data:
  rushes.yaml: | {{- set (deepCopy .Values.config) "scaling" $scaling | toYaml | nindent 4 }}
  policy.yaml: | {{- toYaml .Values.policy | nindent 4 }}
{{- range $folder, $files := pick .Values "profiles" "flows" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rushes.name" $ }}-{{ $folder }}
  labels: {{- include "rushes.labels" $ | nindent 4 }}
data:
  {{- range $name, $file := $files }}
  {{ $name }}.yaml: {{ ternary $file (toYaml $file) (kindIs "string" $file) | toJson }}
  {{- end }}
{{- end }}
