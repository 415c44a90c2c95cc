image:
  repository: rushes # where you pushed the image that deploy/Dockerfile builds
  tag: "" # the chart's appVersion
  pullSecrets: []

url: "" # required: the gateway, as clients reach it

temporal:
  address: "" # required: HOST:PORT
  namespace: rushes
  tls: false # implied by each of the next four
  serverName: ""
  caSecret: "" # with ca.crt
  clientSecret: "" # for mTLS, with tls.crt and tls.key
  apiKeySecret: "" # with key

catalogSecret: "" # required: a Secret whose `url` is postgresql://…

# The files that RUSHES_CONFIG, RUSHES_POLICY, RUSHES_PROFILES and RUSHES_FLOWS name. `scaling` comes from the pools.
config:
  stores:
    default:
      private: "" # required: s3://bucket/prefix
      public: "" # required
policy: {}
profiles: {}
flows: {} # each as YAML, or as text: --set-file flows.NAME=FILE

# For every pod. The gateway and each pool take `env` and `secrets` of their own too.
env: {}
secrets: [] # Secrets whose keys become variables, such as AWS_ACCESS_KEY_ID

serviceAccount:
  annotations: {} # for a cloud role in place of S3 keys

gateway:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}
  ingress:
    enabled: false # for the host in `url`
    className: ""
    tlsSecret: ""
    annotations: {} # uploads need a large body limit, and no buffering

# A Deployment for each. `queue` is the pool's name unless it is given, and `scaling` is its rule.
# A pool can also set: enabled, image, graceSeconds (25), spot, nodeSelector, tolerations, affinity,
# runtimeClassName, volumes and volumeMounts.
pools:
  control:
    scaling: {min: 2, max: 4}
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 2Gi}
  io:
    scaling: {min: 1, max: 8}
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 2Gi}
  cpu:
    spot: true
    scaling: {min: 0, max: 20, slots: 4}
    resources:
      requests: {cpu: "4", memory: 6Gi, ephemeral-storage: 20Gi}
      limits: {memory: 6Gi}
  gpu:
    enabled: false
    spot: true
    scaling: {min: 0, max: 4, slots: 4, device: nvenc}
    resources:
      requests: {cpu: "3", memory: 8Gi, ephemeral-storage: 20Gi}
      limits: {memory: 8Gi, nvidia.com/gpu: 1}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# What a pool with `spot: true` tolerates. On EKS, spot nodes have only the taints that you give them.
spotTolerations:
  - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
  - {key: kubernetes.azure.com/scalesetpriority, operator: Equal, value: spot, effect: NoSchedule}

keda:
  enabled: true # without it, each pool has its `min` replicas, and at least one

autoscaler:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 512Mi}

monitoring:
  prometheusOperator: false # a PodMonitor and the alert rules
  labels: {} # by which your Prometheus selects those
  dashboard: false # a ConfigMap for Grafana's sidecar
