{{- /* Outside the condition, so that a misspelt name is an error even before the rules are turned on. */}}
{{- $rules := include "plegwatch.rules" . }}
{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "plegwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list . (.Values.prometheusRule.labels | default dict)) | nindent 4 }}
spec: {{- $rules | nindent 2 }}
{{- end }}
