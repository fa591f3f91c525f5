# Copied by `cargo xtask generate`.
image:
  # Required. No image is published: build one with `cargo xtask image`, and push or load it.
  repository: ""
  # Empty for the chart's appVersion.
  tag: ""
  # Such as sha256:…. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# A port of the node itself, since the agent uses the host's network.
port: 9877
# Empty for the node's own address. 0.0.0.0 or :: opens the port on every interface, public ones too.
listenAddress: ""
staleAfter: 60s
criEvents: false
logFormat: text
logLevel: info
# Each flag of `plegwatch run` has a PLEGWATCH_* variable.
extraEnv: []

# Lets `kubectl plegwatch` ask the agents through the API server. The reader's roles are bound to nobody.
reader:
  enabled: true
  # Readers get the pod proxy only in a namespace with "plegwatch" in its name. True says that one of another name
  # also holds nothing but the agents.
  ownNamespace: false

# Puts findings, and ends whose true reason Kubernetes does not show, on pods and nodes as Events.
events:
  enabled: false

# Gives a node a condition while its runtime or its kubelet has a lasting fault. A repair system may then replace the
# machine, so read docs/findings.md first. It needs Kubernetes 1.30.
nodeConditions:
  enabled: false
  # Their types. One that ends in Ready is False during the fault, and any other is True.
  runtime: ContainerRuntimeProblem
  kubelet: KubeletProblem
  # How long the finding must have been open.
  after: 2m

# Keeps findings, exits and history on each node, across restarts. An uninstall leaves the folder.
state:
  enabled: true
  hostPath: /var/lib/plegwatch
  sizeMiB: 64

# With false, the agent gets only `capabilities`, under the runtime's default seccomp profile.
privileged: true
capabilities:
  # Loads the kernel programs and attaches uprobes.
  - SYS_ADMIN
  # Opens /proc/PID/exe and /proc/PID/root of the kubelet and of PID 1.
  - SYS_PTRACE

resources:
  requests:
    cpu: 5m
    memory: 32Mi
  # No CPU limit: a throttled agent loses events just when the node is busiest.
  limits:
    memory: 128Mi

priorityClassName: system-node-critical
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
# Whatever this says, the agents keep off Fargate and virtual nodes.
affinity: {}
podLabels: {}
podAnnotations: {}
maxUnavailable: 10%

# Gives all agents together one share of this priority level in the API server. In kube-system they would have the scheduler's.
flowSchema:
  enabled: true
  priorityLevel: workload-low
# GKE admits node-critical pods outside kube-system only with this quota.
resourceQuota:
  enabled: true
# Lets the agents use OpenShift's `privileged` security context constraint.
openShift:
  enabled: false

# The next two need the Prometheus Operator. kube-prometheus-stack selects them by `labels: {release: ITS_NAME}`.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/runbooks is served. With it, each alert has a `runbook_url`.
  runbookUrl: ""
  # The root of your Grafana. With it, each alert has a `dashboard_url`.
  grafanaUrl: ""
  # For every alert that is meant for the node's owner.
  alertLabels: {}
  # By name, such as `PlegwatchLeak: {enabled: true, severity: critical, labels: {team: nodes}}`.
  alerts: {}
  # The same three keys, for the faults that a pod makes itself. These alerts have the pod's `namespace`.
  workloadAlerts: {}

# A ConfigMap for each dashboard, for Grafana's sidecar.
dashboards:
  enabled: false
  # Empty for the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
