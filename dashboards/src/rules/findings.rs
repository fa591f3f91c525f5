//! An alert for each kind of finding: one a node, however many pods it touches.

use plegwatch_metrics::catalogue::{FINDINGS_EXPLAINED, FINDINGS_OPEN};

use super::{
    Alert, Case,
    Severity::{self, Critical, Info, Warning},
};

/// The agent has waited already. This only lets a cause that opens a moment after its effect take over the page.
const PAGE_AFTER_SECONDS: u32 = 15;

pub const STALE_CACHE: &str = "PlegwatchStaleCache";
const RUNTIME_CALL_STUCK: &str = "PlegwatchRuntimeCallStuck";

#[rustfmt::skip]
const KINDS: [(&str, &str, Severity, &str); 13] = [
    ("stale_runtime", "PlegwatchStaleRuntime", Critical, "The runtime is wrong about whether a container runs"),
    ("stale_cache", STALE_CACHE, Critical, "The kubelet has missed a container's start or exit"),
    ("stale_api", "PlegwatchStaleApi", Critical, "A pod's status does not show what its kubelet knows"),
    ("duplicate_container", "PlegwatchDuplicateContainer", Critical, "Two copies of one container are running"),
    ("runtime_call_stuck", RUNTIME_CALL_STUCK, Critical, "A call from the kubelet to the runtime is stuck"),
    ("relist_stalled", "PlegwatchRelistStalled", Critical, "The PLEG's relists hang or keep failing"),
    ("unit_mismatch", "PlegwatchUnitMismatch", Warning, "The kubelet and the runtime disagree on a timestamp's unit"),
    ("status_regression", "PlegwatchStatusRegression", Warning, "A pod's status lost its reason or left a final phase"),
    ("stale_pod_resources", "PlegwatchStalePodResources", Warning, "An ended pod is listed with exclusive CPUs or memory"),
    ("exit_misreported", "PlegwatchExitMisreported", Warning, "Kubernetes misreports how a process ended"),
    ("clock_step", "PlegwatchClockStep", Warning, "The node's wall clock jumped"),
    ("status_resync_loop", "PlegwatchStatusResyncLoop", Info, "The kubelet keeps reconciling an unchanged status"),
    ("worker_blocked", "PlegwatchWorkerBlocked", Info, "Pod workers wait for the Evented PLEG's tick"),
];

pub fn alerts() -> Vec<Alert> {
    KINDS.into_iter().map(|(kind, name, severity, summary)| alert(kind, name, severity, summary)).collect()
}

fn alert(kind: &'static str, name: &'static str, severity: Severity, summary: &'static str) -> Alert {
    let [open, explained] =
        [FINDINGS_OPEN, FINDINGS_EXPLAINED].map(|metric| format!(r#"{}{{kind="{kind}"}}"#, metric.name));
    let mut cases = vec![
        Case::new("one of three findings has no other cause").findings(kind, 3, 2).fires(name, &[("kind", kind)]),
        Case::new("another finding explains them all").findings(kind, 3, 3),
    ];
    if name == RUNTIME_CALL_STUCK {
        let chain = Case::new("it pages once with the stalled relist and the stale pods that it causes");
        let chain = chain.findings(kind, 1, 0).findings("relist_stalled", 1, 1).findings("stale_cache", 40, 40);
        cases.push(chain.fires(name, &[("kind", kind)]));
    }
    Alert {
        name,
        kind: Some(kind),
        severity,
        expr: format!("max by (cluster, node, kind) ({open} - {explained}) > 0"),
        wait_seconds: if severity == Critical { PAGE_AFTER_SECONDS } else { 0 },
        summary,
        description: format!(
            "Node {{{{ $labels.node }}}} has an open {kind} finding. The evidence and the next step are in its agent's \
             log, and in `plegwatch findings` on the node."
        ),
        cases,
    }
}

impl Case {
    pub(super) fn findings(self, kind: &str, open: u32, explained: u32) -> Self {
        let kind = format!(r#"kind="{kind}""#);
        self.steady(FINDINGS_OPEN.name, &kind, open).steady(FINDINGS_EXPLAINED.name, &kind, explained)
    }
}
