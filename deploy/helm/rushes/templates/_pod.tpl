{{- define "rushes.name" -}}
{{ ternary .Release.Name (printf "%s-rushes" .Release.Name) (contains "rushes" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "rushes.labels" -}}
app.kubernetes.io/name: rushes
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The pools that are enabled, each with its queue, as YAML. */}}
{{- define "rushes.pools" -}}
{{- $pools := dict }}
{{- range $name, $pool := .Values.pools }}
{{- if dig "enabled" true $pool }}
{{- $_ := set $pools $name (mustMergeOverwrite (dict "queue" $name "scaling" (dict "min" 0 "max" 1)) (deepCopy $pool)) }}
{{- end }}
{{- end }}
{{- toYaml $pools }}
{{- end }}

{{/* A Deployment's selector and pods. Takes root, component, role (its values), args, catalog and ports. */}}
{{- define "rushes.pods" -}}
{{- $values := .root.Values }}
{{- $name := include "rushes.name" .root }}
{{- $temporal := $values.temporal }}
{{- $grace := dig "graceSeconds" 25 .role | int -}}
selector:
  matchLabels:
    {{- include "rushes.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
template:
  metadata:
    labels:
      {{- include "rushes.labels" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
    annotations:
      # Roles read their files when they start.
      checksum/config: {{ include (print .root.Template.BasePath "/config.yaml") .root | sha256sum }}
      # Scratch space would otherwise keep the cluster's autoscaler from removing the machine.
      cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
  spec:
    serviceAccountName: {{ $name }}
    automountServiceAccountToken: false
    # A Service's variables, such as RUSHES_GATEWAY_PORT, would mix with the settings.
    enableServiceLinks: false
    terminationGracePeriodSeconds: {{ add $grace 5 }}
    securityContext:
      runAsNonRoot: true
      runAsUser: 10001
      runAsGroup: 10001
      fsGroup: 10001
      seccompProfile: {type: RuntimeDefault}
    imagePullSecrets: {{ toJson $values.image.pullSecrets }}
    tolerations: {{ concat (.role.tolerations | default list) (ternary $values.spotTolerations list (.role.spot | default false)) | toJson }}
    {{- range $field, $value := pick .role "nodeSelector" "affinity" "runtimeClassName" }}
    {{ $field }}: {{ toJson $value }}
    {{- end }}
    {{- if .spread }}
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "rushes.labels" .root | nindent 12 }}
            app.kubernetes.io/component: {{ .component }}
    {{- end }}
    containers:
      - name: rushes
        image: {{ .role.image | default (printf "%s:%v" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion)) | quote }}
        command: [rushes]
        args: {{ toJson .args }}
        {{- $env := dict
          "RUSHES_URL" (required "url is required" $values.url)
          "RUSHES_HOME" "/var/lib/rushes"
          "RUSHES_CONFIG" "/etc/rushes/rushes.yaml"
          "RUSHES_POLICY" "/etc/rushes/policy.yaml"
          "RUSHES_PROFILES" "/etc/rushes-profiles"
          "RUSHES_FLOWS" "/etc/rushes-flows"
          "RUSHES_MONITOR" "0.0.0.0:9464"
          "RUSHES_GRACE_SECONDS" (toString $grace)
          "RUSHES_SLOTS" (dig "scaling" "slots" "" .role | toString)
          "TEMPORAL_ADDRESS" (required "temporal.address is required" $temporal.address)
          "TEMPORAL_NAMESPACE" $temporal.namespace
          "TEMPORAL_TLS" (and $temporal.tls "true")
          "TEMPORAL_TLS_SERVER_NAME" $temporal.serverName
          "TEMPORAL_TLS_SERVER_CA_CERT_PATH" (and $temporal.caSecret "/etc/temporal-ca/ca.crt")
          "TEMPORAL_TLS_CLIENT_CERT_PATH" (and $temporal.clientSecret "/etc/temporal-client/tls.crt")
          "TEMPORAL_TLS_CLIENT_KEY_PATH" (and $temporal.clientSecret "/etc/temporal-client/tls.key") }}
        {{- $own := mustMergeOverwrite dict $values.env (.role.env | default dict) }}
        env:
          {{- range $variable, $value := $env }}
          {{- if and $value (not (hasKey $own $variable)) }}
          - {name: {{ $variable }}, value: {{ quote $value }}}
          {{- end }}
          {{- end }}
          {{- range $variable, $value := $own }}
          {{- /* As text, Helm would write a large number with an exponent. */}}
          - {name: {{ $variable }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
          {{- end }}
          {{- if .catalog }}
          - name: RUSHES_CATALOG
            valueFrom:
              secretKeyRef: {name: {{ required "catalogSecret is required" $values.catalogSecret | quote }}, key: url}
          {{- end }}
          {{- with $temporal.apiKeySecret }}
          - name: TEMPORAL_API_KEY
            valueFrom:
              secretKeyRef: {name: {{ quote . }}, key: key}
          {{- end }}
        {{- with concat $values.secrets (.role.secrets | default list) }}
        envFrom:
          {{- range . }}
          - secretRef: {name: {{ quote . }}}
          {{- end }}
        {{- end }}
        ports:
          - {name: monitor, containerPort: 9464}
          {{- range $port, $number := .ports }}
          - {name: {{ $port }}, containerPort: {{ $number }}}
          {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: monitor}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        livenessProbe:
          httpGet: {path: /healthz, port: monitor}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: {{ ternary "http" "monitor" (not (empty .ports)) }}}
          periodSeconds: 5
          timeoutSeconds: 5
        {{- if .ports }}
        lifecycle:
          # Requests go on arriving until every proxy has heard that the pod is leaving.
          preStop:
            exec: {command: [sleep, "5"]}
        {{- end }}
        resources: {{ .role.resources | default dict | toJson }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: config, mountPath: /etc/rushes, readOnly: true}
          - {name: profiles, mountPath: /etc/rushes-profiles, readOnly: true}
          - {name: flows, mountPath: /etc/rushes-flows, readOnly: true}
          - {name: home, mountPath: /var/lib/rushes}
          - {name: tmp, mountPath: /tmp}
          {{- if $temporal.caSecret }}
          - {name: temporal-ca, mountPath: /etc/temporal-ca, readOnly: true}
          {{- end }}
          {{- if $temporal.clientSecret }}
          - {name: temporal-client, mountPath: /etc/temporal-client, readOnly: true}
          {{- end }}
          {{- range .role.volumeMounts }}
          - {{ toJson . }}
          {{- end }}
    volumes:
      - {name: config, configMap: {name: {{ $name }}}}
      - {name: profiles, configMap: {name: {{ $name }}-profiles}}
      - {name: flows, configMap: {name: {{ $name }}-flows}}
      - {name: home, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
      {{- with $temporal.caSecret }}
      - {name: temporal-ca, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
      {{- end }}
      {{- with $temporal.clientSecret }}
      - {name: temporal-client, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
      {{- end }}
      {{- range .role.volumes }}
      - {{ toJson . }}
      {{- end }}
{{- end }}

{{/* Takes root and component. */}}
{{- define "rushes.metadata" -}}
name: {{ include "rushes.name" .root }}-{{ .component }}
labels:
  {{- include "rushes.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "rushes.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "rushes.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "rushes.labels" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
{{- end }}
