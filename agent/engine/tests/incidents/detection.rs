//! A lasting fault is found, however the agent is disturbed, and a node that is wrong is never called healthy.

use std::time::Duration;

use plegwatch_engine::*;
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::{
    node::{Disturbance, Node, STALE_AFTER, pod_name},
    properties::config,
    stale::exit_unseen_by_the_cache,
};

/// A worker reads its pod's cache entry every 60 to 90 s, and a new agent has to wait for that.
const BETWEEN_SYNCS: Duration = Duration::from_secs(90);

/// The stated bound, in time during which the agent runs and its sources are up.
pub const BOUND: Duration = STALE_AFTER.checked_add(Duration::from_secs(120)).unwrap();

#[derive(Clone, Copy, Debug)]
enum Fault {
    StoppedShim,
    /// The runtime hangs after it has reaped init, so a new agent finds only an empty cgroup.
    HangingDelete,
    FrozenCache,
    RefusedStatus,
    StuckCall,
    StoppedPleg,
    SecondCopy,
}

impl Fault {
    fn kind(self) -> Kind {
        match self {
            Self::StoppedShim | Self::HangingDelete => Kind::StaleRuntime,
            Self::FrozenCache => Kind::StaleCache,
            Self::RefusedStatus => Kind::StaleApi,
            Self::StuckCall => Kind::RuntimeCallStuck,
            Self::StoppedPleg => Kind::RelistStalled,
            Self::SecondCopy => Kind::DuplicateContainer,
        }
    }

    fn strike(self, node: &mut Node, web: ContainerId) {
        match self {
            Self::StoppedShim => node.exit(web, 1),
            Self::HangingDelete => {
                node.exit(web, 1);
                node.container(web).presence = Presence::Empty;
            }
            Self::FrozenCache => exit_unseen_by_the_cache(node, web),
            Self::RefusedStatus => {
                exit_unseen_by_the_cache(node, web);
                node.write_cache(web);
                node.sync(web);
            }
            Self::StuckCall => node.begin_call(Method::UpdateContainerResources, Some(Target::Container(web)), 0),
            Self::StoppedPleg => node.pleg = None,
            Self::SecondCopy => {
                let copy = node.start(web, "app");
                node.spread(copy);
            }
        }
    }
}

fn fault() -> impl Strategy<Value = Fault> {
    use Fault::*;
    select(&[StoppedShim, HangingDelete, FrozenCache, RefusedStatus, StuckCall, StoppedPleg, SecondCopy][..])
}

/// Each with the seconds of peace that follow it. They never stop, so no clock that restarts gets to its end.
fn disturbances() -> impl Strategy<Value = Vec<(Disturbance, u64)>> {
    let disturbance = prop_oneof![
        select(&[Source::Kernel, Source::Kubelet][..]).prop_map(Disturbance::Loss),
        (2..100_u64).prop_map(Disturbance::Late),
        (select(Source::ALL), 1..40_u64).prop_map(|(source, seconds)| Disturbance::Restart(source, seconds)),
    ];
    vec((disturbance, 25..55_u64), 14)
}

/// The fault strikes in the first disturbance. `each_second` is told for how long the present agent has had a view of it.
fn play(
    fault: Option<Fault>,
    disturbances: &[(Disturbance, u64)],
    restart_at: Option<u64>,
    mut each_second: impl FnMut(&Node, Duration),
) -> Node {
    let mut node = Node::new();
    let (web, db) = (node.run("web"), node.run("db"));
    let (mut fault, mut seconds, mut watched, mut synced) = (fault, 0, Duration::ZERO, node.now);
    for (disturbance, peace) in disturbances {
        node.disturb(*disturbance, |node| fault.take().into_iter().for_each(|fault| fault.strike(node, web)));
        for _ in 0..*peace {
            if restart_at == Some(seconds) {
                node.restart_agent();
                watched = Duration::ZERO;
            }
            if node.now - synced >= BETWEEN_SYNCS {
                [web, db].into_iter().for_each(|id| node.sync(id));
                synced = node.now;
            }
            node.wait(1);
            (seconds, watched) = (seconds + 1, watched + Duration::from_secs(1));
            each_second(&node, watched);
        }
    }
    node
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn a_lasting_fault_is_reported_in_time_and_once_and_stays_open(
        fault in fault(),
        disturbances in disturbances(),
        restart_at in option::of(0..150_u64),
    ) {
        let node = play(Some(fault), &disturbances, restart_at, |node, watched| {
            if watched >= BOUND || !node.engine.findings().is_empty() {
                node.expect_only(fault.kind());
            }
        });
        let pod = node.expect_only(fault.kind()).pod;
        prop_assert_eq!(pod.as_deref(), (fault.kind() != Kind::RelistStalled).then_some("web"));
    }

    #[test]
    fn an_inherited_finding_stays_the_same_while_its_fault_lasts(
        fault in fault(),
        disturbances in disturbances(),
        restart_at in 0..200_u64,
    ) {
        let mut node = play(Some(fault), &disturbances[..8], None, |_, _| {});
        let before = node.expect_only(fault.kind());
        for second in 0..400 {
            if second == 0 || second == restart_at {
                node.restart_with_state();
            }
            node.wait(1);
            let after = node.expect_only(fault.kind());
            prop_assert_eq!((after.id, &after.uid, &after.opened_at), (before.id, &before.uid, &before.opened_at));
        }
    }

    #[test]
    fn a_node_that_is_wrong_is_never_healthy(
        fault in fault(),
        disturbances in disturbances(),
        restart_at in option::of(0..300_u64),
    ) {
        play(Some(fault), &disturbances[..6], restart_at, |node, watched| {
            // A PLEG that stops is wrong once its next relist is overdue.
            if !matches!(fault, Fault::StoppedPleg) || watched.as_secs() > 2 {
                let pod = node.engine.explain_pod(&pod_name("web"), node.now).unwrap();
                assert_ne!(pod.verdict.healthy, Some(true), "after {watched:?}: {pod:#?}");
                assert_ne!(node.engine.explain_node(node.now).verdict.healthy, Some(true), "after {watched:?}");
            }
        });
    }

    #[test]
    fn a_node_that_is_right_opens_nothing_and_is_healthy_again_in_the_end(
        disturbances in disturbances(),
        restart_at in option::of(0..300_u64),
    ) {
        let calm = (Disturbance::Late(2), BETWEEN_SYNCS.as_secs() + 10);
        let node = play(None, &[&disturbances[..6], &[calm]].concat(), restart_at.filter(|at| *at < 150), |_, _| {});
        node.expect_quiet();
        prop_assert_eq!(node.verdict("web").healthy, Some(true));
        prop_assert_eq!(node.engine.explain_node(node.now).verdict.healthy, Some(true));
    }
}
