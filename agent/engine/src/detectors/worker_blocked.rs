//! Under the Evented PLEG, pod workers sit waiting for the cache-wide tick.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::Layer,
    observation::ProbeGroup,
    subject::About,
    time::Elapsed,
    world::{
        World,
        coverage::Need,
        pleg::{Pleg, PlegState},
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Info,
    title: "Pod workers wait for the Evented PLEG's tick",
    opens_when: "under the Evented PLEG, workers wait over 3 s for its tick, three times within an hour",
    quiet_on: "waits for a slow relist",
    closes: Closes::When("that PLEG is no longer in use"),
    needs: &[Need::Probes(ProbeGroup::Cache), Need::Probes(ProbeGroup::Relists)],
    also_uses: &[],
    causes: &[TICK],
    explained_by: &[],
    check: Check::Node(&[NodePart::Pleg], check),
};

const TICK: Cause = Cause::new("evented_pleg_tick", "the Evented PLEG wakes the workers only every 5 s");

/// The fault is in the kubelet's code, so an idle spell does not end it.
fn check(world: &World, _: NodePart) -> Status<'_> {
    let pleg = &world.pleg;
    match (pleg.mode, pleg.tick_waits.first()) {
        (Some(Pleg::Generic), _) => Status::fine("the Evented PLEG is no longer in use"),
        (_, Some((first, _))) if pleg.workers_keep_waiting() => Status::Faulty(Fault::since(*first, || report(pleg))),
        _ => Status::Unknown,
    }
}

fn report(pleg: &PlegState) -> Report {
    let waits = pleg.tick_waits.iter().map(|(_, wait)| *wait);
    Report {
        layer: Layer::Cache,
        about: About::default(),
        cause: TICK,
        summary: format!(
            "pod workers wait up to {} for the Evented PLEG's 5 s tick, which slows every pod start and deletion",
            Elapsed(waits.clone().max().unwrap_or_default())
        ),
        evidence: json!({
            "waits_seconds": waits.map(|wait| wait.as_millis() as f64 / 1e3).collect::<Vec<_>>(),
            "last_seen_on_pod": pleg.last_waiting_pod,
            "pleg_mode": Pleg::Evented,
        }),
        next_step:
            "No status is wrong. If pod start and deletion times matter here, turn the EventedPLEG feature gate \
                    off: under the Generic PLEG the same waits last at most about a second."
                .to_owned(),
    }
}
