//! What must hold for any workload, any order of arrival and any loss.

use std::time::Duration;

use plegwatch_engine::*;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::node::{Fate, Node, STALE_AFTER};

/// Something that happens to the pod in a slot.
#[derive(Clone, Copy, Debug)]
pub enum Act {
    Restart,
    ShortJob,
    FailedStart,
    Delete,
    Pause(u64),
    /// A fault: the layers never hear of the exit.
    SilentExit,
    /// A fault: relists hang for this many seconds.
    Stall(u64),
}

fn healthy_act() -> impl Strategy<Value = Act> {
    let pause = (0..70_000_u64).prop_map(Act::Pause);
    prop_oneof![4 => select(&[Act::Restart, Act::ShortJob, Act::FailedStart, Act::Delete][..]), 1 => pause]
}

pub fn any_act() -> impl Strategy<Value = Act> {
    prop_oneof![3 => healthy_act(), 1 => Just(Act::SilentExit), 1 => (1..150_u64).prop_map(Act::Stall)]
}

pub fn workload(act: impl Strategy<Value = Act>) -> impl Strategy<Value = Vec<(usize, Act)>> {
    vec((0..3_usize, act), 1..12)
}

fn delay() -> impl Strategy<Value = Fate> {
    prop_oneof![3 => Just(0), 1 => 0..1500_u64].prop_map(|millis| Fate::Late(Duration::from_millis(millis)))
}

/// Plays the acts, then deletes every pod and lets the node come to rest.
pub fn play(acts: &[(usize, Act)], fates: Vec<Fate>) -> Node {
    let mut node = Node::new();
    node.fates.extend(fates);
    let mut slots = [None; 3];
    for &(slot, act) in acts {
        let id = *slots[slot].get_or_insert_with(|| node.run(&format!("pod-{slot}")));
        match act {
            Act::Restart => {
                node.exit(id, 1);
                node.spread(id);
                node.spread_after(|node| *slots[slot].insert(node.start(id, "app")));
            }
            Act::ShortJob => node.spread_after(|node| {
                let job = node.start(id, "job");
                node.exit(job, 0);
                job
            }),
            Act::FailedStart => node.spread_after(|node| {
                let failed = node.create(id, "typo");
                node.remove_cgroup(failed);
                failed
            }),
            Act::Delete => node.delete_pod(slots[slot].take().unwrap()),
            Act::Pause(millis) => node.wait_ms(millis),
            Act::SilentExit => node.exit(id, 2),
            Act::Stall(seconds) => {
                node.hang_relist();
                node.wait(seconds);
                node.resume_relists();
            }
        }
    }
    node.wait(130);
    slots.into_iter().flatten().for_each(|id| node.delete_pod(id));
    node.fates.clear();
    node.wait(100);
    node
}

impl Node {
    fn spread_after(&mut self, happening: impl FnOnce(&mut Self) -> ContainerId) {
        let id = happening(self);
        self.spread(id);
    }
}

/// Whether a change of cause is announced by itself depends on when the outputs are taken, so that is left out.
fn replay_in_steps(node: &Node, step: Duration) -> (Vec<Finding>, Vec<Output>) {
    let mut engine = Engine::new(STALE_AFTER);
    for (arrival, observation) in &node.delivered {
        while engine.now() < *arrival {
            engine.advance((engine.now() + step).min(*arrival));
        }
        engine.observe(observation);
    }
    engine.advance(node.now);
    (engine.findings().into_iter().cloned().collect(), samples_and_queries(engine.take_outputs()))
}

fn samples_and_queries(mut outputs: Vec<Output>) -> Vec<Output> {
    outputs.retain(|output| !matches!(output, Output::Finding(..)));
    outputs
}

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(9877), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn reordering_opens_no_finding_and_changes_no_cache_lag(acts in workload(healthy_act()), fates in vec(delay(), 0..300)) {
        let (orderly, reordered) = (play(&acts, Vec::new()), play(&acts, fates));
        reordered.expect_quiet();
        reordered.expect_empty_tables();
        for transition in Transition::ALL {
            prop_assert_eq!(reordered.lags_ms(Layer::Cache, *transition), orderly.lags_ms(Layer::Cache, *transition));
        }
    }

    #[test]
    fn loss_opens_no_finding_and_leaves_no_record(
        acts in workload(healthy_act()),
        fates in vec(prop_oneof![4 => delay(), 1 => Just(Fate::Lost)], 0..400),
    ) {
        let node = play(&acts, fates);
        node.expect_quiet();
        node.expect_empty_tables();
    }

    #[test]
    fn every_finding_closes_once_the_pods_have_gone(acts in workload(any_act())) {
        let node = play(&acts, Vec::new());
        prop_assert_eq!(node.open_findings(), [] as [&Finding; 0]);
        node.expect_empty_tables();
    }

    #[test]
    fn the_size_of_the_steps_makes_no_difference(acts in workload(any_act()), millis in 100..5000_u64) {
        let node = play(&acts, Vec::new());
        let (findings, outputs) = replay_in_steps(&node, Duration::from_millis(millis));
        prop_assert_eq!(findings.iter().collect::<Vec<_>>(), node.engine.findings());
        prop_assert_eq!(outputs, samples_and_queries(node.outputs.clone()));
    }
}

proptest! {
    #![proptest_config(config(2048))]

    #[test]
    fn a_timestamps_unit_is_recognised_however_it_was_read(
        truth in 1_100_000_000..4_000_000_000_i64,
        age in -600..600_i64,
        sent_in in select(&Unit::ALL[..]),
        read_as in select(&Unit::ALL[..]),
    ) {
        let sent = CriTime((WallTime::from_unix(truth - age, 123_456_789).as_nanos() / sent_in.nanos()).try_into().unwrap());
        let truth = WallTime::from_unix(truth, 0);
        prop_assert_eq!(scale::unit_of(sent, truth), Some(sent_in));
        prop_assert_eq!(scale::unit_read(sent, sent.read_as(read_as)), Some(read_as));
        if matches!(read_as, Unit::Nanoseconds | Unit::Seconds) {
            prop_assert_eq!(scale::misreading(sent.read_as(read_as), truth).is_some(), sent_in != read_as);
        }
    }

    #[test]
    fn nanoseconds_from_a_wrong_clock_are_never_another_unit(
        truth in 0..4_000_000_000_i64,
        claimed in 100_000_000..9_000_000_000_i64,
        nanos in 0..1_000_000_000_u32,
    ) {
        let (truth, claimed) = (WallTime::from_unix(truth, 0), WallTime::from_unix(claimed, nanos));
        prop_assert!(scale::unit_of(claimed.as_cri_time(), truth).is_none_or(|unit| unit == Unit::Nanoseconds));
        prop_assert_eq!(scale::misreading(claimed, truth), None);
    }
}
