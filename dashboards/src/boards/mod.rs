//! A file for each dashboard, and one for the panels on pods. Each opens with the verdict, and the evidence follows.

mod agent_health;
mod fleet;
mod pleg_lag;
mod pods;

pub use agent_health::agent_health;
pub use fleet::fleet;
pub use pleg_lag::pleg_lag;
use plegwatch_metrics::catalogue::{FINDING_INFO, UNJUDGED};

use crate::{
    Colour::{Green, Orange, Red},
    Panel, PanelType, Thresholds, Unit,
    names::{AGENT_HEALTH, FLEET, PLEG_LAG},
    promql::picked,
};

const RED_IF_ANY: Thresholds = Thresholds { base: Green, steps: &[(1.0, Red)] };
const ORANGE_IF_ANY: Thresholds = Thresholds { base: Green, steps: &[(1.0, Orange)] };
/// A saturated node reaches orange. Red is the agent's default `--stale-after`.
const STALENESS: Thresholds = Thresholds { base: Green, steps: &[(10.0, Orange), (60.0, Red)] };

fn unjudged() -> Panel {
    Panel::new(PanelType::BarGauge, Unit::Count, "Containers that are not judged")
        .about(
            "They are said to run and cannot be compared with the kernel, so no stale layer is reported for them. \
             sandboxed is expected under Kata or gVisor.",
        )
        .thresholds(ORANGE_IF_ANY)
        .when_empty("Unknown")
        .query("{{reason}}", format!("sum by (reason) ({})", picked(UNJUDGED.name)))
}

fn affected_pods() -> Panel {
    let labels = &["kind", "namespace", "pod", "container", "cause", "node", "cluster"];
    Panel::new(PanelType::Table { labels, value: None }, Unit::Count, "What is affected")
        .about(
            "Each open finding, and what it concerns; one with no pod concerns the whole node. At most 32 a node, and \
             500 here. `kubectl plegwatch explain -n NAMESPACE POD` gives the evidence and the next step.",
        )
        .when_empty("No agent reports a finding")
        .query("", format!("topk(500, max by ({}) ({}))", labels.join(", "), picked(FINDING_INFO.name)))
}
