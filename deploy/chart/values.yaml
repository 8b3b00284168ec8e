# Build the images from deploy/Dockerfile, push them to your registry, and name them here.
images:
  server: autoeg-server:0.1.0
  train: autoeg-train:0.1.0
  pullPolicy: IfNotPresent
  pullSecrets: []

task: Hopper-v5
recipe: default
# The budget of steps, after which actors and the learner idle. With 0 they never finish.
steps: 0
# Any other setting of docs/settings.md, such as {seed: 1, learner: {batch_size: 256}}.
settings: {}

# A Secret whose key `token` guards every service. With none, the chart makes one.
tokenSecret: ""
# A Secret with tls.crt, tls.key and ca.crt, which turns TLS on. docs/deployment.md lists the names to certify.
tlsSecret: ""
# More names by which HTTP callers reach replay or the tutor, such as an Ingress's.
allowedHosts: []

# Each of the six sections below also takes nodeSelector, tolerations and affinity.
replay:
  # Each shard has its own grafter.
  shards: 1
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

grafter:
  resources:
    requests: {cpu: 200m, memory: 384Mi}
    limits: {memory: 2Gi}

tutor:
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}

learner:
  enabled: true
  # A GPU needs an image with CUDA torch. With none, the learner uses images.train.
  gpus: 0
  gpuResource: nvidia.com/gpu
  image: ""
  storage: {size: 2Gi, class: ""}
  resources:
    requests: {cpu: "1", memory: 768Mi}
    limits: {memory: 4Gi}

actor:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

redis:
  # An outside Redis, without its password. With none, the chart runs its own from the values below.
  url: ""
  # A Secret whose key `password` holds Redis's password. With none, the chart makes one for its own Redis.
  # For an outside Redis, write a % in it as %25. For the chart's own, use no %, " or \.
  passwordSecret: ""
  image: redis:8.2
  # Past this, writes are refused. Keep it near half the memory limit: rewriting the log forks Redis.
  maxmemory: 2gb
  storage: {size: 10Gi, class: ""}
  resources:
    requests: {cpu: 200m, memory: 1Gi}
    limits: {memory: 4Gi}

networkPolicy:
  enabled: true
  # Who may call replay and the tutor, besides the release's own pods.
  clients:
    - podSelector:
        matchLabels: {autoeg-client: "true"}
  # Who may scrape metrics.
  monitoring:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
