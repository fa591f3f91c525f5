{{- with $name := include "plegwatch.reader" . }}
# It has no rights. A token of this account shows an agent that Kubernetes let its bearer read.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list $ dict) | nindent 4 }}
automountServiceAccountToken: false
---
# For `kubectl plegwatch` to find a workload's pods, their nodes, the agents there, and where the chart puts none.
# Bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "plegwatch.labels" (list $ dict) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes, events]
    verbs: [list]
  - apiGroups: [""]
    resources: [replicationcontrollers, services]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
---
# For it to ask them. Bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list $ dict) | nindent 4 }}
rules:
  {{- if include "plegwatch.ownNamespace" $ }}
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
  {{- end }}
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ quote $name }}]
    verbs: [create]
{{- end }}
