{{- $quota := include "plegwatch.section" (list . "resourceQuota") | fromYaml }}
{{- if and $quota.enabled .Values.priorityClassName (ne .Release.Namespace "kube-system") }}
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
