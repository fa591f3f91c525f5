//! The findings that one run of the agent leaves open to the next.

use std::time::Duration;

use plegwatch_engine::*;

use crate::{node::Node, readiness::last_two_spans};

const NOT_FOUND_AGAIN: &str = "the agent has restarted, and no longer finds it";

impl Node {
    pub fn restart_with_state(&mut self) {
        let inheritance = self.engine.inheritance();
        self.restart_agent();
        self.emit(Event::Inherited(inheritance));
    }

    pub fn inheritance_with_pods(&self) -> snapshot::Inheritance {
        snapshot::Inheritance { pods: Some(self.engine.pasts()), ..self.engine.inheritance() }
    }
}

fn with_a_stopped_shim() -> (Node, ContainerId, Finding) {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 1);
    node.wait(90);
    let finding = node.expect_only(Kind::StaleRuntime);
    (node, web, finding)
}

#[test]
fn a_fault_that_ended_while_the_agent_was_away_is_closed_and_the_numbering_goes_on() {
    let (mut node, web, _) = with_a_stopped_shim();
    let inheritance = node.engine.inheritance();
    node.spread(web);
    node.restart_agent();
    node.emit(Event::Inherited(inheritance));
    node.expect_only(Kind::StaleRuntime);
    node.wait(16);
    node.expect_closed(NOT_FOUND_AGAIN);
    assert!(!node.outputs.iter().any(|output| matches!(output, Output::Finding(Change::Opened, _))));

    let db = node.run("db");
    node.exit(db, 1);
    node.wait(90);
    assert_eq!(node.open_findings()[0].id, FindingId(2));
}

#[test]
fn once_it_is_found_again_it_closes_as_any_other_does() {
    let (mut node, web, _) = with_a_stopped_shim();
    node.restart_with_state();
    node.wait(90);
    node.spread(web);
    node.wait(1);
    node.expect_closed("the layer caught up");
}

#[test]
fn an_inheritance_that_comes_late_dates_the_finding_and_makes_no_second() {
    let (mut node, _, before) = with_a_stopped_shim();
    let inheritance = node.engine.inheritance();
    node.restart_agent();
    node.wait(90);
    assert!(node.expect_only(Kind::StaleRuntime).opened_at > before.opened_at);
    node.emit(Event::Inherited(inheritance));
    assert_eq!(node.expect_only(Kind::StaleRuntime).opened_at, before.opened_at);
}

#[test]
fn after_a_reboot_it_is_open_until_the_sources_have_been_heard() {
    let (node, _, before) = with_a_stopped_shim();
    let second = |count| Instant::default() + Duration::from_secs(count);
    let mut engine = Engine::default();
    let next_day = WallTime::from_unix(1_790_086_400, 0);
    for event in [Event::Clock(next_day), Event::Inherited(node.engine.inheritance())] {
        engine.observe(&Observation { at: second(5), event });
    }
    engine.advance(second(60));
    assert_eq!(engine.findings(), [&before]);
    for source in [Source::Kernel, Source::Runtime] {
        engine.observe(&Observation { at: second(60), event: Event::Up(source) });
    }
    engine.advance(second(80));
    let mut closed = before;
    closed.close(engine.date(second(75)).to_string(), NOT_FOUND_AGAIN);
    assert_eq!(engine.findings(), [&closed]);
}

#[test]
fn a_pod_that_was_starting_and_went_while_the_agent_was_away_waits_for_nothing() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    node.read_cache(sandbox, node.now);
    let call = LifecycleCall { method: Method::RunPodSandbox, target: Target::Pod(node.uid(sandbox)), container: None };
    node.kubelet(KubeletEvent::CallBegan(call));
    let inheritance = node.inheritance_with_pods();
    node.end_sync(sandbox);
    node.wait(5);
    node.restart_agent();
    node.delete_pod(sandbox);
    node.emit(Event::Inherited(inheritance));
    node.wait(1);
    let answer = node.engine.explain_pod(&crate::node::pod_name("web"), node.now).unwrap();
    assert_eq!((answer.stage.name, answer.started), (PodStage::Ended, None));
}

#[test]
fn a_run_that_came_and_went_while_the_agent_was_away_is_not_counted_as_a_back_off() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 1);
    node.spread(web);
    let show_end = |node: &mut Node| {
        let finished_at = Some(node.stamp().read_as(Unit::Nanoseconds));
        node.patch(web, |pod| {
            pod.containers[0].finished_at = finished_at;
            let waiting = Some(("CrashLoopBackOff".into(), None));
            let app = ContainerProgress { name: "app".into(), restarts: 1, waiting, ..Default::default() };
            pod.details.as_mut().unwrap().containers = vec![app];
        });
    };
    show_end(&mut node);
    node.wait(10);
    let inheritance = node.inheritance_with_pods();
    node.wait(30);
    show_end(&mut node);
    node.wait(5);
    node.restart_agent();
    node.emit(Event::Inherited(inheritance));
    node.wait(15);
    assert_eq!(last_two_spans(&node), [(PodStage::BackOff, 20.0), (PodStage::Unknown, 30.0)]);
}

#[test]
fn a_pod_that_went_while_the_agent_was_away_is_told_of_before_its_forerunner() {
    let mut node = Node::new();
    let earlier = node.run("web");
    node.delete_pod(earlier);
    node.wait(1);
    let later = node.schedule_pod("web");
    let (arrived, app) = (node.now, node.start(later, "app"));
    node.spread(app);
    let inheritance = node.inheritance_with_pods();
    node.delete_pod(later);
    node.restart_agent();
    node.emit(Event::Inherited(inheritance));
    node.wait(1);
    let spans = node.engine.explain_pod(&crate::node::pod_name("web"), node.now).unwrap().spans;
    let life: f64 = spans.iter().map(|span| span.seconds).sum();
    assert!((life - (node.now - arrived).as_secs_f64()).abs() < 0.1, "{spans:?}");
}
