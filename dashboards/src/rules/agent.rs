//! Alerts on an agent that cannot see, so that its silence is not taken for health. None of them pages.

use plegwatch_engine::{Kind, Need, Source};
use plegwatch_metrics::catalogue::{DETECTOR_ENABLED, ENGINE_AGE, LOST_EVENTS, SOURCE_UP};

use super::{Alert, Case, Severity, cases::Firing};
use crate::promql::{JOB, stalled};

pub const REQUIRED_SOURCES: &str = r#"source=~"kernel|kubelet|runtime""#;
const OPTIONAL_SOURCES: &str = r#"source=~"api|podresources""#;
const SOURCE_DOWN: &str = "PlegwatchSourceDown";
const ENGINE_STALLED: &str = "PlegwatchEngineStalled";

pub fn alerts() -> Vec<Alert> {
    vec![agent_down(), agents_absent(), engine_stalled(), source_down(), detector_blind(), losing_events()]
}

fn agent_down() -> Alert {
    let name = "PlegwatchAgentDown";
    Alert {
        name: name.to_owned(),
        kind: None,
        severity: Severity::Warning,
        expr: format!("max by (cluster, node) (up{{{JOB}}}) == 0"),
        wait_seconds: 600,
        summary: "An agent cannot be scraped",
        description: "The agent of {{ $labels.node }} has not answered for 10 minutes, so the node is unwatched."
            .to_owned(),
        cases: vec![
            Case::without_agent("scrapes keep failing").steady("up", "", 0).fires(name, &[]),
            Case::without_agent("the agent is being replaced").with("up", "", "1x27 0x2"),
        ],
    }
}

fn agents_absent() -> Alert {
    let name = "PlegwatchAgentsAbsent";
    let firing = vec![Firing { alert: name.to_owned(), labels: vec![("job", "plegwatch")] }];
    Alert {
        name: name.to_owned(),
        kind: None,
        severity: Severity::Warning,
        expr: format!("absent(up{{{JOB}}})"),
        wait_seconds: 900,
        summary: "Prometheus knows of no agent",
        description: "No target has had the job label plegwatch for 15 minutes.".to_owned(),
        cases: vec![
            Case { firing, ..Case::without_agent("the last target is gone").with("up", "", "1 stale") },
            Case::new("there is a target"),
        ],
    }
}

fn engine_stalled() -> Alert {
    let (name, age) = (ENGINE_STALLED, ENGINE_AGE.name);
    Alert {
        name: name.to_owned(),
        kind: None,
        severity: Severity::Warning,
        expr: stalled(&format!("max by (cluster, node) ({age})")),
        // Before the chart's liveness probe restarts it, which takes about 4 minutes.
        wait_seconds: 120,
        summary: "An agent answers, but its engine has stopped running",
        description:
            "The engine of the agent of {{ $labels.node }} has been behind for 2 minutes, so no finding opens \
                      or closes there."
                .to_owned(),
        cases: vec![
            Case::new("its clock stands still").with(age, "", "0+60x30").fires(name, &[]),
            Case::new("it is idle between turns").steady(age, "", 2),
            Case::new("it was held up for a moment").with(age, "", "0x28 20x1"),
        ],
    }
}

fn source_down() -> Alert {
    let (name, up) = (SOURCE_DOWN, SOURCE_UP.name);
    let of = |series: String| format!("max by (cluster, node, source) ({series})");
    let required = of(format!("{up}{{{REQUIRED_SOURCES}}}"));
    let optional = format!("{up}{{{OPTIONAL_SOURCES}}}");
    // An optional source that is off looks like one that is down, except that it has not been up.
    let (optional, was_up) = (of(optional.clone()), of(format!("max_over_time({optional}[1h])")));
    Alert {
        name: name.to_owned(),
        kind: None,
        severity: Severity::Warning,
        expr: format!("{required} == 0 or ({optional} == 0 and {was_up} == 1)"),
        wait_seconds: 600,
        summary: "An agent has lost a source",
        description: "The {{ $labels.source }} source of {{ $labels.node }} has been down for 10 minutes.".to_owned(),
        cases: vec![
            Case::new("the kernel source never came up").source("kernel", 0).fires(name, &[("source", "kernel")]),
            Case::new("the api source was lost")
                .with(up, r#"source="api""#, "1x10 0x20")
                .fires(name, &[("source", "api")]),
            Case::new("the optional sources are off").source("api", 0).source("podresources", 0),
            Case::new("the kubelet is restarting").with(up, r#"source="kubelet""#, "1x27 0x2"),
        ],
    }
}

/// The kinds whose detectors are not enabled while `source` is off.
fn kinds_that_use(source: Source) -> Vec<&'static str> {
    let uses_it = |kind: &&Kind| {
        let detector = kind.detector();
        [detector.needs, detector.also_uses].concat().contains(&Need::Source(source))
    };
    Kind::ALL.iter().filter(uses_it).map(|kind| kind.as_str()).collect()
}

fn detector_blind() -> Alert {
    let (name, enabled, up) = ("PlegwatchDetectorBlind", DETECTOR_ENABLED.name, SOURCE_UP.name);
    // A kind is blind by choice where an optional source that it uses is off. Those of podresources use no probe.
    let (mut of_api, of_pod_resources) = (kinds_that_use(Source::Api), kinds_that_use(Source::PodResources));
    of_api.retain(|kind| !of_pod_resources.contains(kind));
    let (of_api, optional) = (of_api.join("|"), [of_api, of_pod_resources].concat().join("|"));
    let always = format!(r#"{enabled}{{kind!~"{optional}"}} == 0"#);
    let with_api = format!(r#"{enabled}{{kind=~"{of_api}"}} == 0 and on (cluster, node) {up}{{source="api"}} == 1"#);
    let blind = |story, kind: &str| Case::new(story).steady(enabled, &format!(r#"kind="{kind}""#), 0);
    Alert {
        name: name.to_owned(),
        kind: None,
        severity: Severity::Info,
        expr: format!(
            "count by (cluster, node) ({always} or ({with_api})) unless on (cluster, node) {up}{{{REQUIRED_SOURCES}}} == 0 \
             unless on (cluster, node) {}",
            stalled(ENGINE_AGE.name)
        ),
        wait_seconds: 900,
        summary: "A detector is blind although its sources are up",
        description: "Some kinds of finding may go unreported on {{ $labels.node }}: run `plegwatch doctor` there."
            .to_owned(),
        cases: vec![
            blind("a probe is off", "stale_cache").source("kubelet", 1).fires(name, &[]),
            blind("a probe is off and the api source is on", "stale_api").source("api", 1).fires(name, &[]),
            blind("the api source is off", "stale_api").source("api", 0),
            blind("the podresources source is off", "stale_pod_resources").source("api", 1),
            blind("a stalled engine explains it", "stale_cache")
                .steady(ENGINE_AGE.name, "", 60)
                .fires(ENGINE_STALLED, &[]),
            blind("a source explains it", "stale_cache")
                .source("kubelet", 0)
                .fires(SOURCE_DOWN, &[("source", "kubelet")]),
        ],
    }
}

fn losing_events() -> Alert {
    let (name, lost) = ("PlegwatchLosingEvents", LOST_EVENTS.name);
    Alert {
        name: name.to_owned(),
        kind: None,
        severity: Severity::Warning,
        // No verdict rests on the history, which serves timelines and bundles, or on the log.
        expr: format!(r#"sum by (cluster, node) (rate({lost}{{stage!~"history|log"}}[5m])) > 0"#),
        wait_seconds: 900,
        summary: "An agent keeps losing events",
        description: "The agent of {{ $labels.node }} has lost events for 15 minutes, and withholds some verdicts."
            .to_owned(),
        cases: vec![
            Case::new("a ring keeps overflowing").with(lost, r#"stage="kernel_ring""#, "0+5x30").fires(name, &[]),
            Case::new("there was one burst").with(lost, r#"stage="kernel_ring""#, "0x27 900x2"),
            Case::new("reads of /proc keep failing").with(lost, r#"stage="kernel_read""#, "0+5x30").fires(name, &[]),
            Case::new("only log lines are lost").with(lost, r#"stage="log""#, "0+5x30"),
            Case::new("only history is lost").with(lost, r#"stage="history""#, "0+5x30"),
        ],
    }
}

impl Case {
    fn source(self, source: &str, up: u32) -> Self {
        self.steady(SOURCE_UP.name, &format!(r#"source="{source}""#), up)
    }
}
