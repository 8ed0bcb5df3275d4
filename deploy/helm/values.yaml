# docs/kubernetes.md is the guide.

# Build it from deploy/Dockerfile, and push it to a registry of your own.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# retaind's config, with the keys of docs/configuration.md. The chart sets listen and state_dir.
# Helm reads it first, so quote a name that YAML takes for something else, such as "no" or "007".
config:
  kafka:
    bootstrap: []
  mode: observe
  rules: []
  # strimzi: {namespace: kafka}

# A Secret with client.properties and the files that it names. It is mounted at /etc/retaind-login.
loginSecret: ""
# Further Secrets, each mounted at /etc/retaind-secrets/NAME.
extraSecrets: []
# Such as a Spark checkpoint, or a file of positions.
extraVolumes: []
extraVolumeMounts: []

# The journal of losses and changes. Holds are in Kafka, and outlast it.
persistence:
  enabled: true
  size: 1Gi
  storageClass: ""
  existingClaim: ""

# These two need the Prometheus Operator, and the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  # Further fields of the endpoint, such as scheme, tlsConfig and basicAuth for a web_config.
  endpoint: {interval: 30s}
# Enable it in one release only: the rules serve every cluster.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 512Mi}

# On OpenShift set the three ids to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
