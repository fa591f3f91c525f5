//! Grafana's JSON model of a dashboard.

mod field;
mod links;
mod panel;
mod table;

use serde_json::{Value, json};

use crate::{
    Dashboard, Scope,
    dashboard::COLUMNS,
    names::uid,
    promql::{CLUSTERS, JOB, POD_NAMESPACE},
    rules::counts,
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
        "time": { "from": format!("now-{}h", dashboard.range.as_secs() / 3600), "to": "now" },
        "links": links::to_siblings(dashboard),
        "templating": { "list": variables(dashboard.scope) },
        "panels": panels,
    })
}

fn data_source() -> Value {
    json!({ "type": "prometheus", "uid": "${datasource}" })
}

/// Clusters and nodes are read from `up`, so that a node whose agent is down can still be picked.
fn variables(scope: Scope) -> Vec<Value> {
    let mut variables = vec![
        json!({
            "type": "datasource",
            "name": "datasource",
            "label": "Data source",
            "query": "prometheus",
            "current": { "text": "default", "value": "default" },
        }),
        label_variable("Cluster", "cluster", &format!("up{{{JOB}}}"), true),
    ];
    if scope == Scope::Workloads {
        let counted = format!(r#"__name__=~"{}|{}", {CLUSTERS}"#, counts::WORKLOAD_ENDS, counts::SLOW_STARTS);
        let in_namespaces = format!(r#"{{{counted}, {POD_NAMESPACE}=~"$namespace"}}"#);
        variables.push(label_variable("Namespace", POD_NAMESPACE, &format!("{{{counted}}}"), true));
        variables.push(label_variable("Workload", "workload", &in_namespaces, true));
    } else {
        variables.push(label_variable("Node", "node", &format!("up{{{JOB}, {CLUSTERS}}}"), scope == Scope::Fleet));
    }
    variables
}

fn label_variable(title: &str, label: &str, series: &str, offers_all: bool) -> Value {
    const ON_TIME_RANGE_CHANGE: u8 = 2;
    const ALPHABETICAL: u8 = 1;
    let mut variable = json!({
        "type": "query",
        "name": title.to_lowercase(),
        "label": title,
        "datasource": data_source(),
        "query": format!("label_values({series}, {label})"),
        "refresh": ON_TIME_RANGE_CHANGE,
        "sort": ALPHABETICAL,
        "multi": true,
        "includeAll": offers_all,
    });
    if offers_all {
        variable["allValue"] = ".*".into();
        variable["current"] = json!({ "text": "All", "value": "$__all" });
    }
    variable
}
