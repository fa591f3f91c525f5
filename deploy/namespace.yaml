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
