//! Grafana's JSON model of a panel.

use serde_json::{Value, json};

use super::{data_source, field, table};
use crate::{Panel, PanelType, Query, Span};

pub fn panel(panel: &Panel) -> Value {
    let (plugin, options) = plugin(panel);
    let targets: Vec<_> = ('A'..).zip(&panel.queries).map(|(id, query)| target(id, query, panel.panel_type)).collect();
    let mut json = json!({
        "type": plugin,
        "title": panel.title,
        "description": panel.description,
        "gridPos": { "x": panel.grid.x, "y": panel.grid.y, "w": panel.grid.width, "h": panel.grid.height },
        "datasource": data_source(),
        "targets": targets,
        "options": options,
        "fieldConfig": field::config(panel),
    });
    if panel.panel_type.span() == Span::Range {
        // Wide panels would otherwise ask for a point a pixel.
        json["maxDataPoints"] =
            if matches!(panel.panel_type, PanelType::Heatmap | PanelType::Bars) { 60 } else { 240 }.into();
    }
    if panel.panel_type == PanelType::Bars {
        // The rules count no finer.
        json["interval"] = "2m".into();
    }
    if let PanelType::Table { labels } = panel.panel_type {
        json["transformations"] = table::transformations(panel, labels);
    }
    json
}

fn target(id: char, query: &Query, panel_type: PanelType) -> Value {
    json!({
        "refId": id,
        "datasource": data_source(),
        "expr": query.expr,
        "legendFormat": query.legend,
        "instant": query.span == Span::Instant,
        "range": query.span == Span::Range,
        "format": match panel_type {
            PanelType::Table { .. } => "table",
            PanelType::Heatmap => "heatmap",
            _ => "time_series",
        },
    })
}

fn plugin(panel: &Panel) -> (&'static str, Value) {
    let last = json!({ "calcs": ["last"], "values": false });
    let legend = |shown| json!({ "showLegend": shown, "displayMode": "list", "placement": "bottom", "calcs": [] });
    match panel.panel_type {
        PanelType::Stat => {
            let named = panel.queries.iter().any(|query| !query.legend.is_empty());
            let text = if named { "value_and_name" } else { "value" };
            ("stat", json!({ "reduceOptions": last, "colorMode": "background", "graphMode": "none", "textMode": text }))
        }
        PanelType::Table { .. } => ("table", json!({ "showHeader": true, "cellHeight": "sm" })),
        PanelType::TimeSeries | PanelType::Bars => {
            ("timeseries", json!({ "legend": legend(true), "tooltip": { "mode": "multi", "sort": "desc" } }))
        }
        PanelType::Heatmap => (
            "heatmap",
            json!({
                "calculate": false,
                "cellGap": 1,
                "color": { "mode": "scheme", "scheme": "Oranges", "fill": "orange", "exponent": 0.5, "steps": 32, "reverse": false },
                "filterValues": { "le": 1e-9 },
                "rowsFrame": { "layout": "le" },
                "yAxis": { "unit": "s" },
                "legend": { "show": false },
            }),
        ),
        PanelType::StateTimeline => {
            ("state-timeline", json!({ "legend": legend(false), "mergeValues": true, "showValue": "auto" }))
        }
    }
}
