//! Rewrites a checkpoint of format 1, which held the private fields of its day's engine, as a snapshot of format 2.
//!
//! Left out are only its agenda and its unanswered questions, which are worked out again. Format 2 ignores members that
//! it does not know, so an object that has kept most of its shape is copied, and what has moved is added to it.

use serde::Deserialize as _;
use serde_json::{Map, Result, Value, json};

use super::stored::{Form, Stored};
use crate::{cause::Cause, detectors::Kind, finding, subject::Subject};

/// Format 1 had no word for a cause. These are the phrases that its findings used.
const CAUSES: [(&str, &str); 20] = [
    (": its shim ", "shim_stopped"),
    (": the daemon ", "daemon_stopped"),
    ("Resume it with", "helper_stopped"),
    ("Thaw the container's cgroup", "cgroup_frozen"),
    ("Find out what the hook", "oci_hook"),
    ("No signal ends such a wait", "kernel_wait"),
    ("That process has started a child", "unreaped_child"),
    ("The shim is alive", "shim_not_reaping"),
    ("`cat /proc/", "oci_runtime"),
    ("The kubelet refuses newer", "cache_refuses_writes"),
    ("The PLEG cannot inspect", "inspection_fails"),
    ("Free the stuck call", "call_hangs"),
    ("The runtime is down", "call_fails"),
    ("Upgrade the container runtime", "runtime_sends_wrong_unit"),
    ("Turn the EventedPLEG", "kubelet_reads_wrong_unit"),
    ("No status is wrong", "evented_pleg_tick"),
    ("The container may be running without", "child_oom_killed"),
    ("Trust the kernel's exit code", "wrong_exit_code"),
    ("Memory ran out", "oom_kill_missed"),
    ("The OOM killer took nothing", "no_oom_kill"),
];

pub fn migrate(old: &Value, node: &str) -> Result<Value> {
    let (cx, ledger) = (&old["cx"], &old["cx"]["ledger"]);
    let (containers, pods) = (&old["world"]["containers"], &old["world"]["pods"]);
    let watched = &cx["sight"]["since"];
    let listing = answered(&old["pod_resources"]["inquiry"]);
    let call_threads = items(&old["calls"]).filter_map(|call| threads(&call[1]["container"], &call[1]["scene"]));
    let container_threads = members(containers).filter_map(|(id, container)| threads(&json!(id), &container["scene"]));
    let mut all_threads: Vec<_> = call_threads.chain(container_threads).collect();
    // Of two for one container, the later is kept.
    all_threads.sort_by_key(|pair| pair[1]["answered"]["asked"].as_u64());
    let world = json!({
        "now": cx["now"],
        "stale_after": cx["stale_after"],
        "node": node,
        "clock": cx["clock"]["at_boot"],
        "coverage": with(&Value::Null, json!({
            "since": members(watched).collect::<Vec<_>>(),
            "outages": members(watched).map(|(source, since)| json!([source, 0, since])).collect::<Vec<_>>(),
            "probes": cx["sight"]["probes"],
        })),
        "containers": members(containers).map(|(id, old)| (id, container(old))).collect::<Vec<_>>(),
        "pods": members(pods).map(|(uid, old)| (uid, pod(old, containers, &cx["now"]))).collect::<Vec<_>>(),
        "calls": items(&old["calls"]).map(call).collect::<Vec<_>>(),
        "relists": with(&old["relists"], json!({ "attached": watched["kubelet"] })),
        "pleg": with(&old["pleg"], json!({ "tick_waits": old["workers"]["waits"] })),
        "units": with(&Value::Null, json!({ "wrong": old["units"]["faults"] })),
        "exits": items(&old["obituaries"]).map(exit).collect::<Vec<_>>(),
        "threads": all_threads,
        "holdings": listing.map(|listing| json!([listing, items(&old["pod_resources"]["holdings"]).collect::<Vec<_>>()])),
        "runtime": old["runtime"],
    });
    let findings = json!({
        "open": items(&ledger["open"]).map(|pair| open(pair, old, node)).collect::<Result<Vec<_>>>()?,
        "closed": items(&ledger["closed"]).map(|old| finding(old, &subject_of(old), node)).collect::<Result<Vec<_>>>()?,
        "opened": ledger["opened"],
    });
    Ok(json!({ "world": with(&Value::Null, world), "findings": with(&Value::Null, findings) }))
}

fn container(old: &Value) -> Value {
    let life = &old["life"];
    let oom = |at: &Value, victim: Value| (!at.is_null()).then(|| json!({ "at": at, "victim": victim }));
    let life = with(
        life,
        json!({
            "init_oom": oom(&life["oom_killed"], json!({ "pid": life["pid"], "name": "" })),
            "child_oom": oom(&life["oom_victim"][1], life["oom_victim"][0].clone()),
        }),
    );
    let (kernel_check, runtime_check) = (answered(&old["kernel_check"]), answered(&old["runtime_check"]));
    with(old, json!({ "life": life, "kernel_check": kernel_check, "runtime_check": runtime_check }))
}

fn pod(old: &Value, containers: &Value, now: &Value) -> Value {
    let checks = items(&old["containers"]).filter_map(|id| answered(&containers[id.as_str()?]["api_check"]));
    // "no" meant that a listing after the pod's end had shown nothing, so any earlier time for that end will do.
    let ended = if old["resources"] == "no" { json!(0) } else { old["resources"]["perhaps"]["ended"].clone() };
    let touched = old.get("touched").unwrap_or(now);
    with(
        old,
        json!({ "api_check": checks.max_by_key(|check| check["asked"].as_u64()), "ended": ended, "touched": touched }),
    )
}

fn call(pair: &Value) -> Value {
    let (key, attempts) = (&pair[0], &pair[1]);
    let held_up_by = key[1].is_null().then(|| &attempts["container"]);
    json!([key, with(attempts, json!({ "held_up_by": held_up_by }))])
}

fn threads(id: &Value, scene: &Value) -> Option<Value> {
    let inspection = scene.get("inspection").filter(|inspection| !inspection.is_null())?;
    Some(json!([id, { "answered": answered(&scene["inquiry"])?, "inspection": inspection }]))
}

fn exit(old: &Value) -> Value {
    let (death, at) = (&old["death"], &old["at"]);
    let init_oom = (death["oom_killed"] == true).then(|| json!({ "at": at }));
    let child_oom = death["oom_victim"].as_object().map(|victim| json!({ "at": at, "victim": victim }));
    with(old, json!({ "death": with(death, json!({ "init_oom": init_oom, "child_oom": child_oom })) }))
}

fn open(pair: &Value, old: &Value, node: &str) -> Result<Value> {
    let (key, found) = (&pair[0], &pair[1]);
    let id_of = |sort| key[0][sort].as_str().unwrap_or_default();
    let noticed = match key[1].as_str() {
        Some("clock_step") => &old["clock_stepped_at"],
        Some("status_regression") => &old["world"]["pods"][id_of("pod")]["regressed_at"],
        Some("exit_misreported") => &old["world"]["containers"][id_of("container")]["misreport"]["reported_at"],
        _ => &Value::Null,
    };
    // For a lasting fault, its check finds the true beginning at the first review.
    let since = noticed.as_u64().or(old["cx"]["now"].as_u64()).unwrap_or(0);
    let orphan = items(&old["causes"]["orphans"]).find(|orphan| orphan[0] == found["id"]).map(|orphan| &orphan[1]);
    let found = finding(found, &key[0], node)?;
    Ok(
        json!([key, { "finding": found, "since": since, "cause_began_by": 0, "revision": 0, "unexplained_since": orphan }]),
    )
}

fn finding(old: &Value, subject: &Value, node: &str) -> Result<Value> {
    let (kind, subject) = (Kind::deserialize(&old["kind"])?, Subject::restore(Form::<Subject>::deserialize(subject)?));
    let [summary, step] = ["summary", "next_step"].map(|name| old[name].as_str().unwrap_or_default());
    let fits =
        |phrase: &str| step.starts_with(phrase) || (summary.ends_with(" is stopped") && summary.contains(phrase));
    let cause = CAUSES.iter().find(|(phrase, _)| fits(phrase)).map_or(Cause::UNKNOWN.word, |(_, word)| word);
    let uid = finding::uid(node, kind, &subject);
    Ok(with(old, json!({ "uid": uid, "node": node, "severity": kind.detector().severity, "cause": cause })))
}

/// A closed finding was stored without its subject.
fn subject_of(finding: &Value) -> Value {
    let (call, container, pod) = (&finding["evidence"]["call"], &finding["container_id"], &finding["pod_uid"]);
    match (finding["kind"].as_str(), call.as_str()) {
        (Some("relist_stalled"), _) => json!({ "node": finding["layer"] }),
        (_, Some("ListContainers" | "ListPodSandbox")) => json!({ "call": [call, null] }),
        (_, Some("RunPodSandbox" | "CreateContainer")) if pod.is_string() => json!({ "call": [call, { "pod": pod }] }),
        (_, Some(_)) => json!({ "call": [call, container.as_str().map(|id| json!({ "container": id }))] }),
        _ if container.is_string() => json!({ "container": container }),
        _ if pod.is_string() => json!({ "pod": pod }),
        _ => json!({ "node": finding["layer"] }),
    }
}

fn answered(inquiry: &Value) -> Option<Value> {
    let [asked, at] = &inquiry["latest"].as_array()?[..] else { return None };
    Some(json!({ "asked": asked, "at": at }))
}

/// `old` with the members of `new`. One that is null there is left out, and so gets its default.
fn with(old: &Value, new: Value) -> Value {
    let mut merged = old.as_object().cloned().unwrap_or_default();
    for (name, value) in if let Value::Object(new) = new { new } else { Map::new() } {
        _ = if value.is_null() { merged.remove(&name) } else { merged.insert(name, value) };
    }
    Value::Object(merged)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
