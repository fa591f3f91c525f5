{{- /* An agent removes its conditions as it stops, unless it has died, or has lost its rights first. */}}
{{- $isOn := (.Values.nodeConditions).enabled }}
{{- $wasOn := false }}
{{- if and .Release.IsUpgrade (not $isOn) (include "plegwatch.hasPolicies" .) }}
{{- $policy := printf "%s-conditions" (include "plegwatch.name" .) }}
{{- $wasOn = lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" $policy }}
{{- end }}
{{- if or $isOn $wasOn }}
{{- $name := printf "%s-cleanup" (include "plegwatch.name" . | trunc 55) }}
{{- $hook := dict "helm.sh/hook" (ternary "post-delete" "post-upgrade" (not $wasOn)) }}
{{- $_ := set $hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" $name "labels" (include "plegwatch.labels" (list . dict) | fromYaml) "annotations" $hook }}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $metadata }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $namespaced | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
{{- $_ := set $hook "helm.sh/hook-weight" "1" }}
metadata: {{- merge (dict "annotations" $hook) $namespaced | toYaml | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      nodeSelector: {kubernetes.io/os: linux}
      # It keeps off the nodes that are sick.
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
      hostNetwork: true
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: cleanup
          image: {{ include "plegwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [clear-conditions]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
