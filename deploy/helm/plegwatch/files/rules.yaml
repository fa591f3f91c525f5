# Written by `cargo xtask generate` from dashboards/src/rules.
groups:
  - name: plegwatch.findings
    rules:
      - alert: PlegwatchDuplicateContainer
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="duplicate_container"} - plegwatch_findings_explained{kind="duplicate_container"}) > 0'
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: 'Two copies of one container are running'
          description: 'Node {{ $labels.node }} has an open duplicate_container finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchDuplicateContainer.md'
      - alert: PlegwatchKubeletStuck
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="kubelet_stuck"} - plegwatch_findings_explained{kind="kubelet_stuck"}) > 0'
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: 'One of the kubelet''s own loops is behind for the whole node'
          description: 'Node {{ $labels.node }} has an open kubelet_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchKubeletStuck.md'
      - alert: PlegwatchRelistStalled
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="relist_stalled"} - plegwatch_findings_explained{kind="relist_stalled"}) > 0'
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: 'The PLEG''s relists hang or keep failing'
          description: 'Node {{ $labels.node }} has an open relist_stalled finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchRelistStalled.md'
      - alert: PlegwatchRuntimeCallStuck
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="runtime_call_stuck"} - plegwatch_findings_explained{kind="runtime_call_stuck"}) > 0'
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: 'A call from the kubelet to the runtime is stuck'
          description: 'Node {{ $labels.node }} has an open runtime_call_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchRuntimeCallStuck.md'
      - alert: PlegwatchStaleApi
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="stale_api"} - plegwatch_findings_explained{kind="stale_api"}) > 0'
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: 'A pod''s status does not show what its kubelet knows'
          description: 'Node {{ $labels.node }} has an open stale_api finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchStaleApi.md'
      - alert: PlegwatchStaleCache
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="stale_cache"} - plegwatch_findings_explained{kind="stale_cache"}) > 0'
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: 'The kubelet has missed a container''s start or exit'
          description: 'Node {{ $labels.node }} has an open stale_cache finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchStaleCache.md'
      - alert: PlegwatchStaleRuntime
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="stale_runtime"} - plegwatch_findings_explained{kind="stale_runtime"}) > 0'
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: 'The runtime is wrong about whether a container runs'
          description: 'Node {{ $labels.node }} has an open stale_runtime finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchStaleRuntime.md'
      - alert: PlegwatchClockStep
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="clock_step"} - plegwatch_findings_explained{kind="clock_step"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'The node''s wall clock jumped'
          description: 'Node {{ $labels.node }} has an open clock_step finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchClockStep.md'
      - alert: PlegwatchExitMisreported
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="exit_misreported"} - plegwatch_findings_explained{kind="exit_misreported"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'Kubernetes misreports how a process ended'
          description: 'Node {{ $labels.node }} has an open exit_misreported finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchExitMisreported.md'
      - alert: PlegwatchLeak
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="leak"} - plegwatch_findings_explained{kind="leak"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'A shim, a process or a cgroup has outlived its pod'
          description: 'Node {{ $labels.node }} has an open leak finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchLeak.md'
      - alert: PlegwatchPodStuck
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="pod_stuck"} - plegwatch_findings_explained{kind="pod_stuck"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'A pod''s start or stop makes no progress'
          description: 'Node {{ $labels.node }} has an open pod_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchPodStuck.md'
      - alert: PlegwatchStalePodResources
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="stale_pod_resources"} - plegwatch_findings_explained{kind="stale_pod_resources"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'An ended pod is listed with exclusive CPUs or memory'
          description: 'Node {{ $labels.node }} has an open stale_pod_resources finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchStalePodResources.md'
      - alert: PlegwatchStatusConflict
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="status_conflict"} - plegwatch_findings_explained{kind="status_conflict"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'Another client keeps overwriting a pod''s Ready condition'
          description: 'Node {{ $labels.node }} has an open status_conflict finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchStatusConflict.md'
      - alert: PlegwatchStatusRegression
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="status_regression"} - plegwatch_findings_explained{kind="status_regression"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'A pod''s status lost its reason or left a final phase'
          description: 'Node {{ $labels.node }} has an open status_regression finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchStatusRegression.md'
      - alert: PlegwatchUnitMismatch
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="unit_mismatch"} - plegwatch_findings_explained{kind="unit_mismatch"}) > 0'
        labels:
          severity: warning
        annotations:
          summary: 'The kubelet and the runtime disagree on a timestamp''s unit'
          description: 'Node {{ $labels.node }} has an open unit_mismatch finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchUnitMismatch.md'
      - alert: PlegwatchStatusResyncLoop
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="status_resync_loop"} - plegwatch_findings_explained{kind="status_resync_loop"}) > 0'
        labels:
          severity: info
        annotations:
          summary: 'The kubelet keeps reconciling an unchanged status'
          description: 'Node {{ $labels.node }} has an open status_resync_loop finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchStatusResyncLoop.md'
      - alert: PlegwatchWorkerBlocked
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open{kind="worker_blocked"} - plegwatch_findings_explained{kind="worker_blocked"}) > 0'
        labels:
          severity: info
        annotations:
          summary: 'Pod workers wait for the Evented PLEG''s tick'
          description: 'Node {{ $labels.node }} has an open worker_blocked finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.'
          runbook: 'docs/runbooks/PlegwatchWorkerBlocked.md'
  - name: plegwatch.health
    rules:
      - alert: PlegwatchPlegFallback
        expr: 'max by (cluster, node) (plegwatch_pleg_fallback) == 1'
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'The Evented PLEG has fallen back to relisting'
          description: 'The kubelet of {{ $labels.node }} has given up on CRI events until it is restarted.'
          runbook: 'docs/runbooks/PlegwatchPlegFallback.md'
      - alert: PlegwatchHighLag
        expr: 'node:plegwatch_cache_lag_seconds:p99_10m > 10 unless on (cluster, node) node:plegwatch_findings_open:sum_paging > 0'
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'The kubelet learns of starts and exits slowly'
          description: 'The p99 PLEG lag of {{ $labels.node }} has been over 10 s for 15 minutes.'
          runbook: 'docs/runbooks/PlegwatchHighLag.md'
      - alert: PlegwatchAgentDown
        expr: 'max by (cluster, node) (up{job="plegwatch"}) == 0'
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'An agent cannot be scraped'
          description: 'The agent of {{ $labels.node }} has not answered for 10 minutes, so the node is unwatched.'
          runbook: 'docs/runbooks/PlegwatchAgentDown.md'
      - alert: PlegwatchAgentsAbsent
        expr: 'absent(up{job="plegwatch"})'
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'Prometheus knows of no agent'
          description: 'No target has had the job label plegwatch for 15 minutes.'
          runbook: 'docs/runbooks/PlegwatchAgentsAbsent.md'
      - alert: PlegwatchEngineStalled
        expr: 'max by (cluster, node) (plegwatch_engine_age_seconds) > 5'
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'An agent answers, but its engine has stopped running'
          description: 'The engine of the agent of {{ $labels.node }} has been behind for 2 minutes, so no finding opens or closes there.'
          runbook: 'docs/runbooks/PlegwatchEngineStalled.md'
      - alert: PlegwatchSourceDown
        expr: 'max by (cluster, node, source) (plegwatch_source_up{source=~"kernel|kubelet|runtime"}) == 0 or (max by (cluster, node, source) (plegwatch_source_up{source=~"api|podresources"}) == 0 and max by (cluster, node, source) (max_over_time(plegwatch_source_up{source=~"api|podresources"}[1h])) == 1)'
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'An agent has lost a source'
          description: 'The {{ $labels.source }} source of {{ $labels.node }} has been down for 10 minutes.'
          runbook: 'docs/runbooks/PlegwatchSourceDown.md'
      - alert: PlegwatchDetectorBlind
        expr: 'count by (cluster, node) (plegwatch_detector_enabled{kind!~"leak|stale_api|status_regression|status_conflict|kubelet_stuck|exit_misreported|stale_pod_resources"} == 0 or (plegwatch_detector_enabled{kind=~"leak|stale_api|status_regression|status_conflict|kubelet_stuck|exit_misreported"} == 0 and on (cluster, node) plegwatch_source_up{source="api"} == 1)) unless on (cluster, node) plegwatch_source_up{source=~"kernel|kubelet|runtime"} == 0 unless on (cluster, node) plegwatch_engine_age_seconds > 5'
        for: 15m
        labels:
          severity: info
        annotations:
          summary: 'A detector is blind although its sources are up'
          description: 'Some kinds of finding may go unreported on {{ $labels.node }}: run `plegwatch doctor` there.'
          runbook: 'docs/runbooks/PlegwatchDetectorBlind.md'
      - alert: PlegwatchLosingEvents
        expr: 'sum by (cluster, node) (rate(plegwatch_lost_events_total{stage!~"history|log"}[5m])) > 0'
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'An agent keeps losing events'
          description: 'The agent of {{ $labels.node }} has lost events for 15 minutes, and withholds some verdicts.'
          runbook: 'docs/runbooks/PlegwatchLosingEvents.md'
  - name: plegwatch.recordings
    rules:
      - record: node_kind:plegwatch_findings_open:nonzero
        expr: 'max by (cluster, node, kind) (plegwatch_findings_open > 0)'
      - record: node:plegwatch_findings_open:sum
        expr: 'sum by (cluster, node) (plegwatch_findings_open)'
      - record: node:plegwatch_findings_open:sum_paging
        expr: 'sum by (cluster, node) (plegwatch_findings_open{kind=~"duplicate_container|kubelet_stuck|relist_stalled|runtime_call_stuck|stale_api|stale_cache|stale_runtime"})'
      - record: node:plegwatch_oldest_pending_seconds:max
        expr: 'max by (cluster, node) (plegwatch_oldest_pending_seconds)'
      - record: node:plegwatch_source_up:min_required
        expr: 'min by (cluster, node) (plegwatch_source_up{source=~"kernel|kubelet|runtime"})'
      - record: node:plegwatch_detector_enabled:avg
        expr: 'avg by (cluster, node) (plegwatch_detector_enabled)'
      - record: cluster_kind:plegwatch_detector_enabled:avg
        expr: 'avg by (cluster, kind) (plegwatch_detector_enabled)'
      - record: node:plegwatch_cache_lag_seconds:p99_10m
        expr: 'histogram_quantile(0.99, sum by (cluster, node, le) (rate(plegwatch_lag_seconds_bucket{layer="cache"}[10m]))) >= 0'
      - record: cluster_layer_le:plegwatch_lag_seconds_bucket:rate5m
        expr: 'sum by (cluster, layer, le) (rate(plegwatch_lag_seconds_bucket[5m]))'
      - record: cluster_stage:plegwatch_oldest_stage_seconds:max
        expr: 'max by (cluster, stage) (plegwatch_oldest_stage_seconds{stage!~"running|ended"})'
      - record: cluster_reason:plegwatch_container_ends:rate5m
        expr: 'sum by (cluster, reason) (rate(plegwatch_container_ends_total[5m]))'
