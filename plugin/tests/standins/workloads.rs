//! Explaining a workload or a namespace. That real controllers write their status so is for the scenarios to show.

use plegwatch_standin::{Call, Cluster, Reply, pod};
use plegwatch_wire::{PodExplanation, Request, Verdict};
use serde_json::{Value, json};

use crate::{
    laptop::{Laptop, each},
    shop::{self, controller, owned, with},
};

const CAUSE: &str = "its readiness probe fails";
const EARLY: &str = "2026-01-01T10:00:00Z";
const LATE: &str = "2026-01-01T11:00:00Z";

/// A pod is sick if its name says so.
fn agent(call: &Call) -> Reply {
    let Request::Explain { pod: Some(pod) } = &call.request else { return shop::agent(call) };
    let verdict = match pod.name.contains("sick") {
        true => Verdict {
            healthy: Some(false),
            summary: format!("{CAUSE} on {}", call.node),
            cause: Some(CAUSE.into()),
            ..Verdict::default()
        },
        false => Verdict { healthy: Some(true), ..Verdict::default() },
    };
    call.answer(json!(PodExplanation {
        namespace: pod.namespace.clone(),
        pod: pod.name.clone(),
        verdict,
        ..PodExplanation::default()
    }))
}

/// Nodes `n0` to `n11`, which differ in their kernel from `n9` on, and in their zone by turns.
fn cluster() -> Cluster {
    let mut cluster = Cluster::new(&(0..12).map(|number| format!("n{number}")).collect::<Vec<_>>(), agent);
    for (number, node) in cluster.objects.get_mut("nodes").unwrap().iter_mut().enumerate() {
        node["metadata"]["labels"] = json!({ "topology.kubernetes.io/zone": format!("zone-{}", number % 2) });
        node["status"]["nodeInfo"] =
            json!({ "kernelVersion": if number < 9 { "6.9.1" } else { "6.8.0" }, "osImage": "Debian" });
    }
    cluster
}

fn member(app: &str, name: &str, node: usize, (kind, owner): (&str, &str)) -> Value {
    let pod =
        with(owned(pod("shop", name, &format!("n{node}")), kind, owner), "/metadata/labels", json!({ "app": app }));
    let ready = json!([{ "type": "Ready", "status": if name.contains("sick") { "False" } else { "True" } }]);
    with(with(pod, "/status/conditions", ready), "/metadata/creationTimestamp", json!(EARLY))
}

fn having(name: &str, status: Value) -> Value {
    with(controller(name), "/status", status)
}

fn condition(name: &str, status: &str, reason: &str, message: &str) -> Value {
    json!([{ "type": name, "status": status, "reason": reason, "message": message }])
}

fn refusal(kind: &str, name: &str, time: &str) -> Value {
    json!({
        "metadata": { "namespace": "shop" },
        "involvedObject": { "kind": kind, "namespace": "shop", "name": name, "uid": format!("uid-of-{name}") },
        "reason": "FailedCreate",
        "message": "Error creating: exceeded quota",
        "lastTimestamp": time,
    })
}

/// Two old pods, and a new one on each of `nodes`, which is sick if `is_sick` says so of its place in that list.
fn rollout(nodes: &[usize], is_sick: fn(usize) -> bool, conditions: Value) -> Cluster {
    let revised = |object, number: &str| {
        with(object, "/metadata/annotations", json!({ "deployment.kubernetes.io/revision": number }))
    };
    let set = |name, number| {
        revised(with(owned(controller(name), "Deployment", "web"), "/metadata/labels", json!({ "app": "web" })), number)
    };
    let web = revised(having("web", json!({ "replicas": nodes.len() + 2, "conditions": conditions })), "10");
    let mut cluster = cluster()
        .with("deployments", web)
        .with("replicasets", set("first", "9"))
        .with("replicasets", set("second", "10"));
    for (place, node) in nodes.iter().enumerate() {
        let name = format!("{}-{place}", if is_sick(place) { "sick" } else { "well" });
        cluster = cluster.with("pods", member("web", &name, *node, ("ReplicaSet", "second")));
    }
    (0..2).fold(cluster, |cluster, node| {
        cluster.with("pods", member("web", &format!("old-{node}"), node, ("ReplicaSet", "first")))
    })
}

#[test]
fn a_rollout_leads_with_its_controller_and_then_groups_the_new_pods_by_cause() {
    let late = condition("Progressing", "False", "ProgressDeadlineExceeded", "it has timed out progressing");
    let stranger = member("web", "sick-stranger", 0, ("ReplicaSet", "of-another"));
    let laptop = Laptop::of(rollout(&Vec::from_iter(0..12), |place| place < 9, late).with("pods", stranger));
    let verdict =
        format!("its rollout has passed its deadline; in 9 of 12 new pods, all on nodes with kernel 6.9.1: {CAUSE}");
    let ran = (laptop.run("explain deploy/web").exits(3).says(&format!("Verdict: {verdict}")))
        .says("New: 3 of 12 pods ready (second) Old: 2 of 2 pods ready (first)")
        .never_says("stranger");
    println!("{}", ran.out);
    let answer = &laptop.run("explain deploy/web -o json").json()["workloads"][0];
    assert_eq!(
        [&answer["controller"]["reason"], &answer["causes"][0]["revision"]],
        ["ProgressDeadlineExceeded", "new"]
    );
    laptop.run("explain -n shop").exits(3).says(&verdict).says("ReplicaSet shop/of-another");
}

#[test]
fn nodes_are_blamed_only_where_they_part_the_sick_from_the_well_beyond_chance() {
    let shared = |nodes: &[usize], is_sick| {
        let answer = Laptop::of(rollout(nodes, is_sick, json!([]))).run("explain deploy/web -o json").exits(3).json();
        answer["workloads"][0]["causes"][0]["shared"].clone()
    };
    let all = Vec::from_iter(0..12);
    assert_eq!(shared(&all, |place| place % 2 == 0), json!(["zone zone-0"]));
    assert_eq!(shared(&[3, 3, 3, 4, 5, 6], |place| place < 3), json!(["node n3"]));
    assert_eq!(shared(&all, |place| place < 8), json!([]), "a healthy pod has that kernel too");
    assert_eq!(shared(&all[..9], |_| true), json!([]), "no pod is healthy");
    assert_eq!(shared(&[0, 1, 9], |place| place < 2), json!([]), "they are too few");
    assert_eq!(shared(&[3, 3, 3, 3, 5, 6], |place| place < 3), json!([]), "a healthy pod is on that node too");
}

#[test]
fn an_event_tells_why_pods_are_missing_only_while_nothing_has_been_made_since() {
    let explain = |replicas, time| {
        let db = with(having("db", json!({ "replicas": 1 })), "/spec/replicas", json!(replicas));
        let cluster = cluster().with("statefulsets", db).with("pods", member("db", "db-0", 0, ("StatefulSet", "db")));
        Laptop::of(cluster.with("events", refusal("StatefulSet", "db", time))).run("explain sts/db")
    };
    explain(2, LATE).exits(3).says("Verdict: it cannot make pods: exceeded quota");
    explain(2, "2026-01-01T09:00:00Z").exits(4).says("lacks pods").never_says("quota");
    explain(1, LATE).exits(0).says("its pod is healthy");
}

#[test]
fn a_daemon_sets_new_pods_are_those_of_its_latest_revision() {
    let logs = having(
        "logs",
        json!({ "desiredNumberScheduled": 2, "currentNumberScheduled": 2, "updatedNumberScheduled": 1 }),
    );
    let mut cluster = cluster().with("daemonsets", logs);
    for (node, name, hash, number) in [(0, "logs-sick", "aa", 3), (1, "logs-well", "zz", 2)] {
        let labelled =
            |object| with(object, "/metadata/labels", json!({ "app": "logs", "controller-revision-hash": hash }));
        let revision = with(owned(controller(hash), "DaemonSet", "logs"), "/revision", json!(number));
        cluster = cluster
            .with("controllerrevisions", labelled(revision))
            .with("pods", labelled(member("logs", name, node, ("DaemonSet", "logs"))));
    }
    Laptop::of(cluster).run("explain ds/logs").exits(3).says("in the one new pod:").says("Old: 1 of 1 pod ready (zz)");
}

#[test]
fn a_cron_job_is_as_healthy_as_its_last_run() {
    let explain = |failed_at, completed_at| {
        let run = |name, conditions, time: &str| {
            with(
                owned(having(name, json!({ "conditions": conditions })), "CronJob", "backup"),
                "/metadata/creationTimestamp",
                json!(time),
            )
        };
        let failed =
            run("one", condition("Failed", "True", "BackoffLimitExceeded", "Job has reached the limit"), failed_at);
        let completed = run("other", condition("Complete", "True", "", ""), completed_at);
        let pod = with(member("backup", "sick", 0, ("Job", "one")), "/status/phase", json!("Failed"));
        let cluster = cluster().with("cronjobs", controller("backup")).with("jobs", failed).with("jobs", completed);
        let laptop = Laptop::of(cluster.with("pods", pod));
        [laptop.run("explain cronjob/backup"), laptop.run("explain")]
    };
    for ran in explain(LATE, EARLY) {
        ran.exits(3)
            .says("in job/one: it has failed: Job has reached the limit (BackoffLimitExceeded); in the one pod:");
    }
    for ran in explain(EARLY, LATE) {
        ran.exits(0);
    }
}

#[test]
fn a_running_job_is_not_sick_for_a_try_that_failed_long_ago() {
    for (ended, code) in [(EARLY.to_owned(), 0), (jiff::Timestamp::now().to_string(), 3)] {
        let status =
            json!({ "phase": "Failed", "containerStatuses": [{ "state": { "terminated": { "finishedAt": ended } } }] });
        let cluster = (cluster().with("jobs", having("train", json!({ "active": 1 }))))
            .with("pods", with(member("train", "sick", 0, ("Job", "train")), "/status", status))
            .with("pods", member("train", "well", 1, ("Job", "train")));
        Laptop::of(cluster).run("explain job/train").exits(code);
    }
}

#[test]
fn a_namespace_lists_what_is_sick_with_pods_or_without_and_spares_the_quiet_pods() {
    let refused = condition("ReplicaFailure", "True", "FailedCreate", "serviceaccount \"nosuch\" not found");
    let cluster = (rollout(&[0, 1], |_| false, json!([])))
        .with("deployments", having("podless", json!({ "conditions": refused })))
        .with("deployments", with(controller("idle"), "/spec/replicas", json!(0)))
        .with("deployments", with(controller("unseen"), "/metadata/generation", json!(1)))
        .with(
            "replicationcontrollers",
            with(having("ancient", json!({ "conditions": refused })), "/spec/selector", json!({ "app": "ancient" })),
        )
        .with("events", refusal("ReplicationController", "ancient", LATE))
        .with("pods", with(member("alone", "sick-alone", 2, ("", "")), "/metadata/ownerReferences", json!([])));
    let laptop = Laptop::of(cluster);
    let ran = (laptop.run("explain -n shop").exits(3))
        .says("3 of 6 workloads in namespace shop are sick, and the health of 1 is not known")
        .says("Deployment shop/podless 0 ready, 1 wanted Verdict: it cannot make pods: serviceaccount \"nosuch\" not found")
        .says("ReplicationController shop/ancient")
        .says(&format!("Pod shop/sick-alone Verdict: {CAUSE}"))
        .says("has not yet seen its latest change")
        .never_says("shop/web");
    println!("{}", ran.out);
    assert_eq!(laptop.requests("/explain").len(), 1);
    assert_eq!(each(&laptop.run("explain -A -o json").exits(3).json()["pods"], "pod"), ["sick-alone"]);
    laptop.run("explain deploy/idle").exits(0).says("it is scaled to 0");
    laptop.run("explain -n plegwatch").exits(0).says("nothing is wrong with the 12 workloads in namespace plegwatch");
    laptop.run("explain -n shpo").exits(1).says("no pod and no workload in namespace shpo");
}

#[test]
fn a_pod_that_the_api_shows_as_well_is_asked_about_if_an_agent_has_a_finding() {
    let explain = |about: &'static str, pod_name: &str| {
        let agents = move |call: &Call| match call.request {
            Request::Findings { .. } => shop::found(call, vec![shop::finding(1, "stale_api", about)]),
            _ => agent(call),
        };
        Laptop::of(Cluster::new(&["north"], agents).with("pods", pod("shop", pod_name, "north"))).run("explain")
    };
    explain("shop/sick", "sick").exits(3).says(CAUSE);
    explain("", "sick").exits(3).says(CAUSE);
    explain("", "well").exits(4).says("`kubectl plegwatch explain node/north`");
    explain("bank/other", "well").exits(0);
    let silent = Cluster::new(&["north"], |_| Reply::Down).with("pods", pod("shop", "well", "north"));
    Laptop::of(silent).run("explain").exits(4).says("its agent gave no answer").never_says("nothing is wrong");
}

#[test]
fn a_right_that_is_missing_is_named_and_then_nothing_is_called_healthy() {
    let laptop = |is_sick| {
        let mut cluster = rollout(&[0, 1], is_sick, json!([]));
        cluster.forbidden = vec!["deployments?", "replicasets?"];
        Laptop::of(cluster)
    };
    for line in ["explain deploy/web", "explain"] {
        laptop(|_| false).run(line).exits(4).says("you may not list replicasets");
        laptop(|_| true).run(line).exits(3).says("you may not list replicasets").says("in 2 of 2 new pods");
    }
    laptop(|_| false).run("timeline deploy/web").exits(0);
}
