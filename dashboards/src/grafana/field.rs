//! Grafana's JSON model of how values look: units, colours, words and links.

use serde_json::{Map, Value, json};

use super::uid;
use crate::{Colour, Panel, PanelType, Unit, names};

pub fn config(panel: &Panel) -> Value {
    let mut defaults = json!({
        "unit": unit(panel.unit),
        "noValue": panel.when_empty,
        "color": { "mode": "thresholds" },
        "thresholds": thresholds(panel),
        "mappings": mappings(panel),
    });
    let mut overrides = Vec::new();
    match panel.panel_type {
        PanelType::Stat | PanelType::Heatmap => {}
        PanelType::BarGauge => {
            defaults["min"] = 0.into();
            // Grafana leaves a lone bar unnamed otherwise.
            defaults["displayName"] = "${__series.name}".into();
        }
        PanelType::Table { value, .. } => {
            // Grafana puts `noValue` in empty cells too, such as the pod of a node-wide finding.
            let blank = json!([{ "id": "noValue", "value": "-" }]);
            overrides.push(json!({ "matcher": { "id": "byType", "options": "string" }, "properties": blank }));
            overrides.push(field("node", "links", &node_links()));
            overrides
                .extend(value.map(|name| field(name, "custom.cellOptions", &json!({ "type": "color-background" }))));
        }
        PanelType::TimeSeries => {
            defaults["color"] = json!({ "mode": "palette-classic-by-name" });
            overrides.extend(panel.line_colours.iter().map(|(name, tint)| field(name, "color", &fixed(*tint))));
            defaults["custom"] = json!({
                // Containers start and exit seldom, and a lone sample draws no line.
                "showPoints": "always",
                "pointSize": 3,
                "lineWidth": 2,
                "axisSoftMin": 0,
                "thresholdsStyle": { "mode": if panel.thresholds.steps.is_empty() { "off" } else { "dashed" } },
            });
        }
        PanelType::StateTimeline => {
            // Coloured by thresholds, a timeline would show their ranges in place of the words.
            defaults["color"] = fixed(Colour::Grey);
            defaults["custom"] = json!({ "fillOpacity": 80, "lineWidth": 0 });
        }
    }
    if panel.unit == Unit::Share {
        defaults["min"] = 0.into();
        defaults["max"] = 1.into();
    }
    json!({ "defaults": defaults, "overrides": overrides })
}

pub fn unit(unit: Unit) -> &'static str {
    match unit {
        Unit::Count => "short",
        Unit::Seconds => "s",
        Unit::PerSecond => "cps",
        Unit::Share | Unit::Cores => "percentunit",
        Unit::Bytes => "bytes",
    }
}

fn colour(colour: Colour) -> &'static str {
    match colour {
        Colour::Green => "green",
        Colour::Orange => "orange",
        Colour::Red => "red",
        Colour::Blue => "blue",
        Colour::Grey => "#808080",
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
    if matches!(panel.panel_type, PanelType::Stat | PanelType::BarGauge) {
        // A missing value would get the base colour, which is mostly green.
        let result = json!({ "text": panel.when_empty, "color": colour(Colour::Grey) });
        mappings.push(json!({ "type": "special", "options": { "match": "null+nan", "result": result } }));
    }
    mappings
}

fn field(name: &str, property: &str, value: &Value) -> Value {
    json!({ "matcher": { "id": "byName", "options": name }, "properties": [{ "id": property, "value": value }] })
}

fn node_links() -> Value {
    let link = |title, name| {
        let variables = "${datasource:queryparam}&${cluster:queryparam}&var-node=${__value.raw}&${__url_time_range}";
        json!({ "title": title, "url": format!("/d/{}?{variables}", uid(name)) })
    };
    json!([link("PLEG lag of this node", names::PLEG_LAG), link("Agent health of this node", names::AGENT_HEALTH)])
}
