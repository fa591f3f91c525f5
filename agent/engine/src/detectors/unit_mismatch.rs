//! A timestamp that is the true time scaled by a power of 1,000. The runtime and the kubelet each get one finding,
//! however many fields and pods they spoil.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::Layer,
    observation::ProbeGroup,
    subject::About,
    world::{World, coverage::Need, units::WrongUnit},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "The kubelet and the runtime disagree on a timestamp's unit",
    opens_when: "a CRI or cache timestamp is the true time scaled by a power of 1,000",
    quiet_on: "unset times, replayed events, clock steps",
    closes: Closes::When("the kubelet stops, the runtime is replaced, or the times are right again"),
    needs: &[],
    also_uses: &[Need::KERNEL, Need::RUNTIME, Need::Probes(ProbeGroup::Cache), Need::Probes(ProbeGroup::CriEvents)],
    causes: &[RUNTIME, KUBELET],
    explained_by: &[],
    check: Check::Node(&[NodePart::Runtime, NodePart::Pleg], |world, part| check(world, part.layer())),
};

const RUNTIME: Cause = Cause::new("runtime_sends_wrong_unit", "the runtime does not send nanoseconds");
const KUBELET: Cause = Cause::new("kubelet_reads_wrong_unit", "the kubelet reads another unit than it was sent");

fn check(world: &World, culprit: Layer) -> Status<'_> {
    match world.units.of(culprit).next() {
        Some(first) => Status::Faulty(Fault {
            revision: world.units.revisions.get(&culprit).copied().unwrap_or_default(),
            ..Fault::since(first.claim.truth, move || report(world, culprit, first))
        }),
        None if !world.coverage.is_up(culprit.source()) && culprit == Layer::Cache => {
            Status::fine("the kubelet stopped")
        }
        None if !world.coverage.is_up(culprit.source()) => Status::fine("the runtime was replaced"),
        None => Status::fine("timestamps are in the right unit again"),
    }
}

fn report(world: &World, culprit: Layer, fault: &WrongUnit) -> Report {
    let all: Vec<_> = world.units.of(culprit).collect();
    let WrongUnit { claim, sent_in, read_as, .. } = fault;
    let result = read_as.map(|unit| claim.sent.read_as(unit).to_string());
    let reading = match (read_as, &result) {
        (Some(read_as), _) if read_as == sent_in => {
            format!(", and only this kubelet's reading it as {read_as} hides that")
        }
        (Some(read_as), Some(result)) => format!(" and the kubelet read {read_as}, which gives {result}"),
        _ => ", where CRI asks for nanoseconds".to_owned(),
    };
    let (cause, at_fault, next_step) = if culprit == Layer::Runtime {
        (
            RUNTIME,
            "runtime",
            "Upgrade the container runtime (CRI-O sent seconds before 1.29.9, 1.30.6 and 1.31.1). Until then keep the \
             EventedPLEG feature gate off: with it on, the kubelet orders statuses by the runtime's timestamps.",
        )
    } else {
        (
            KUBELET,
            "kubelet",
            "Turn the EventedPLEG feature gate off, or upgrade the kubelet to 1.32 or later. Until then, a restart of \
             the runtime can freeze the status of every pod on this node.",
        )
    };
    Report {
        layer: culprit,
        about: About::default(),
        cause,
        summary: format!("the {at_fault} is at fault: the runtime sent {sent_in} in {}{reading}", claim.field),
        evidence: json!({
            "at_fault": at_fault,
            "field": claim.field,
            "all_fields": (all.len() > 1).then(|| all.iter().map(|fault| format!("{} ({})", fault.claim.field, fault.sent_in)).collect::<Vec<_>>()),
            // As text: JSON readers round integers of this size.
            "raw_value": claim.sent.0.to_string(),
            "sent_as": sent_in,
            "read_as": read_as,
            "true_time": world.date(claim.truth),
            "resulting_time": result,
            "first_seen_on_pod": fault.pod,
        }),
        next_step: next_step.to_owned(),
    }
}
