//! The samples behind the histograms.

use std::time::Duration;

use plegwatch_engine::*;

use crate::node::Node;

#[test]
fn each_layer_gives_one_lag_for_each_transition_and_a_sandbox_none() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 0);
    node.spread(web);
    for _ in 0..5 {
        node.write_cache(web);
        node.sync(web);
        node.publish(web);
        node.wait(10);
    }
    node.delete_pod(web);
    node.wait(60);
    for transition in Transition::ALL {
        // The runtime is first asked after 50 ms, and takes 2 ms to answer.
        assert_eq!(Layer::ABOVE_KERNEL.map(|layer| node.lags_ms(layer, *transition)), [[52], [500], [600]]);
    }
    let phases: Vec<_> = node.samples().filter(|sample| matches!(sample, Sample::Phase { .. })).collect();
    let setup = Sample::Phase { phase: ContainerPhase::Setup, took: Duration::from_millis(30) };
    assert_eq!(phases, [setup, Sample::Phase { phase: ContainerPhase::Teardown, took: Duration::ZERO }]);
}

#[test]
fn a_refused_write_shows_what_the_runtime_knows_and_teaches_the_cache_nothing() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 0);
    node.tell_runtime(web);
    node.wait_ms(10);
    node.refuse_write(web);
    node.wait(3);
    node.write_cache(web);
    assert_eq!(node.lags_ms(Layer::Runtime, Transition::Exit), [10]);
    assert_eq!(node.lags_ms(Layer::Cache, Transition::Exit), [3010]);
}

#[test]
fn a_start_before_the_agents_own_gives_no_lag_but_the_exit_does() {
    let mut node = Node::new();
    let web = node.run("web");
    node.restart_agent();
    node.sync(web);
    node.wait(5);
    node.exit(web, 0);
    node.spread(web);
    assert!(Layer::ABOVE_KERNEL.iter().all(|layer| node.lags_ms(*layer, Transition::Start).is_empty()));
    assert_eq!(node.lags_ms(Layer::Cache, Transition::Exit), [500]);
}

#[test]
fn a_lag_that_spans_a_gap_is_not_sampled() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 0);
    node.wait(1);
    node.emit(Event::Gap(Source::Kubelet));
    node.spread(web);
    assert!(node.lags_ms(Layer::Cache, Transition::Exit).is_empty());
    assert_eq!(node.lags_ms(Layer::Api, Transition::Exit), [1600]);
}

#[test]
fn a_late_finished_at_shows_as_an_offset() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 0);
    node.wait(2);
    node.spread(web);
    let finished = |sample: &Sample| matches!(sample, Sample::Offset { field: OffsetField::FinishedAt, .. });
    let offsets: Vec<_> = node.samples().filter(finished).collect();
    assert_eq!(offsets, [Sample::Offset { field: OffsetField::FinishedAt, seconds: 2.0 }]);
}

const SECOND: Duration = Duration::from_secs(1);

fn call(node: &mut Node, method: Method, id: ContainerId, effect: impl FnOnce(&mut Node)) {
    let call = LifecycleCall { method, target: Target::Container(id), container: None };
    node.kubelet(KubeletEvent::CallBegan(call.clone()));
    effect(node);
    node.wait_ms(300);
    node.tell_runtime(id);
    node.kubelet(KubeletEvent::CallEnded(call));
    node.wait_ms(700);
    node.spread(id);
}

#[test]
fn the_kubelets_own_calls_date_what_the_runtime_knows_with_no_question_and_no_hurry() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    node.read_cache(sandbox, node.now);
    let web = node.create(sandbox, "app");
    call(&mut node, Method::StartContainer, web, |node| node.exec(web));
    call(&mut node, Method::StopContainer, web, |node| {
        node.exit(web, 0);
        assert_eq!(node.engine.can_rest_until(node.now + SECOND / 2), node.now + SECOND / 2);
    });
    for transition in Transition::ALL {
        assert_eq!(node.lags_ms(Layer::Runtime, *transition), [300]);
    }
    let is_about_it = |output: &&Output| matches!(output, Output::Ask(Query::Runtime { id, .. }) if *id == web);
    assert_eq!(node.outputs.iter().filter(is_about_it).count(), 0);
}

#[test]
fn an_exit_that_no_call_has_asked_for_allows_no_rest_until_the_runtime_knows() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 1);
    assert_eq!(node.engine.can_rest_until(node.now + SECOND), node.now);
    node.tell_runtime(web);
    node.wait_ms(200);
    assert_eq!(node.engine.can_rest_until(node.now + SECOND), node.now + SECOND);
}
