{{- if and (include "plegwatch.reader" .) (include "plegwatch.ownNamespace" .) (include "plegwatch.hasPolicies" .) }}
{{- $name := printf "%s-proxy" (include "plegwatch.name" .) }}
# An agent's address is its node's, and RBAC cannot limit `pods/proxy` to a port.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/proxy]}
  variables:
    # The name is [SCHEME:]POD[:PORT].
    - name: isToAgent
      expression: request.name.endsWith(':{{ int .Values.port }}')
  validations:
    # Whoever may use the proxy in every namespace does not have that right from this chart.
    - expression: variables.isToAgent || authorizer.group('').resource('pods').subresource('proxy').check('get').allowed()
      message: in this namespace the pod proxy reaches only the agents' port, {{ int .Values.port }}
    # The agent would refuse it too, but only once the token has crossed the network.
    - expression: "!variables.isToAgent || request.name.startsWith('https:') || !object.?path.orValue('').startsWith('/api/')"
      message: the agents are asked only over TLS, so upgrade kubectl-plegwatch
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
