# The defaults of chart 0.1.0, which `helm upgrade --reuse-values` puts in the place of today's.
image:
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
port: 9877
listenAddress: ""
staleAfter: 60s
criEvents: false
logFormat: text
logLevel: info
extraEnv: []
privileged: true
capabilities:
  - SYS_ADMIN
  - SYS_PTRACE
resources:
  requests:
    cpu: 5m
    memory: 32Mi
  limits:
    memory: 128Mi
priorityClassName: system-node-critical
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
podLabels: {}
podAnnotations: {}
maxUnavailable: 10%
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
dashboards:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
