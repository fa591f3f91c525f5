# Written by `cargo xtask generate` from deploy/helm/plegwatch.
# No image is published. Load the one that `cargo xtask image` builds into your nodes,
# or push it and replace localhost/plegwatch below: see docs/install.md.
---
# Put nothing else in it: readers may use the pod proxy here, and Pod Security admits any pod.
apiVersion: v1
kind: Namespace
metadata:
  name: plegwatch
  labels:
    # The agents use the host's PID and network namespaces.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
# Source: plegwatch/templates/resourcequota.yaml
apiVersion: v1
kind: ResourceQuota
metadata:
  name: plegwatch
  namespace: "plegwatch"
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
spec:
  # It only has to exist. It counts every pod of this priority in the namespace, so it must never be reached.
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-node-critical"]}
---
# Source: plegwatch/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plegwatch
  namespace: "plegwatch"
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
---
# Source: plegwatch/templates/reader.yaml
# It has no rights. A token of this account shows an agent that Kubernetes let its bearer read.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plegwatch-reader
  namespace: "plegwatch"
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
automountServiceAccountToken: false
---
# Source: plegwatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plegwatch
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch]
  # To check a reader's token.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
# Source: plegwatch/templates/reader.yaml
# For `kubectl plegwatch` to find a workload's pods, their nodes, the agents there, and where the chart puts none.
# Bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plegwatch-reader
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes, events]
    verbs: [list]
  - apiGroups: [""]
    resources: [replicationcontrollers, services]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
---
# Source: plegwatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plegwatch
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plegwatch
subjects:
  - kind: ServiceAccount
    name: plegwatch
    namespace: "plegwatch"
---
# Source: plegwatch/templates/reader.yaml
# For it to ask them. Bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plegwatch-reader
  namespace: "plegwatch"
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: ["plegwatch-reader"]
    verbs: [create]
---
# Source: plegwatch/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: plegwatch
  namespace: "plegwatch"
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: plegwatch
      app.kubernetes.io/instance: "plegwatch"
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # The old agent must leave first: the new one needs its port and its socket.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: plegwatch
        app.kubernetes.io/name: plegwatch
        app.kubernetes.io/version: 0.2.0
      annotations:
        plegwatch.io/reader: plegwatch-reader
    spec:
      serviceAccountName: plegwatch
      hostPID: true
      # With the node's own network and resolver, it needs neither the CNI nor the cluster's DNS.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      # It has little to save and to remove. The kernel detaches the probes, however it ends.
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      volumes:
        - name: state
          hostPath: {path: "/var/lib/plegwatch", type: DirectoryOrCreate}
      containers:
        - name: plegwatch
          image: "localhost/plegwatch:0.2.0"
          imagePullPolicy: IfNotPresent
          args: [run]
          env:
            - name: PLEGWATCH_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: PLEGWATCH_LISTEN
              value: "$(POD_IP):9877"
            # The host's /run. A hostPath volume would leave its folder behind.
            - name: PLEGWATCH_SOCKET
              value: /proc/1/root/run/plegwatch/agent.sock
            - name: PLEGWATCH_STALE_AFTER
              value: "60s"
            - name: PLEGWATCH_CRI_EVENTS
              value: "false"
            - name: PLEGWATCH_LOG_FORMAT
              value: text
            - name: PLEGWATCH_LOG_LEVEL
              value: info
            - name: PLEGWATCH_READER
              value: "plegwatch/plegwatch-reader"
            - name: PLEGWATCH_STATE_DIR
              value: /var/lib/plegwatch
            - name: PLEGWATCH_STATE_MIB
              value: "64"
          volumeMounts:
            - {name: state, mountPath: /var/lib/plegwatch}
          ports:
            - name: metrics
              containerPort: 9877
          # Neither probe looks at the sources. Liveness is patient, since a restart cures no node.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 5m
              memory: 32Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            privileged: true
---
# Source: plegwatch/templates/flowschema.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: plegwatch
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
spec:
  # After the scheduler's own schema, at 800, and before the one for all accounts in kube-system, at 900.
  matchingPrecedence: 850
  priorityLevelConfiguration:
    name: "workload-low"
  # All agents are one user, so together they get one fair share of that level.
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: plegwatch
            namespace: "plegwatch"
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
---
# Source: plegwatch/templates/proxypolicy.yaml
# An agent's address is its node's, and RBAC cannot limit `pods/proxy` to a port.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plegwatch-proxy
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "plegwatch"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/proxy]}
  variables:
    # The name is [SCHEME:]POD[:PORT].
    - name: isToAgent
      expression: request.name.endsWith(':9877')
  validations:
    # Whoever may use the proxy in every namespace does not have that right from this chart.
    - expression: variables.isToAgent || authorizer.group('').resource('pods').subresource('proxy').check('get').allowed()
      message: in this namespace the pod proxy reaches only the agents' port, 9877
    # The agent would refuse it too, but only once the token has crossed the network.
    - expression: "!variables.isToAgent || request.name.startsWith('https:') || !object.?path.orValue('').startsWith('/api/')"
      message: the agents are asked only over TLS, so upgrade kubectl-plegwatch
---
# Source: plegwatch/templates/proxypolicy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plegwatch-proxy
  labels:
    app.kubernetes.io/instance: plegwatch
    app.kubernetes.io/name: plegwatch
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: plegwatch-proxy
  validationActions: [Deny]
