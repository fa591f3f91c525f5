//! What are pods waiting for, and why do containers end?

use plegwatch_metrics::catalogue::{ENDS, OLDEST_STAGE};

use super::counts_by;
use crate::{
    Panel,
    PanelType::{Bars, TimeSeries},
    Unit, palette,
    promql::{CLUSTERS, PER_BAR, picked_where, summed, waiting_stages},
    rules::{counts, recorded},
};

pub const SECTION: &str = "Pods: what they wait for, and why containers end";

/// Each with its width.
pub fn of_picked_nodes() -> [(u32, Panel); 2] {
    let waits = picked_where(OLDEST_STAGE.name, &waiting_stages());
    [(12, stages(&waits, "", "")), (12, reasons(counts_by("reason", ENDS.name, "Container ends by reason"), ""))]
}

pub fn of_whole_clusters() -> [(u32, Panel); 2] {
    let [waits, ends] = [recorded::OLDEST_BY_STAGE, counts::ENDS].map(|rule| format!("{rule}{{{CLUSTERS}}}"));
    let (scope, caveat) = (" in whole clusters", " The node variable does not narrow this panel.");
    let ends = Panel::new(Bars, Unit::Count, &format!("Container ends by reason{scope}"))
        .hiding_zeros()
        .query("{{reason}}", summed(&ends, &["reason"], PER_BAR));
    [(12, stages(&waits, scope, caveat)), (12, reasons(ends, caveat))]
}

fn stages(waits: &str, scope: &str, caveat: &str) -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, &format!("Longest wait by stage{scope}"))
        .about(&format!(
            "A line that keeps climbing is a pod that stays in that stage, as it may rightly do in image, init or \
             finalizer. `plegwatch explain NAMESPACE/POD` says what it waits for.{caveat}"
        ))
        .colours(palette::stages())
        .hiding_zeros()
        .query("{{stage}}", format!("max by (stage) ({waits})"))
}

fn reasons(ends: Panel, caveat: &str) -> Panel {
    ends.colours(palette::reasons()).about(&format!(
        "Each bar counts the ends in its time. completed, deleted and spec_changed are ordinary. The Workloads \
         dashboard names the others' owners.{caveat}"
    ))
}
