//! An alert for each kind of finding: one a node, however many pods it touches.
//!
//! What a pod does to itself is not the node's fault. It has a second rule of the same name, by namespace.

use plegwatch_engine::{Cause, Kind};
use plegwatch_metrics::catalogue::{FINDING_INFO, FINDINGS_EXPLAINED, FINDINGS_OPEN, MAX_FINDING_INFO};

use super::{
    Alert, Case, Owner, Severity,
    cases::Firing,
    page::{self, Series},
};
use crate::{
    names::{FLEET, PLEG_LAG},
    promql::{EXPORTED_NAMESPACE, JOB},
};

/// The agent has waited already. This only lets a cause that opens a moment after its effect take over the page.
const PAGE_AFTER_SECONDS: u32 = 15;

/// An outage of the control plane reaches the nodes' agents over about this long, and is to be one page.
const NOT_READY_AFTER_SECONDS: u32 = 75;

/// So many nodes, if they are half of their cluster, have a cause in common.
const MANY_NODES: u32 = 3;
const MANY_NOT_READY: &str = "PlegwatchManyNodesNotReady";

const NODE_COMMAND: &str = "kubectl plegwatch explain node/node-1";

/// The worst first, and then by name.
pub fn kinds() -> Vec<Kind> {
    let mut kinds = Kind::ALL.to_vec();
    kinds.sort_by_key(|kind| (kind.detector().severity, kind.as_str()));
    kinds
}

pub fn paging_kinds() -> Vec<&'static str> {
    kinds().into_iter().filter(|kind| kind.detector().severity == Severity::Critical).map(Kind::as_str).collect()
}

/// `PlegwatchStaleApi` for `stale_api`.
pub fn alert_name(kind: Kind) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    format!("Plegwatch{}", kind.as_str().split('_').map(capitalised).collect::<String>())
}

pub fn alerts() -> Vec<Alert> {
    kinds()
        .into_iter()
        .flat_map(|kind| [Some(for_the_node(kind)), for_the_workload(kind)])
        .flatten()
        .chain([many_not_ready()])
        .collect()
}

fn workload_causes(kind: Kind) -> Vec<&'static str> {
    kind.detector().causes.iter().map(|cause| cause.word).filter(|word| Cause::OF_THE_WORKLOAD.contains(word)).collect()
}

/// Matches the findings of a kind that no other explains, and that are `owner`'s to mend.
fn roots(kind: Kind, owner: Owner) -> String {
    let (roots, causes) = (format!(r#"kind="{kind}", explained_by="""#), workload_causes(kind).join("|"));
    match owner {
        Owner::Node if causes.is_empty() => roots,
        Owner::Node => format!(r#"{roots}, cause!~"{causes}""#),
        Owner::Workload => format!(r#"{roots}, cause=~"{causes}""#),
    }
}

fn for_the_node(kind: Kind) -> Alert {
    let (detector, info) = (kind.detector(), FINDING_INFO.name);
    let [open, explained] =
        [FINDINGS_OPEN, FINDINGS_EXPLAINED].map(|metric| format!(r#"{}{{kind="{kind}"}}"#, metric.name));
    // The counts decide, since the series that name pods have a limit, and may be dropped at the scrape.
    let mut expr = format!("max by (cluster, node, kind) ({open} - {explained}) > 0");
    if !workload_causes(kind).is_empty() {
        let [of_workloads, of_node] = [Owner::Workload, Owner::Node].map(|owner| roots(kind, owner));
        expr += &format!(
            " unless on (cluster, node) ({info}{{{of_workloads}}} unless on (cluster, node) {info}{{{of_node}}} \
             unless on (cluster, node) count by (cluster, node) ({info}{{explained_by=\"\"}}) >= {MAX_FINDING_INFO})"
        );
    }
    let mut expr = format!("{expr} or {}", while_silent(kind, Owner::Node));
    let mut wait_seconds = if detector.severity == Severity::Critical { PAGE_AFTER_SECONDS } else { 0 };
    if kind == Kind::NodeNotReady {
        (expr, wait_seconds) =
            (format!("({expr}) unless on (cluster) ({})", many_are_not_ready()), NOT_READY_AFTER_SECONDS);
    }
    let series = |matchers| Series { metric: info, matchers, shared: &["cluster", "node"], condition: "" };
    let roots = series(format!(", {}", roots(kind, Owner::Node)));
    let effects = series(format!(r#", explained_by="{kind}""#));
    Alert {
        name: alert_name(kind),
        kind: Some(kind),
        owner: Owner::Node,
        severity: detector.severity,
        expr,
        wait_seconds,
        summary: detector.title,
        situation: format!(
            "Node {} has an open {kind} finding.{}{}",
            page::label("node"),
            causes_and_pods(&roots),
            effects.list("It holds up", &["namespace", "pod"])
        ),
        command: roots.explain(),
        dashboard: PLEG_LAG,
        cases: [
            cases_of_every_kind(kind),
            if kind == Kind::RuntimeCallStuck {
                [cases_of_the_text(), cases_of_silence(kind)].concat()
            } else {
                Vec::new()
            },
        ]
        .concat(),
    }
}

/// How many they are, by cluster.
fn many_are_not_ready() -> String {
    let [open, explained] = [FINDINGS_OPEN, FINDINGS_EXPLAINED]
        .map(|metric| format!(r#"{}{{kind="{}"}}"#, metric.name, Kind::NodeNotReady));
    let nodes = format!("max by (cluster, node, kind) ({open} - {explained}) > bool 0");
    format!("sum by (cluster, kind) ({nodes}) >= {MANY_NODES} and avg by (cluster, kind) ({nodes}) >= 0.5")
}

fn many_not_ready() -> Alert {
    let kind = Kind::NodeNotReady;
    let cluster = |story, sick: u32, well: u32| {
        let mut case = Case::new(story).findings(kind, 1, 0);
        for node in 2..=sick + well {
            for (metric, value) in [(FINDINGS_OPEN, u32::from(node <= sick)), (FINDINGS_EXPLAINED, 0)] {
                let series = format!(r#"{}{{node="node-{node}", kind="{kind}"}}"#, metric.name);
                case.series.push((series, format!("{value}x{}", super::cases::MINUTES)));
            }
        }
        case
    };
    let firing = vec![Firing { alert: MANY_NOT_READY.to_owned(), labels: vec![("kind", kind.as_str())], says: None }];
    Alert {
        kind: Some(kind),
        severity: Severity::Critical,
        expr: many_are_not_ready(),
        wait_seconds: PAGE_AFTER_SECONDS,
        summary: "Half of a cluster's nodes are not Ready, or cannot renew their heartbeats",
        situation: "At least half of the nodes have an open node_not_ready finding, so look at what they share."
            .to_owned(),
        command: "kubectl plegwatch findings -A".to_owned(),
        cases: vec![
            Case { firing, ..cluster("three of six nodes are one page", 3, 3) },
            cluster("one of two nodes is that node's page", 1, 1).fires_unnamed(kind),
        ],
        ..Alert::warning(MANY_NOT_READY, FLEET)
    }
}

fn for_the_workload(kind: Kind) -> Option<Alert> {
    let cause = *workload_causes(kind).first()?;
    let (info, matchers) = (FINDING_INFO.name, roots(kind, Owner::Workload));
    let shared = &["cluster", "node", "namespace", EXPORTED_NAMESPACE];
    let roots = Series { metric: info, matchers: format!(", {matchers}"), shared, condition: "" };
    Some(Alert {
        owner: Owner::Workload,
        severity: Severity::Warning,
        expr: format!(
            "group by (cluster, node, kind, namespace, {EXPORTED_NAMESPACE}) ({info}{{{matchers}}}) or {}",
            while_silent(kind, Owner::Workload)
        ),
        situation: format!(
            "A pod on node {} has a fault of its own making.{}",
            page::label("node"),
            causes_and_pods(&roots)
        ),
        command: roots.explain(),
        cases: cases_of_the_workload(kind, cause),
        ..for_the_node(kind)
    })
}

/// Keeps an alert that fires from being sent as resolved only because its agent has stopped answering.
///
/// `keep_firing_for` would also delay each true recovery. A node that is removed takes its `up` with it.
fn while_silent(kind: Kind, owner: Owner) -> String {
    let (namespace, is) = if owner == Owner::Workload {
        (format!(", namespace, {EXPORTED_NAMESPACE}"), "=")
    } else {
        (String::new(), "!=")
    };
    let firing = format!(r#"ALERTS{{alertname="{}", alertstate="firing", owner{is}"workload"}}"#, alert_name(kind));
    format!(
        "(group by (cluster, node, kind{namespace}) ({firing}) unless on (cluster, node) {}{{kind=\"{kind}\"}} \
         and on (cluster, node) last_over_time(up{{{JOB}}}[5m]))",
        FINDINGS_OPEN.name
    )
}

fn causes_and_pods(roots: &Series) -> String {
    roots.list("Cause", &["cause"]) + &roots.list("Pods", &["namespace", "pod"])
}

fn cases_of_every_kind(kind: Kind) -> Vec<Case> {
    let mut cases = vec![
        Case::new("one of three findings has no other cause")
            .findings(kind, 3, 2)
            .root(kind, "shop/web", "unknown")
            .effect(kind, "shop/db", Kind::KubeletStuck)
            .fires_for(kind, &held_up(kind), "kubectl plegwatch explain -n shop web"),
        Case::new("the series that name pods are dropped").findings(kind, 1, 0).fires_unnamed(kind),
        Case::new("another finding explains them all").findings(kind, 3, 3),
    ];
    let is_effect = |other: &Kind| *other != kind && other.detector().explained_by.iter().any(|link| link.kind == kind);
    let effects: Vec<_> = kinds().into_iter().filter(is_effect).collect();
    if !effects.is_empty() {
        let cause = Case::new("it alerts once, with all the findings that it explains").findings(kind, 1, 0);
        cases.push(effects.into_iter().fold(cause, |case, effect| case.findings(effect, 40, 40)).fires_unnamed(kind));
    }
    cases
}

fn held_up(kind: Kind) -> String {
    format!(
        " Cause: unknown. Pods: shop/web.{}",
        if kind == Kind::KubeletStuck { " It holds up: shop/db." } else { "" }
    )
}

/// Every kind's text is made alike, so one is enough.
fn cases_of_the_text() -> Vec<Case> {
    let kind = Kind::RuntimeCallStuck;
    let many = ["z/a", "a/f", "a/e", "a/d", "a/c", "a/b"].into_iter();
    let many = many.fold(Case::new("six pods have two causes").findings(kind, 7, 0), |case, pod| {
        case.root(kind, pod, "shim_stopped")
    });
    let elsewhere = |case: Case, place: &str| {
        case.raw(format!(r#"{}{{{place}, kind="{kind}", namespace="x", pod="y", cause="z"}}"#, FINDING_INFO.name))
    };
    let alone = Case::new("other nodes and clusters have findings too").findings(kind, 1, 0);
    let hostile = r#"-n/$(reboot) <!here>\n{{ 1 }}"#;
    vec![
        Case::new("the whole runtime is stopped")
            .findings(kind, 2, 1)
            .root(kind, "/", "daemon_stopped")
            .effect(kind, "shop/web", kind)
            .effect(Kind::StaleRuntime, "shop/web", kind)
            .effect(Kind::RelistStalled, "/", kind)
            .fires_for(kind, " Cause: daemon_stopped. It holds up: shop/web.", NODE_COMMAND),
        many.root(kind, "a/b", "dead_mount").fires_for(
            kind,
            " Cause: dead_mount, shim_stopped. Pods: a/b, a/c, a/d, a/e, a/f and more.",
            NODE_COMMAND,
        ),
        elsewhere(elsewhere(alone, r#"node="node-2""#), r#"cluster="other", node="node-1""#).fires_unnamed(kind),
        Case::new("a name stays text").findings(kind, 1, 0).root(kind, hostile, "unknown").fires_for(
            kind,
            " Cause: unknown. Pods: _n/__reboot____here_____1___.",
            "kubectl plegwatch explain -n _n __reboot____here_____1___",
        ),
    ]
}

fn cases_of_silence(kind: Kind) -> Vec<Case> {
    let case = |story, up, open| Case::without_agent(story).with("up", "", up).counts(kind, open);
    vec![
        case("the agent stops answering", "1x24 0x5", "1x24 stale").fires_unnamed(kind),
        case("the agent's pod is being replaced", "1x27 stale", "1x27 stale").fires_unnamed(kind),
        case("the agent is back, and the fault is over", "1x24 0x3 1x1", "1x24 stale _x3 0x1"),
        case("the node has been removed", "1x20 stale", "1x20 stale"),
        case("the agent stops answering after a recovery", "1x24 0x5", "1x20 0x3 stale"),
    ]
}

fn cases_of_the_workload(kind: Kind, cause: &'static str) -> Vec<Case> {
    let own = |story, open| Case::new(story).findings(kind, open, 0).root(kind, "shop/web", cause);
    let tells = |case: Case, namespace, pods: &str, command: &str| {
        let situation = format!("A pod on node node-1 has a fault of its own making. Cause: {cause}. Pods: {pods}.");
        let labels = [("kind", kind.as_str()), ("namespace", namespace), ("owner", "workload")];
        case.fires(&alert_name(kind), &labels).says(&situation, command)
    };
    let tells_shop = |case| tells(case, "shop", "shop/web", "kubectl plegwatch explain -n shop web");
    let two =
        own("each namespace hears of its own pods, and the node's owner of none", 3).root(kind, "mail/out", cause);
    let full = (1..MAX_FINDING_INFO)
        .fold(own("the list is full, and may hide a fault of the node", 40), |case, pod| {
            case.root(Kind::Leak, &format!("old/{pod}"), "leaked_shim")
        });
    vec![
        tells(tells_shop(two), "mail", "mail/out", "kubectl plegwatch explain -n mail out"),
        tells_shop(own("the node has a fault of the same kind", 2).root(kind, "shop/db", "unknown")).fires_for(
            kind,
            " Cause: unknown. Pods: shop/db.",
            "kubectl plegwatch explain -n shop db",
        ),
        tells_shop(full).fires_unnamed(kind),
        Case::without_agent("it stays the workload's when the agent stops answering")
            .with("up", "", "1x24 0x5")
            .counts(kind, "1x24 stale")
            .with(
                FINDING_INFO.name,
                &format!(r#"kind="{kind}", namespace="shop", pod="web", cause="{cause}""#),
                "1x24 stale",
            )
            .fires(&alert_name(kind), &[("kind", kind.as_str()), ("namespace", "shop"), ("owner", "workload")])
            .says("A pod on node node-1 has a fault of its own making.", NODE_COMMAND),
        Case::new("a fault of the node explains it").findings(kind, 1, 1).info(
            kind,
            "shop/web",
            cause,
            "kubelet_stuck",
        ),
    ]
}

impl Case {
    pub(super) fn findings(self, kind: Kind, open: u32, explained: u32) -> Self {
        let kind = format!(r#"kind="{kind}""#);
        self.steady(FINDINGS_OPEN.name, &kind, open).steady(FINDINGS_EXPLAINED.name, &kind, explained)
    }

    /// Takes the open findings over time, each of which is 0 or 1. None of them is explained.
    fn counts(self, kind: Kind, open: &str) -> Self {
        let (kind, explained) = (format!(r#"kind="{kind}""#), open.replace("1x", "0x"));
        self.with(FINDINGS_OPEN.name, &kind, open).with(FINDINGS_EXPLAINED.name, &kind, &explained)
    }

    fn root(self, kind: Kind, pod: &str, cause: &str) -> Self {
        self.info(kind, pod, cause, "")
    }

    fn effect(self, kind: Kind, pod: &str, root: Kind) -> Self {
        self.info(kind, pod, "kernel_wait", root.as_str())
    }

    /// `pod` is `NAMESPACE/NAME`. Prometheus stores no label whose value is empty.
    fn info(self, kind: Kind, pod: &str, cause: &str, explained_by: &str) -> Self {
        let (namespace, pod) = pod.split_once('/').unwrap_or_default();
        let labels = [
            ("kind", kind.as_str()),
            ("namespace", namespace),
            ("pod", pod),
            ("cause", cause),
            ("explained_by", explained_by),
        ];
        let labels = labels.iter().filter(|(_, value)| !value.is_empty());
        let labels: Vec<_> = labels.map(|(name, value)| format!(r#"{name}="{value}""#)).collect();
        self.steady(FINDING_INFO.name, &labels.join(", "), 1)
    }

    fn fires_for(self, kind: Kind, details: &str, command: &str) -> Self {
        let situation = format!("Node node-1 has an open {kind} finding.{details}");
        self.fires(&alert_name(kind), &[("kind", kind.as_str())]).says(&situation, command)
    }

    pub(super) fn fires_unnamed(self, kind: Kind) -> Self {
        self.fires_for(kind, "", NODE_COMMAND)
    }
}
