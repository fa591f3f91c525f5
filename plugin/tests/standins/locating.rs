//! Finding the node of a pod, which may be gone.

use plegwatch_standin::{Call, Cluster, Reply, pod};
use plegwatch_wire::PodExplanation;
use serde_json::json;

use crate::{
    laptop::{Laptop, each},
    shop::{self, SICK, WELL},
};

#[test]
fn a_pod_that_exists_costs_one_request_to_one_agent() {
    let laptop = Laptop::of(shop::cluster());
    laptop.run(&format!("explain {WELL}")).exits(0).says("seen from north");
    assert_eq!(laptop.requests("/proxy").len(), 1);
}

#[test]
fn the_pods_of_a_selector_are_each_asked_on_their_own_node() {
    // The agents of a few nodes are looked up one by one, and those of many in one list.
    for (count, lookups) in [(3, 3), (20, 1)] {
        let nodes: Vec<_> = (0..count).map(|number| format!("n{number:02}")).collect();
        let agent =
            |call: &Call| call.answer(json!(PodExplanation { pod: call.node.into(), ..PodExplanation::default() }));
        let laptop = Laptop::of(nodes.iter().fold(Cluster::new(&nodes, agent), |cluster, node| {
            let mut pod = pod("shop", node, node);
            pod["metadata"]["labels"] = json!({ "app": "web" });
            cluster.with("pods", pod)
        }));
        assert_eq!(each(&laptop.run("explain -l app=web -o json").json()["pods"], "pod"), nodes);
        assert_eq!(laptop.requests("/api/v1/pods?").len(), lookups);
    }
}

#[test]
fn a_deleted_pod_is_found_where_it_was_last_and_is_not_taken_for_a_longer_name() {
    let laptop = Laptop::of(shop::cluster());
    laptop.run("explain db-1").exits(0).says("seen from south").never_says("db-10");
    laptop.run("explain db-1 --node west").exits(0).says("seen from west");
    laptop.run("explain job/import").exits(0).says("Taking its last, shop/import-j2j2j").says("seen from west");
}

#[test]
fn its_events_spare_the_other_nodes() {
    let event = json!({
        "metadata": { "namespace": "shop" },
        "involvedObject": { "kind": "Pod", "name": "db-1" },
        "source": { "host": "south" },
    });
    let laptop = Laptop::of(shop::cluster().with("events", event));
    laptop.run("explain db-1").exits(0).says("seen from south");
    assert_eq!(laptop.requests("/proxy").iter().filter(|target| !target.contains("south")).count(), 0);
}

#[test]
fn an_id_finds_its_pod_in_any_namespace() {
    let (laptop, id) = (Laptop::of(shop::cluster()), shop::container_of("ledger"));
    for like in [id.clone(), format!("containerd://{id}"), id[..6].to_owned()] {
        assert_eq!(laptop.run(&format!("explain {like} -o json")).exits(0).json()["pod"], "ledger", "{like}");
    }
}

#[test]
fn a_name_that_fits_none_or_several_says_which() {
    let laptop = Laptop::of(shop::cluster());
    laptop.run("explain web").exits(1).says("matches 3 pods").says(WELL).says(SICK).says("(gone)");
    laptop.run("explain ledger").exits(1).says("Did you mean bank/ledger?");
    laptop.run("explain zzzzzz").exits(1).says("no pod matches zzzzzz in namespace shop");
}

#[test]
fn a_silent_node_leaves_a_search_in_doubt() {
    let laptop =
        Laptop::of(shop::cluster_with(|call| if call.node == "north" { shop::agent(call) } else { Reply::Down }));
    laptop.run("explain zzzzzz").exits(4).says("not every node answered").says("On south, west");
    laptop.run("explain db-1").exits(4).says("Taking db-1 for shop/db-10").says("may know a better match");
}

#[test]
fn a_pod_on_no_node_gets_the_schedulers_reason() {
    let mut pending = pod("shop", "large", "");
    pending["spec"]["nodeName"] = json!(null);
    let condition = json!({ "type": "PodScheduled", "status": "False", "message": "3 Insufficient cpu" });
    pending["status"] = json!({ "phase": "Pending", "conditions": [condition] });
    let laptop = Laptop::of(shop::cluster().with("pods", pending));
    laptop.run("explain large").exits(3).says("on no node yet: 3 Insufficient cpu");
    for command in ["timeline", "exits", "findings", "bundle"] {
        laptop.run(&format!("{command} large")).exits(1).says("on no node yet: 3 Insufficient cpu");
    }
}
