//! Two live copies of one container of one pod. The finding is on the younger copy.
//!
//! A restart begins after the old process has ended, and a replacement pod has another UID, so neither gets here. The
//! versions of a static pod differ in UID too, but the kubelet promises to run only one of them.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{ContainerId, Layer},
    observation::Presence,
    time::{Elapsed, Instant},
    world::obstacle::Obstacle,
    world::{World, container::Container, coverage::Need},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "Two copies of one container are running",
    opens_when: "two copies of one container of one pod live for 2 s, or those of two versions of a static pod for `--stale-after`",
    quiet_on: "a restart; a new pod of the same name",
    closes: Closes::When("one ends"),
    needs: &[Need::KERNEL, Need::RUNTIME],
    also_uses: &[],
    causes: &[stale::SHIM_DIED, OLD_VERSION],
    // The kubelet replaces a container that the runtime wrongly calls dead.
    explained_by: &[Link { kind: Kind::StaleRuntime, applies: |effect, cause| cause.shares_pod_with(effect) }],
    check: Check::Container(check),
};

const OLD_VERSION: Cause =
    Cause::new("old_static_pod", "a kubelet has started a static pod, and left its old version running");

/// Lets an exit that is on its way arrive.
const OVERLAP: Duration = Duration::from_secs(2);

fn seniority(container: &Container) -> Option<(Instant, ContainerId)> {
    Some((container.life.start.filter(|_| container.life.is_running())?.instant(), container.id))
}

fn check<'a>(world: &'a World, younger: &'a Container) -> Status<'a> {
    let pair = seniority(younger).and_then(|own| {
        let of_other_versions = world.other_versions(&younger.pod).flat_map(|uid| world.containers_of(uid));
        let copies = of_other_versions.filter(|other| other.name().is_some() && other.role == younger.role);
        let elders =
            world.namesakes(younger).chain(copies).filter(|other| seniority(other).is_some_and(|other| other < own));
        Some((own.0, elders.min_by_key(|elder| seniority(elder))?))
    });
    let Some((started, elder)) = pair else { return Status::fine("only one copy is left") };
    if [elder, younger].iter().any(|copy| copy.life.presence == Some(Presence::Unidentified)) {
        return Status::Unknown;
    }
    let confirmation = Confirmation {
        not_before: elder.changed.max(younger.changed),
        answers: vec![elder.kernel_query(), younger.kernel_query()],
        ..Confirmation::at(started + if elder.pod == younger.pod { OVERLAP } else { world.stale_after })
    };
    Status::Suspect(Fault::since(started, move || report(world, elder, younger, started)), confirmation)
}

fn report(world: &World, elder: &Container, younger: &Container, since: Instant) -> Report {
    let about = world.about(younger);
    let copies = [elder, younger].map(|copy| {
        json!({
            "container_id": copy.id,
            "pid": copy.life.pid,
            "started_at": copy.life.start.and_then(|start| start.exact()).map(|at| world.date(at)),
            "api_state": copy.api.current(),
        })
    });
    let overlap = Elapsed(world.now - since);
    let old_version = (elder.pod != younger.pod).then(|| Obstacle {
        cause: OLD_VERSION,
        what: "the older is of the static pod as it was before its manifest changed".to_owned(),
        next_step: format!(
            "A restarted kubelet removes old pods only once it has reached the API server. Until then, stop the older \
             copy with `crictl stop {}`.",
            elder.id.short()
        ),
    });
    let report = Report {
        layer: Layer::Kernel,
        cause: Cause::UNKNOWN,
        summary: format!("two copies of {} have been running side by side for over {overlap}", about.text()),
        about,
        evidence: json!({ "copies": copies }),
        next_step: format!(
            "Both copies share the pod's volumes and ports. Stop the one that the pod's status does not show with \
             `crictl stop` (they are {} and {}) before deleting the pod, which would crash a 1.29 or 1.30 kubelet. \
             A kubelet can do this under the Evented PLEG, most often up to 1.31.",
            elder.id.short(),
            younger.id.short(),
        ),
    };
    report.held_up_by(old_version.or_else(|| stale::orphaned(world, elder)))
}
