# Required: the text of the configuration file, best given as
#   --set-file config=dedup.yaml
# It is text so that Helm cannot respell it (user 007 is not user 7).
# The chart overrides its `http` and `instance_id`.
config: ""

# Required: an image built from deploy/Dockerfile, such as registry.example/dedupconsumer:v1.0.0
image: ""
imagePullSecrets: []

# Instances beyond the number of partitions stand by. Ignored with autoscaling.
replicas: 2

# The names of Secrets that exist already.
secrets:
  env: ""   # its keys become environment variables, for ${NAME} in the configuration
  files: "" # its keys become files in /etc/dedupconsumer/secrets

# More variables, as in a container's `env`.
env: []

# max_memory defaults to a share of the memory limit. Leave room for the
# partitions of an instance that is down.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

logFormat: json

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
alerts:
  rules: "" # --set-file alerts.rules=deploy/prometheus/alerts.yaml; once per Prometheus
  labels: {}

# Scaling on lag. It needs KEDA, and a Prometheus that scrapes the pods and
# labels them with `namespace` and `pod`, as podMonitor does.
autoscaling:
  enabled: false
  prometheusURL: ""
  minReplicas: 2 # these must be able to hold all the windows
  maxReplicas: 8
  lagPerReplica: 1000000

serviceAccountName: "" # for MSK IAM, one that is bound to the role
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
