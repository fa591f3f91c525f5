//! Alerts on a PLEG that is degraded but not wrong.

use plegwatch_engine::Kind;
use plegwatch_metrics::catalogue::{LAG, PLEG_FALLBACK};

use super::{Alert, Case, cases::MINUTES, page::label, recorded};
use crate::{names::PLEG_LAG, promql::buckets};

pub fn alerts() -> Vec<Alert> {
    vec![fallback(), high_lag()]
}

fn fallback() -> Alert {
    let (name, fallback) = ("PlegwatchPlegFallback", PLEG_FALLBACK.name);
    Alert {
        expr: format!("max by (cluster, node) ({fallback}) == 1"),
        wait_seconds: 300,
        summary: "The Evented PLEG has fallen back to relisting",
        situation: format!("The kubelet of {} has given up on CRI events until it is restarted.", label("node")),
        cases: vec![
            Case::new("the kubelet stays on relisting").steady(fallback, "", 1).fires(name, &[]),
            Case::new("the kubelet was restarted").with(fallback, "", "1x20 0x10"),
        ],
        ..Alert::warning(name, PLEG_LAG)
    }
}

fn high_lag() -> Alert {
    let name = "PlegwatchHighLag";
    // Of 10 samples a minute, `quick` take under a second and the rest 10 to 30 s.
    let lagging = |story, quick: u32| {
        [("1.0", quick), ("10.0", quick), ("30.0", 10), ("+Inf", 10)].into_iter().fold(
            Case::new(story),
            |case, (le, step)| {
                case.with(&buckets(&LAG), &format!(r#"layer="cache", le="{le}""#), &format!("0+{step}x{MINUTES}"))
            },
        )
    };
    let paged = lagging("the node pages already", 5).findings(Kind::StaleCache, 1, 0);
    Alert {
        expr: format!("{} > 10 unless on (cluster, node) {} > 0", recorded::CACHE_LAG_P99, recorded::PAGING_FINDINGS),
        // Longer than the quantile's window, so that one slow container is not enough.
        wait_seconds: 900,
        summary: "The kubelet learns of starts and exits slowly",
        situation: format!("The p99 PLEG lag of {} has been over 10 s for 15 minutes.", label("node")),
        cases: vec![
            lagging("half of the events are slow", 5).fires(name, &[]),
            lagging("every event is quick", 10),
            paged.fires_unnamed(Kind::StaleCache),
        ],
        ..Alert::warning(name, PLEG_LAG)
    }
}
