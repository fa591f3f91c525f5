//! The wall clock jumps against the monotonic one. Slewing moves both alike, so it never shows.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::Layer,
    subject::About,
    world::{ClockStep, World},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "The node's wall clock jumped",
    opens_when: "the wall clock jumps by 0.5 s or more",
    quiet_on: "slewing",
    closes: Closes::AfterNotice,
    needs: &[],
    also_uses: &[],
    causes: &[],
    explained_by: &[],
    check: Check::Node(&[NodePart::Clock], check),
};

fn check(world: &World, _: NodePart) -> Status<'_> {
    let Some(step) = world.clock_step else { return Status::fine("the clock has not jumped") };
    Status::Faulty(Fault::since(step.at, move || report(step)))
}

fn report(ClockStep { from, to, .. }: ClockStep) -> Report {
    let step = to.seconds_after(from);
    let (direction, effect) = if step < 0.0 {
        ("back", "Under the Evented PLEG the kubelet's cache refuses every status until the clock has caught up.")
    } else {
        ("forward", "Ages and durations that span the step are wrong, and leases and tokens expire early.")
    };
    Report {
        layer: Layer::Kernel,
        about: About::default(),
        cause: Cause::UNKNOWN,
        summary: format!("the node's clock jumped {direction} by {:.1}s", step.abs()),
        evidence: json!({ "step_seconds": (step * 1e3).round() / 1e3, "from": from.to_string(), "to": to.to_string() }),
        next_step: format!(
            "{effect} Find what set the clock (the time daemon's log, or a paused VM), and make it slew instead."
        ),
    }
}
