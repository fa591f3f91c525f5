//! Many nodes, each drawn from a seed: healthy ones open no finding, and each fault is found with its root.
//!
//! `cargo xtask trust` runs these at full size.

mod faults;
mod kubelet;
mod simulation;
mod weather;
mod workloads;

use std::{
    env,
    num::NonZero,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use self::{faults::FAULTS, simulation::Simulation};

const PODS_AT_ONCE: usize = 8;
const LIVES_A_NODE: u64 = 200;

#[test]
fn healthy_nodes_open_no_finding() {
    let lives = AtomicU64::new(0);
    let nodes = setting("PLEGWATCH_TRUST_LIVES", 2_000).div_ceil(LIVES_A_NODE);
    for_each_seed(nodes, |seed| _ = lives.fetch_add(live_healthily(seed), Ordering::Relaxed));
    println!("{} container lives on {nodes} healthy nodes opened no finding", lives.into_inner());
}

#[test]
fn each_fault_is_reported_with_its_root() {
    let count = setting("PLEGWATCH_TRUST_FAULTS", 3 * FAULTS.len() as u64);
    for_each_seed(count, inject);
    println!("{count} faults of {} sorts were each reported once, with the right root", FAULTS.len());
}

/// Looks that catch a short sync or a short step, restarts of the kubelet that hide a stop, a hook or a cause, a lost tick,
/// a lost beginning of a sync, and a late census.
#[test]
fn the_seeds_that_have_failed_pass() {
    [2514, 2982, 7319, 7409, 8418, 8908, 9851, 9888].into_iter().for_each(inject);
    [195, 1064, 1398, 2131].into_iter().for_each(|seed| _ = live_healthily(seed));
}

/// Returns how many lives there were.
fn live_healthily(seed: u64) -> u64 {
    let simulation = Simulation::new(seed);
    let mut others = workloads::actors(&simulation, PODS_AT_ONCE);
    others.push(Box::pin(weather::any(&simulation, |node| node.expect_quiet())));
    let enough = async {
        while simulation.lives() < LIVES_A_NODE {
            simulation.sleep(1_000..1_001).await;
        }
    };
    simulation.run(enough, others);
    simulation.node().expect_quiet();
    simulation.lives()
}

fn inject(seed: u64) {
    faults::inject(&FAULTS[usize::try_from(seed).unwrap() % FAULTS.len()], seed);
}

fn setting(name: &str, in_ci: u64) -> u64 {
    env::var(name).map_or(in_ci, |text| text.parse().unwrap())
}

/// Goes on after a failure, so that one run names every seed that fails.
fn for_each_seed(count: u64, check: impl Fn(u64) + Sync) {
    let first = setting("PLEGWATCH_TRUST_SEED", 0);
    let Range { start, end } = first..first + count;
    let next = AtomicU64::new(start);
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < end);
        seeds.filter(|seed| thread::scope(|scope| alone(scope, *seed, &check))).collect::<Vec<_>>()
    };
    let failed: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().map_or(1, NonZero::get)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{} of {count} seeds failed: {failed:?}", failed.len());
}

/// Returns whether it failed. The thread's name puts the seed into the panic's message.
fn alone<'scope>(scope: &'scope thread::Scope<'scope, '_>, seed: u64, check: &'scope (impl Fn(u64) + Sync)) -> bool {
    let thread = thread::Builder::new().name(format!("seed {seed}")).spawn_scoped(scope, move || check(seed));
    thread.unwrap().join().is_err()
}
