//! The recording rules. They reduce a node's hundreds of series to the few that a view of the whole fleet reads.

use plegwatch_metrics::catalogue::{self, DETECTOR_ENABLED, ENDS, FINDINGS_OPEN, LAG, OLDEST_STAGE, SOURCE_UP};

use super::{agent::REQUIRED_SOURCES, paging_kinds};
use crate::promql::{buckets, waiting_stages};

pub const FINDINGS_BY_KIND: &str = "node_kind:plegwatch_findings_open:nonzero";
pub const FINDINGS: &str = "node:plegwatch_findings_open:sum";
pub const PAGING_FINDINGS: &str = "node:plegwatch_findings_open:sum_paging";
pub const OLDEST_PENDING: &str = "node:plegwatch_oldest_pending_seconds:max";
pub const REQUIRED_SOURCES_UP: &str = "node:plegwatch_source_up:min_required";
pub const DETECTORS_ENABLED: &str = "node:plegwatch_detector_enabled:avg";
pub const DETECTOR_COVERAGE: &str = "cluster_kind:plegwatch_detector_enabled:avg";
pub const CACHE_LAG_P99: &str = "node:plegwatch_cache_lag_seconds:p99_10m";
pub const LAG_BUCKETS: &str = "cluster_layer_le:plegwatch_lag_seconds_bucket:rate5m";
pub const OLDEST_BY_STAGE: &str = "cluster_stage:plegwatch_oldest_stage_seconds:max";
pub const ENDS_BY_REASON: &str = "cluster_reason:plegwatch_container_ends:rate5m";

#[derive(Clone, Debug)]
pub struct Recording {
    pub name: &'static str,
    pub expr: String,
}

/// None reads another's result, so their order is free.
pub fn recordings() -> Vec<Recording> {
    let (open, enabled, lag) = (FINDINGS_OPEN.name, DETECTOR_ENABLED.name, buckets(&LAG));
    let paging = paging_kinds().join("|");
    let cache_lag = format!(r#"sum by (cluster, node, le) (rate({lag}{{layer="cache"}}[10m]))"#);
    let rules = [
        // Nearly all are 0, and leaving those out is what keeps a query over hours cheap.
        (FINDINGS_BY_KIND, format!("max by (cluster, node, kind) ({open} > 0)")),
        (FINDINGS, format!("sum by (cluster, node) ({open})")),
        (PAGING_FINDINGS, format!(r#"sum by (cluster, node) ({open}{{kind=~"{paging}"}})"#)),
        (OLDEST_PENDING, format!("max by (cluster, node) ({})", catalogue::OLDEST_PENDING.name)),
        (REQUIRED_SOURCES_UP, format!("min by (cluster, node) ({}{{{REQUIRED_SOURCES}}})", SOURCE_UP.name)),
        (DETECTORS_ENABLED, format!("avg by (cluster, node) ({enabled})")),
        (DETECTOR_COVERAGE, format!("avg by (cluster, kind) ({enabled})")),
        // The comparison drops the NaN of an idle node, which would spoil rankings and medians.
        (CACHE_LAG_P99, format!("histogram_quantile(0.99, {cache_lag}) >= 0")),
        (LAG_BUCKETS, format!("sum by (cluster, layer, le) (rate({lag}[5m]))")),
        (OLDEST_BY_STAGE, format!("max by (cluster, stage) ({}{{{}}})", OLDEST_STAGE.name, waiting_stages())),
        (ENDS_BY_REASON, format!("sum by (cluster, reason) (rate({}[5m]))", ENDS.name)),
    ];
    rules.into_iter().map(|(name, expr)| Recording { name, expr }).collect()
}
