//! A pod's timeline.

use plegwatch_engine::{
    timeline::{Step, Timelines},
    *,
};
use proptest::prelude::*;

use crate::{
    node::{Node, pod_name},
    properties::{any_act, config, play, workload},
    stale::exit_unseen_by_the_cache,
};

fn timeline_of(node: &Node, pod: &str) -> Vec<Step> {
    let (mut engine, mut timelines) = (Engine::new(crate::node::STALE_AFTER), Timelines::default());
    for (_, observation) in &node.delivered {
        engine.observe(observation);
        timelines.observe(observation, &engine);
    }
    timelines.of(&pod_name(pod))
}

#[test]
fn a_deleted_pod_keeps_each_hop_of_its_start_and_exit() {
    let mut node = Node::new();
    let web = node.run("web");
    node.run("db");
    node.exit(web, 3);
    node.spread(web);
    node.delete_pod(web);
    node.wait(300);
    let steps = timeline_of(&node, "web");
    let hops = steps.iter().filter(|step| step.container.as_deref() == Some("app") && step.transition.is_some());
    let hops: Vec<_> = hops
        .map(|step| (step.layer, &*step.event, step.after_kernel_seconds, step.after_previous_layer_seconds))
        .collect();
    assert_eq!(
        hops,
        [
            (Layer::Kernel, "exec, pid 1001", None, None),
            (Layer::Runtime, "says running when asked", Some(0.052), Some(0.052)),
            (Layer::Cache, "says running", Some(0.5), Some(0.448)),
            (Layer::Api, "says running", Some(0.6), Some(0.1)),
            (Layer::Kernel, "exited by itself with code 3", None, None),
            (Layer::Runtime, "says exited when asked", Some(0.052), Some(0.052)),
            (Layer::Cache, "says exited", Some(0.5), Some(0.448)),
            (Layer::Api, "says exited with code 3 (Error)", Some(0.6), Some(0.1)),
        ]
    );
    let last: Vec<_> = steps.iter().rev().take(2).map(|step| step.event.as_str()).collect();
    assert_eq!(last, ["stage ended", "pod deleted"]);
}

#[test]
fn refused_writes_in_a_row_are_one_step() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    for _ in 0..11 {
        node.refuse_write(web);
        node.wait(1);
    }
    let troubles: Vec<_> = timeline_of(&node, "web").into_iter().filter(|s| s.trouble).map(|s| s.event).collect();
    assert_eq!(troubles, ["refuses 11 writes over 10.0s"]);
}

#[test]
fn repeats_of_an_event_are_one_step_until_something_else_happens() {
    let mut node = Node::new();
    let web = node.run("web");
    let raise = |node: &mut Node, reasons: &[&str]| {
        for reason in reasons {
            let (pod, reason) = (node.uid(web), (*reason).to_owned());
            let event = RaisedEvent { pod, container: None, reason, message: None, failure: None };
            node.kubelet(KubeletEvent::Raised(event));
            node.wait_ms(5);
        }
    };
    raise(&mut node, &["Unhealthy", "ProbeWarning"].repeat(5001));
    node.exit(web, 1);
    node.wait(1);
    raise(&mut node, &["Unhealthy"]);
    let steps = timeline_of(&node, "web").into_iter().map(|step| step.event);
    assert_eq!(
        steps.filter(|event| event.starts_with("Event")).collect::<Vec<_>>(),
        ["Event Unhealthy (5001 times over 50.0s)", "Event ProbeWarning (5001 times over 50.0s)", "Event Unhealthy"]
    );
}

#[test]
fn routine_work_is_no_news_of_a_pod_and_a_daemons_restart_is() {
    let mut node = Node::new();
    let (web, _) = (node.run("web"), node.run("db"));
    node.wait(60);
    let since = node.now;
    let with_news =
        |node: &Node| node.engine.pods_with_news(since).into_iter().map(|pod| pod.name.name).collect::<Vec<_>>();
    node.sync(web);
    node.wait(600);
    assert_eq!(with_news(&node), [""; 0]);
    node.exit(web, 1);
    assert_eq!(with_news(&node), ["web"]);
    node.emit(Event::Down(Source::Runtime));
    assert_eq!(with_news(&node).len(), 2);
}

#[test]
fn a_check_is_news_only_if_it_finds_an_end_that_was_missed() {
    let mut node = Node::new();
    let id = node.run("web");
    node.wait(60);
    let since = node.now;
    for (presence, with_news) in [(node.container(id).presence, 0), (Presence::Dead, 1)] {
        node.kernel(KernelEvent::Checked { asked: node.now, id, presence });
        assert_eq!(node.engine.pods_with_news(since).len(), with_news);
    }
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn a_timeline_changes_only_with_news_of_its_pod(acts in workload(any_act())) {
        let (mut engine, mut timelines) = (Engine::new(crate::node::STALE_AFTER), Timelines::default());
        for (_, observation) in &play(&acts, Vec::new()).delivered {
            // As at the snapshot that follows a stretch which is left out.
            engine.advance(observation.at);
            timelines.start_from(&engine);
            let (since, pods) = (engine.now(), engine.current_pods());
            let before: Vec<_> = pods.iter().map(|pod| timelines.of(&pod.name)).collect();
            engine.observe(observation);
            timelines.observe(observation, &engine);
            for (pod, before) in pods.iter().zip(before) {
                let has_news = engine.pods_with_news(since).iter().any(|known| known.name == pod.name);
                prop_assert!(has_news || timelines.of(&pod.name) == before, "{observation:?}");
            }
        }
    }
}
