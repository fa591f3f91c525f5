//! What befalls the agent meanwhile: delay, loss, late turns, sources that restart, and its own restart.

use std::time::Duration;

use plegwatch_engine::*;

use super::simulation::Simulation;
use crate::node::{Disturbance, Fate, Node};

/// More than a second's observations.
const FATES_AHEAD: usize = 64;
const LONGEST_DELAY_MS: u64 = 1_500;

/// For ever. `before_restart` sees what an agent has found before that is lost with it.
pub async fn any(on: &Simulation, before_restart: impl Fn(&Node)) {
    let lost_one_in = on.one_of(&[u64::MAX, 200, 20]);
    loop {
        for _ in 0..on.pick(10..300) {
            draw_fates(on, lost_one_in);
            on.sleep(1_000..1_001).await;
        }
        if on.one_in(5) {
            before_restart(&on.node());
            on.node().restart_agent();
        } else {
            disturb(on).await;
        }
    }
}

pub fn draw_fates(on: &Simulation, lost_one_in: u64) {
    while on.node().fates.len() < FATES_AHEAD {
        let delay = Duration::from_millis(if on.one_in(4) { on.pick(0..LONGEST_DELAY_MS) } else { 0 });
        let fate = if on.one_in(lost_one_in) { Fate::Lost } else { Fate::Late(delay) };
        on.node().fates.push_back(fate);
    }
}

pub async fn disturb(on: &Simulation) {
    // A source brings what it has before it says that it is down.
    on.node().fates.clear();
    on.sleep(LONGEST_DELAY_MS..LONGEST_DELAY_MS + 1).await;
    let disturbance = match on.pick(0..3) {
        0 => Disturbance::Loss(on.one_of(&[Source::Kernel, Source::Kubelet])),
        1 => Disturbance::Late(on.pick(2..100)),
        _ => Disturbance::Restart(on.one_of(Source::ALL), on.pick(1..40)),
    };
    let (began, millis) = (on.now(), disturbance.seconds() * 1_000);
    on.node().begin_disturbance(disturbance);
    on.sleep(millis..millis + 1).await;
    on.node().end_disturbance(disturbance, began);
}
