{{- if and (.Values.resourceQuota).enabled .Values.priorityClassName }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "plegwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
spec:
  # It only has to exist. It counts every pod of this priority in the namespace, so it must never be reached.
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
