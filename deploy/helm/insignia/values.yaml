# docs/cluster.md explains the layout. PostgreSQL, S3 and Redis are yours to run.

image:
  # Build it from docker/Dockerfile with EXTRAS=cluster, and any others that you use.
  repository: ""
  tag: "" # the chart's appVersion by default
  pullPolicy: IfNotPresent
  pullSecrets: []

# Such as s3://bucket/prefix
filesUrl: ""

# A Secret of yours, whose keys become variables: INSIGNIA_API_KEY, INSIGNIA_CATALOG_URL, INSIGNIA_REDIS_URL and,
# unless the service account has a role, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
existingSecret: ""
# Or the same keys, for a Secret that the chart makes.
secrets: {}

# Other variables for every process: any of docs/settings.md, AWS_REGION, AWS_ENDPOINT_URL.
env: {}

# One of yours, for a role that may use the bucket.
serviceAccountName: ""

cache:
  # Each pod's copies of segments and models.
  bytes: 16GiB
  # The archives that are arriving at each API pod. One that has arrived lies there twice for a moment.
  spoolBytes: 8GiB
  # Past this the pod is evicted. Allow for `bytes`, twice `spoolBytes`, merges, kernels and the network's model.
  sizeLimit: 40Gi
  # Another source in place of that emptyDir, such as {ephemeral: {volumeClaimTemplate: ...}}.
  volume: {}

# Longer than INSIGNIA_REQUEST_TIMEOUT, plus the 5 s for which a stopping API still listens.
terminationGracePeriodSeconds: 75
# Pods of each Deployment that a drain may stop at once.
maxUnavailable: 1

api:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []

service:
  type: ClusterIP
  port: 80

# What each group of request workers has, unless it says otherwise.
workerDefaults:
  replicas: 2
  # Workers in a pod. They share its cache, and so one copy of each index in memory.
  processes: 2
  # Names or patterns. A group with none takes the collections that no running group claims.
  collections: []
  # For each process.
  resources:
    requests: {cpu: "1", memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  # Needs an adapter that serves insignia_backlog as an external metric. `replicas` is then the least.
  autoscaling:
    enabled: false
    maxReplicas: 10
    # Requests that wait or are worked on, for each process.
    backlog: 2

workers:
  general: {}
  # catalogue: {collections: ["catalogue-*"], replicas: 3}

jobs:
  replicas: 1
  resources:
    requests: {cpu: "1", memory: 2Gi}
  nodeSelector: {}
  tolerations: []
