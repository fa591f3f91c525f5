{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "plegwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list . (.Values.prometheusRule.labels | default dict)) | nindent 4 }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
