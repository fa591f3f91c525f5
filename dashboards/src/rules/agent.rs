//! Alerts on an agent that cannot see, so that its silence is not taken for health. None of them pages.

use plegwatch_engine::{Kind, Source, Unjudged};
use plegwatch_metrics::catalogue::{
    DETECTOR_ENABLED, DISK_ERRORS, ENGINE_AGE, FINDINGS_OPEN, LOST_EVENTS, NODE_INFO, SOURCE_UP, UNJUDGED,
};

use super::{
    Alert, Case,
    cases::Firing,
    page::{Series, label},
};
use crate::{
    names::{AGENT_HEALTH, FLEET},
    promql::{JOB, stalled},
};

pub const REQUIRED_SOURCES: &str = r#"source=~"kernel|kubelet|runtime""#;
const SOURCE_DOWN: &str = "PlegwatchSourceDown";
const ENGINE_STALLED: &str = "PlegwatchEngineStalled";

pub fn alerts() -> Vec<Alert> {
    vec![
        agent_down(),
        agents_absent(),
        engine_stalled(),
        source_down(),
        detector_blind(),
        unjudged(),
        losing_events(),
        disk_failing(),
    ]
}

fn status_of_node() -> String {
    format!("kubectl plegwatch status node/{}", label("node"))
}

fn agent_down() -> Alert {
    let name = "PlegwatchAgentDown";
    Alert {
        expr: format!("max by (cluster, node) (up{{{JOB}}}) == 0"),
        wait_seconds: 600,
        summary: "An agent cannot be scraped",
        situation: format!("The agent of {} has not answered for 10 minutes, so the node is unwatched.", label("node")),
        command: status_of_node(),
        cases: vec![
            Case::without_agent("scrapes keep failing").steady("up", "", 0).fires(name, &[]),
            Case::without_agent("the agent is being replaced").with("up", "", "1x27 0x2"),
        ],
        ..Alert::warning(name, AGENT_HEALTH)
    }
}

fn agents_absent() -> Alert {
    let name = "PlegwatchAgentsAbsent";
    let firing = vec![Firing { alert: name.to_owned(), labels: vec![("job", "plegwatch")], says: None }];
    Alert {
        expr: format!("absent(up{{{JOB}}})"),
        wait_seconds: 900,
        summary: "Prometheus knows of no agent",
        situation: "No target has had the job label plegwatch for 15 minutes.".to_owned(),
        command: "kubectl plegwatch status".to_owned(),
        cases: vec![
            Case { firing, ..Case::without_agent("the last target is gone").with("up", "", "1 stale") },
            Case::new("there is a target"),
        ],
        ..Alert::warning(name, FLEET)
    }
}

fn engine_stalled() -> Alert {
    let (name, age) = (ENGINE_STALLED, ENGINE_AGE.name);
    Alert {
        expr: stalled(&format!("max by (cluster, node) ({age})")),
        // Before the chart's liveness probe restarts it, which takes about 4 minutes.
        wait_seconds: 120,
        summary: "An agent answers, but its engine has stopped running",
        situation: format!(
            "The engine of the agent of {} has been behind for 2 minutes, so no finding opens \
                      or closes there.",
            label("node")
        ),
        cases: vec![
            Case::new("its clock stands still").with(age, "", "0+60x30").fires(name, &[]),
            Case::new("it is idle between turns").steady(age, "", 2),
            Case::new("it was held up for a moment").with(age, "", "0x28 20x1"),
        ],
        ..Alert::warning(name, AGENT_HEALTH)
    }
}

fn source_down() -> Alert {
    let (name, up) = (SOURCE_DOWN, SOURCE_UP.name);
    let of = |series: String| format!("max by (cluster, node, source) ({series})");
    let required = of(format!("{up}{{{REQUIRED_SOURCES}}}"));
    let api = of(format!(r#"{up}{{source="api"}}"#));
    let api_is_on = format!(r#"{}{{api="on"}}"#, NODE_INFO.name);
    // A kubelet need not serve podresources.
    let optional = format!(r#"{up}{{source="podresources"}}"#);
    let (optional, was_up) = (of(optional.clone()), of(format!("max_over_time({optional}[1h])")));
    let unless = |kind: Kind| format!(r#"unless on (cluster, node) {}{{kind="{kind}"}} > 0"#, FINDINGS_OPEN.name);
    let (unless_down, unless_cut_off) = (unless(Kind::DaemonDown), unless(Kind::NodeNotReady));
    Alert {
        expr: format!(
            "({required} == 0 or ({api} == 0 and on (cluster, node) {api_is_on} {unless_cut_off}) or \
             ({optional} == 0 and {was_up} == 1)) {unless_down}"
        ),
        wait_seconds: 600,
        summary: "An agent has lost a source",
        situation: format!("The {} source of {} has been down for 10 minutes.", label("source"), label("node")),
        command: status_of_node(),
        cases: vec![
            Case::new("the api source never came up")
                .source("api", 0)
                .steady(NODE_INFO.name, r#"api="on""#, 1)
                .fires(name, &[("source", "api")]),
            Case::new("the podresources source was lost")
                .with(up, r#"source="podresources""#, "1x10 0x20")
                .fires(name, &[("source", "podresources")]),
            Case::new("the kernel source never came up").source("kernel", 0).fires(name, &[("source", "kernel")]),
            Case::new("the api source was lost")
                .with(up, r#"source="api""#, "1x10 0x20")
                .steady(NODE_INFO.name, r#"api="on""#, 1)
                .fires(name, &[("source", "api")]),
            Case::new("the api source has been turned off").with(up, r#"source="api""#, "1x10 0x20").steady(
                NODE_INFO.name,
                r#"api="off""#,
                1,
            ),
            Case::new("the optional sources are off").without_api().source("podresources", 0),
            Case::new("the kubelet is down, which has a page of its own")
                .source("kubelet", 0)
                .findings(Kind::DaemonDown, 1, 0)
                .fires_unnamed(Kind::DaemonDown),
            Case::new("the node is cut off, which has a page of its own")
                .source("api", 0)
                .steady(NODE_INFO.name, r#"api="on""#, 1)
                .findings(Kind::NodeNotReady, 1, 0)
                .fires_unnamed(Kind::NodeNotReady),
            Case::new("the kubelet is restarting").with(up, r#"source="kubelet""#, "1x27 0x2"),
        ],
        ..Alert::warning(name, AGENT_HEALTH)
    }
}

/// The kinds whose detectors are not enabled while `source` is off.
fn kinds_that_use(source: Source) -> Vec<&'static str> {
    let uses_it = |kind: &&Kind| {
        let detector = kind.detector();
        detector.needs.iter().chain(detector.also_uses).any(|need| need.source() == source)
    };
    Kind::ALL.iter().filter(uses_it).map(|kind| kind.as_str()).collect()
}

/// Leaves out the nodes whose lost source or stalled engine has an alert already.
fn unless_reported() -> String {
    let (up, stalled) = (SOURCE_UP.name, stalled(ENGINE_AGE.name));
    format!("unless on (cluster, node) {up}{{{REQUIRED_SOURCES}}} == 0 unless on (cluster, node) {stalled}")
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
    let fires = |case: Case, kind: &str| {
        case.fires(name, &[]).says(
            &format!("Faults may go unreported on node-1. Blind to: {kind}."),
            "kubectl plegwatch status node/node-1",
        )
    };
    let kinds = Series { metric: enabled, matchers: String::new(), shared: &["cluster", "node"], condition: " == 0" };
    Alert {
        expr: format!("count by (cluster, node) ({always} or ({with_api})) {}", unless_reported()),
        wait_seconds: 900,
        summary: "A detector is blind although its sources are up",
        situation: format!("Faults may go unreported on {}.{}", label("node"), kinds.list("Blind to", &["kind"])),
        command: status_of_node(),
        cases: vec![
            fires(
                blind("a probe is off", "stale_cache").source("kubelet", 1).steady(enabled, r#"kind="leak""#, 1),
                "stale_cache",
            ),
            fires(blind("a probe is off and the api source is on", "stale_api").source("api", 1), "stale_api"),
            blind("the api source is off", "stale_api").without_api(),
            blind("the podresources source is off", "stale_pod_resources").source("api", 1),
            blind("a stalled engine explains it", "stale_cache")
                .steady(ENGINE_AGE.name, "", 60)
                .fires(ENGINE_STALLED, &[]),
            blind("a source explains it", "stale_cache")
                .source("kubelet", 0)
                .fires(SOURCE_DOWN, &[("source", "kubelet")]),
        ],
        ..Alert::warning(name, AGENT_HEALTH)
    }
}

fn unjudged() -> Alert {
    let (name, unjudged) = ("PlegwatchContainersUnjudged", UNJUDGED.name);
    let case =
        |story, reason: Unjudged, values| Case::new(story).with(unjudged, &format!(r#"reason="{reason}""#), values);
    Alert {
        // A pod that asks for a sandbox is meant to be hidden, and nobody can mend that.
        expr: format!(
            r#"max by (cluster, node, reason) ({unjudged}{{reason!="{}"}}) > 0 {}"#,
            Unjudged::Sandboxed,
            unless_reported()
        ),
        wait_seconds: 900,
        summary: "Containers cannot be compared with the kernel",
        situation: format!(
            "For 15 minutes {} has had containers that are said to run and may be dead. Reason: {}.",
            label("node"),
            label("reason")
        ),
        cases: vec![
            case("one shows no process", Unjudged::NoProcess, "1x30").fires(name, &[("reason", "no_process")]),
            case("the runtime gives errors", Unjudged::RuntimeError, "3x30")
                .fires(name, &[("reason", "runtime_error")]),
            case("one has only just started", Unjudged::NoInit, "0x27 1x2"),
            case("they run under gVisor", Unjudged::Sandboxed, "9x30"),
            case("a source explains it", Unjudged::KernelUnwatched, "9x30")
                .source("kernel", 0)
                .fires(SOURCE_DOWN, &[("source", "kernel")]),
        ],
        ..Alert::warning(name, AGENT_HEALTH)
    }
}

fn losing_events() -> Alert {
    let (name, lost) = ("PlegwatchLosingEvents", LOST_EVENTS.name);
    Alert {
        // No verdict rests on the history, which serves timelines and bundles, on the log or on Events.
        expr: format!(r#"sum by (cluster, node) (rate({lost}{{stage!~"history|log|kubernetes_events"}}[5m])) > 0"#),
        wait_seconds: 900,
        summary: "An agent keeps losing events",
        situation: format!(
            "The agent of {} has lost events for 15 minutes, and withholds some verdicts.",
            label("node")
        ),
        cases: vec![
            Case::new("a ring keeps overflowing").with(lost, r#"stage="kernel_ring""#, "0+5x30").fires(name, &[]),
            Case::new("there was one burst").with(lost, r#"stage="kernel_ring""#, "0x27 900x2"),
            Case::new("reads of /proc keep failing").with(lost, r#"stage="kernel_read""#, "0+5x30").fires(name, &[]),
            Case::new("only log lines are lost").with(lost, r#"stage="log""#, "0+5x30"),
            Case::new("only Events are lost").with(lost, r#"stage="kubernetes_events""#, "0+5x30"),
            Case::new("only history is lost").with(lost, r#"stage="history""#, "0+5x30"),
        ],
        ..Alert::warning(name, AGENT_HEALTH)
    }
}

fn disk_failing() -> Alert {
    let (name, errors) = ("PlegwatchCannotKeepEvidence", DISK_ERRORS.name);
    Alert {
        expr: format!("sum by (cluster, node) (rate({errors}[5m])) > 0"),
        wait_seconds: 900,
        summary: "An agent cannot write to its disk",
        situation: format!(
            "For 15 minutes the agent of {} has failed to save its evidence, so a restart would lose it.",
            label("node")
        ),
        command: status_of_node(),
        cases: vec![
            Case::new("the disk stays full").with(errors, "", "0+15x30").fires(name, &[]),
            Case::new("one damaged file was found").with(errors, "", "0x10 1x20"),
        ],
        ..Alert::warning(name, AGENT_HEALTH)
    }
}

impl Case {
    fn without_api(self) -> Self {
        self.source("api", 0).steady(NODE_INFO.name, r#"api="off""#, 1)
    }

    fn source(self, source: &str, up: u32) -> Self {
        self.steady(SOURCE_UP.name, &format!(r#"source="{source}""#), up)
    }
}
