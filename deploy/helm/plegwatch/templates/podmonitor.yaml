{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "plegwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list . (.Values.podMonitor.labels | default dict)) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "plegwatch.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: plegwatch}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # In the agent's metrics these name the affected pod, never the agent's own.
        - {action: labeldrop, regex: namespace|pod|container}
      {{- with .Values.podMonitor.metricRelabelings }}
      metricRelabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
