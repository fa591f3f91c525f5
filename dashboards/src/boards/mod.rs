//! A file for each dashboard, and one for the panels on pods. Each opens with the verdict, and the evidence follows.

mod agent_health;
mod fleet;
mod pleg_lag;
mod pods;
mod workloads;

pub use agent_health::agent_health;
pub use fleet::fleet;
pub use pleg_lag::pleg_lag;
use plegwatch_metrics::catalogue::{FINDING_INFO, UNJUDGED};
pub use workloads::workloads;

use crate::{
    Colour::{Green, Orange, Red},
    Panel, PanelType, Thresholds, Unit,
    names::{AGENT_HEALTH, FLEET, PLEG_LAG, WORKLOADS},
    promql::{PER_BAR, counted, picked, with_true_namespace},
};

const RED_IF_ANY: Thresholds = Thresholds { base: Green, steps: &[(1.0, Red)] };
const ORANGE_IF_ANY: Thresholds = Thresholds { base: Green, steps: &[(1.0, Orange)] };
/// A saturated node reaches orange. Red is the agent's default `--stale-after`.
const STALENESS: Thresholds = Thresholds { base: Green, steps: &[(10.0, Orange), (60.0, Red)] };

/// A bar for each step, of how often a counter of the picked nodes rose.
fn counts_by(label: &str, counter: &str, title: &str) -> Panel {
    let expr = format!("sum by ({label}) ({})", counted(&picked(counter), PER_BAR, ""));
    Panel::new(PanelType::Bars, Unit::Count, title).hiding_zeros().query(&format!("{{{{{label}}}}}"), expr)
}

fn unjudged() -> Panel {
    Panel::new(PanelType::Table { labels: &["reason"] }, Unit::Count, "Containers that are not judged")
        .about(
            "They are said to run and cannot be compared with the kernel, so no stale layer is reported for them. \
             sandboxed is expected under Kata or gVisor.",
        )
        .thresholds(ORANGE_IF_ANY)
        .when_empty("Unknown")
        .column("Containers", Unit::Count, format!("sort_desc(sum by (reason) ({}))", picked(UNJUDGED.name)))
}

fn affected_pods() -> Panel {
    let labels = &["kind", "cause", "namespace", "pod", "container", "node", "cluster"];
    // With no pod, a namespace can only be the scrape's own.
    let findings =
        format!(r#"label_replace({}, "namespace", "", "pod", "")"#, with_true_namespace(&picked(FINDING_INFO.name)));
    Panel::new(PanelType::Table { labels }, Unit::Count, "What is affected")
        .about(
            "Each open finding, and what it concerns; one with no pod concerns the whole node. At most 32 a node, and \
             500 here. `kubectl plegwatch explain -n NAMESPACE POD` gives the evidence and the next step.",
        )
        .when_empty("No agent reports a finding")
        .query("", format!("topk(500, max by ({}) ({findings}))", labels.join(", ")))
}
