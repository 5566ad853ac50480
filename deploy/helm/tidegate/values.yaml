# Required: an image built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []

# Secrets that you make, in the release's namespace. Each key holds a URL, with any password in it.
redis: {secret: tidegate, key: redis}
nats: {secret: tidegate, key: nats}

# Each role takes replicas, args, env, volumes, volumeMounts and resources.
# With replicas: 0 it is left out. With replicas: null, an autoscaler of yours sets the number.
scheduler:
  replicas: 2
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources: {requests: {cpu: 100m, memory: 128Mi}}

worker:
  replicas: 2
  pool: default
  concurrency: 64
  # A Secret whose key notify.yaml is the file for --notify.
  notifySecret: ""
  # Users of the workers' own, which cannot approve or change the rules. That for NATS needs args: [--nats-inbox=_INBOX_worker].
  #   redis: {secret: tidegate-worker, key: redis}
  #   nats: {secret: tidegate-worker, key: nats}
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources: {requests: {cpu: 100m, memory: 128Mi}}

api:
  replicas: 2
  # A Secret of type kubernetes.io/tls. Without it, the API speaks plain HTTP.
  tlsSecret: ""
  # The content of the file for --oidc. Name a client secret with clientSecretEnv, and give it in env.
  oidc: {}
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources: {requests: {cpu: 100m, memory: 128Mi}}

# What workers may do in each namespace, which must exist. They can do nothing elsewhere.
# The grants are gateway-api, ingress-nginx, istio, service, workloads, deployment and watch.
#   shop:
#     grants: [gateway-api, workloads]
#     extraRules: [{apiGroups: [""], resources: [secrets], verbs: [get, create, patch, delete]}]
namespaces: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
