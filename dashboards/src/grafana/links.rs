//! Links between the dashboards. Only the two that show one node pass it on: on Fleet it would hide an outage.

use serde_json::{Value, json};

use super::uid;
use crate::{Dashboard, Scope, names};

/// A filter is reset by name, since Grafana may remember it from the last visit.
const ALL: &str = "%24__all";

fn url(name: &str, filters: &str) -> String {
    format!("/d/{}?${{datasource:queryparam}}&${{cluster:queryparam}}{filters}", uid(name))
}

/// The buttons at the top.
pub fn to_siblings(from: &Dashboard) -> Vec<Value> {
    let link = |(name, title, scope): (&str, &str, Scope)| {
        let filters = match (from.scope, scope) {
            (Scope::PickedNodes, Scope::PickedNodes) => "&${node:queryparam}".to_owned(),
            (_, Scope::PickedNodes) => String::new(),
            (_, Scope::Fleet) => format!("&var-node={ALL}"),
            (_, Scope::Workloads) => format!("&var-namespace={ALL}&var-workload={ALL}"),
        };
        json!({
            "type": "link",
            "title": title,
            "url": url(name, &filters),
            "tags": [],
            "icon": "dashboard",
            "tooltip": "",
            "asDropdown": false,
            "targetBlank": false,
            "includeVars": false,
            "keepTime": true,
        })
    };
    let all = [
        (names::FLEET, "Fleet", Scope::Fleet),
        (names::WORKLOADS, "Workloads", Scope::Workloads),
        (names::PLEG_LAG, "PLEG lag", Scope::PickedNodes),
        (names::AGENT_HEALTH, "Agent health", Scope::PickedNodes),
    ];
    all.into_iter().filter(|(name, ..)| *name != from.name).map(link).collect()
}

/// Of a table's cell that holds this label.
pub fn of_cell(label: &str) -> Vec<Value> {
    let link = |title, name, filters| json!({ "title": title, "url": url(name, filters) + "&${__url_time_range}" });
    let node = "&var-node=${__value.raw}";
    let workload = "&var-namespace=${__data.fields.namespace}&var-workload=${__value.raw}";
    match label {
        "node" => vec![
            link("PLEG lag of this node", names::PLEG_LAG, node),
            link("Agent health of this node", names::AGENT_HEALTH, node),
        ],
        "workload" => vec![link("This workload alone", names::WORKLOADS, workload)],
        _ => Vec::new(),
    }
}
