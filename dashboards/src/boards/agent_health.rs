//! Can this node's agent be believed, and what does it cost?

use std::time::Duration;

use plegwatch_metrics::catalogue::{
    CRI_SUBSCRIBED, DETECTOR_ENABLED, ENGINE_AGE, LOST_EVENTS, MAP_CAPACITY, MAP_ENTRIES, NODE_INFO, PROCESS_CPU,
    PROCESS_FDS, PROCESS_MEMORY, PROGRAM_RUN_TIME, PROGRAM_RUNS, RECORDS, SOURCE_UP, TRACKED,
};

use super::{AGENT_HEALTH, ORANGE_IF_ANY, counts_by, unjudged};
use crate::{
    Colour::{self, Blue, Green, Orange, Red},
    Dashboard, Panel,
    PanelType::{Stat, StateTimeline, Table, TimeSeries},
    Scope, Thresholds, Unit,
    dashboard::Layout,
    promql::{JOB, picked, picked_where, rate},
};

const UP_OR_DOWN: &[(u8, &str, Colour)] = &[(0, "Down", Red), (1, "Up", Green)];

pub fn agent_health() -> Dashboard {
    let layout = Layout::default()
        .section("Now: can the agent be believed?")
        .line(3, [agent(), blind_now(), lost_lately(), subscription()].map(|stat| (6, stat)))
        .line(3, [(24, sources_now())])
        .line(12, [(12, sources()), (12, detectors())])
        .line(7, [(12, engine_age()), (12, unjudged())])
        .section("Losses")
        .line(7, [(8, losses()), (8, records()), (8, map_fill())])
        .section("Cost")
        .line(7, [(8, cpu()), (8, memory()), (8, descriptors())])
        .line(7, [(8, program_time()), (8, program_runs()), (8, tables())])
        .line(5, [(24, versions())]);
    Dashboard {
        name: AGENT_HEALTH,
        title: "Agent health",
        description: "What a node's agent can see, what it loses and what it costs.",
        scope: Scope::PickedNodes,
        range: Duration::from_secs(3600),
        sections: layout.finish(),
    }
}

fn agent() -> Panel {
    Panel::new(Stat, Unit::Count, "Agent")
        .about("Whether Prometheus can scrape the agent of every picked node.")
        .words(UP_OR_DOWN)
        .when_empty("No target")
        .query("", format!("min({})", picked_where("up", JOB)))
}

fn sources_up() -> String {
    format!("min by (source) ({})", picked(SOURCE_UP.name))
}

fn sources_now() -> Panel {
    Panel::new(Stat, Unit::Count, "Sources")
        .about("api and podresources may be off on purpose. `plegwatch doctor` on the node says why a source is down.")
        .words(UP_OR_DOWN)
        .when_empty("Unknown")
        .query("{{source}}", sources_up())
}

fn detectors_enabled() -> String {
    format!("min by (kind) ({})", picked(DETECTOR_ENABLED.name))
}

fn blind_now() -> Panel {
    Panel::new(Stat, Unit::Count, "Blind detectors")
        .about("Kinds of finding that may go unreported here.")
        .thresholds(ORANGE_IF_ANY)
        .when_empty("Unknown")
        .query("", format!("sum(1 - {})", detectors_enabled()))
}

fn lost_lately() -> Panel {
    Panel::new(Stat, Unit::Count, "Lost in 10 min")
        .about("Events that were lost at any stage in the last 10 minutes.")
        .thresholds(ORANGE_IF_ANY)
        .when_empty("Unknown")
        .query("", format!("ceil(sum(increase({}[10m])))", picked(LOST_EVENTS.name)))
}

fn subscription() -> Panel {
    Panel::new(Stat, Unit::Count, "CRI events")
        .about("Whether the agent holds its own subscription to CRI events. It does so only when asked to.")
        .words(&[(0, "Not subscribed", Blue), (1, "Subscribed", Blue)])
        .when_empty("Unknown")
        .query("", format!("max({})", picked(CRI_SUBSCRIBED.name)))
}

fn sources() -> Panel {
    Panel::new(StateTimeline, Unit::Count, "Sources over time")
        .about("A short outage is a restart of the kubelet or the runtime. A gap is the agent itself being down.")
        .words(UP_OR_DOWN)
        .query("{{source}}", sources_up())
}

fn detectors() -> Panel {
    Panel::new(StateTimeline, Unit::Count, "Detectors over time")
        .about(
            "A detector is blind while a source or a probe that it needs is missing. Its silence then proves nothing.",
        )
        .words(&[(0, "Blind", Orange), (1, "At work", Green)])
        .query("{{kind}}", detectors_enabled())
}

fn engine_age() -> Panel {
    Panel::new(TimeSeries, Unit::Seconds, "Time since the engine last ran")
        .about("Up to 2 s is normal. Over 5 s, every detector counts as blind, and the other gauges are that old.")
        .thresholds(Thresholds { base: Green, steps: &[(5.0, Red)] })
        .query("{{node}}", format!("max by (cluster, node) ({})", picked(ENGINE_AGE.name)))
}

fn rate_by(label: &str, counter: &str, unit: Unit, title: &str) -> Panel {
    let expr = format!("sum by ({label}) ({})", rate(&picked(counter)));
    Panel::new(TimeSeries, unit, title).query(&format!("{{{{{label}}}}}"), expr)
}

fn losses() -> Panel {
    counts_by("stage", LOST_EVENTS.name, "Lost events")
        .about("A loss calls for a fresh check, so a finding may open late. No verdict rests on history or log.")
}

fn records() -> Panel {
    rate_by("side", RECORDS.name, Unit::PerSecond, "Kernel records")
        .about("The two lines coincide while the agent keeps up with its kernel programs.")
}

fn map_fill() -> Panel {
    Panel::new(Table { labels: &["map"] }, Unit::Count, "Kernel map fill")
        .about("A full map loses events.")
        .thresholds(Thresholds { base: Green, steps: &[(0.7, Orange), (0.9, Red)] })
        .column(
            "Full",
            Unit::Share,
            format!("sort_desc(max by (map) ({} / {}))", picked(MAP_ENTRIES.name), picked(MAP_CAPACITY.name)),
        )
}

fn per_node(unit: Unit, title: &str, series: &str) -> Panel {
    Panel::new(TimeSeries, unit, title).query("{{node}}", format!("sum by (cluster, node) ({series})"))
}

fn cpu() -> Panel {
    per_node(Unit::Cores, "CPU", &rate(&picked_where(PROCESS_CPU.name, JOB)))
        .about("Of one core. The kernel programs' time is charged to the processes that trigger them.")
}

fn memory() -> Panel {
    per_node(Unit::Bytes, "Resident memory", &picked_where(PROCESS_MEMORY.name, JOB))
        .about("It should follow the number of pods, and stay level under churn.")
}

fn descriptors() -> Panel {
    per_node(Unit::Count, "Open file descriptors", &picked_where(PROCESS_FDS.name, JOB))
        .about("Mostly probes, so the number drops while the kubelet is down.")
}

const NEEDS_STATISTICS: &str =
    "Stays at 0 unless the kernel keeps BPF statistics: `sysctl kernel.bpf_stats_enabled=1`.";

fn program_time() -> Panel {
    rate_by("program", PROGRAM_RUN_TIME.name, Unit::Cores, "Kernel programs' CPU, if measured")
        .hiding_zeros()
        .about(NEEDS_STATISTICS)
}

fn program_runs() -> Panel {
    rate_by("program", PROGRAM_RUNS.name, Unit::PerSecond, "Kernel programs' runs, if measured")
        .hiding_zeros()
        .about(NEEDS_STATISTICS)
}

fn tables() -> Panel {
    Panel::new(TimeSeries, Unit::Count, "Tracked")
        .about("Entries in the agent's tables. They should follow what runs on the node.")
        .query("{{table}}", format!("sum by (table) ({})", picked(TRACKED.name)))
}

fn versions() -> Panel {
    let labels = &["node", "version", "kubelet_version", "runtime", "runtime_version", "kernel_version"];
    Panel::new(Table { labels }, Unit::Count, "Versions")
        .about("Of the agent, and of the software that it watches.")
        .query("", format!("max by ({}) ({})", labels.join(", "), picked(NODE_INFO.name)))
}
