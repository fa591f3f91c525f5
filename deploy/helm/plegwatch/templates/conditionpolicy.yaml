{{- $conditions := include "plegwatch.section" (list . "nodeConditions") | fromYaml }}
{{- if $conditions.enabled }}
{{- if not (include "plegwatch.hasPolicies" .) }}
{{- fail "nodeConditions.enabled needs Kubernetes 1.30: before that, nothing confines an agent to its own node" }}
{{- end }}
{{- if eq $conditions.runtime $conditions.kubelet }}
{{- fail "nodeConditions.runtime and nodeConditions.kubelet must differ" }}
{{- end }}
{{- $name := printf "%s-conditions" (include "plegwatch.name" .) }}
# RBAC's right to patch `nodes/status` covers every node, every condition, and the labels too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "plegwatch.name" . }}'
  variables:
    - name: own
      expression: {{ list $conditions.runtime $conditions.kubelet | toJson | quote }}
    - {name: metadata, expression: dyn(object.metadata)}
    - {name: oldMetadata, expression: dyn(oldObject.metadata)}
    - {name: status, expression: dyn(object.status)}
    - {name: oldStatus, expression: dyn(oldObject.status)}
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
      message: an agent may change only its own node
    # It removes those that an agent set under an earlier name.
    - expression: >-
        object.status.?conditions.orValue([]).filter(c, !(c.type in variables.own)) ==
        oldObject.status.?conditions.orValue([]).filter(c,
        !(c.type in variables.own) && !c.?message.orValue('').startsWith('plegwatch: '))
      message: an agent may change only its own conditions
    - expression: >-
        variables.metadata.all(key, key == 'managedFields' || key in variables.oldMetadata) &&
        variables.oldMetadata.all(key, key == 'managedFields' ||
        key in variables.metadata && variables.metadata[key] == variables.oldMetadata[key]) &&
        variables.status.all(key, key == 'conditions' || key in variables.oldStatus) &&
        variables.oldStatus.all(key, key == 'conditions' ||
        key in variables.status && variables.status[key] == variables.oldStatus[key])
      message: an agent may change nothing but conditions
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
