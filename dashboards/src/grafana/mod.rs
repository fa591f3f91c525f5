//! Grafana's JSON model of a dashboard.

mod field;
mod panel;

use serde_json::{Value, json};

use crate::{
    Dashboard, Scope,
    dashboard::COLUMNS,
    promql::{CLUSTERS, JOB},
};

const TAG: &str = "plegwatch";
/// That of Grafana 10.4. Newer ones migrate it on import.
const SCHEMA_VERSION: u32 = 39;

impl Dashboard {
    /// Ready to import.
    pub fn json(&self) -> String {
        let mut json = dashboard(self);
        // The order must not depend on which of serde_json's features the build has.
        json.sort_all_objects();
        format!("{json:#}\n")
    }
}

fn dashboard(dashboard: &Dashboard) -> Value {
    let mut panels = Vec::new();
    for section in &dashboard.sections {
        let grid = json!({ "x": 0, "y": section.y, "w": COLUMNS, "h": 1 });
        panels
            .push(json!({ "type": "row", "title": section.title, "gridPos": grid, "collapsed": false, "panels": [] }));
        panels.extend(section.panels.iter().map(panel::panel));
    }
    for (id, panel) in (1..).zip(&mut panels) {
        panel["id"] = id.into();
    }
    json!({
        "uid": uid(dashboard.name),
        "title": format!("plegwatch / {}", dashboard.title),
        "description": dashboard.description,
        "tags": [TAG],
        "schemaVersion": SCHEMA_VERSION,
        "editable": true,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": { "from": format!("now-{}m", dashboard.range.as_secs() / 60), "to": "now" },
        "links": [sibling_links()],
        "templating": { "list": variables(dashboard.scope) },
        "panels": panels,
    })
}

pub fn uid(name: &str) -> String {
    format!("{TAG}-{name}")
}

fn data_source() -> Value {
    json!({ "type": "prometheus", "uid": "${datasource}" })
}

fn sibling_links() -> Value {
    json!({
        "type": "dashboards",
        "title": TAG,
        "tags": [TAG],
        "icon": "dashboard",
        "tooltip": "",
        "asDropdown": false,
        "targetBlank": false,
        "includeVars": true,
        "keepTime": true,
    })
}

/// Both read `up`, so that a node whose agent is down can still be picked.
fn variables(scope: Scope) -> Value {
    json!([
        { "type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus" },
        label_variable("cluster", "Cluster", JOB, Scope::Fleet),
        label_variable("node", "Node", &format!("{JOB}, {CLUSTERS}"), scope),
    ])
}

fn label_variable(label: &str, title: &str, matchers: &str, scope: Scope) -> Value {
    const ON_TIME_RANGE_CHANGE: u8 = 2;
    const ALPHABETICAL: u8 = 1;
    let mut variable = json!({
        "type": "query",
        "name": label,
        "label": title,
        "datasource": data_source(),
        "query": format!("label_values(up{{{matchers}}}, {label})"),
        "refresh": ON_TIME_RANGE_CHANGE,
        "sort": ALPHABETICAL,
        "multi": true,
        "includeAll": scope == Scope::Fleet,
    });
    if scope == Scope::Fleet {
        variable["allValue"] = ".*".into();
        variable["current"] = json!({ "text": "All", "value": "$__all" });
    }
    variable
}
