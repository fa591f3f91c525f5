{{- /* The default AppArmor profile forbids looking into the host's processes. Up to 1.29, an annotation lifts it. */}}
{{- $hasAppArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if not (or .Values.privileged $hasAppArmorField) }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/plegwatch" "unconfined" }}
{{- end }}
{{- $reader := include "plegwatch.reader" . }}
{{- with $reader }}
{{- $_ := set $annotations "plegwatch.io/reader" . }}
{{- end }}
{{- $state := include "plegwatch.section" (list . "state") | fromYaml }}
{{- $conditions := include "plegwatch.section" (list . "nodeConditions") | fromYaml }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "plegwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plegwatch.labels" (list . dict) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "plegwatch.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # The old agent must leave first: the new one needs its port and its socket.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels: {{- include "plegwatch.labels" (list . (.Values.podLabels | default dict)) | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "plegwatch.name" . }}
      hostPID: true
      # With the node's own network and resolver, it needs neither the CNI nor the cluster's DNS.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      # It has little to save and to remove. The kernel detaches the probes, however it ends.
      terminationGracePeriodSeconds: 10
      {{- with pick .Values "priorityClassName" "tolerations" "nodeSelector" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      affinity: {{- include "plegwatch.affinity" . | nindent 8 }}
      {{- if $state.enabled }}
      volumes:
        - name: state
          hostPath: {path: {{ quote $state.hostPath }}, type: DirectoryOrCreate}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: plegwatch
          image: {{ include "plegwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            - name: PLEGWATCH_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: PLEGWATCH_LISTEN
              value: "{{ .Values.listenAddress | default "$(POD_IP)" }}:{{ .Values.port }}"
            # The host's /run. A hostPath volume would leave its folder behind.
            - name: PLEGWATCH_SOCKET
              value: /proc/1/root/run/plegwatch/agent.sock
            - name: PLEGWATCH_STALE_AFTER
              value: {{ quote .Values.staleAfter }}
            - name: PLEGWATCH_CRI_EVENTS
              value: {{ quote .Values.criEvents }}
            - name: PLEGWATCH_LOG_FORMAT
              value: {{ .Values.logFormat }}
            - name: PLEGWATCH_LOG_LEVEL
              value: {{ .Values.logLevel }}
            {{- with $reader }}
            - name: PLEGWATCH_READER
              value: "{{ $.Release.Namespace }}/{{ . }}"
            {{- end }}
            {{- if (.Values.events).enabled }}
            - name: PLEGWATCH_EVENTS
              value: "true"
            {{- end }}
            {{- if $conditions.enabled }}
            - name: PLEGWATCH_NODE_CONDITIONS
              value: "true"
            - name: PLEGWATCH_RUNTIME_CONDITION
              value: {{ quote $conditions.runtime }}
            - name: PLEGWATCH_KUBELET_CONDITION
              value: {{ quote $conditions.kubelet }}
            - name: PLEGWATCH_CONDITIONS_AFTER
              value: {{ quote $conditions.after }}
            {{- end }}
            {{- if $state.enabled }}
            - name: PLEGWATCH_STATE_DIR
              value: /var/lib/plegwatch
            - name: PLEGWATCH_STATE_MIB
              value: {{ int $state.sizeMiB | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if $state.enabled }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/plegwatch}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          {{- $host := .Values.listenAddress }}
          {{- $host = ternary "" $host (has $host (list "0.0.0.0" "::")) }}
          # Neither probe looks at the sources. Liveness is patient, since a restart cures no node.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics{{ with $host }}, host: {{ quote . }}{{ end }}}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics{{ with $host }}, host: {{ quote . }}{{ end }}}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if .Values.privileged }}
            privileged: true
            {{- else }}
            capabilities:
              drop: [ALL]
              add: {{ toJson .Values.capabilities }}
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t}
            {{- if $hasAppArmorField }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
            {{- end }}
