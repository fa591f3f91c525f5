//! Grafana's JSON model of a table's columns.

use serde_json::{Map, Value, json};

use super::{field, links};
use crate::{Panel, Unit, promql::POD_NAMESPACE};

/// In pixels. A word of a closed list cannot wrap, so its column fits the longest.
enum Width {
    Fixed(u32),
    /// It shares what is left, and wraps at hyphens.
    AtLeast(u32),
}

fn width(label: &str, labels: &[&str]) -> Width {
    match label {
        "cause" => Width::Fixed(215),
        "kind" => Width::Fixed(160),
        "reason" | "stage" => Width::Fixed(145),
        "short_of" => Width::Fixed(110),
        "cluster" => Width::Fixed(85),
        "container" => Width::Fixed(105),
        "namespace" | POD_NAMESPACE => Width::Fixed(120),
        "runtime" | "version" => Width::Fixed(90),
        // A cloud's node name on three lines would be cut: Grafana measures only one cell of a row.
        "node" if labels.contains(&"pod") => Width::Fixed(210),
        "node" => Width::AtLeast(210),
        _ => Width::AtLeast(145),
    }
}

fn heading(label: &str) -> String {
    if label == POD_NAMESPACE { "namespace".to_owned() } else { label.replace('_', " ") }
}

/// Joins the queries' results on their labels, and then orders and names the columns.
pub fn transformations(panel: &Panel, labels: &[&str]) -> Value {
    let is_joined = panel.queries.len() > 1;
    let value = |id| if is_joined { format!("Value #{id}") } else { "Value".to_owned() };
    let labels = labels.iter().map(|label| ((*label).to_owned(), heading(label)));
    let values = ('A'..).zip(&panel.columns).map(|(id, (heading, _))| (value(id), (*heading).to_owned()));
    let columns: Vec<_> = labels.chain(values).collect();
    let order: Map<_, _> = columns.iter().zip(0..).map(|((name, _), index)| (name.clone(), index.into())).collect();
    let headings: Map<_, _> = columns.into_iter().map(|(name, heading)| (name, heading.into())).collect();
    let hidden = json!({ "Time": true, "Value": panel.columns.is_empty() });
    let options = json!({ "excludeByName": hidden, "indexByName": order, "renameByName": headings });
    let merge = is_joined.then(|| json!({ "id": "merge", "options": {} }));
    merge.into_iter().chain([json!({ "id": "organize", "options": options })]).collect()
}

pub fn overrides(panel: &Panel, labels: &[&str]) -> Vec<Value> {
    let of_label = |label: &&str| {
        let width = match width(label, labels) {
            Width::Fixed(pixels) if labels.len() > 1 => ("custom.width", pixels.into()),
            Width::Fixed(pixels) | Width::AtLeast(pixels) => ("custom.minWidth", pixels.into()),
        };
        // Grafana puts `noValue` in empty cells too, such as the pod of a node-wide finding.
        let mut settings = vec![width, ("noValue", "-".into())];
        settings.push(("custom.cellOptions", json!({ "type": "auto", "wrapText": true })));
        settings.extend(Some(links::of_cell(label)).filter(|all| !all.is_empty()).map(|all| ("links", all.into())));
        field::by_name(&heading(label), settings)
    };
    let of_value = |(heading, unit): &(&str, Unit)| {
        let mut settings = field::format(*unit);
        settings.push(("custom.width", 100.into()));
        if !panel.thresholds.steps.is_empty() {
            settings.push(("custom.cellOptions", json!({ "type": "color-background", "mode": "basic" })));
        }
        field::by_name(heading, settings)
    };
    labels.iter().map(of_label).chain(panel.columns.iter().map(of_value)).collect()
}
