# Written by `cargo xtask generate` from dashboards/src/rules.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: 'PlegwatchDuplicateContainer: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="duplicate_container"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="duplicate_container"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchDuplicateContainer, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: duplicate_container}, exp_annotations: {summary: 'Two copies of one container are running', description: 'Node node-1 has an open duplicate_container finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchDuplicateContainer.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchDuplicateContainer"}', value: 1}]}
  - name: 'PlegwatchDuplicateContainer: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="duplicate_container"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="duplicate_container"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchDuplicateContainer, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchKubeletStuck: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchKubeletStuck, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: kubelet_stuck}, exp_annotations: {summary: 'One of the kubelet''s own loops is behind for the whole node', description: 'Node node-1 has an open kubelet_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchKubeletStuck.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchKubeletStuck"}', value: 1}]}
  - name: 'PlegwatchKubeletStuck: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchKubeletStuck, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchKubeletStuck: it alerts once, with all the findings that it explains'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 1x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 0x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 40x30}
    alert_rule_test:
      - {alertname: PlegwatchKubeletStuck, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: kubelet_stuck}, exp_annotations: {summary: 'One of the kubelet''s own loops is behind for the whole node', description: 'Node node-1 has an open kubelet_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchKubeletStuck.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchKubeletStuck"}', value: 1}]}
  - name: 'PlegwatchRelistStalled: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchRelistStalled, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: relist_stalled}, exp_annotations: {summary: 'The PLEG''s relists hang or keep failing', description: 'Node node-1 has an open relist_stalled finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchRelistStalled.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchRelistStalled"}', value: 1}]}
  - name: 'PlegwatchRelistStalled: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchRelistStalled, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchRelistStalled: it alerts once, with all the findings that it explains'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 1x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 0x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 40x30}
    alert_rule_test:
      - {alertname: PlegwatchRelistStalled, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: relist_stalled}, exp_annotations: {summary: 'The PLEG''s relists hang or keep failing', description: 'Node node-1 has an open relist_stalled finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchRelistStalled.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchRelistStalled"}', value: 1}]}
  - name: 'PlegwatchRuntimeCallStuck: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchRuntimeCallStuck, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: runtime_call_stuck}, exp_annotations: {summary: 'A call from the kubelet to the runtime is stuck', description: 'Node node-1 has an open runtime_call_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchRuntimeCallStuck.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchRuntimeCallStuck"}', value: 1}]}
  - name: 'PlegwatchRuntimeCallStuck: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchRuntimeCallStuck, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchRuntimeCallStuck: it alerts once, with all the findings that it explains'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 1x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 0x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
    alert_rule_test:
      - {alertname: PlegwatchRuntimeCallStuck, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: runtime_call_stuck}, exp_annotations: {summary: 'A call from the kubelet to the runtime is stuck', description: 'Node node-1 has an open runtime_call_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchRuntimeCallStuck.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchRuntimeCallStuck"}', value: 1}]}
  - name: 'PlegwatchStaleApi: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchStaleApi, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: stale_api}, exp_annotations: {summary: 'A pod''s status does not show what its kubelet knows', description: 'Node node-1 has an open stale_api finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStaleApi.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStaleApi"}', value: 1}]}
  - name: 'PlegwatchStaleApi: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchStaleApi, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchStaleCache: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchStaleCache, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: stale_cache}, exp_annotations: {summary: 'The kubelet has missed a container''s start or exit', description: 'Node node-1 has an open stale_cache finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStaleCache.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStaleCache"}', value: 1}]}
  - name: 'PlegwatchStaleCache: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchStaleCache, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchStaleRuntime: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchStaleRuntime, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: stale_runtime}, exp_annotations: {summary: 'The runtime is wrong about whether a container runs', description: 'Node node-1 has an open stale_runtime finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStaleRuntime.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStaleRuntime"}', value: 1}]}
  - name: 'PlegwatchStaleRuntime: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchStaleRuntime, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchStaleRuntime: it alerts once, with all the findings that it explains'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 1x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}', values: 0x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="duplicate_container"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="duplicate_container"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 40x30}
    alert_rule_test:
      - {alertname: PlegwatchStaleRuntime, eval_time: 30m, exp_alerts: [{exp_labels: {severity: critical, node: node-1, kind: stale_runtime}, exp_annotations: {summary: 'The runtime is wrong about whether a container runs', description: 'Node node-1 has an open stale_runtime finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStaleRuntime.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStaleRuntime"}', value: 1}]}
  - name: 'PlegwatchClockStep: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="clock_step"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="clock_step"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchClockStep, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: clock_step}, exp_annotations: {summary: 'The node''s wall clock jumped', description: 'Node node-1 has an open clock_step finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchClockStep.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchClockStep"}', value: 1}]}
  - name: 'PlegwatchClockStep: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="clock_step"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="clock_step"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchClockStep, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchExitMisreported: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchExitMisreported, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: exit_misreported}, exp_annotations: {summary: 'Kubernetes misreports how a process ended', description: 'Node node-1 has an open exit_misreported finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchExitMisreported.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchExitMisreported"}', value: 1}]}
  - name: 'PlegwatchExitMisreported: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchExitMisreported, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchLeak: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchLeak, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: leak}, exp_annotations: {summary: 'A shim, a process or a cgroup has outlived its pod', description: 'Node node-1 has an open leak finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchLeak.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchLeak"}', value: 1}]}
  - name: 'PlegwatchLeak: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchLeak, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchPodStuck: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchPodStuck, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: pod_stuck}, exp_annotations: {summary: 'A pod''s start or stop makes no progress', description: 'Node node-1 has an open pod_stuck finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchPodStuck.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchPodStuck"}', value: 1}]}
  - name: 'PlegwatchPodStuck: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchPodStuck, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchStalePodResources: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_pod_resources"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_pod_resources"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchStalePodResources, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: stale_pod_resources}, exp_annotations: {summary: 'An ended pod is listed with exclusive CPUs or memory', description: 'Node node-1 has an open stale_pod_resources finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStalePodResources.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStalePodResources"}', value: 1}]}
  - name: 'PlegwatchStalePodResources: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_pod_resources"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_pod_resources"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchStalePodResources, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchStatusConflict: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_conflict"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_conflict"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchStatusConflict, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: status_conflict}, exp_annotations: {summary: 'Another client keeps overwriting a pod''s Ready condition', description: 'Node node-1 has an open status_conflict finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStatusConflict.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStatusConflict"}', value: 1}]}
  - name: 'PlegwatchStatusConflict: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_conflict"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_conflict"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchStatusConflict, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchStatusRegression: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_regression"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_regression"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchStatusRegression, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: status_regression}, exp_annotations: {summary: 'A pod''s status lost its reason or left a final phase', description: 'Node node-1 has an open status_regression finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStatusRegression.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStatusRegression"}', value: 1}]}
  - name: 'PlegwatchStatusRegression: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_regression"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_regression"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchStatusRegression, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchUnitMismatch: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="unit_mismatch"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="unit_mismatch"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchUnitMismatch, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, kind: unit_mismatch}, exp_annotations: {summary: 'The kubelet and the runtime disagree on a timestamp''s unit', description: 'Node node-1 has an open unit_mismatch finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchUnitMismatch.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchUnitMismatch"}', value: 1}]}
  - name: 'PlegwatchUnitMismatch: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="unit_mismatch"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="unit_mismatch"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchUnitMismatch, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchStatusResyncLoop: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchStatusResyncLoop, eval_time: 30m, exp_alerts: [{exp_labels: {severity: info, node: node-1, kind: status_resync_loop}, exp_annotations: {summary: 'The kubelet keeps reconciling an unchanged status', description: 'Node node-1 has an open status_resync_loop finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchStatusResyncLoop.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStatusResyncLoop"}', value: 1}]}
  - name: 'PlegwatchStatusResyncLoop: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchStatusResyncLoop, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchWorkerBlocked: one of three findings has no other cause'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="worker_blocked"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="worker_blocked"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchWorkerBlocked, eval_time: 30m, exp_alerts: [{exp_labels: {severity: info, node: node-1, kind: worker_blocked}, exp_annotations: {summary: 'Pod workers wait for the Evented PLEG''s tick', description: 'Node node-1 has an open worker_blocked finding. The evidence and the next step are in its agent''s log, and in `plegwatch findings` on the node.', runbook: 'docs/runbooks/PlegwatchWorkerBlocked.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchWorkerBlocked"}', value: 1}]}
  - name: 'PlegwatchWorkerBlocked: another finding explains them all'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="worker_blocked"}', values: 3x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="worker_blocked"}', values: 3x30}
    alert_rule_test:
      - {alertname: PlegwatchWorkerBlocked, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchPlegFallback: the kubelet stays on relisting'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_pleg_fallback{job="plegwatch", node="node-1"}', values: 1x30}
    alert_rule_test:
      - {alertname: PlegwatchPlegFallback, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1}, exp_annotations: {summary: 'The Evented PLEG has fallen back to relisting', description: 'The kubelet of node-1 has given up on CRI events until it is restarted.', runbook: 'docs/runbooks/PlegwatchPlegFallback.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchPlegFallback"}', value: 1}]}
  - name: 'PlegwatchPlegFallback: the kubelet was restarted'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_pleg_fallback{job="plegwatch", node="node-1"}', values: 1x20 0x10}
    alert_rule_test:
      - {alertname: PlegwatchPlegFallback, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchHighLag: half of the events are slow'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="1.0"}', values: 0+5x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="10.0"}', values: 0+5x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="30.0"}', values: 0+10x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="+Inf"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: PlegwatchHighLag, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1}, exp_annotations: {summary: 'The kubelet learns of starts and exits slowly', description: 'The p99 PLEG lag of node-1 has been over 10 s for 15 minutes.', runbook: 'docs/runbooks/PlegwatchHighLag.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchHighLag"}', value: 1}]}
  - name: 'PlegwatchHighLag: every event is quick'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="1.0"}', values: 0+10x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="10.0"}', values: 0+10x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="30.0"}', values: 0+10x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="+Inf"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: PlegwatchHighLag, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchHighLag: the node pages already'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="1.0"}', values: 0+5x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="10.0"}', values: 0+5x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="30.0"}', values: 0+10x30}
      - {series: 'plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="+Inf"}', values: 0+10x30}
      - {series: 'plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}', values: 1x30}
      - {series: 'plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}', values: 0x30}
    alert_rule_test:
      - {alertname: PlegwatchHighLag, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchStaleCache"}', value: 1}]}
  - name: 'PlegwatchAgentDown: scrapes keep failing'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 0x30}
    alert_rule_test:
      - {alertname: PlegwatchAgentDown, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1}, exp_annotations: {summary: 'An agent cannot be scraped', description: 'The agent of node-1 has not answered for 10 minutes, so the node is unwatched.', runbook: 'docs/runbooks/PlegwatchAgentDown.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchAgentDown"}', value: 1}]}
  - name: 'PlegwatchAgentDown: the agent is being replaced'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x27 0x2}
    alert_rule_test:
      - {alertname: PlegwatchAgentDown, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchAgentsAbsent: the last target is gone'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1 stale}
    alert_rule_test:
      - {alertname: PlegwatchAgentsAbsent, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, job: plegwatch}, exp_annotations: {summary: 'Prometheus knows of no agent', description: 'No target has had the job label plegwatch for 15 minutes.', runbook: 'docs/runbooks/PlegwatchAgentsAbsent.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchAgentsAbsent"}', value: 1}]}
  - name: 'PlegwatchAgentsAbsent: there is a target'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
    alert_rule_test:
      - {alertname: PlegwatchAgentsAbsent, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchEngineStalled: its clock stands still'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: PlegwatchEngineStalled, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1}, exp_annotations: {summary: 'An agent answers, but its engine has stopped running', description: 'The engine of the agent of node-1 has been behind for 2 minutes, so no finding opens or closes there.', runbook: 'docs/runbooks/PlegwatchEngineStalled.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchEngineStalled"}', value: 1}]}
  - name: 'PlegwatchEngineStalled: it is idle between turns'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}', values: 2x30}
    alert_rule_test:
      - {alertname: PlegwatchEngineStalled, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchEngineStalled: it was held up for a moment'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}', values: 0x28 20x1}
    alert_rule_test:
      - {alertname: PlegwatchEngineStalled, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchSourceDown: the kernel source never came up'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="kernel"}', values: 0x30}
    alert_rule_test:
      - {alertname: PlegwatchSourceDown, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, source: kernel}, exp_annotations: {summary: 'An agent has lost a source', description: 'The kernel source of node-1 has been down for 10 minutes.', runbook: 'docs/runbooks/PlegwatchSourceDown.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchSourceDown"}', value: 1}]}
  - name: 'PlegwatchSourceDown: the api source was lost'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="api"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: PlegwatchSourceDown, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1, source: api}, exp_annotations: {summary: 'An agent has lost a source', description: 'The api source of node-1 has been down for 10 minutes.', runbook: 'docs/runbooks/PlegwatchSourceDown.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchSourceDown"}', value: 1}]}
  - name: 'PlegwatchSourceDown: the optional sources are off'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="api"}', values: 0x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="podresources"}', values: 0x30}
    alert_rule_test:
      - {alertname: PlegwatchSourceDown, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchSourceDown: the kubelet is restarting'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="kubelet"}', values: 1x27 0x2}
    alert_rule_test:
      - {alertname: PlegwatchSourceDown, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchDetectorBlind: a probe is off'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_cache"}', values: 0x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="kubelet"}', values: 1x30}
    alert_rule_test:
      - {alertname: PlegwatchDetectorBlind, eval_time: 30m, exp_alerts: [{exp_labels: {severity: info, node: node-1}, exp_annotations: {summary: 'A detector is blind although its sources are up', description: 'Some kinds of finding may go unreported on node-1: run `plegwatch doctor` there.', runbook: 'docs/runbooks/PlegwatchDetectorBlind.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchDetectorBlind"}', value: 1}]}
  - name: 'PlegwatchDetectorBlind: a probe is off and the api source is on'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_api"}', values: 0x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="api"}', values: 1x30}
    alert_rule_test:
      - {alertname: PlegwatchDetectorBlind, eval_time: 30m, exp_alerts: [{exp_labels: {severity: info, node: node-1}, exp_annotations: {summary: 'A detector is blind although its sources are up', description: 'Some kinds of finding may go unreported on node-1: run `plegwatch doctor` there.', runbook: 'docs/runbooks/PlegwatchDetectorBlind.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchDetectorBlind"}', value: 1}]}
  - name: 'PlegwatchDetectorBlind: the api source is off'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_api"}', values: 0x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="api"}', values: 0x30}
    alert_rule_test:
      - {alertname: PlegwatchDetectorBlind, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchDetectorBlind: the podresources source is off'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_pod_resources"}', values: 0x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="api"}', values: 1x30}
    alert_rule_test:
      - {alertname: PlegwatchDetectorBlind, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchDetectorBlind: a stalled engine explains it'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_cache"}', values: 0x30}
      - {series: 'plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}', values: 60x30}
    alert_rule_test:
      - {alertname: PlegwatchDetectorBlind, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchEngineStalled"}', value: 1}]}
  - name: 'PlegwatchDetectorBlind: a source explains it'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_cache"}', values: 0x30}
      - {series: 'plegwatch_source_up{job="plegwatch", node="node-1", source="kubelet"}', values: 0x30}
    alert_rule_test:
      - {alertname: PlegwatchDetectorBlind, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchSourceDown"}', value: 1}]}
  - name: 'PlegwatchLosingEvents: a ring keeps overflowing'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="kernel_ring"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: PlegwatchLosingEvents, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1}, exp_annotations: {summary: 'An agent keeps losing events', description: 'The agent of node-1 has lost events for 15 minutes, and withholds some verdicts.', runbook: 'docs/runbooks/PlegwatchLosingEvents.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchLosingEvents"}', value: 1}]}
  - name: 'PlegwatchLosingEvents: there was one burst'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="kernel_ring"}', values: 0x27 900x2}
    alert_rule_test:
      - {alertname: PlegwatchLosingEvents, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchLosingEvents: reads of /proc keep failing'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="kernel_read"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: PlegwatchLosingEvents, eval_time: 30m, exp_alerts: [{exp_labels: {severity: warning, node: node-1}, exp_annotations: {summary: 'An agent keeps losing events', description: 'The agent of node-1 has lost events for 15 minutes, and withholds some verdicts.', runbook: 'docs/runbooks/PlegwatchLosingEvents.md'}}]}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: '{alertname="PlegwatchLosingEvents"}', value: 1}]}
  - name: 'PlegwatchLosingEvents: only log lines are lost'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="log"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: PlegwatchLosingEvents, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
  - name: 'PlegwatchLosingEvents: only history is lost'
    interval: 1m
    input_series:
      - {series: 'up{job="plegwatch", node="node-1"}', values: 1x30}
      - {series: 'plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="history"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: PlegwatchLosingEvents, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}
