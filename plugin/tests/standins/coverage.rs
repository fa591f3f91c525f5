//! Silence is never "no findings".

use std::{
    sync::{Arc, Condvar, Mutex},
    time::Duration,
};

use plegwatch_standin::{Call, Cluster, Reply, pod};
use plegwatch_wire::{Code, Findings, Request, Status};
use serde_json::{Value, json};

use crate::{
    laptop::{Laptop, each},
    shop,
};

/// Each node is named after what is wrong with it, and has the reason that it must be given.
const NODES: [(&str, &str); 12] = [
    ("absent", "no_agent"),
    ("blind", "blind"),
    ("cut", "unreadable"),
    ("disabled", "disabled"),
    ("down", "unreachable"),
    ("endless", "unreadable"),
    ("foreign", "unreadable"),
    ("misplaced", "unreachable"),
    ("old", "too_old"),
    ("refusing", "refused"),
    ("stalled", "stalled"),
    ("unjudged", "unjudged"),
];

fn agent(call: &Call) -> Reply {
    let (mut findings, mut status) = (Findings::default(), shop::status(call.node));
    match call.node {
        "blind" => (findings.blind, status.blind) = (vec!["leak".into()], vec!["leak".into()]),
        "cut" => return Reply::Http(200, br#"{"protocol":1,"node":"cut","#.into()),
        "disabled" => return shop::refuse(Code::Disabled, "remote reading is off"),
        "down" => return Reply::Down,
        "endless" => return Reply::Http(200, vec![b' '; if call.by_exec { 0 } else { 17 << 20 }]),
        "foreign" => return Reply::Http(200, b"<html>".into()),
        "misplaced" => return shop::agent(&Call { node: "well", request: call.request.clone(), by_exec: false }),
        "old" => return shop::refuse(Code::UnknownRequest, "this release does not know the request"),
        "refusing" => return shop::refuse(Code::Unavailable, "the token cannot be checked"),
        "stalled" => (findings.engine_stalled, status.engine_stalled) = (true, true),
        "unjudged" => (findings.unjudged_containers, status.unjudged) = (1, [("no_init".into(), 1)].into()),
        _ => {}
    }
    call.answer(if call.request == Request::Status { json!(status) } else { json!(findings) })
}

#[test]
fn every_node_that_gave_no_full_answer_is_listed_with_the_reason() {
    let with_agents: Vec<_> = NODES[1..].iter().map(|(node, _)| *node).chain(["well"]).collect();
    let laptop =
        Laptop::of(Cluster::new(&with_agents, agent).with("nodes", json!({ "metadata": { "name": "absent" } })));
    for command in ["findings -A", "status"] {
        let coverage = &laptop.run(&format!("{command} -o json")).exits(4).json()["coverage"];
        let gaps = coverage["gaps"].as_array().unwrap().iter();
        let gaps: Vec<_> = gaps.map(|gap| (gap["node"].as_str().unwrap(), gap["reason"].as_str().unwrap())).collect();
        assert_eq!(gaps, NODES, "{command}");
        assert_eq!([&coverage["asked"], &coverage["answered"]], [13, 4]);
    }
    let ran = laptop.run("findings -A").exits(4).says("Unknown").never_says("No open findings");
    NODES.iter().fold(ran, |ran, (node, _)| ran.says(node)).says("larger than 16 MiB").says("4 of 13 nodes answered");
    laptop.run("findings node/well").exits(0).says("No open findings on node well");
}

#[test]
fn nodes_that_hang_are_given_up_on_and_named_together() {
    let laptop = Laptop::of(shop::cluster_with(|call| match call.node {
        "north" => shop::found(call, vec![shop::finding(1, "leak", "")]),
        _ => Reply::Hang,
    }));
    laptop
        .run("findings -A --request-timeout 5s")
        .exits(3)
        .says("leak on 1 node")
        .says("2 nodes: no answer in 5s south west");
}

#[test]
fn a_node_that_cannot_see_exits_is_not_said_to_have_none() {
    let laptop = Laptop::of(shop::cluster_with(|call| match (&call.request, call.node) {
        (Request::Status, "north") => call.answer(json!(Status::default())),
        (Request::Status, "south") => call.answer(json!(Status { engine_stalled: true, ..shop::status("south") })),
        _ => shop::agent(call),
    }));
    let answer = laptop.run("exits -n empty -o json").exits(4).json();
    assert_eq!(each(&answer["coverage"]["gaps"], "reason"), ["blind", "stalled"]);
}

/// The shop's nodes have agents, and two for Windows have none. Which rules keep a DaemonSet off a node is compared
/// with the real controller in `tests/scenarios/beside_kubectl/`.
fn mixed_cluster(systems_with_a_daemon_set: &[&str]) -> Cluster {
    let node = |name| json!({ "metadata": { "name": name, "labels": { "kubernetes.io/os": "windows" } } });
    let cluster = shop::cluster().with("nodes", node("win-1")).with("nodes", node("win-2"));
    systems_with_a_daemon_set.iter().fold(cluster, |cluster, system| cluster.with("daemonsets", daemon_set(system)))
}

fn daemon_set(system: &str) -> Value {
    let metadata = json!({ "namespace": "plegwatch", "labels": { "app.kubernetes.io/name": "plegwatch" } });
    let pod = json!({ "hostPID": true, "nodeSelector": { "kubernetes.io/os": system }, "containers": [] });
    json!({ "metadata": metadata, "spec": { "template": { "spec": pod } } })
}

#[test]
fn a_node_that_the_chart_leaves_out_is_counted_and_is_no_gap_unless_it_is_asked_about() {
    let laptop = Laptop::of(mixed_cluster(&["linux"]).with("pods", pod("office", "iis", "win-2")));
    for line in ["findings -A", "findings -n shop", "exits -A", "status", "status -n office"] {
        laptop.run(line).exits(0).says("Left out by the chart, 2 nodes: win-1, win-2").says("3 of 3 nodes answered");
    }
    let coverage = json!({ "asked": 3, "answered": 3, "gaps": [], "left_out": ["win-1", "win-2"] });
    assert_eq!(laptop.run("findings -A -o json").json()["coverage"], coverage);
    for line in ["findings -n office", "findings -n office iis", "status win-1", "status -l kubernetes.io/os=windows"] {
        laptop.run(line).exits(4).says("it has no agent").never_says("No open findings");
    }
}

#[test]
fn a_node_without_an_agent_is_a_gap_unless_it_is_known_that_no_daemon_set_wants_it() {
    let mut older_role = mixed_cluster(&["linux"]);
    older_role.forbidden = vec!["/daemonsets"];
    for cluster in [older_role, mixed_cluster(&[]), mixed_cluster(&["linux", "windows"])] {
        Laptop::of(cluster).run("findings -A").exits(4).says("3 of 5 nodes answered").never_says("Left out");
    }
}

#[test]
fn a_canary_pool_is_whole_until_one_of_its_nodes_lacks_an_agent() {
    let node = |name: &str, system| json!({ "metadata": { "name": name, "labels": { "kubernetes.io/os": system } } });
    let others = (0..600).map(|number| node(&format!("other-{number}"), "plan9"));
    let cluster = others.fold(mixed_cluster(&["linux"]), |cluster, node| cluster.with("nodes", node));
    let answer = Laptop::of(cluster.with("nodes", node("sick", "linux"))).run("findings -A -o json").exits(4).json();
    assert_eq!(each(&answer["coverage"]["gaps"], "node"), ["sick"]);
    assert_eq!(answer["coverage"]["left_out"].as_array().unwrap().len(), 602);
}

#[test]
fn a_cluster_without_agents_is_an_error() {
    let laptop =
        Laptop::of(Cluster::new(&[""; 0], shop::agent).with("nodes", json!({ "metadata": { "name": "bare" } })));
    laptop.run("findings -A").exits(1).says("install the agent's chart");
}

#[test]
fn a_busy_agent_is_asked_again() {
    let was_asked = Mutex::new(false);
    let laptop = Laptop::of(shop::cluster_with(move |call| {
        let is_again = std::mem::replace(&mut *was_asked.lock().unwrap(), true);
        if is_again { shop::agent(call) } else { shop::refuse(Code::Busy, "too many requests") }
    }));
    laptop.run("findings -A --via proxy").exits(0).says("3 of 3 nodes answered");
}

#[test]
fn as_many_nodes_are_asked_at_once_as_is_allowed_and_no_more() {
    let nodes: Vec<_> = (0..12).map(|number| format!("n{number}")).collect();
    // How many are being asked, and the most that were.
    let counts = Arc::new((Mutex::new((0, 0)), Condvar::new()));
    let shared = Arc::clone(&counts);
    let laptop = Laptop::of(Cluster::new(&nodes, move |call| {
        let (counts, changed) = &*shared;
        let mut now = counts.lock().unwrap();
        *now = (now.0 + 1, now.1.max(now.0 + 1));
        changed.notify_all();
        // Each waits until the bound has been reached, and then long enough for one too many to arrive.
        let now = changed.wait_timeout_while(now, Duration::from_secs(5), |now| now.1 < 4).unwrap().0;
        changed.wait_timeout_while(now, Duration::from_millis(100), |now| now.1 <= 4).unwrap().0.0 -= 1;
        shop::agent(call)
    }));
    laptop.run("findings -A --parallel 4 --via proxy").exits(0);
    assert_eq!(counts.0.lock().unwrap().1, 4);
}
