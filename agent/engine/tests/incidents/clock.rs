//! `clock_step`, and what a step must not disturb.

use plegwatch_engine::*;

use crate::node::Node;

#[test]
fn a_step_is_reported_for_ten_minutes_after_the_last() {
    let mut node = Node::new();
    node.step_clock_ms(-90_000);
    assert_eq!(node.expect_only(Kind::ClockStep).summary, "the node's clock jumped back by 90.0s");
    node.wait(500);
    node.step_clock_ms(1000);
    node.wait(599);
    assert_eq!(node.expect_only(Kind::ClockStep).evidence["step_seconds"], 1.0);
    node.wait(2);
    node.expect_closed("it has not recurred for 10 minutes");
}

#[test]
fn small_corrections_never_add_up_to_a_step() {
    let mut node = Node::new();
    for _ in 0..100 {
        node.step_clock_ms(128);
        node.wait(1);
    }
    node.expect_quiet();
}

#[test]
fn a_step_makes_no_mismatch_no_stale_layer_and_no_lag() {
    const YEAR: i64 = 365 * 86_400;
    for seconds in [-56 * YEAR, -YEAR, -7200, -2, 2, 7200, YEAR, 100 * YEAR] {
        let mut node = Node::with(Pleg::Evented);
        let web = node.run("web");
        node.exit(web, 0);
        node.tell_runtime(web);
        let before = node.stamp();
        node.step_clock_ms(seconds * 1000);
        node.wait_ms(500);
        node.write_from_event(web, before, Unit::Nanoseconds);
        node.publish(web);
        node.run("db");
        node.wait(120);
        node.expect_only(Kind::ClockStep);
        assert_eq!(node.lags_ms(Layer::Cache, Transition::Exit), [500]);
    }
}
