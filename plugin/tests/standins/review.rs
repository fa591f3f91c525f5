//! A week of ends and starts, by workload.

use jiff::{SignedDuration, Timestamp};
use plegwatch_standin::{Call, Cluster, Reply};
use plegwatch_wire::{Answer, Death, Exit, Finding, Findings, Reach, Request, Shortage, StageTime, Start, Workload};
use serde_json::{Value, json};

use crate::{
    laptop::{Laptop, each},
    shop::{self, NODES, workload},
};

/// The names of its pods are cut, so they do not begin with it.
const LONG: &str = "the-checkout-service-of-the-shop-in-its-second-generation-v2";

fn end(workload: Option<Workload>, reason: &str, day: u32) -> Exit {
    let (at, description) = (format!("2026-01-{day:02}T12:00:00.000Z"), format!("ended on day {day}"));
    let death =
        Death { at, workload, reason: reason.into(), container: "main".into(), description, ..Death::default() };
    Exit {
        namespace: Some("shop".into()),
        pod: Some("any-name".into()),
        pod_uid: format!("uid-{day}"),
        death,
        node: None,
    }
}

/// On each node, and of workloads that are all deleted.
fn ends() -> Vec<Exit> {
    let long = workload("Deployment", LONG).map(|it| Workload { through: Some("its-replica-set".into()), ..it });
    let mut throttled = end(long.clone(), "liveness_probe", 3);
    throttled.death.short_of =
        vec![Shortage { resource: "cpu".into(), description: "it was throttled".into(), ..Shortage::default() }];
    let (daemon, job) = (workload("DaemonSet", "forks"), workload("Job", "report"));
    let looping = [end(daemon.clone(), "completed", 5), end(daemon, "completed", 5)];
    let others = [end(long.clone(), "oom_container", 1), end(long, "deleted", 9), end(job, "completed", 4)];
    [throttled.clone(), throttled].into_iter().chain(looping).chain(others).collect()
}

fn agent(call: &Call, exits: Vec<Exit>, starts: Vec<Start>) -> Reply {
    if call.request == Request::Status {
        let mut status = shop::status(call.node);
        let up = status.node.sources["kernel"].clone();
        status.node.sources.extend(["api", "kubelet"].map(|source| (source.to_owned(), up.clone())));
        return call.answer(json!(status));
    }
    shop::of_the_past(call, exits, starts).map_or_else(|| shop::agent(call), |answer| call.answer(answer))
}

fn rows(summary: &Value) -> Vec<String> {
    let of_workload = |it: &Value| {
        let row =
            |row: &Value| format!("{} {} {} {}", it["workload"]["name"], row["count"], row["reason"], row["short_of"]);
        it["reasons"].as_array().unwrap().iter().map(row).collect::<Vec<_>>()
    };
    summary["workloads"].as_array().unwrap().iter().flat_map(of_workload).map(|row| row.replace('"', "")).collect()
}

#[test]
fn workloads_are_ranked_by_their_ends_with_the_reason_and_the_shortage() {
    let laptop = Laptop::of(shop::cluster_with(|call| agent(call, ends(), Vec::new())));
    let summary = laptop.run("exits -A --summary --since 7d -o json").exits(0).json();
    let expected = [
        format!("{LONG} 6 liveness_probe cpu"),
        format!("{LONG} 3 oom_container null"),
        "forks 3 completed null".into(),
    ];
    assert_eq!((rows(&summary), &summary["routine"]), (expected.into(), &json!(9)));
    let ran = (laptop.run("exits -A --summary --since 1w").exits(0))
        .says("12 of the 21 ends known in any namespace in the last 7 days were not routine")
        .says(&format!("shop deployment/{LONG} 6 liveness_probe cpu 3"))
        .says("as in shop/any-name on west container main ended on day 3 Short of: cpu: it was throttled")
        .says("has left the cluster")
        .says("plegwatch_workload_ends_total");
    println!("{}", ran.out);
    laptop.run("exits node/west --summary").exits(0).never_says("has left the cluster");
}

#[test]
fn a_period_is_given_by_the_clock() {
    let laptop = Laptop::of(shop::cluster_with(|call| agent(call, ends(), Vec::new())));
    let period = "--since-time 2026-01-02 --until-time 2026-01-05T13:00+01:00";
    let summary = laptop.run(&format!("exits --summary {period} -o json")).exits(0).json();
    assert_eq!(rows(&summary), [format!("{LONG} 6 liveness_probe cpu")]);
    assert_eq!([&summary["since"], &summary["until"]], ["2026-01-02T00:00:00.000Z", "2026-01-05T12:00:00.000Z"]);
    let listed = laptop.run(&format!("exits node/west {period} -o json")).exits(0).json();
    assert_eq!(each(&listed["exits"], "reason"), ["completed", "liveness_probe", "liveness_probe"]);
    laptop
        .run(&format!("exits --summary {period}"))
        .says("from 2026-01-02T00:00:00Z to 2026-01-05T12:00:00Z")
        .says("no time zone");
}

#[test]
fn a_deleted_workload_is_known_by_its_owner_and_a_misspelt_one_is_an_error() {
    let laptop = Laptop::of(shop::cluster_with(|call| agent(call, ends(), Vec::new())));
    for subject in [&format!("deploy/{LONG}")[..], "rs/its-replica-set"] {
        let listed = laptop.run(&format!("exits {subject} -o json")).exits(0).says("no longer exists").json();
        assert_eq!(listed["exits"].as_array().unwrap().len(), 12);
        assert_eq!(rows(&laptop.run(&format!("exits {subject} --summary -o json")).exits(0).json()).len(), 2);
    }
    for command in ["findings", "starts", "exits --until 2025-01-01"] {
        laptop.run(&format!("{command} job/report")).exits(0).says("Its last container ended at 2026-01-04");
    }
    for command in ["exits", "exits --summary", "starts", "findings", "explain", "timeline"] {
        laptop.run(&format!("{command} deploy/wbe")).exits(1).says("has no deployment/wbe").says("did you mean web");
        laptop.run(&format!("{command} sts/forks")).exits(1).says("has no statefulset/forks");
    }
}

#[test]
fn what_has_no_workload_is_counted_and_leaves_a_workloads_answer_in_doubt() {
    let laptop = Laptop::of(shop::cluster_with(|call| match call.request {
        Request::Findings { .. } => {
            shop::found(call, vec![Finding { workload: None, ..shop::finding(1, "leak", "shop/old") }])
        }
        _ => agent(call, vec![end(None, "failed", 1)], vec![Start { namespace: "shop".into(), ..Start::default() }]),
    }));
    for (command, what) in
        [("exits", "ends"), ("exits --summary", "ends"), ("starts", "starts"), ("findings", "findings")]
    {
        let line = format!("{command} deploy/web");
        laptop.run(&line).exits(4).says(&format!("the workload of 3 of the {what} is not known, so they are left out"));
        assert_eq!(laptop.run(&format!("{line} -o json")).json()["unassigned"], 3);
    }
    laptop.run("exits deploy/gone").exits(4).says("It may own some of 3 ends");
    laptop.run("exits --summary").exits(0).says("shop (not known) 3 failed").never_says("left out");
}

#[test]
fn the_answer_says_which_nodes_cover_only_a_part_of_the_period() {
    let ago = |hours| (Timestamp::now() - SignedDuration::from_hours(hours)).to_string();
    let mut cluster = Cluster::new(&["cut", "down", "forgetful", "whole", "young"], move |call| {
        let (hours, cut) = match call.node {
            "down" => return Reply::Down,
            "cut" => (999, Some("Nothing is kept of Tuesday.".into())),
            "whole" => (999, None),
            _ => (24, None),
        };
        let Some(answer) = shop::of_the_past(call, ends(), Vec::new()) else { return shop::agent(call) };
        Reply::Http(
            200,
            Answer::new(call.node, Reach { since: Some(ago(hours)), cut, ..Reach::default() }, answer).encode(),
        )
    });
    for node in cluster.objects.get_mut("nodes").unwrap() {
        node["metadata"]["creationTimestamp"] = json!(ago(if node["metadata"]["name"] == "young" { 24 } else { 999 }));
    }
    let laptop = Laptop::of(cluster);
    (laptop.run("exits -A --summary --since 7d").exits(4))
        .says("1 node (young) joined the cluster within the period")
        .says("1 node (forgetful) kept no history of the period's start")
        .says("On node cut: Nothing is kept of Tuesday.")
        .says("4 of 5 nodes answered");
    let gaps = |since| {
        each(&laptop.run(&format!("exits -A --summary --since {since} -o json")).json()["history_gaps"], "reason")
    };
    assert_eq!(gaps("7d"), ["cut", "short_history", "young_node"]);
    assert_eq!(gaps("1h"), ["cut"]);
}

#[test]
fn closed_findings_come_with_how_far_back_they_go() {
    let laptop = Laptop::of(Cluster::new(&["north"], |call| {
        let (since, cut) = (Some("2026-01-01T10:00:00Z".into()), Some("Nothing is kept of Tuesday.".into()));
        let reach = Reach { since, cut, ..Reach::default() };
        Reply::Http(200, Answer::new(call.node, reach, Findings::default()).encode())
    }));
    laptop.run("findings -A --all").says("No findings").says("since 2026-01-01T10").says("north: Nothing is kept");
    assert_eq!(laptop.run("findings -A --all -o json").json()["reach"]["since"], "2026-01-01T10:00:00Z");
    laptop.run("findings -A").exits(0).never_says("Tuesday");
}

#[test]
fn too_many_workloads_cost_the_smallest_their_rank_and_no_end_its_count() {
    let laptop = Laptop::of(shop::cluster_with(|call| {
        let once = (0..1500).map(|number| end(workload("Pod", &format!("{}-{number}", call.node)), "failed", 1));
        agent(call, ends().into_iter().chain(once).collect(), Vec::new())
    }));
    let summary = laptop.run("exits --summary -o json").exits(0).json();
    let ranked: u64 = summary["workloads"].as_array().unwrap().iter().map(|it| it["count"].as_u64().unwrap()).sum();
    assert_eq!((ranked + summary["unranked"].as_u64().unwrap(), &summary["workloads"][0]["count"]), (4512, &json!(9)));
    laptop.run("exits --summary").says("4512 of the").says("too many workloads to rank").says("Not shown: the last");
}

#[test]
fn workloads_are_ranked_by_the_time_of_their_starts_with_the_stage_that_took_it() {
    let start = |name: &str, stage: &str, seconds: f64| Start {
        namespace: "shop".into(),
        pod: format!("{name}-{seconds}"),
        workload: workload("Deployment", name),
        seconds,
        stages: vec![StageTime { stage: stage.into(), seconds, ..StageTime::default() }],
        ..Start::default()
    };
    let laptop = Laptop::of(shop::cluster_with(move |call| {
        // Between them, the nodes have one start of each length from 1 to 999 s.
        let own = (1..1000_u32).filter(|seconds| NODES[*seconds as usize % 3] == call.node);
        let slow = own.map(|seconds| start("big", "image", seconds.into()));
        agent(call, Vec::new(), slow.chain([start("api", "probes", 30.0)]).collect())
    }));
    let answer = laptop.run("starts -o json").exits(0).json();
    let big = &answer["workloads"][0];
    assert_eq!(
        json!([big["count"], big["total_seconds"], big["worst_pod"], big["dominant"]]),
        json!([999, 499_500.0, "shop/big-999", "image"])
    );
    assert!((big["median_seconds"].as_f64().unwrap() / 500.0 - 1.0).abs() < 0.05, "{big}");
    assert_eq!((answer["starts"].as_array().unwrap().len(), &answer["starts"][0]["pod"]), (20, &json!("big-999")));
    println!("{}", laptop.run("starts").says("shop deployment/api 3 1m30s 30.0s 30.0s probes, 100 %").out);
}

#[test]
fn the_pods_of_a_selector_are_summed_up_without_their_neighbours() {
    let summary = Laptop::of(shop::cluster()).run("exits -l app=web --summary -o json").exits(0).json();
    assert_eq!(
        (rows(&summary), &summary["workloads"][0]["reasons"][0]["nodes"]),
        (vec!["web 2  null".to_owned()], &json!(2))
    );
}
