//! A small cluster that most tests share.

use plegwatch_standin::{Call, Cluster, Reply, pod};
use plegwatch_wire::{
    Answer, Code, Death, END_OF_BUNDLE, Exit, Finding, Findings, Match, NodeExplanation, PodExplanation, PodName,
    Reach, Refusal, Request, SourceStatus, StageTime, Start, Status, Timeline, Verdict, fit,
};
use serde_json::json;

pub const NODES: [&str; 3] = ["north", "south", "west"];
pub const WELL: &str = "web-7d4b9c8f6d-b2b2b";
pub const SICK: &str = "web-7d4b9c8f6d-s2s2s";
pub const REPLACED: &str = "web-5f6c7d8b9c-r2r2r";
pub const RECORDING: &[u8] = b"the recording\n";

/// The namespace, the name, the node, and when a deleted pod was last seen.
const PODS: [(&str, &str, &str, Option<&str>); 8] = [
    ("shop", WELL, "north", None),
    ("shop", SICK, "south", None),
    ("shop", REPLACED, "west", Some("2026-01-01T10:00:00Z")),
    ("shop", "db-10", "north", None),
    ("shop", "db-1", "south", Some("2026-01-01T11:00:00Z")),
    ("shop", "db-1", "west", Some("2026-01-01T09:00:00Z")),
    ("shop", "import-j2j2j", "west", Some("2026-01-01T08:00:00Z")),
    ("bank", "ledger", "west", None),
];

pub fn cluster() -> Cluster {
    cluster_with(agent)
}

pub fn cluster_with(agents: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Cluster {
    let workload = |name| json!({ "metadata": { "namespace": "shop", "name": name }, "spec": { "selector": { "matchLabels": { "app": name } } } });
    let mut cluster =
        Cluster::new(&NODES, agents).with("deployments", workload("web")).with("jobs", workload("import"));
    for (namespace, name, node, _) in PODS.into_iter().filter(|(.., gone)| gone.is_none()) {
        let mut pod = pod(namespace, name, node);
        pod["metadata"]["labels"] = json!({ "app": name.split('-').next() });
        pod["status"]["conditions"][0]["status"] = json!(if name == SICK { "False" } else { "True" });
        cluster = cluster.with("pods", pod);
    }
    cluster
}

/// A container's ID that only the agent knows.
pub fn container_of(pod: &str) -> String {
    pod.bytes().rev().map(|byte| format!("{byte:02x}")).collect()
}

/// It has found nothing. Each of its pods has had one exit, and only [`SICK`] is not healthy.
pub fn agent(call: &Call) -> Reply {
    let here = PODS.into_iter().filter(|(_, _, node, _)| *node == call.node);
    let mut pods =
        here.map(|(namespace, name, _, gone)| (PodName { namespace: namespace.into(), name: name.into() }, gone));
    let verdict =
        |healthy| Verdict { healthy: Some(healthy), summary: format!("seen from {}", call.node), ..Verdict::default() };
    call.answer(match &call.request {
        Request::Status => json!(status(call.node)),
        Request::Findings { .. } => json!(Findings::default()),
        Request::Explain { pod: None } => {
            json!(NodeExplanation { verdict: verdict(true), ..NodeExplanation::default() })
        }
        Request::Explain { pod: Some(wanted) } => {
            let Some((PodName { namespace, name: pod }, _)) = pods.find(|(pod, _)| pod == wanted) else {
                return refuse(Code::NotFound, "it is not on this node");
            };
            json!(PodExplanation { verdict: verdict(pod != SICK), namespace, pod, ..PodExplanation::default() })
        }
        Request::Pods { namespace, like } => {
            let as_match = |(name, gone): (PodName, Option<&str>)| {
                let fit = fit(namespace.as_deref(), like, &name, [container_of(&name.name)])?;
                let (present, last_seen) = (gone.is_none(), gone.map(str::to_owned));
                Some(Match { namespace: name.namespace, pod: name.name, fit, present, last_seen, ..Match::default() })
            };
            json!(pods.filter_map(as_match).collect::<Vec<_>>())
        }
        Request::Exits { .. } => {
            let as_exit = |(name, gone): (PodName, Option<&str>)| {
                let death = Death { at: gone.unwrap_or("2026-01-01T12:00:00Z").into(), ..Death::default() };
                Exit { namespace: Some(name.namespace), pod: Some(name.name), death, ..Exit::default() }
            };
            json!(pods.map(as_exit).collect::<Vec<_>>())
        }
        Request::Starts { .. } => {
            let as_start = |(name, _): (PodName, _)| {
                let (stage, seconds) = if name.name == SICK { ("image", 60.0) } else { ("sandbox", 2.0) };
                let stages = vec![StageTime { stage: stage.into(), seconds, ..StageTime::default() }];
                Start { namespace: name.namespace, pod: name.name, seconds, stages, ..Start::default() }
            };
            json!(pods.map(as_start).collect::<Vec<_>>())
        }
        Request::Timeline { pod, .. } => json!(Timeline { pod: pod.clone(), ..Timeline::default() }),
        Request::Bundle { .. } => return bundle(call, END_OF_BUNDLE),
    })
}

pub fn bundle(call: &Call, end: &[u8]) -> Reply {
    Reply::Http(200, [&Answer::new(call.node, Reach::default(), ()).encode(), RECORDING, end].concat())
}

pub fn status(node: &str) -> Status {
    let mut status = Status::default();
    status.node.name = node.into();
    status.node.sources.insert("kernel".into(), SourceStatus { up: true, ..SourceStatus::default() });
    status
}

pub fn refuse(code: Code, message: &str) -> Reply {
    Reply::Http(code.http_status(), Refusal::new(code, message).encode())
}

/// `pod` is `NAMESPACE/POD`, or empty for the node.
pub fn finding(id: u64, kind: &str, pod: &str) -> Finding {
    let (namespace, pod) = pod.split_once('/').map(|(namespace, pod)| (namespace.into(), pod.into())).unzip();
    let [kind, cause, severity] = [kind, "its_cause", "critical"].map(str::to_owned);
    Finding {
        id,
        summary: format!("about {kind}"),
        kind,
        cause,
        severity,
        namespace,
        pod,
        open: true,
        ..Finding::default()
    }
}

pub fn found(call: &Call, findings: Vec<Finding>) -> Reply {
    call.answer(json!(Findings { findings, ..Findings::default() }))
}
