//! Grafana's JSON model of how values look: units, colours and words.

use serde_json::{Map, Value, json};

use super::table;
use crate::{Colour, Panel, PanelType, Unit};

pub fn config(panel: &Panel) -> Value {
    let mut defaults = json!({
        "noValue": panel.when_empty,
        "color": { "mode": "thresholds" },
        "thresholds": thresholds(panel),
        "mappings": mappings(panel),
    });
    for (setting, value) in format(panel.unit) {
        defaults[setting] = value;
    }
    let mut overrides = Vec::new();
    match panel.panel_type {
        PanelType::Stat | PanelType::Heatmap => {}
        PanelType::Table { labels } => overrides = table::overrides(panel, labels),
        PanelType::TimeSeries | PanelType::Bars => {
            defaults["color"] = json!({ "mode": "palette-classic" });
            defaults["custom"] = graph(panel);
            overrides.extend(panel.colours.iter().map(|(name, tint)| by_name(name, vec![("color", fixed(*tint))])));
            overrides.extend(panel.hides_zeros.then(hidden_zeros));
        }
        PanelType::StateTimeline => {
            // Coloured by thresholds, a timeline would show their ranges in place of the words.
            defaults["color"] = fixed(Colour::Grey);
            defaults["custom"] = json!({ "fillOpacity": 80, "lineWidth": 0 });
        }
    }
    json!({ "defaults": defaults, "overrides": overrides })
}

fn graph(panel: &Panel) -> Value {
    let mut graph = if panel.panel_type == PanelType::Bars {
        json!({
            "drawStyle": "bars",
            "barAlignment": 1,
            "barWidthFactor": 0.9,
            "stacking": { "mode": "normal", "group": "A" },
            "fillOpacity": 90,
            "lineWidth": 0,
            "showPoints": "never",
        })
    } else {
        // Containers start and exit seldom, and a lone sample draws no line.
        json!({ "showPoints": "always", "pointSize": 3, "lineWidth": 2 })
    };
    let first_step = panel.thresholds.steps.first().map(|(value, _)| *value);
    graph["thresholdsStyle"] = json!({ "mode": if first_step.is_some() { "dashed" } else { "off" } });
    graph["axisSoftMin"] = 0.into();
    // Without it, an axis of zeros runs to 100, which is 10000 % of a core.
    let least = if matches!(panel.unit, Unit::Seconds | Unit::Cores) { 0.01 } else { 1.0 };
    graph["axisSoftMax"] = first_step.unwrap_or(least).into();
    graph
}

/// They are still drawn, in grey, so that the panel differs from one with no data.
fn hidden_zeros() -> Value {
    json!({
        "matcher": { "id": "byValue", "options": { "reducer": "allIsZero", "op": "gte", "value": 0 } },
        "properties": [{ "id": "custom.hideFrom", "value": { "legend": true, "tooltip": true, "viz": false } }, { "id": "color", "value": fixed(Colour::Grey) }],
    })
}

/// Grafana's own units would give "3.80 mins", "0.02 c/s" and "1.20 K".
pub fn format(unit: Unit) -> Vec<(&'static str, Value)> {
    let (name, decimals) = match unit {
        Unit::Count => ("locale", Some(0)),
        Unit::Seconds => ("suffix:s", None),
        Unit::Age => ("dtdurations", Some(0)),
        Unit::TotalTime => ("dthms", None),
        Unit::PerSecond => ("suffix:/s", None),
        // One node of 5,000 must not be rounded away.
        Unit::Share => ("percentunit", Some(2)),
        Unit::Cores => ("percentunit", None),
        Unit::Bytes => ("bytes", None),
    };
    [("unit", name.into())].into_iter().chain(decimals.map(|decimals| ("decimals", decimals.into()))).collect()
}

fn colour(colour: Colour) -> String {
    match colour {
        Colour::Green => "green".to_owned(),
        Colour::Orange => "orange".to_owned(),
        Colour::Red => "red".to_owned(),
        Colour::Blue => "blue".to_owned(),
        Colour::Grey => "#808080".to_owned(),
        Colour::Rgb(rgb) => format!("#{rgb:06X}"),
    }
}

fn fixed(tint: Colour) -> Value {
    json!({ "mode": "fixed", "fixedColor": colour(tint) })
}

fn thresholds(panel: &Panel) -> Value {
    let mut steps = vec![json!({ "value": null, "color": colour(panel.thresholds.base) })];
    steps.extend(panel.thresholds.steps.iter().map(|(value, step)| json!({ "value": value, "color": colour(*step) })));
    json!({ "mode": "absolute", "steps": steps })
}

fn mappings(panel: &Panel) -> Vec<Value> {
    let mut mappings = Vec::new();
    if !panel.words.is_empty() {
        let word = |(value, text, tint): &(u8, &str, Colour)| {
            (value.to_string(), json!({ "text": text, "color": colour(*tint) }))
        };
        mappings.push(json!({ "type": "value", "options": panel.words.iter().map(word).collect::<Map<_, _>>() }));
    }
    if panel.panel_type == PanelType::Stat {
        // A missing value would get the base colour, which is mostly green.
        let result = json!({ "text": panel.when_empty, "color": colour(Colour::Grey) });
        mappings.push(json!({ "type": "special", "options": { "match": "null+nan", "result": result } }));
    }
    mappings
}

pub fn by_name(name: &str, settings: Vec<(&str, Value)>) -> Value {
    let properties: Vec<_> = settings.into_iter().map(|(id, value)| json!({ "id": id, "value": value })).collect();
    json!({ "matcher": { "id": "byName", "options": name }, "properties": properties })
}
