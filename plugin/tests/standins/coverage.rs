//! Silence is never "no findings".

use std::{
    sync::{Arc, Condvar, Mutex},
    time::Duration,
};

use plegwatch_standin::{Call, Cluster, Reply};
use plegwatch_wire::{Code, Findings, Request, Status};
use serde_json::json;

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
