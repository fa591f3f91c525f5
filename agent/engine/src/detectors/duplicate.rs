//! `duplicate_container`: two live copies of one container of one pod. The finding is on the younger copy.
//!
//! A restart begins after the old process has ended, and a replacement pod has another UID, so neither gets here.

use std::time::Duration;

use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    ledger::{Report, Subject},
    names::{ContainerId, Layer},
    observation::Presence,
    output::Query,
    time::{Instant, Span},
    world::{World, container::Container},
};

/// Lets an exit that is on its way arrive.
const OVERLAP: Duration = Duration::from_secs(2);

fn seniority(container: &Container) -> Option<(Instant, ContainerId)> {
    Some((container.life.start.filter(|_| container.life.is_running())?.instant(), container.id))
}

pub fn review(world: &mut World, id: ContainerId, cx: &mut Context) {
    let subject = Subject::Container(id);
    let Some(younger) = world.containers.get(&id) else { return };
    let pair = seniority(younger).and_then(|own| {
        let (_, elder) = world.namesakes(younger).filter_map(seniority).filter(|other| *other < own).min()?;
        Some((own.0, elder))
    });
    let Some((started, elder)) = pair else {
        return cx.close(Kind::DuplicateContainer, &subject, "only one copy is left");
    };
    if cx.ledger.is_open(Kind::DuplicateContainer, &subject) || !cx.reached(started + OVERLAP) {
        return;
    }
    let confirmed = [elder, id].map(|copy| {
        world.containers.get_mut(&copy).is_some_and(|container| {
            container.kernel_check.is_fresh(
                started + OVERLAP,
                || Query::Kernel { id: copy, pod: container.pod.clone() },
                cx,
            ) && matches!(container.life.presence, Some(Presence::Alive(_)))
        })
    });
    if let ([true, true], Some(elder), Some(younger)) =
        (confirmed, world.containers.get(&elder), world.containers.get(&id))
    {
        cx.report(Kind::DuplicateContainer, subject, report(world, elder, younger, cx.now - started, cx));
    }
}

fn report(world: &World, elder: &Container, younger: &Container, overlap: Duration, cx: &Context) -> Report {
    let about = world.about(younger);
    let copies = [elder, younger].map(|copy| {
        json!({
            "container_id": copy.id,
            "pid": copy.life.pid,
            "started_at": copy.life.start.and_then(|start| start.exact()).map(|at| cx.date(at)),
            "api_state": copy.api.state,
        })
    });
    Report {
        layer: Layer::Kernel,
        summary: format!("two copies of {} have been running side by side for over {}", about.text(), Span(overlap)),
        about,
        evidence: json!({ "copies": copies }),
        next_step: format!(
            "Both copies share the pod's volumes and ports. Stop the one that the pod's status does not show with \
             `crictl stop` (they are {} and {}) before deleting the pod, which would crash a 1.29 or 1.30 kubelet. \
             Kubelets up to 1.31 can do this under the Evented PLEG.",
            elder.id.short(),
            younger.id.short(),
        ),
    }
}
