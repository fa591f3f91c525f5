//! A small cluster that most tests share.

use plegwatch_answers::tally::{ExitCounter, RANKED_ON_A_NODE, StartSum};
use plegwatch_standin::{Call, Cluster, Reply, pod};
use plegwatch_wire::{
    Answer, Code, Death, END_OF_BUNDLE, Exit, Filter, Finding, Findings, Match, NodeExplanation, PodExplanation,
    PodName, Reach, Refusal, Request, SourceStatus, StageTime, Start, Status, Timeline, Verdict, Workload, fit,
};
use serde_json::{Value, json};

pub const NODES: [&str; 3] = ["north", "south", "west"];
pub const WELL: &str = "web-7d4b9c8f6d-b2b2b";
pub const SICK: &str = "web-7d4b9c8f6d-s2s2s";
pub const REPLACED: &str = "web-5f6c7d8b9c-r2r2r";
const REPLICA_SET: &str = "web-7d4b9c8f6d";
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
    let web = with(controller("web"), "/status", json!({ "replicas": 2 }));
    let import =
        with(controller("import"), "/status", json!({ "conditions": [{ "type": "Complete", "status": "True" }] }));
    let mut cluster = (Cluster::new(&NODES, agents).with("deployments", web).with("jobs", import)).with(
        "replicasets",
        owned(with(controller(REPLICA_SET), "/metadata/labels", json!({ "app": "web" })), "Deployment", "web"),
    );
    for (namespace, name, node, _) in PODS.into_iter().filter(|(.., gone)| gone.is_none()) {
        let mut pod = pod(namespace, name, node);
        pod["metadata"]["labels"] = json!({ "app": name.split('-').next() });
        pod["status"]["conditions"][0]["status"] = json!(if name == SICK { "False" } else { "True" });
        cluster = cluster
            .with("pods", if name.starts_with(REPLICA_SET) { owned(pod, "ReplicaSet", REPLICA_SET) } else { pod });
    }
    cluster
}

/// A workload's object in `shop`, whose pods have its name as their label `app`.
pub fn controller(name: &str) -> Value {
    json!({
        "metadata": { "namespace": "shop", "name": name, "uid": format!("uid-of-{name}") },
        "spec": { "selector": { "matchLabels": { "app": name } } },
    })
}

pub fn with(mut object: Value, path: &str, value: Value) -> Value {
    *path.split('/').skip(1).fold(&mut object, |object, name| &mut object[name]) = value;
    object
}

pub fn owned(object: Value, kind: &str, name: &str) -> Value {
    with(object, "/metadata/ownerReferences", json!([{ "kind": kind, "name": name, "controller": true }]))
}

pub fn workload(kind: &str, name: &str) -> Option<Workload> {
    Some(Workload { kind: kind.into(), name: name.into(), through: None })
}

fn workload_of(pod: &str) -> Option<Workload> {
    match pod.split('-').next() {
        Some("web") => workload("Deployment", "web"),
        Some("import") => workload("Job", "import"),
        _ => workload("Pod", pod),
    }
}

/// Answers from a node's ends and starts. `None` for a request about something else.
pub fn of_the_past(call: &Call, exits: Vec<Exit>, starts: Vec<Start>) -> Option<Value> {
    let fits = |filter: &Filter, namespace: Option<&String>, pod: Option<&String>, time: &str| {
        [(&filter.namespace, namespace), (&filter.pod, pod)]
            .iter()
            .all(|(wanted, own)| wanted.is_none() || wanted.as_ref() == *own)
            && plegwatch_answers::period::by_the_clock(filter.period, time)
    };
    Some(match &call.request {
        Request::Exits { .. } => json!(exits),
        Request::ExitTally(filter) => {
            let mut counter = ExitCounter::new(filter.workload.clone());
            let wanted =
                exits.into_iter().filter(|it| fits(filter, it.namespace.as_ref(), it.pod.as_ref(), &it.death.at));
            wanted.for_each(|exit| counter.count(exit));
            json!(counter.finish(call.node))
        }
        Request::StartTally(filter) => {
            let mut sum = StartSum::new(RANKED_ON_A_NODE);
            let wanted = starts.into_iter().filter(|it| fits(filter, Some(&it.namespace), Some(&it.pod), &it.began_at));
            wanted.for_each(|start| sum.count(start, filter.workload.as_ref()));
            json!(sum.finish())
        }
        _ => return None,
    })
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
        Request::Exits { .. } | Request::ExitTally(_) | Request::StartTally(_) => {
            let (exits, starts) = pods.map(|(name, gone)| (exit_of(&name, gone), start_of(name))).unzip();
            of_the_past(call, exits, starts).unwrap_or_default()
        }
        Request::Timeline { pod, .. } => json!(Timeline { pod: pod.clone(), ..Timeline::default() }),
        Request::Bundle { .. } => return bundle(call, END_OF_BUNDLE),
    })
}

fn exit_of(pod: &PodName, gone: Option<&str>) -> Exit {
    let death = Death {
        at: gone.unwrap_or("2026-01-01T12:00:00Z").into(),
        workload: workload_of(&pod.name),
        ..Death::default()
    };
    Exit { namespace: Some(pod.namespace.clone()), pod: Some(pod.name.clone()), death, ..Exit::default() }
}

fn start_of(PodName { namespace, name: pod }: PodName) -> Start {
    let (stage, seconds) = if pod == SICK { ("image", 60.0) } else { ("sandbox", 2.0) };
    let stages = vec![StageTime { stage: stage.into(), seconds, ..StageTime::default() }];
    Start { namespace, workload: workload_of(&pod), pod, seconds, stages, ..Start::default() }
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
    let workload = pod.split_once('/').and_then(|(_, pod)| workload_of(pod));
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
        workload,
        open: true,
        ..Finding::default()
    }
}

pub fn found(call: &Call, findings: Vec<Finding>) -> Reply {
    call.answer(json!(Findings { findings, ..Findings::default() }))
}
