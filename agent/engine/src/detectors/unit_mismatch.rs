//! `unit_mismatch`: a timestamp that is the true time scaled by a power of 1,000.
//!
//! CRI counts in nanoseconds. A runtime that sends anything else is at fault, and so is a kubelet that reads
//! anything else than it was sent. Each of the two gets one finding, however many fields and pods it spoils.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    ledger::{About, Report, Subject},
    names::{Layer, vocabulary},
    observation::CacheWrite,
    scale,
    time::{CriTime, Instant, Unit},
};

vocabulary! {
    Field {
        EventCreatedAt = "ContainerEventResponse.created_at",
        SandboxTimestamp = "PodSandboxStatusResponse.timestamp",
        SandboxCreatedAt = "PodSandboxStatus.created_at",
        CreatedAt = "ContainerStatus.created_at",
        StartedAt = "ContainerStatus.started_at",
        FinishedAt = "ContainerStatus.finished_at",
    }
}

/// A value from the runtime, and the instant that it stands for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Claim {
    pub field: Field,
    pub sent: CriTime,
    pub truth: Instant,
}

#[derive(Serialize, Deserialize)]
struct Fault {
    claim: Claim,
    sent_in: Unit,
    /// Unknown until a kubelet is seen to use the field.
    read_as: Option<Unit>,
    pod: Option<String>,
    last_seen: Instant,
}

/// Keyed by the layer at fault: `Runtime`, or `Cache` for the kubelet.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UnitMismatch {
    #[serde(with = "crate::pairs")]
    faults: BTreeMap<(Layer, Field), Fault>,
}

impl UnitMismatch {
    pub fn judge(&mut self, claim: Claim, about: impl Fn() -> About, cx: &mut Context) {
        let status_field = matches!(claim.field, Field::CreatedAt | Field::StartedAt | Field::FinishedAt);
        self.judge_reading(claim, status_field.then_some(Unit::Nanoseconds), about, cx);
    }

    /// The write's time shows how the kubelet read the runtime's value.
    pub fn cache_written(&mut self, write: &CacheWrite, at: Instant, about: impl Fn() -> About, cx: &mut Context) {
        let reading = match write.event_time {
            Some(sent) => scale::unit_read(sent, write.time).map(|unit| (Field::EventCreatedAt, sent, unit)),
            // A relist's write carries the kubelet's own clock, or the sandbox status's timestamp if there is one.
            None => {
                scale::misreading(write.time, cx.clock.at(at)).map(|(sent, unit)| (Field::SandboxTimestamp, sent, unit))
            }
        };
        if let Some((field, sent, read_as)) = reading {
            self.judge_reading(Claim { field, sent, truth: at }, Some(read_as), about, cx);
        }
    }

    /// The program at that layer was replaced, perhaps by a fixed one.
    pub fn reset(&mut self, culprit: Layer, because: &str, cx: &mut Context) {
        self.faults.retain(|(layer, _), _| *layer != culprit);
        cx.close(Kind::UnitMismatch, &Subject::Node(culprit), because);
    }

    fn judge_reading(&mut self, claim: Claim, read_as: Option<Unit>, about: impl Fn() -> About, cx: &mut Context) {
        let Some(sent_in) = scale::unit_of(claim.sent, cx.clock.at(claim.truth)) else { return };
        let runtime_wrong = Some(sent_in != Unit::Nanoseconds);
        let kubelet_wrong = read_as.map(|read_as| read_as != Unit::Nanoseconds && read_as != sent_in);
        for (culprit, wrong) in [(Layer::Runtime, runtime_wrong), (Layer::Cache, kubelet_wrong)] {
            let key = (culprit, claim.field);
            let known = self.faults.get_mut(&key);
            match (wrong, known) {
                (Some(true), Some(known))
                    if known.sent_in == sent_in && (read_as.is_none() || known.read_as == read_as) =>
                {
                    known.last_seen = cx.now;
                    continue;
                }
                (Some(true), _) => {
                    let pod = about().pod.map(|pod| pod.to_string());
                    self.faults.insert(key, Fault { claim, sent_in, read_as, pod, last_seen: cx.now });
                }
                // One right value among wrong ones is no cure.
                (Some(false), Some(known)) if cx.now - known.last_seen >= cx.stale_after => {
                    _ = self.faults.remove(&key)
                }
                _ => continue,
            }
            self.publish(culprit, cx);
        }
    }

    fn publish(&self, culprit: Layer, cx: &mut Context) {
        let faults: Vec<_> =
            self.faults.iter().filter(|((layer, _), _)| *layer == culprit).map(|(_, fault)| fault).collect();
        match faults.first() {
            Some(first) => cx.report(Kind::UnitMismatch, Subject::Node(culprit), report(culprit, first, &faults, cx)),
            None => cx.close(Kind::UnitMismatch, &Subject::Node(culprit), "timestamps are in the right unit again"),
        }
    }
}

fn report(culprit: Layer, fault: &Fault, all: &[&Fault], cx: &Context) -> Report {
    let Fault { claim, sent_in, read_as, .. } = fault;
    let result = read_as.map(|unit| claim.sent.read_as(unit).to_string());
    let reading = match (read_as, &result) {
        (Some(read_as), _) if read_as == sent_in => {
            format!(", and only this kubelet's reading it as {read_as} hides that")
        }
        (Some(read_as), Some(result)) => format!(" and the kubelet read {read_as}, which gives {result}"),
        _ => ", where CRI asks for nanoseconds".to_owned(),
    };
    let (at_fault, next_step) = if culprit == Layer::Runtime {
        (
            "runtime",
            "Upgrade the container runtime (CRI-O sent seconds before 1.29.9, 1.30.6 and 1.31.1). Until then keep the \
             EventedPLEG feature gate off: with it on, the kubelet orders statuses by the runtime's timestamps.",
        )
    } else {
        (
            "kubelet",
            "Turn the EventedPLEG feature gate off, or upgrade the kubelet to 1.32 or later. Until then, a restart of \
             the runtime can freeze the status of every pod on this node.",
        )
    };
    Report {
        layer: culprit,
        about: About::default(),
        summary: format!("the {at_fault} is at fault: the runtime sent {sent_in} in {}{reading}", claim.field),
        evidence: json!({
            "at_fault": at_fault,
            "field": claim.field,
            "all_fields": (all.len() > 1).then(|| all.iter().map(|fault| format!("{} ({})", fault.claim.field, fault.sent_in)).collect::<Vec<_>>()),
            // As text: JSON readers round integers of this size.
            "raw_value": claim.sent.0.to_string(),
            "sent_as": sent_in,
            "read_as": read_as,
            "true_time": cx.date(claim.truth),
            "resulting_time": result,
            "first_seen_on_pod": fault.pod,
        }),
        next_step: next_step.to_owned(),
    }
}
