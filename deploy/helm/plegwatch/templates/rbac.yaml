apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "plegwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "plegwatch.name" . }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch]
  {{- if (.Values.nodeConditions).enabled }}
  # The admission policy confines this to each agent's own conditions on its own node.
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  {{- end }}
  {{- if include "plegwatch.reader" . }}
  # To check a reader's token.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  {{- end }}
  {{- if (.Values.events).enabled }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  {{- if (.Values.openShift).enabled }}
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "plegwatch.name" . }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "plegwatch.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "plegwatch.name" . }}
    namespace: {{ .Release.Namespace | quote }}
