//! What are pods waiting for, and why do containers end?

use plegwatch_metrics::catalogue::{ENDS, OLDEST_STAGE};

use crate::{
    Panel,
    PanelType::TimeSeries,
    Unit,
    promql::{CLUSTERS, picked, picked_where, rate, waiting_stages},
    rules::recorded,
};

pub const SECTION: &str = "Pods: what they wait for, and why containers end";

/// Each with its width.
pub fn of_picked_nodes() -> [(u32, Panel); 2] {
    let waits = picked_where(OLDEST_STAGE.name, &waiting_stages());
    [(12, stages(&waits, "", "")), (12, reasons(&rate(&picked(ENDS.name)), "", ""))]
}

pub fn of_whole_clusters() -> [(u32, Panel); 2] {
    let [waits, ends] =
        [recorded::OLDEST_BY_STAGE, recorded::ENDS_BY_REASON].map(|rule| format!("{rule}{{{CLUSTERS}}}"));
    let (scope, caveat) = (" in whole clusters", " The node variable does not narrow this panel.");
    [(12, stages(&waits, scope, caveat)), (12, reasons(&ends, scope, caveat))]
}

fn stages(waits: &str, scope: &str, caveat: &str) -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, &format!("Longest wait by stage{scope}"))
        .about(&format!(
            "A line that keeps climbing is a pod that stays in that stage, as it may rightly do in image, init or \
             finalizer. `plegwatch explain NAMESPACE/POD` says what it waits for.{caveat}"
        ))
        .query("{{stage}}", format!("max by (stage) ({waits})"))
}

fn reasons(ends: &str, scope: &str, caveat: &str) -> Panel {
    Panel::new(TimeSeries, Unit::PerSecond, &format!("Container ends by reason{scope}"))
        .about(&format!(
            "completed, deleted and spec_changed are ordinary. `plegwatch exits` on the node lists each end.{caveat}"
        ))
        .query("{{reason}}", format!("sum by (reason) ({ends})"))
}
