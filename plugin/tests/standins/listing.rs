//! Findings and exits from many nodes.

use plegwatch_standin::Cluster;
use plegwatch_wire::{Finding, Request};
use serde_json::json;

use crate::{
    laptop::{Laptop, each},
    shop::{self, REPLACED, SICK, WELL, finding, found},
};

#[test]
fn one_cause_on_many_nodes_is_said_once() {
    // More than a page of nodes and of pods, and enough for the server to pack them.
    let nodes: Vec<_> = (0..600).map(|number| format!("n{number:03}")).collect();
    let laptop = Laptop::of(Cluster::new(&nodes, |call| {
        let effect = Finding { caused_by: Some(1), ..finding(2, "effect", &format!("shop/on-{}", call.node)) };
        let minor = Finding { severity: "info".into(), ..finding(3, "a_minor_one", "") };
        found(
            call,
            [finding(1, "root", ""), effect].into_iter().chain((call.node == "n599").then_some(minor)).collect(),
        )
    }));
    let ran = (laptop.run("findings -A").exits(3))
        .says("root on 600 nodes critical, cause: its_cause, 600 findings and 600 effects")
        .says("Nodes: n000, n001, n002, n003, n004 and 595 more Pods: shop/on-n000")
        .says("`kubectl plegwatch explain node/n000` a_minor_one on 1 node")
        .says("600 of 600 nodes answered");
    assert_eq!((ran.out.matches("about root").count(), &*ran.err), (1, ""), "a pipe gets no progress bar");
    let answer = laptop.run("findings -A -o json").exits(3).json();
    assert_eq!(answer["findings"].as_array().unwrap().len(), 1201);
    assert_eq!(answer["groups"][0]["nodes"], json!(nodes));
}

#[test]
fn a_namespace_gets_its_own_findings_their_causes_and_those_of_its_nodes() {
    let laptop = Laptop::of(shop::cluster_with(|call| match (&call.request, call.node) {
        (Request::Findings { .. }, "north") => {
            found(call, vec![finding(1, "of_its_node", ""), finding(2, "foreign", "bank/b")])
        }
        (Request::Findings { .. }, "west") => {
            let own = Finding { caused_by: Some(1), ..finding(2, "own", &format!("shop/{REPLACED}")) };
            found(call, vec![finding(1, "its_cause", "bank/ledger"), own, finding(3, "of_another_node", "")])
        }
        _ => shop::agent(call),
    }));
    let kinds = |line| each(&laptop.run(&format!("findings {line} -o json")).exits(3).json()["findings"], "kind");
    assert_eq!(kinds("-n shop"), ["its_cause", "of_its_node", "own"]);
    assert_eq!(kinds("deploy/web"), ["its_cause", "of_its_node", "own"]);
    assert_eq!(kinds(WELL), ["of_its_node"]);
    assert_eq!(kinds("node/north"), ["foreign", "of_its_node"]);
    assert_eq!(kinds("-A").len(), 5);
    laptop.run("findings -n empty").exits(0).says("No open findings in namespace empty").says("5 other open findings");
}

#[test]
fn a_closed_finding_is_no_trouble() {
    let laptop = Laptop::of(shop::cluster_with(|call| {
        let closed = Finding { open: false, ..finding(1, "past", "") };
        found(call, (call.request == Request::Findings { all: true }).then_some(closed).into_iter().collect())
    }));
    laptop.run("findings -A --all").exits(0).says("past on 3 nodes closed");
    assert_eq!(laptop.run("findings -A -o json").exits(0).json()["findings"], json!([]));
}

#[test]
fn exits_are_those_of_the_subject_and_of_a_workloads_deleted_pods() {
    let laptop = Laptop::of(shop::cluster());
    let pods = |line| each(&laptop.run(&format!("exits {line} -o json")).exits(0).json()["exits"], "pod");
    assert_eq!(pods("deploy/web"), [REPLACED, WELL, SICK]);
    assert_eq!(pods("-l app=web"), [WELL, SICK]);
    assert_eq!(pods("db-1"), ["db-1"]);
    assert_eq!(pods("-n bank"), ["ledger"]);
    assert_eq!(pods("node/west"), ["db-1", "import-j2j2j", "ledger", REPLACED]);
    assert_eq!(pods("node/west --tail 2"), ["ledger", REPLACED]);
    assert_eq!(pods("-A --tail -1").len(), 8);
    laptop.run("exits -A --tail 3").exits(0).says("Not shown: 5 earlier exits");
    laptop.requests("");
    laptop.run("exits -n empty --since 2h").exits(0).says("No agent reports an exit in namespace empty");
    assert_eq!(laptop.requests("exits?namespace=empty&since_seconds=7200").len(), 3);
}

#[test]
fn the_starts_of_a_workload_name_the_stage_that_dominates_and_its_worst_pod() {
    let laptop = Laptop::of(shop::cluster_with(|call| match call.request {
        Request::Status => {
            let mut status = shop::status(call.node);
            let up = status.node.sources["kernel"].clone();
            status.node.sources.extend(["api", "kubelet"].map(|source| (source.to_owned(), up.clone())));
            call.answer(json!(status))
        }
        _ => shop::agent(call),
    }));
    (laptop.run("starts deploy/web").exits(0))
        .says("3 starts took 2.0s in the median, and 1m00s at worst. The image stage dominates, with 94 %")
        .says(&format!("1m00s shop/{SICK}"));
    assert_eq!(laptop.run("starts node/north -o json").exits(0).json()["dominant"], "sandbox");
    Laptop::of(shop::cluster()).run("starts node/north").says("the api source is down");
}

#[test]
fn text_from_an_agent_cannot_drive_the_terminal() {
    const TEXT: &str = "a\x1b[2J\r\n\u{9b}\u{202e}z";
    let laptop = Laptop::of(shop::cluster_with(|call| match (&call.request, call.node) {
        (Request::Findings { .. }, "north") => {
            found(call, vec![Finding { next_step: TEXT.into(), ..finding(1, TEXT, &format!("shop/{TEXT}")) }])
        }
        _ => shop::refuse(plegwatch_wire::Code::Unavailable, TEXT),
    }));
    for line in ["findings", "findings -o json", "findings node/north", "status", "explain node/west", "explain gone"] {
        let ran = laptop.run(line).says("a\\u001b[2J");
        assert!(!(ran.out + &ran.err).contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{line}");
    }
    assert_eq!(laptop.run("findings -o json").json()["findings"][0]["kind"], TEXT);
}
