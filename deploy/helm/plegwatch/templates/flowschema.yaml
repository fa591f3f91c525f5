{{- $flowSchema := include "plegwatch.section" (list . "flowSchema") | fromYaml }}
{{- if $flowSchema.enabled }}
{{- /* v1 came with 1.29, and v1beta2 lasted until then. */}}
apiVersion: flowcontrol.apiserver.k8s.io/{{ semverCompare ">=1.29.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta2" }}
kind: FlowSchema
metadata:
  name: {{ include "plegwatch.name" . }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
spec:
  # After the scheduler's own schema, at 800, and before the one for all accounts in kube-system, at 900.
  matchingPrecedence: 850
  priorityLevelConfiguration:
    name: {{ quote $flowSchema.priorityLevel }}
  # All agents are one user, so together they get one fair share of that level.
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "plegwatch.name" . }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
{{- end }}
