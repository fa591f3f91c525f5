//! A bundle in format 1 whose history had dropped its start. All that it knows of the incident is in its checkpoint.

use plegwatch_engine::PodName;
use serde_json::{Value, json};

use crate::{STALL, entries, is_kept, replay};

pub const STALL_CHECKPOINT_LINE: usize = 100;

/// What `replay --json`, with and without `--explain`, printed of it in the release that wrote format 1. Left out is
/// the wording, which may change. An explanation's findings are given by ID.
const RELEASED_ANSWERS: &str = include_str!("released_answers.jsonl");

pub fn stall_from_its_second_checkpoint() -> String {
    let lines: Vec<_> = STALL.split_inclusive('\n').collect();
    let (dropped, kept) = lines.split_at(STALL_CHECKPOINT_LINE - 1);
    let node = dropped.iter().rfind(|line| line[9..].starts_with(r#"{"node""#)).unwrap();
    [&[lines[0], node], kept].concat().concat()
}

fn released(sort: &str) -> Vec<Value> {
    let answers = RELEASED_ANSWERS.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    answers.filter_map(|answer| answer.get(sort).cloned()).collect()
}

fn assert_explains_alike(released: &Value, mut given: Value) {
    let mut ids: Vec<_> = given["findings"].as_array().unwrap().iter().map(|finding| finding["id"].as_u64()).collect();
    ids.sort_unstable();
    given["findings"] = json!(ids);
    // Format 1 holds no stacks and no heartbeat, which these newer kinds need.
    if let Some(blind) = given.get_mut("blind") {
        assert_eq!(blind.take(), json!(["pod_stuck", "kubelet_stuck", "node_not_ready"]));
        *blind = json!([]);
    }
    assert!(is_kept(released, &given), "was {released}\nis {given}");
    assert!(given["verdict"]["next_step"].as_str().unwrap().contains("kill -CONT 144"), "{given}");
}

#[test]
fn its_checkpoint_gives_every_stored_finding_word_for_word() {
    let head: String = stall_from_its_second_checkpoint().split_inclusive('\n').take(3).collect();
    let checkpoint = entries(&head, "checkpoint").next().unwrap();
    let mut stored: Vec<_> =
        checkpoint["cx"]["ledger"]["open"].as_array().unwrap().iter().map(|pair| &pair[1]).collect();
    stored.sort_by_key(|finding| finding["id"].as_u64());
    let replayed = replay(&head).unwrap();
    let found = replayed.findings();
    assert!(is_kept(&json!(stored), &json!(found)), "{found:#?}");

    let added: Vec<_> =
        found.iter().map(|one| (one.node.as_str(), one.severity.as_str(), one.cause.as_str())).collect();
    let causes = ["shim_stopped", "shim_stopped", "shim_stopped", "call_hangs"];
    assert_eq!(added, causes.map(|cause| ("testbed", "critical", cause)));
}

#[test]
fn it_replays_to_the_findings_that_its_release_gave() {
    let replayed = replay(&stall_from_its_second_checkpoint()).unwrap();
    let (released, found) = (released("finding"), replayed.findings());
    assert_eq!((released.len(), found.len()), (5, 5));
    for (released, found) in released.iter().zip(found) {
        assert!(is_kept(released, &json!(found)), "was {released}\nis {}", json!(found));
    }
}

#[test]
fn it_explains_each_pod_and_the_node_as_its_release_did() {
    let engine = replay(&stall_from_its_second_checkpoint()).unwrap().engine;
    let pods = released("pod");
    assert_eq!(pods.len(), 2);
    for pod in &pods {
        let name: PodName =
            serde_json::from_value(json!({ "namespace": pod["namespace"], "name": pod["pod"] })).unwrap();
        assert_explains_alike(pod, json!(engine.explain_pod(&name, engine.now())));
    }

    // The release left a pod that is being synced out of the API's age, though not out of its count or the pod's row.
    let mut node = released("node").remove(0);
    node["layers"][2]["oldest_pending_seconds"] = pods[0]["containers"][0]["layers"][3]["behind_seconds"].clone();
    assert_explains_alike(&node, json!(engine.explain_node(engine.now())));
}
