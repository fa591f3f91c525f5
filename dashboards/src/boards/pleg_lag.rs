//! How far behind the kernel is each layer of this node?

use std::time::Duration;

use plegwatch_metrics::catalogue::{
    CACHE_WRITES, CONTAINER_PHASE, ENGINE_AGE, EVENT_DELAY, EXITS, FINDINGS_OPEN, LAG, OLDEST_CALL, OLDEST_PENDING,
    PLEG_FALLBACK, PLEG_MODE, RELIST_AGE, RELIST_DURATION, RELISTS, SOURCE_UP, STAGE, TIMESTAMP_OFFSET, WORKER_WAIT,
};

use super::{ORANGE_IF_ANY, PLEG_LAG, RED_IF_ANY, STALENESS, affected_pods, counts_by, pods};
use crate::{
    Colour::{Blue, Green, Grey, Orange, Red},
    Dashboard, Panel,
    PanelType::{Heatmap, Stat, StateTimeline, Table, TimeSeries},
    Scope, Unit,
    dashboard::Layout,
    palette,
    promql::{bound, buckets, picked, picked_where, quantile, rate, stalled},
};

/// Each layer's label, the source that watches it, and its name in a title.
const LAYERS: [(&str, &str, &str); 3] =
    [("runtime", "runtime", "Runtime"), ("cache", "kubelet", "Pod cache (PLEG)"), ("api", "api", "API status")];

pub fn pleg_lag() -> Dashboard {
    let behind = LAYERS.map(|(layer, source, title)| (8, behind_now(layer, source, title)));
    let layout = Layout::default()
        .section("Now: read from the left, the first red layer is at fault")
        .line(3, behind)
        .line(3, [(8, open_findings()), (8, wrong_units()), (8, mode())])
        .line(6, [(24, affected_pods())])
        .line(7, [(12, oldest_pending()), (12, cache_writes())])
        .line(6, [(14, mode_history()), (10, wrong_units_by_field())])
        .section("Lag from the kernel to each layer, counted once the layer knows: a stuck one looks healthy here")
        .line(7, LAYERS.map(|(layer, _, title)| (8, lag_quantiles(layer, title))))
        .line(7, LAYERS.map(|(layer, _, title)| (8, lag_heatmap(layer, title))))
        .section(pods::SECTION)
        .line(7, pods::of_picked_nodes())
        .line(7, [(24, stages())])
        .section("The pod cache")
        .line(7, [(8, worker_waits()), (8, offsets()), (8, event_delay())])
        .section("Relists and the runtime")
        .line(7, [(8, unfinished()), (8, relist_duration()), (8, kubelet_relists())])
        .line(7, [(8, relists()), (8, phases()), (8, exits())]);
    Dashboard {
        name: PLEG_LAG,
        title: "PLEG lag",
        description: "How far the runtime, the kubelet's pod cache and the API are behind the kernel on a node.",
        scope: Scope::PickedNodes,
        range: Duration::from_secs(3600),
        sections: layout.finish(),
    }
}

fn behind_now(layer: &str, source: &str, title: &str) -> Panel {
    let pending = picked_where(OLDEST_PENDING.name, &format!(r#"layer="{layer}""#));
    let sources = picked_where(SOURCE_UP.name, &format!(r#"source=~"kernel|{source}""#));
    let unwatched = format!("{sources} == 0 or {}", stalled(&picked(ENGINE_AGE.name)));
    Panel::new(Stat, Unit::Age, &format!("{title} is behind by"))
        .about("Age of the oldest start or exit that this layer should know of and does not. Unknown while unwatched.")
        .thresholds(STALENESS)
        .when_empty("Unknown")
        .query("", format!("floor(max({pending} unless on (cluster, node) ({unwatched})))"))
}

fn open_findings() -> Panel {
    Panel::new(Stat, Unit::Count, "Open findings")
        .about("All of them, including those that another finding explains.")
        .thresholds(RED_IF_ANY)
        .when_empty("Unknown")
        .query("", format!("sum({})", picked(FINDINGS_OPEN.name)))
}

/// The claims beyond the outermost buckets. The totals are not rates: one wrong entry can freeze a pod for good.
fn off_by_a_day(sum: &str) -> String {
    const DAY: i32 = 86400;
    let up_to = |bound: &str| format!("{sum} ({})", picked_where(&buckets(&TIMESTAMP_OFFSET), bound));
    format!("{} - {} + {}", up_to(r#"le="+Inf""#), up_to(&bound(DAY)), up_to(&bound(-DAY)))
}

fn wrong_units() -> Panel {
    Panel::new(Stat, Unit::Count, "Timestamps off by over a day")
        .about("Since the agent started. A time in the wrong unit is off by decades.")
        .thresholds(ORANGE_IF_ANY)
        .when_empty("Unknown")
        .query("", off_by_a_day("sum"))
}

fn wrong_units_by_field() -> Panel {
    Panel::new(Table { labels: &["field"] }, Unit::Count, "Timestamps off by over a day, by field")
        .about("Since the agent started. If only cache_write is off, the kubelet misreads a runtime that is right.")
        .thresholds(ORANGE_IF_ANY)
        .column("Timestamps", Unit::Count, off_by_a_day("sum by (field)"))
}

const MODES: &[(u8, &str, crate::Colour)] =
    &[(0, "Not seen yet", Grey), (1, "Generic", Green), (2, "Evented", Blue), (3, "Fell back", Orange)];

/// A number of [`MODES`] for each node.
fn mode_number() -> String {
    let of = |series: String| format!("max by (cluster, node) ({series})");
    let [generic, evented] =
        ["generic", "evented"].map(|mode| of(picked_where(PLEG_MODE.name, &format!(r#"mode="{mode}""#))));
    format!("clamp_max({generic} + 2 * {evented} + 3 * {}, 3)", of(picked(PLEG_FALLBACK.name)))
}

fn mode() -> Panel {
    Panel::new(Stat, Unit::Count, "PLEG")
        .about("The PLEG that is seen at work. \"Fell back\": the Evented PLEG gave up, until the kubelet restarts.")
        .words(MODES)
        .when_empty("Unknown")
        .query("", format!("max({})", mode_number()))
}

fn mode_history() -> Panel {
    Panel::new(StateTimeline, Unit::Count, "PLEG mode")
        .about("A fallback mostly follows a restart of the runtime.")
        .words(MODES)
        .query("{{node}}", mode_number())
}

fn oldest_pending() -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, "Oldest pending event")
        .about(
            "A line that keeps climbing is a layer that is stuck. The lag panels count an event only once it arrives.",
        )
        .thresholds(STALENESS)
        .colours(palette::layers())
        .query("{{layer}}", format!("max by (layer) ({})", picked(OLDEST_PENDING.name)))
}

fn lag_buckets(layer: &str) -> String {
    picked_where(&buckets(&LAG), &format!(r#"layer="{layer}""#))
}

fn lag_quantiles(layer: &str, title: &str) -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, &format!("{title} lag"))
        .about("Gaps are times when no container started or exited. A quiet Generic PLEG takes up to a second.")
        .query("{{transition}} p50", quantile(0.5, &["transition"], &lag_buckets(layer)))
        .query("{{transition}} p99", quantile(0.99, &["transition"], &lag_buckets(layer)))
}

fn lag_heatmap(layer: &str, title: &str) -> Panel {
    Panel::new(Heatmap, Unit::Seconds, &format!("{title} lag, distribution"))
        .about("Starts and exits a second, by how long this layer took to know of them.")
        .query("{{le}}", format!("sum by (le) ({})", rate(&lag_buckets(layer))))
}

fn cache_writes() -> Panel {
    Panel::new(TimeSeries, Unit::PerSecond, "Cache writes, accepted and refused")
        .about(
            "The cache refuses a write that is older than its entry. Refused generic writes can mean a frozen entry.",
        )
        .colours([
            ("generic accepted", Green),
            ("evented accepted", Blue),
            ("evented refused", Orange),
            ("generic refused", Red),
        ])
        .query("{{writer}} {{result}}", format!("sum by (writer, result) ({})", rate(&picked(CACHE_WRITES.name))))
}

fn median_and_tail(title: &str, buckets: &str) -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, title)
        .query("p50", quantile(0.5, &[], &picked(buckets)))
        .query("p99", quantile(0.99, &[], &picked(buckets)))
}

fn worker_waits() -> Panel {
    median_and_tail("Pod workers' wait on the cache", &buckets(&WORKER_WAIT))
        .about("Up to a second is normal. Waits near 5 s under the Evented PLEG are workers that wait for its tick.")
}

fn offsets() -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, "Timestamp offset, median")
        .about(
            "A claimed time minus the kernel's. The scale ends at a day either way, which is where a wrong unit lands.",
        )
        .query("{{field}}", quantile(0.5, &["field"], &picked(&buckets(&TIMESTAMP_OFFSET))))
}

fn event_delay() -> Panel {
    median_and_tail("CRI event delay", &buckets(&EVENT_DELAY))
        .about("From the kernel's event to the runtime's. Empty unless the Evented PLEG or the agent subscribes.")
}

fn unfinished() -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, "Unfinished relist and runtime calls")
        .about(
            "The call that climbs together with the relist is the one that blocks it. A stop may use its grace period.",
        )
        .thresholds(STALENESS)
        .colours(palette::calls())
        .hiding_zeros()
        .query("relist", format!("max({})", picked(RELIST_AGE.name)))
        .query("{{call}} call", format!("max by (call) ({})", picked(OLDEST_CALL.name)))
}

fn relist_duration() -> Panel {
    median_and_tail("Relist duration", &buckets(&RELIST_DURATION))
        .about("As the agent times it. It stays available while the kubelet's own metrics hang.")
}

fn kubelet_relists() -> Panel {
    let tail = |what| quantile(0.99, &[], &picked(&format!("kubelet_pleg_relist_{what}_seconds_bucket")));
    Panel::new(TimeSeries, Unit::Seconds, "Relists, as the kubelet reports them")
        .about(
            "For comparison. The kubelet counts a relist only once it ends, and these look healthy on a frozen cache.",
        )
        .when_empty("The kubelet's metrics are missing, or have no node label")
        .query("duration p99", tail("duration"))
        .query("interval p99", tail("interval"))
}

fn relists() -> Panel {
    Panel::new(TimeSeries, Unit::PerSecond, "Relists")
        .about("About one a second under the Generic PLEG, and one in 300 s under the Evented PLEG.")
        .colours([("succeeded", Green), ("failed", Red)])
        .query("{{result}}", format!("sum by (result) ({})", rate(&picked(RELISTS.name))))
}

fn phases() -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, "Container setup and teardown, p99")
        .about(
            "In the kernel alone: from the cgroup being made to the exec, and from the exit to the cgroup's removal.",
        )
        .query("{{phase}}", quantile(0.99, &["phase"], &picked(&buckets(&CONTAINER_PHASE))))
}

fn stages() -> Panel {
    let spent = rate(&picked(&format!("{}_sum", STAGE.name)));
    Panel::new(TimeSeries, Unit::Seconds, "Where starts and stops spend their time")
        .about("The mean time of each stage. `kubectl plegwatch starts` names the pods.")
        .colours(palette::stages())
        .query(
            "{{stage}}",
            format!(
                "sum by (stage) ({spent}) / (sum by (stage) ({}) > 0)",
                rate(&picked(&format!("{}_count", STAGE.name)))
            ),
        )
}

fn exits() -> Panel {
    counts_by("cause", EXITS.name, "Container exits by true cause")
        .about("What the kernel saw, whatever Kubernetes reports: an exit code, a fatal signal or an OOM kill.")
        .colours([("code", Blue), ("signal", Orange), ("oom", Red)])
}
