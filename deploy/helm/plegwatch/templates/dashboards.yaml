{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "plegwatch.name" $ }}-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list $ ($.Values.dashboards.labels | default dict)) | nindent 4 }}
  {{- with $.Values.dashboards.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The sidecar puts every ConfigMap's files in one folder, so the names must be unique. */}}
  plegwatch-{{ base $path }}: | {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
