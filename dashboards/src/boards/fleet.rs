//! Which nodes and pods are wrong, and what do they have in common?

use std::time::Duration;

use plegwatch_engine::Kind;
use plegwatch_metrics::catalogue::{ENGINE_AGE, FINDINGS_OPEN, NODE_INFO, SOURCE_UP};

use super::{FLEET, ORANGE_IF_ANY, RED_IF_ANY, STALENESS, affected_pods, pods, unjudged, workloads};
use crate::{
    Colour::{Green, Orange, Red},
    Dashboard, Panel,
    PanelType::{Bars, Stat, Table, TimeSeries},
    Scope, Thresholds, Unit,
    dashboard::Layout,
    palette,
    promql::{CLUSTERS, JOB, PER_BAR, picked, picked_where, stalled},
    rules::{paging_kinds, recorded},
};

const COVERAGE: Thresholds = Thresholds { base: Red, steps: &[(0.9, Orange), (1.0, Green)] };
const AFFECTED: Thresholds = Thresholds { base: Green, steps: &[(1e-6, Orange), (0.1, Red)] };
const WORST: usize = 10;

/// What nodes are grouped by: its name in a title, and its labels.
type Version = (&'static str, &'static [&'static str]);
const VERSIONS: [Version; 3] =
    [("kubelet", &["kubelet_version"]), ("runtime", &["runtime", "runtime_version"]), ("kernel", &["kernel_version"])];

pub fn fleet() -> Dashboard {
    let layout = Layout::default()
        .section("Now")
        .line(3, [paging_nodes(), troubled_nodes(), furthest_behind(), workloads::dying_count()].map(|stat| (6, stat)))
        .line(3, [agents_down(), blind_nodes(), stalled_engines(), watched()].map(|stat| (6, stat)))
        .line(9, [(24, affected_pods())])
        .line(8, [(7, findings_by_kind()), (17, workloads::dying())])
        .section("Nodes that are down")
        .line(5, [(6, daemons_down()), (6, not_ready()), (12, down_history())])
        .section("The worst nodes: click one to open it")
        .line(7, [(12, most_findings()), (12, most_behind())])
        .line(7, [(12, slowest()), (12, blindest())])
        .section("By version: a bad node image stands out")
        .line(6, VERSIONS.map(|version| (8, affected_by_version(version))))
        .line(6, VERSIONS.map(|version| (8, lag_by_version(version))))
        .section("Since when")
        .line(8, [(12, findings_history()), (12, lag_history())])
        .section(pods::SECTION)
        .line(8, pods::of_whole_clusters())
        .section("Coverage: where a quiet dashboard proves nothing")
        .line(7, [(9, detector_coverage()), (7, source_coverage()), (8, unjudged())]);
    Dashboard {
        name: FLEET,
        title: "Fleet",
        description: "Which nodes and pods Kubernetes is wrong about, and what they share. Needs the recording rules.",
        scope: Scope::Fleet,
        range: Duration::from_secs(3 * 3600),
        sections: layout.finish(),
    }
}

fn headline(unit: Unit, title: &str, expr: String) -> Panel {
    Panel::new(Stat, unit, title).when_empty("Unknown").query("", expr)
}

fn paging_nodes() -> Panel {
    headline(Unit::Count, "Nodes that page", format!("sum({} > bool 0)", picked(recorded::PAGING_FINDINGS)))
        .about(&format!("Nodes with an open finding of a kind that pages: {}.", paging_kinds().join(", ")))
        .thresholds(RED_IF_ANY)
}

fn troubled_nodes() -> Panel {
    headline(Unit::Count, "Nodes with any finding", format!("sum({} > bool 0)", picked(recorded::FINDINGS)))
        .about("Nodes with an open finding of any kind.")
        .thresholds(ORANGE_IF_ANY)
}

fn furthest_behind() -> Panel {
    headline(Unit::Age, "Oldest pending event", format!("floor(max({}))", picked(recorded::OLDEST_PENDING)))
        .about("Age of the oldest start or exit that some layer on some node should know of and does not.")
        .thresholds(STALENESS)
}

fn agents_down() -> Panel {
    headline(Unit::Count, "Agents down", format!("sum(1 - max by (cluster, node) ({}))", picked_where("up", JOB)))
        .about("Agents that Prometheus cannot scrape. Their nodes count in none of the figures above.")
        .thresholds(ORANGE_IF_ANY)
}

fn blind_nodes() -> Panel {
    headline(Unit::Count, "Agents missing a source", format!("sum(1 - {})", picked(recorded::REQUIRED_SOURCES_UP)))
        .about("Agents that cannot see the kernel, the kubelet or the runtime, and so withhold some verdicts.")
        .thresholds(ORANGE_IF_ANY)
}

fn watched() -> Panel {
    headline(Unit::Count, "Nodes watched", format!("sum(max by (cluster, node) ({}))", picked_where("up", JOB))).about(
        "Nodes whose agent answers. Compare it with the cluster's size: a node with no agent shows nowhere else.",
    )
}

fn nodes_with(kind: Kind, title: &str) -> Panel {
    let open = picked_where(FINDINGS_OPEN.name, &format!(r#"kind="{kind}""#));
    headline(Unit::Count, title, format!("sum(max by (cluster, node) ({open}) > bool 0)")).thresholds(RED_IF_ANY)
}

fn daemons_down() -> Panel {
    nodes_with(Kind::DaemonDown, "Daemon down").about("Nodes whose kubelet or runtime is gone, or keeps restarting.")
}

fn not_ready() -> Panel {
    nodes_with(Kind::NodeNotReady, "NotReady or unheard")
        .about("Nodes that are not Ready, or whose heartbeat fails, although both daemons run.")
}

fn down_history() -> Panel {
    let open = picked_where(FINDINGS_OPEN.name, &format!(r#"kind=~"{}|{}""#, Kind::DaemonDown, Kind::NodeNotReady));
    Panel::new(Bars, Unit::Count, "Nodes down")
        .colours([(Kind::DaemonDown.as_str(), Red), (Kind::NodeNotReady.as_str(), Orange)])
        .about("If many go together, look at what they share. The table above has each node's cause.")
        .query("{{kind}}", format!("sum by (kind) (max_over_time({open}{PER_BAR}) > bool 0)"))
}

fn findings_by_kind() -> Panel {
    Panel::new(Table { labels: &["kind"] }, Unit::Count, "Open findings by kind")
        .about("Including those that another finding explains. Kinds with none open are left out.")
        .thresholds(RED_IF_ANY)
        .when_empty("No agent reports a finding")
        .column("Open", Unit::Count, format!("sort_desc(sum by (kind) ({}))", picked(recorded::FINDINGS_BY_KIND)))
}

fn ranking(unit: Unit, title: &str, value: &'static str, expr: String) -> Panel {
    Panel::new(Table { labels: &["node", "cluster"] }, Unit::Count, title).column(value, unit, expr)
}

fn highest(record: &str) -> String {
    format!("sort_desc(topk({WORST}, max by (cluster, node) ({})))", picked(record))
}

fn most_findings() -> Panel {
    ranking(Unit::Count, "Most findings", "Open", highest(recorded::FINDINGS))
        .about("The nodes with the most open findings.")
        .thresholds(RED_IF_ANY)
}

fn most_behind() -> Panel {
    ranking(Unit::Age, "Furthest behind now", "Behind by", format!("floor({})", highest(recorded::OLDEST_PENDING)))
        .about("The nodes with the oldest pending event. A hang shows here before any finding opens.")
        .thresholds(STALENESS)
}

fn slowest() -> Panel {
    ranking(Unit::Seconds, "Slowest PLEG", "Lag p99", highest(recorded::CACHE_LAG_P99))
        .about("The nodes with the highest pod cache lag over 10 minutes.")
        .thresholds(STALENESS)
        .when_empty("No start or exit seen in 10 minutes")
}

/// The versions are on the "many" side, since a node briefly has two sets of them during an upgrade.
fn with_versions(per_node: &str) -> String {
    format!("{} * on (cluster, node) group_left () ({per_node})", picked(NODE_INFO.name))
}

fn affected_by_version((name, labels): Version) -> Panel {
    let affected = with_versions(&format!("{} > bool 0", picked(recorded::FINDINGS)));
    Panel::new(Table { labels }, Unit::Count, &format!("Nodes with a finding, by {name}"))
        .about("The share of each version's nodes that have an open finding.")
        .thresholds(AFFECTED)
        .column("Of its nodes", Unit::Share, format!("sort_desc(avg by ({}) ({affected}))", labels.join(", ")))
}

fn lag_by_version((name, labels): Version) -> Panel {
    let lags = with_versions(&picked(recorded::CACHE_LAG_P99));
    Panel::new(Table { labels }, Unit::Count, &format!("PLEG lag p99, by {name}"))
        .about("The p99 pod cache lag over 10 minutes of each version's median node.")
        .thresholds(STALENESS)
        .when_empty("No start or exit seen in 10 minutes")
        .column("Lag p99", Unit::Seconds, format!("sort_desc(quantile by ({}) (0.5, {lags}))", labels.join(", ")))
}

fn findings_history() -> Panel {
    // A finding may open and close between two bars.
    let open = format!("max_over_time({}{PER_BAR})", picked(recorded::FINDINGS_BY_KIND));
    Panel::new(Bars, Unit::Count, "Open findings")
        .colours(palette::kinds())
        .about("A ramp follows a rollout. A step follows something that hit many nodes at once.")
        .when_empty("No agent reported a finding")
        .query("{{kind}}", format!("sum by (kind) ({open})"))
}

fn lag_history() -> Panel {
    let buckets = format!("{}{{{CLUSTERS}}}", recorded::LAG_BUCKETS);
    Panel::new(TimeSeries, Unit::Seconds, "Lag p99 of whole clusters")
        .about(
            "From a start or exit in the kernel to each layer knowing. The node variable does not narrow this panel.",
        )
        .colours(palette::layers())
        .query("{{layer}}", format!("histogram_quantile(0.99, sum by (layer, le) ({buckets}))"))
}

fn detector_coverage() -> Panel {
    Panel::new(Table { labels: &["kind"] }, Unit::Count, "Detectors at work in whole clusters")
        .about("The share of reporting nodes that support each detector, in the cluster where it is lowest. The node variable does not narrow this panel.")
        .thresholds(COVERAGE)
        .column("Of nodes", Unit::Share, format!("sort(min by (kind) ({}{{{CLUSTERS}}}))", recorded::DETECTOR_COVERAGE))
}

fn source_coverage() -> Panel {
    Panel::new(Table { labels: &["source"] }, Unit::Count, "Sources up")
        .about(
            "The share of reporting nodes on which each source delivers. api and podresources may be off on purpose.",
        )
        .thresholds(COVERAGE)
        .column("Of nodes", Unit::Share, format!("sort(avg by (source) ({}))", picked(SOURCE_UP.name)))
}

fn stalled_engines() -> Panel {
    let ages = picked(ENGINE_AGE.name);
    headline(Unit::Count, "Engines stalled", format!("count({}) or 0 * count({ages})", stalled(&ages)))
        .about("Agents that answer, but whose engine has not run for over 5 s. No finding opens or closes there.")
        .thresholds(ORANGE_IF_ANY)
}

fn blindest() -> Panel {
    let by_node = |series: String| format!("max by (cluster, node) ({series})");
    let (reporting, scraped) = (by_node(picked(recorded::DETECTORS_ENABLED)), by_node(picked_where("up", JOB)));
    ranking(
        Unit::Share,
        "Nodes that see least",
        "Detectors",
        format!("sort(bottomk({WORST}, {reporting} or {scraped} == 0))"),
    )
    .about("The nodes with the fewest detectors at work. One whose agent is down has none.")
    .thresholds(COVERAGE)
}
