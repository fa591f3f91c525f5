//! `unit_mismatch`.

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

#[test]
fn a_kubelet_that_reads_nanoseconds_as_seconds_gets_one_finding_for_all_pods() {
    let mut node = Node::with(Pleg::Evented);
    for name in ["web", "db", "queue"] {
        let id = node.run(name);
        node.write_from_event(id, node.stamp(), Unit::Seconds);
    }
    let finding = node.expect_only(Kind::UnitMismatch);
    assert_eq!((finding.layer, finding.pod), (Layer::Cache, None));
    assert_says(&finding.summary, "the runtime sent nanoseconds in ContainerEventResponse.created_at");
    assert_says(&finding.summary, "the kubelet read seconds, which gives 567");
    assert_eq!(finding.evidence["first_seen_on_pod"], "shop/web");

    node.emit(Event::Down(Source::Kubelet));
    node.expect_closed("the kubelet stopped");
}

#[test]
fn seconds_read_as_nanoseconds_land_in_1970_and_are_the_runtimes_fault() {
    let mut node = Node::with(Pleg::Evented);
    let web = node.run("web");
    node.runtime_unit = Unit::Seconds;
    node.offer_to_cache(web, node.stamp().read_as(Unit::Nanoseconds), None, false);
    let finding = node.expect_only(Kind::UnitMismatch);
    assert_eq!(finding.evidence["at_fault"], "runtime");
    assert_eq!(finding.evidence["field"], "PodSandboxStatusResponse.timestamp");
    assert_eq!(finding.evidence["resulting_time"], "1970-01-01T00:00:01.790Z");
}

#[test]
fn a_runtime_with_every_field_in_milliseconds_gets_one_finding_until_it_is_mended() {
    let mut node = Node::new();
    node.runtime_unit = Unit::Milliseconds;
    for (name, pause) in [("web", 0), ("db", 0), ("mended", 61)] {
        if pause > 0 {
            let finding = node.expect_only(Kind::UnitMismatch);
            assert_eq!(finding.evidence["all_fields"].as_array().unwrap().len(), 4);
            node.runtime_unit = Unit::Nanoseconds;
        }
        node.wait(pause);
        let id = node.run(name);
        node.delete_pod(id);
    }
    node.expect_closed("timestamps are in the right unit again");
}

#[test]
fn unset_times_are_no_mismatch() {
    let mut node = Node::with(Pleg::Evented);
    let web = node.run("web");
    let gos_zero_time_in_nanoseconds = CriTime(-6_795_364_578_871_345_152);
    for unit in [Unit::Nanoseconds, Unit::Seconds] {
        node.write_from_event(web, CriTime(0), unit);
        node.write_from_event(web, gos_zero_time_in_nanoseconds, unit);
    }
    for time in [WallTime::default(), WallTime::from_go(0, 0)] {
        node.offer_to_cache(web, time, None, false);
    }
    node.expect_quiet();
}

#[test]
fn replayed_old_events_are_no_mismatch() {
    let mut node = Node::with(Pleg::Evented);
    let web = node.run("web");
    let long_ago = node.stamp();
    for pause in [300, 7200] {
        node.wait(pause);
        node.write_from_event(web, long_ago, Unit::Nanoseconds);
    }
    node.expect_quiet();
}
