//! An alert for each kind of finding: one a node, however many pods it touches.

use plegwatch_engine::Kind;
use plegwatch_metrics::catalogue::{FINDINGS_EXPLAINED, FINDINGS_OPEN};

use super::{Alert, Case, Severity};

/// The agent has waited already. This only lets a cause that opens a moment after its effect take over the page.
const PAGE_AFTER_SECONDS: u32 = 15;

/// The worst first, and then by name.
pub fn kinds() -> Vec<Kind> {
    let mut kinds = Kind::ALL.to_vec();
    kinds.sort_by_key(|kind| (kind.detector().severity, kind.as_str()));
    kinds
}

pub fn paging_kinds() -> Vec<&'static str> {
    kinds().into_iter().filter(|kind| kind.detector().severity == Severity::Critical).map(Kind::as_str).collect()
}

/// `PlegwatchStaleApi` for `stale_api`.
pub fn alert_name(kind: Kind) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    format!("Plegwatch{}", kind.as_str().split('_').map(capitalised).collect::<String>())
}

pub fn alerts() -> Vec<Alert> {
    kinds().into_iter().map(alert).collect()
}

fn alert(kind: Kind) -> Alert {
    let detector = kind.detector();
    let [open, explained] =
        [FINDINGS_OPEN, FINDINGS_EXPLAINED].map(|metric| format!(r#"{}{{kind="{kind}"}}"#, metric.name));
    let mut cases = vec![
        Case::new("one of three findings has no other cause").findings(kind, 3, 2).fires_for(kind),
        Case::new("another finding explains them all").findings(kind, 3, 3),
    ];
    let is_effect = |other: &Kind| *other != kind && other.detector().explained_by.iter().any(|link| link.kind == kind);
    let effects: Vec<_> = kinds().into_iter().filter(is_effect).collect();
    if !effects.is_empty() {
        let cause = Case::new("it alerts once, with all the findings that it explains").findings(kind, 1, 0);
        cases.push(effects.into_iter().fold(cause, |case, effect| case.findings(effect, 40, 40)).fires_for(kind));
    }
    Alert {
        name: alert_name(kind),
        kind: Some(kind),
        severity: detector.severity,
        expr: format!("max by (cluster, node, kind) ({open} - {explained}) > 0"),
        wait_seconds: if detector.severity == Severity::Critical { PAGE_AFTER_SECONDS } else { 0 },
        summary: detector.title,
        description: format!(
            "Node {{{{ $labels.node }}}} has an open {kind} finding. The evidence and the next step are in its agent's \
             log, and in `plegwatch findings` on the node."
        ),
        cases,
    }
}

impl Case {
    pub(super) fn findings(self, kind: Kind, open: u32, explained: u32) -> Self {
        let kind = format!(r#"kind="{kind}""#);
        self.steady(FINDINGS_OPEN.name, &kind, open).steady(FINDINGS_EXPLAINED.name, &kind, explained)
    }

    pub(super) fn fires_for(self, kind: Kind) -> Self {
        self.fires(&alert_name(kind), &[("kind", kind.as_str())])
    }
}
