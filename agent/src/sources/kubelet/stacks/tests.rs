use plegwatch_engine::Goroutine::{StatusWorker, SyncLoop, Worker};

use super::*;
use crate::sources::kubelet::fakes::{Kubelet, Routine};

fn routine(parent: u64, creator: &'static str, frames: &[&'static str]) -> Routine {
    Routine { parent, creator, frames: frames.to_vec(), ..Routine::default() }
}

fn worker(pod: &'static str, innermost: &'static str) -> Routine {
    Routine { pod: Some(pod), ..routine(3, UPDATE_POD, &[innermost, WORKER_LOOP]) }
}

fn node() -> Stacks<Kubelet> {
    let routines = [
        (2, routine(1, START_KUBELET, &["serve"])),
        (3, routine(1, START_KUBELET, &["select", RUN])),
        (4, routine(3, RUN, &["housekeeping"])),
        (5, routine(3, START_STATUS, &["select", STATUS_LOOP])),
        (10, worker("idle", "receive")),
        (11, worker("leaving", "kill all")),
        (12, routine(11, "add probes", &["probe"])),
        (13, routine(11, "kill all", &["run hook", "kill one"])),
        (14, routine(13, "run hook", &["exec"])),
    ];
    Stacks::new(Kubelet(routines.into()))
}

fn worker_of(pod: &str) -> engine::Goroutine {
    Worker(PodUid::new(pod))
}

#[test]
fn each_loop_is_found_without_the_goroutines_that_merely_descend_from_it() {
    for (wanted, frames) in [
        (SyncLoop, ["select", RUN]),
        (StatusWorker, ["select", STATUS_LOOP]),
        (worker_of("idle"), ["receive", WORKER_LOOP]),
    ] {
        assert_eq!(
            node().of(&wanted, clock::now()),
            Some(Stack { frames: frames.map(String::from).into(), ..Stack::default() })
        );
    }
    assert_eq!(node().of(&worker_of("absent"), clock::now()), None);
}

#[test]
fn a_worker_comes_with_the_descendants_that_it_waits_for() {
    assert_eq!(
        node().of(&worker_of("leaving"), clock::now()).unwrap().children,
        [vec!["run hook", "kill one"], vec!["exec"]]
    );
}

#[test]
fn a_part_that_cannot_be_read_makes_the_whole_unknown() {
    for running in [11, 13, 14] {
        let mut node = node();
        node.kubelet.0.get_mut(&running).unwrap().frames.clear();
        assert_eq!(node.of(&worker_of("leaving"), clock::now()), None);
    }
}

#[test]
fn descendants_are_bounded_and_ended_workers_forgotten() {
    let mut node = node();
    node.kubelet.0.extend((100..200).map(|id| (id, routine(11, "kill all", &["kill one"]))));
    assert_eq!(node.of(&worker_of("leaving"), clock::now()).unwrap().children.len(), MAX_CHILDREN);
    node.kubelet.0.remove(&11);
    assert_eq!(node.of(&worker_of("leaving"), clock::now()), None);
    assert_eq!(node.pods.len(), 1);
}

#[test]
fn a_listing_serves_only_the_questions_that_came_before_it() {
    let (mut node, early) = (node(), Instant::default());
    assert_eq!(node.of(&worker_of("new"), early), None);
    node.kubelet.0.insert(20, worker("new", "receive"));
    assert_eq!(node.of(&worker_of("new"), early), None);
    assert!(node.of(&worker_of("new"), clock::now()).is_some());
}
