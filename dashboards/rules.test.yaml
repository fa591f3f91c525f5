# Written by `cargo xtask generate` from dashboards/src/rules.
evaluation_interval: 1m
rule_files:
- rules.yaml
tests:
- alert_rule_test:
  - alertname: PlegwatchDaemonDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open daemon_down finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchDaemonDown.md
        summary: The kubelet or the runtime is down, or keeps restarting
      exp_labels:
        kind: daemon_down
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="daemon_down"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="daemon_down"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="daemon_down", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="daemon_down", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchDaemonDown: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDaemonDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDaemonDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open daemon_down finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchDaemonDown.md
        summary: The kubelet or the runtime is down, or keeps restarting
      exp_labels:
        kind: daemon_down
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="daemon_down"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="daemon_down"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchDaemonDown: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDaemonDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDaemonDown
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="daemon_down"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="daemon_down"}
    values: 3x30
  interval: 1m
  name: "PlegwatchDaemonDown: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDaemonDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open daemon_down finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchDaemonDown.md
        summary: The kubelet or the runtime is down, or keeps restarting
      exp_labels:
        kind: daemon_down
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="daemon_down"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="daemon_down"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  interval: 1m
  name: "PlegwatchDaemonDown: it alerts once, with all the findings that it explains"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDaemonDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDuplicateContainer
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open duplicate_container finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchDuplicateContainer.md
        summary: Two copies of one container are running
      exp_labels:
        kind: duplicate_container
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="duplicate_container", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="duplicate_container", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchDuplicateContainer: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDuplicateContainer\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDuplicateContainer
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open duplicate_container finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchDuplicateContainer.md
        summary: Two copies of one container are running
      exp_labels:
        kind: duplicate_container
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchDuplicateContainer: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDuplicateContainer\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDuplicateContainer
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: 3x30
  interval: 1m
  name: "PlegwatchDuplicateContainer: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchKubeletStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open kubelet_stuck finding. Cause: unknown. Pods: shop/web. It holds up: shop/db. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchKubeletStuck.md
        summary: One of the kubelet's own loops is behind for the whole node
      exp_labels:
        kind: kubelet_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="kubelet_stuck", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="kubelet_stuck", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchKubeletStuck: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchKubeletStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchKubeletStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open kubelet_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchKubeletStuck.md
        summary: One of the kubelet's own loops is behind for the whole node
      exp_labels:
        kind: kubelet_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchKubeletStuck: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchKubeletStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchKubeletStuck
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 3x30
  interval: 1m
  name: "PlegwatchKubeletStuck: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchKubeletStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open kubelet_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchKubeletStuck.md
        summary: One of the kubelet's own loops is behind for the whole node
      exp_labels:
        kind: kubelet_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  interval: 1m
  name: "PlegwatchKubeletStuck: it alerts once, with all the findings that it explains"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchKubeletStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeNotReady
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open node_not_ready finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchNodeNotReady.md
        summary: The node is not Ready, or its heartbeat fails
      exp_labels:
        kind: node_not_ready
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="node_not_ready", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="node_not_ready", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchNodeNotReady: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeNotReady\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeNotReady
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open node_not_ready finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchNodeNotReady.md
        summary: The node is not Ready, or its heartbeat fails
      exp_labels:
        kind: node_not_ready
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchNodeNotReady: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeNotReady\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeNotReady
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 3x30
  interval: 1m
  name: "PlegwatchNodeNotReady: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeNotReady
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open node_not_ready finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchNodeNotReady.md
        summary: The node is not Ready, or its heartbeat fails
      exp_labels:
        kind: node_not_ready
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  interval: 1m
  name: "PlegwatchNodeNotReady: it alerts once, with all the findings that it explains"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeNotReady\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeStarved
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open node_starved finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchNodeStarved.md
        summary: The kubelet or the runtime is starved
      exp_labels:
        kind: node_starved
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_starved"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_starved"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="node_starved", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="node_starved", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchNodeStarved: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeStarved\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeStarved
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open node_starved finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchNodeStarved.md
        summary: The kubelet or the runtime is starved
      exp_labels:
        kind: node_starved
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_starved"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_starved"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchNodeStarved: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeStarved\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeStarved
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_starved"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_starved"}
    values: 3x30
  interval: 1m
  name: "PlegwatchNodeStarved: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchNodeStarved
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open node_starved finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchNodeStarved.md
        summary: The kubelet or the runtime is starved
      exp_labels:
        kind: node_starved
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_starved"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_starved"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 40x30
  interval: 1m
  name: "PlegwatchNodeStarved: it alerts once, with all the findings that it explains"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeStarved\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRelistStalled
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open relist_stalled finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchRelistStalled.md
        summary: The PLEG's relists hang or keep failing
      exp_labels:
        kind: relist_stalled
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="relist_stalled", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="relist_stalled", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchRelistStalled: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRelistStalled\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRelistStalled
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open relist_stalled finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchRelistStalled.md
        summary: The PLEG's relists hang or keep failing
      exp_labels:
        kind: relist_stalled
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchRelistStalled: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRelistStalled\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRelistStalled
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 3x30
  interval: 1m
  name: "PlegwatchRelistStalled: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRelistStalled
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open relist_stalled finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchRelistStalled.md
        summary: The PLEG's relists hang or keep failing
      exp_labels:
        kind: relist_stalled
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="kubelet_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 40x30
  interval: 1m
  name: "PlegwatchRelistStalled: it alerts once, with all the findings that it explains"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRelistStalled\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open runtime_call_stuck finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open runtime_call_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 3x30
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open runtime_call_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="relist_stalled"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: it alerts once, with all the findings that it explains"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open runtime_call_stuck finding. Cause: daemon_stopped. It holds up: shop/web. Run `kubectl plegwatch explain node/node-1`."
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 2x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", cause="daemon_stopped"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="shop", pod="web", cause="kernel_wait", explained_by="runtime_call_stuck"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_runtime", namespace="shop", pod="web", cause="kernel_wait", explained_by="runtime_call_stuck"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="relist_stalled", cause="kernel_wait", explained_by="runtime_call_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: the whole runtime is stopped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open runtime_call_stuck finding. Cause: dead_mount, shim_stopped. Pods: a/b, a/c, a/d, a/e, a/f and more. Run `kubectl plegwatch explain node/node-1`."
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 7x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="z", pod="a", cause="shim_stopped"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="a", pod="f", cause="shim_stopped"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="a", pod="e", cause="shim_stopped"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="a", pod="d", cause="shim_stopped"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="a", pod="c", cause="shim_stopped"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="a", pod="b", cause="shim_stopped"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="a", pod="b", cause="dead_mount"}
    values: 1x30
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: six pods have two causes"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open runtime_call_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: "0x30"
  - series: plegwatch_finding_info{node="node-2", kind="runtime_call_stuck", namespace="x", pod="y", cause="z"}
    values: 1x30
  - series: plegwatch_finding_info{cluster="other", node="node-1", kind="runtime_call_stuck", namespace="x", pod="y", cause="z"}
    values: 1x30
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: other nodes and clusters have findings too"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n _n __reboot____here_____1___
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open runtime_call_stuck finding. Cause: unknown. Pods: _n/__reboot____here_____1___. Run `kubectl plegwatch explain -n _n __reboot____here_____1___`."
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="runtime_call_stuck", namespace="-n", pod="$(reboot) <!here>\n{{ 1 }}", cause="unknown"}
    values: 1x30
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: a name stays text"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open runtime_call_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x24 0x5
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x24 stale
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 0x24 stale
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: the agent stops answering"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open runtime_call_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchRuntimeCallStuck.md
        summary: A call from the kubelet to the runtime is stuck
      exp_labels:
        kind: runtime_call_stuck
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x27 stale
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x27 stale
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 0x27 stale
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: the agent's pod is being replaced"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchRuntimeCallStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x24 0x3 1x1
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x24 stale _x3 0x1
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 0x24 stale _x3 0x1
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: the agent is back, and the fault is over"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x20 stale
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x20 stale
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 0x20 stale
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: the node has been removed"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchRuntimeCallStuck
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x24 0x5
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 1x20 0x3 stale
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 0x20 0x3 stale
  interval: 1m
  name: "PlegwatchRuntimeCallStuck: the agent stops answering after a recovery"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleApi
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open stale_api finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchStaleApi.md
        summary: A pod's status does not show what its kubelet knows
      exp_labels:
        kind: stale_api
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_api", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_api", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchStaleApi: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleApi\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleApi
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open stale_api finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStaleApi.md
        summary: A pod's status does not show what its kubelet knows
      exp_labels:
        kind: stale_api
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchStaleApi: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleApi\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleApi
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_api"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_api"}
    values: 3x30
  interval: 1m
  name: "PlegwatchStaleApi: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleCache
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open stale_cache finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchStaleCache.md
        summary: The kubelet has missed a container's start or exit
      exp_labels:
        kind: stale_cache
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_cache", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_cache", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchStaleCache: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleCache\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleCache
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open stale_cache finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStaleCache.md
        summary: The kubelet has missed a container's start or exit
      exp_labels:
        kind: stale_cache
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchStaleCache: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleCache\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleCache
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 3x30
  interval: 1m
  name: "PlegwatchStaleCache: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleRuntime
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open stale_runtime finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchStaleRuntime.md
        summary: The runtime is wrong about whether a container runs
      exp_labels:
        kind: stale_runtime
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_runtime", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_runtime", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchStaleRuntime: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleRuntime\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleRuntime
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open stale_runtime finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStaleRuntime.md
        summary: The runtime is wrong about whether a container runs
      exp_labels:
        kind: stale_runtime
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchStaleRuntime: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleRuntime\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleRuntime
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 3x30
  interval: 1m
  name: "PlegwatchStaleRuntime: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStaleRuntime
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open stale_runtime finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStaleRuntime.md
        summary: The runtime is wrong about whether a container runs
      exp_labels:
        kind: stale_runtime
        node: node-1
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_runtime"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="duplicate_container"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="runtime_call_stuck"}
    values: 40x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  interval: 1m
  name: "PlegwatchStaleRuntime: it alerts once, with all the findings that it explains"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleRuntime\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchClockStep
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open clock_step finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchClockStep.md
        summary: The node's wall clock jumped
      exp_labels:
        kind: clock_step
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="clock_step"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="clock_step"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="clock_step", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="clock_step", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchClockStep: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchClockStep\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchClockStep
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open clock_step finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchClockStep.md
        summary: The node's wall clock jumped
      exp_labels:
        kind: clock_step
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="clock_step"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="clock_step"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchClockStep: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchClockStep\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchClockStep
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="clock_step"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="clock_step"}
    values: 3x30
  interval: 1m
  name: "PlegwatchClockStep: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open exit_misreported finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchExitMisreported: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchExitMisreported\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open exit_misreported finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchExitMisreported: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchExitMisreported\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 3x30
  interval: 1m
  name: "PlegwatchExitMisreported: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: child_oom_killed. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
    - exp_annotations:
        command: kubectl plegwatch explain -n mail out
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: child_oom_killed. Pods: mail/out. Run `kubectl plegwatch explain -n mail out`."
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        namespace: mail
        node: node-1
        owner: workload
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="web", cause="child_oom_killed"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="mail", pod="out", cause="child_oom_killed"}
    values: 1x30
  interval: 1m
  name: "PlegwatchExitMisreported: each namespace hears of its own pods, and the node's owner of none"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchExitMisreported\"}"
      value: 2
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: child_oom_killed. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
    - exp_annotations:
        command: kubectl plegwatch explain -n shop db
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open exit_misreported finding. Cause: unknown. Pods: shop/db. Run `kubectl plegwatch explain -n shop db`."
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 2x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="web", cause="child_oom_killed"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="db", cause="unknown"}
    values: 1x30
  interval: 1m
  name: "PlegwatchExitMisreported: the node has a fault of the same kind"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchExitMisreported\"}"
      value: 2
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: child_oom_killed. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open exit_misreported finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="web", cause="child_oom_killed"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="1", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="2", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="3", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="4", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="5", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="6", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="7", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="8", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="9", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="10", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="11", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="12", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="13", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="14", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="15", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="16", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="17", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="18", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="19", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="20", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="21", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="22", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="23", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="24", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="25", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="26", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="27", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="28", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="29", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="30", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="31", cause="leaked_shim"}
    values: 1x30
  interval: 1m
  name: "PlegwatchExitMisreported: the list is full, and may hide a fault of the node"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchExitMisreported\"}"
      value: 2
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: A pod on node node-1 has a fault of its own making. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchExitMisreported.md
        summary: Kubernetes misreports how a process ended
      exp_labels:
        kind: exit_misreported
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x24 0x5
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 1x24 stale
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 0x24 stale
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="web", cause="child_oom_killed"}
    values: 1x24 stale
  interval: 1m
  name: "PlegwatchExitMisreported: it stays the workload's when the agent stops answering"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchExitMisreported\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchExitMisreported
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="exit_misreported"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="exit_misreported", namespace="shop", pod="web", cause="child_oom_killed", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchExitMisreported: a fault of the node explains it"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLeak
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open leak finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchLeak.md
        summary: A shim, a process or a cgroup has outlived its pod
      exp_labels:
        kind: leak
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchLeak: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchLeak\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLeak
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open leak finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchLeak.md
        summary: A shim, a process or a cgroup has outlived its pod
      exp_labels:
        kind: leak
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchLeak: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchLeak\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLeak
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="leak"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="leak"}
    values: 3x30
  interval: 1m
  name: "PlegwatchLeak: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open pod_stuck finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchPodStuck: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchPodStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open pod_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchPodStuck: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchPodStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 3x30
  interval: 1m
  name: "PlegwatchPodStuck: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: post_start_hook. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
    - exp_annotations:
        command: kubectl plegwatch explain -n mail out
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: post_start_hook. Pods: mail/out. Run `kubectl plegwatch explain -n mail out`."
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        namespace: mail
        node: node-1
        owner: workload
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="web", cause="post_start_hook"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="mail", pod="out", cause="post_start_hook"}
    values: 1x30
  interval: 1m
  name: "PlegwatchPodStuck: each namespace hears of its own pods, and the node's owner of none"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchPodStuck\"}"
      value: 2
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: post_start_hook. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
    - exp_annotations:
        command: kubectl plegwatch explain -n shop db
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open pod_stuck finding. Cause: unknown. Pods: shop/db. Run `kubectl plegwatch explain -n shop db`."
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 2x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="web", cause="post_start_hook"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="db", cause="unknown"}
    values: 1x30
  interval: 1m
  name: "PlegwatchPodStuck: the node has a fault of the same kind"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchPodStuck\"}"
      value: 2
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "A pod on node node-1 has a fault of its own making. Cause: post_start_hook. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open pod_stuck finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 40x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: "0x30"
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="web", cause="post_start_hook"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="1", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="2", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="3", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="4", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="5", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="6", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="7", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="8", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="9", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="10", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="11", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="12", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="13", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="14", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="15", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="16", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="17", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="18", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="19", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="20", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="21", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="22", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="23", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="24", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="25", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="26", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="27", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="28", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="29", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="30", cause="leaked_shim"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="leak", namespace="old", pod="31", cause="leaked_shim"}
    values: 1x30
  interval: 1m
  name: "PlegwatchPodStuck: the list is full, and may hide a fault of the node"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchPodStuck\"}"
      value: 2
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: A pod on node node-1 has a fault of its own making. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchPodStuck.md
        summary: A pod's start or stop makes no progress
      exp_labels:
        kind: pod_stuck
        namespace: shop
        node: node-1
        owner: workload
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x24 0x5
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 1x24 stale
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 0x24 stale
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="web", cause="post_start_hook"}
    values: 1x24 stale
  interval: 1m
  name: "PlegwatchPodStuck: it stays the workload's when the agent stops answering"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchPodStuck\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPodStuck
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="pod_stuck"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="pod_stuck", namespace="shop", pod="web", cause="post_start_hook", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchPodStuck: a fault of the node explains it"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStalePodResources
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open stale_pod_resources finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchStalePodResources.md
        summary: An ended pod is listed with exclusive CPUs or memory
      exp_labels:
        kind: stale_pod_resources
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_pod_resources"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_pod_resources"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_pod_resources", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="stale_pod_resources", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchStalePodResources: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStalePodResources\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStalePodResources
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open stale_pod_resources finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStalePodResources.md
        summary: An ended pod is listed with exclusive CPUs or memory
      exp_labels:
        kind: stale_pod_resources
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_pod_resources"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_pod_resources"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchStalePodResources: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStalePodResources\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStalePodResources
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_pod_resources"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_pod_resources"}
    values: 3x30
  interval: 1m
  name: "PlegwatchStalePodResources: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusConflict
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open status_conflict finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchStatusConflict.md
        summary: Another client keeps overwriting a pod's Ready condition
      exp_labels:
        kind: status_conflict
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_conflict"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_conflict"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="status_conflict", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="status_conflict", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchStatusConflict: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStatusConflict\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusConflict
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open status_conflict finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStatusConflict.md
        summary: Another client keeps overwriting a pod's Ready condition
      exp_labels:
        kind: status_conflict
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_conflict"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_conflict"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchStatusConflict: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStatusConflict\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusConflict
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_conflict"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_conflict"}
    values: 3x30
  interval: 1m
  name: "PlegwatchStatusConflict: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusRegression
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open status_regression finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchStatusRegression.md
        summary: A pod's status lost its reason or left a final phase
      exp_labels:
        kind: status_regression
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_regression"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_regression"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="status_regression", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="status_regression", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchStatusRegression: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStatusRegression\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusRegression
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open status_regression finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStatusRegression.md
        summary: A pod's status lost its reason or left a final phase
      exp_labels:
        kind: status_regression
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_regression"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_regression"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchStatusRegression: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStatusRegression\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusRegression
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_regression"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_regression"}
    values: 3x30
  interval: 1m
  name: "PlegwatchStatusRegression: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchUnitMismatch
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open unit_mismatch finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchUnitMismatch.md
        summary: The kubelet and the runtime disagree on a timestamp's unit
      exp_labels:
        kind: unit_mismatch
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="unit_mismatch"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="unit_mismatch"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="unit_mismatch", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="unit_mismatch", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchUnitMismatch: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchUnitMismatch\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchUnitMismatch
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open unit_mismatch finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchUnitMismatch.md
        summary: The kubelet and the runtime disagree on a timestamp's unit
      exp_labels:
        kind: unit_mismatch
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="unit_mismatch"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="unit_mismatch"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchUnitMismatch: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchUnitMismatch\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchUnitMismatch
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="unit_mismatch"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="unit_mismatch"}
    values: 3x30
  interval: 1m
  name: "PlegwatchUnitMismatch: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusResyncLoop
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open status_resync_loop finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchStatusResyncLoop.md
        summary: The kubelet keeps reconciling an unchanged status
      exp_labels:
        kind: status_resync_loop
        node: node-1
        severity: info
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="status_resync_loop", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="status_resync_loop", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchStatusResyncLoop: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStatusResyncLoop\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusResyncLoop
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open status_resync_loop finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchStatusResyncLoop.md
        summary: The kubelet keeps reconciling an unchanged status
      exp_labels:
        kind: status_resync_loop
        node: node-1
        severity: info
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchStatusResyncLoop: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStatusResyncLoop\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchStatusResyncLoop
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="status_resync_loop"}
    values: 3x30
  interval: 1m
  name: "PlegwatchStatusResyncLoop: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchWorkerBlocked
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain -n shop web
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: "Node node-1 has an open worker_blocked finding. Cause: unknown. Pods: shop/web. Run `kubectl plegwatch explain -n shop web`."
        runbook: docs/runbooks/PlegwatchWorkerBlocked.md
        summary: Pod workers wait for the Evented PLEG's tick
      exp_labels:
        kind: worker_blocked
        node: node-1
        severity: info
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="worker_blocked"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="worker_blocked"}
    values: 2x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="worker_blocked", namespace="shop", pod="web", cause="unknown"}
    values: 1x30
  - series: plegwatch_finding_info{job="plegwatch", node="node-1", kind="worker_blocked", namespace="shop", pod="db", cause="kernel_wait", explained_by="kubelet_stuck"}
    values: 1x30
  interval: 1m
  name: "PlegwatchWorkerBlocked: one of three findings has no other cause"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchWorkerBlocked\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchWorkerBlocked
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: Node node-1 has an open worker_blocked finding. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchWorkerBlocked.md
        summary: Pod workers wait for the Evented PLEG's tick
      exp_labels:
        kind: worker_blocked
        node: node-1
        severity: info
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="worker_blocked"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="worker_blocked"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchWorkerBlocked: the series that name pods are dropped"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchWorkerBlocked\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchWorkerBlocked
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="worker_blocked"}
    values: 3x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="worker_blocked"}
    values: 3x30
  interval: 1m
  name: "PlegwatchWorkerBlocked: another finding explains them all"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchManyNodesNotReady
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch findings -A
        dashboard: /d/plegwatch-fleet?from=now-1h
        description: At least half of the nodes have an open node_not_ready finding, so look at what they share. Run `kubectl plegwatch findings -A`.
        runbook: docs/runbooks/PlegwatchManyNodesNotReady.md
        summary: Half of a cluster's nodes are not Ready, or cannot renew their heartbeats
      exp_labels:
        kind: node_not_ready
        severity: critical
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_open{node="node-2", kind="node_not_ready"}
    values: 1x30
  - series: plegwatch_findings_explained{node="node-2", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_open{node="node-3", kind="node_not_ready"}
    values: 1x30
  - series: plegwatch_findings_explained{node="node-3", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_open{node="node-4", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_explained{node="node-4", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_open{node="node-5", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_explained{node="node-5", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_open{node="node-6", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_explained{node="node-6", kind="node_not_ready"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchManyNodesNotReady: three of six nodes are one page"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchManyNodesNotReady\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchManyNodesNotReady
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_open{node="node-2", kind="node_not_ready"}
    values: "0x30"
  - series: plegwatch_findings_explained{node="node-2", kind="node_not_ready"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchManyNodesNotReady: one of two nodes is that node's page"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeNotReady\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPlegFallback
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: The kubelet of node-1 has given up on CRI events until it is restarted. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchPlegFallback.md
        summary: The Evented PLEG has fallen back to relisting
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_pleg_fallback{job="plegwatch", node="node-1"}
    values: 1x30
  interval: 1m
  name: "PlegwatchPlegFallback: the kubelet stays on relisting"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchPlegFallback\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchPlegFallback
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_pleg_fallback{job="plegwatch", node="node-1"}
    values: 1x20 0x10
  interval: 1m
  name: "PlegwatchPlegFallback: the kubelet was restarted"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchHighLag
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-pleg-lag?from=now-1h&var-node=node-1
        description: The p99 PLEG lag of node-1 has been over 10 s for 15 minutes. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchHighLag.md
        summary: The kubelet learns of starts and exits slowly
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="1.0"}
    values: 0+5x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="10.0"}
    values: 0+5x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="30.0"}
    values: 0+10x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="+Inf"}
    values: 0+10x30
  interval: 1m
  name: "PlegwatchHighLag: half of the events are slow"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchHighLag\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchHighLag
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="1.0"}
    values: 0+10x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="10.0"}
    values: 0+10x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="30.0"}
    values: 0+10x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="+Inf"}
    values: 0+10x30
  interval: 1m
  name: "PlegwatchHighLag: every event is quick"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchHighLag
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="1.0"}
    values: 0+5x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="10.0"}
    values: 0+5x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="30.0"}
    values: 0+10x30
  - series: plegwatch_lag_seconds_bucket{job="plegwatch", node="node-1", layer="cache", le="+Inf"}
    values: 0+10x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="stale_cache"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="stale_cache"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchHighLag: the node pages already"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchStaleCache\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchAgentDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The agent of node-1 has not answered for 10 minutes, so the node is unwatched. Run `kubectl plegwatch status node/node-1`.
        runbook: docs/runbooks/PlegwatchAgentDown.md
        summary: An agent cannot be scraped
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchAgentDown: scrapes keep failing"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchAgentDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchAgentDown
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x27 0x2
  interval: 1m
  name: "PlegwatchAgentDown: the agent is being replaced"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchAgentsAbsent
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status
        dashboard: /d/plegwatch-fleet?from=now-1h
        description: No target has had the job label plegwatch for 15 minutes. Run `kubectl plegwatch status`.
        runbook: docs/runbooks/PlegwatchAgentsAbsent.md
        summary: Prometheus knows of no agent
      exp_labels:
        job: plegwatch
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1 stale
  interval: 1m
  name: "PlegwatchAgentsAbsent: the last target is gone"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchAgentsAbsent\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchAgentsAbsent
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  interval: 1m
  name: "PlegwatchAgentsAbsent: there is a target"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchEngineStalled
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The engine of the agent of node-1 has been behind for 2 minutes, so no finding opens or closes there. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchEngineStalled.md
        summary: An agent answers, but its engine has stopped running
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}
    values: 0+60x30
  interval: 1m
  name: "PlegwatchEngineStalled: its clock stands still"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchEngineStalled\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchEngineStalled
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}
    values: 2x30
  interval: 1m
  name: "PlegwatchEngineStalled: it is idle between turns"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchEngineStalled
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}
    values: 0x28 20x1
  interval: 1m
  name: "PlegwatchEngineStalled: it was held up for a moment"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The api source of node-1 has been down for 10 minutes. Run `kubectl plegwatch status node/node-1`.
        runbook: docs/runbooks/PlegwatchSourceDown.md
        summary: An agent has lost a source
      exp_labels:
        node: node-1
        severity: warning
        source: api
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: "0x30"
  - series: plegwatch_node_info{job="plegwatch", node="node-1", api="on"}
    values: 1x30
  interval: 1m
  name: "PlegwatchSourceDown: the api source never came up"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchSourceDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The podresources source of node-1 has been down for 10 minutes. Run `kubectl plegwatch status node/node-1`.
        runbook: docs/runbooks/PlegwatchSourceDown.md
        summary: An agent has lost a source
      exp_labels:
        node: node-1
        severity: warning
        source: podresources
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="podresources"}
    values: 1x10 0x20
  interval: 1m
  name: "PlegwatchSourceDown: the podresources source was lost"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchSourceDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The kernel source of node-1 has been down for 10 minutes. Run `kubectl plegwatch status node/node-1`.
        runbook: docs/runbooks/PlegwatchSourceDown.md
        summary: An agent has lost a source
      exp_labels:
        node: node-1
        severity: warning
        source: kernel
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="kernel"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchSourceDown: the kernel source never came up"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchSourceDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The api source of node-1 has been down for 10 minutes. Run `kubectl plegwatch status node/node-1`.
        runbook: docs/runbooks/PlegwatchSourceDown.md
        summary: An agent has lost a source
      exp_labels:
        node: node-1
        severity: warning
        source: api
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: 1x10 0x20
  - series: plegwatch_node_info{job="plegwatch", node="node-1", api="on"}
    values: 1x30
  interval: 1m
  name: "PlegwatchSourceDown: the api source was lost"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchSourceDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: 1x10 0x20
  - series: plegwatch_node_info{job="plegwatch", node="node-1", api="off"}
    values: 1x30
  interval: 1m
  name: "PlegwatchSourceDown: the api source has been turned off"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: "0x30"
  - series: plegwatch_node_info{job="plegwatch", node="node-1", api="off"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="podresources"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchSourceDown: the optional sources are off"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="kubelet"}
    values: "0x30"
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="daemon_down"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="daemon_down"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchSourceDown: the kubelet is down, which has a page of its own"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDaemonDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: "0x30"
  - series: plegwatch_node_info{job="plegwatch", node="node-1", api="on"}
    values: 1x30
  - series: plegwatch_findings_open{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: 1x30
  - series: plegwatch_findings_explained{job="plegwatch", node="node-1", kind="node_not_ready"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchSourceDown: the node is cut off, which has a page of its own"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchNodeNotReady\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchSourceDown
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="kubelet"}
    values: 1x27 0x2
  interval: 1m
  name: "PlegwatchSourceDown: the kubelet is restarting"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDetectorBlind
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: "Faults may go unreported on node-1. Blind to: stale_cache. Run `kubectl plegwatch status node/node-1`."
        runbook: docs/runbooks/PlegwatchDetectorBlind.md
        summary: A detector is blind although its sources are up
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_cache"}
    values: "0x30"
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="kubelet"}
    values: 1x30
  - series: plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="leak"}
    values: 1x30
  interval: 1m
  name: "PlegwatchDetectorBlind: a probe is off"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDetectorBlind\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDetectorBlind
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: "Faults may go unreported on node-1. Blind to: stale_api. Run `kubectl plegwatch status node/node-1`."
        runbook: docs/runbooks/PlegwatchDetectorBlind.md
        summary: A detector is blind although its sources are up
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_api"}
    values: "0x30"
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: 1x30
  interval: 1m
  name: "PlegwatchDetectorBlind: a probe is off and the api source is on"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchDetectorBlind\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDetectorBlind
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_api"}
    values: "0x30"
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: "0x30"
  - series: plegwatch_node_info{job="plegwatch", node="node-1", api="off"}
    values: 1x30
  interval: 1m
  name: "PlegwatchDetectorBlind: the api source is off"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDetectorBlind
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_pod_resources"}
    values: "0x30"
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="api"}
    values: 1x30
  interval: 1m
  name: "PlegwatchDetectorBlind: the podresources source is off"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDetectorBlind
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_cache"}
    values: "0x30"
  - series: plegwatch_engine_age_seconds{job="plegwatch", node="node-1"}
    values: 60x30
  interval: 1m
  name: "PlegwatchDetectorBlind: a stalled engine explains it"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchEngineStalled\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchDetectorBlind
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_detector_enabled{job="plegwatch", node="node-1", kind="stale_cache"}
    values: "0x30"
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="kubelet"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchDetectorBlind: a source explains it"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchSourceDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchContainersUnjudged
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: "For 15 minutes node-1 has had containers that are said to run and may be dead. Reason: no_process. Run `kubectl plegwatch explain node/node-1`."
        runbook: docs/runbooks/PlegwatchContainersUnjudged.md
        summary: Containers cannot be compared with the kernel
      exp_labels:
        node: node-1
        reason: no_process
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_unjudged_containers{job="plegwatch", node="node-1", reason="no_process"}
    values: 1x30
  interval: 1m
  name: "PlegwatchContainersUnjudged: one shows no process"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchContainersUnjudged\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchContainersUnjudged
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: "For 15 minutes node-1 has had containers that are said to run and may be dead. Reason: runtime_error. Run `kubectl plegwatch explain node/node-1`."
        runbook: docs/runbooks/PlegwatchContainersUnjudged.md
        summary: Containers cannot be compared with the kernel
      exp_labels:
        node: node-1
        reason: runtime_error
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_unjudged_containers{job="plegwatch", node="node-1", reason="runtime_error"}
    values: 3x30
  interval: 1m
  name: "PlegwatchContainersUnjudged: the runtime gives errors"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchContainersUnjudged\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchContainersUnjudged
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_unjudged_containers{job="plegwatch", node="node-1", reason="no_init"}
    values: 0x27 1x2
  interval: 1m
  name: "PlegwatchContainersUnjudged: one has only just started"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchContainersUnjudged
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_unjudged_containers{job="plegwatch", node="node-1", reason="sandboxed"}
    values: 9x30
  interval: 1m
  name: "PlegwatchContainersUnjudged: they run under gVisor"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchContainersUnjudged
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_unjudged_containers{job="plegwatch", node="node-1", reason="kernel_unwatched"}
    values: 9x30
  - series: plegwatch_source_up{job="plegwatch", node="node-1", source="kernel"}
    values: "0x30"
  interval: 1m
  name: "PlegwatchContainersUnjudged: a source explains it"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchSourceDown\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLosingEvents
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The agent of node-1 has lost events for 15 minutes, and withholds some verdicts. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchLosingEvents.md
        summary: An agent keeps losing events
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="kernel_ring"}
    values: 0+5x30
  interval: 1m
  name: "PlegwatchLosingEvents: a ring keeps overflowing"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchLosingEvents\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLosingEvents
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="kernel_ring"}
    values: 0x27 900x2
  interval: 1m
  name: "PlegwatchLosingEvents: there was one burst"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLosingEvents
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch explain node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: The agent of node-1 has lost events for 15 minutes, and withholds some verdicts. Run `kubectl plegwatch explain node/node-1`.
        runbook: docs/runbooks/PlegwatchLosingEvents.md
        summary: An agent keeps losing events
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="kernel_read"}
    values: 0+5x30
  interval: 1m
  name: "PlegwatchLosingEvents: reads of /proc keep failing"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchLosingEvents\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLosingEvents
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="log"}
    values: 0+5x30
  interval: 1m
  name: "PlegwatchLosingEvents: only log lines are lost"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLosingEvents
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="kubernetes_events"}
    values: 0+5x30
  interval: 1m
  name: "PlegwatchLosingEvents: only Events are lost"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchLosingEvents
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_lost_events_total{job="plegwatch", node="node-1", stage="history"}
    values: 0+5x30
  interval: 1m
  name: "PlegwatchLosingEvents: only history is lost"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchCannotKeepEvidence
    eval_time: 30m
    exp_alerts:
    - exp_annotations:
        command: kubectl plegwatch status node/node-1
        dashboard: /d/plegwatch-agent-health?from=now-1h&var-node=node-1
        description: For 15 minutes the agent of node-1 has failed to save its evidence, so a restart would lose it. Run `kubectl plegwatch status node/node-1`.
        runbook: docs/runbooks/PlegwatchCannotKeepEvidence.md
        summary: An agent cannot write to its disk
      exp_labels:
        node: node-1
        severity: warning
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_disk_errors_total{job="plegwatch", node="node-1"}
    values: 0+15x30
  interval: 1m
  name: "PlegwatchCannotKeepEvidence: the disk stays full"
  promql_expr_test:
  - eval_time: 30m
    exp_samples:
    - labels: "{alertname=\"PlegwatchCannotKeepEvidence\"}"
      value: 1
    expr: count by (alertname) (ALERTS{alertstate="firing"})
- alert_rule_test:
  - alertname: PlegwatchCannotKeepEvidence
    eval_time: 30m
    exp_alerts: []
  input_series:
  - series: up{job="plegwatch", node="node-1"}
    values: 1x30
  - series: plegwatch_disk_errors_total{job="plegwatch", node="node-1"}
    values: 0x10 1x20
  interval: 1m
  name: "PlegwatchCannotKeepEvidence: one damaged file was found"
  promql_expr_test:
  - eval_time: 30m
    exp_samples: []
    expr: count by (alertname) (ALERTS{alertstate="firing"})
