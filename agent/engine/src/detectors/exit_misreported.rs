//! Kubernetes gives another end than the kernel saw, or says nothing of an OOM kill.
//!
//! Only an exit that a tracepoint saw is compared, so a failed start, which has none, never gets here.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, Source},
    observation::State,
    time::Instant,
    world::{
        World,
        container::Container,
        coverage::Need,
        exits::{Exit, SETTLING},
        life::Moment,
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "Kubernetes misreports how a process ended",
    opens_when: "the API's exit code or reason contradicts the kernel's, or a child's OOM kill goes unreported",
    quiet_on: "failed starts; pods that are being deleted; a failure shown as 255 `Unknown` or `OOMKilled`, or by CRI-O as 255 or \
               -1; an OOM kill at the limit of a cgroup inside the container",
    closes: Closes::AfterNotice,
    needs: &[Need::KERNEL, Need::API],
    also_uses: &[],
    causes: &[CHILD_OOM, WRONG_CODE, MISSED_OOM, FALSE_OOM],
    explained_by: &[],
    check: Check::Container(check),
};

const CHILD_OOM: Cause = Cause::new("child_oom_killed", "the OOM killer took a process other than init");
const WRONG_CODE: Cause = Cause::new("wrong_exit_code", "Kubernetes made an exit code up");
const MISSED_OOM: Cause = Cause::new("oom_kill_missed", "the runtime missed an OOM kill");
const FALSE_OOM: Cause = Cause::new("no_oom_kill", "the runtime reports an OOM kill that did not happen");

/// A container that follows its child within this time has its OOM kill reported in the usual way.
const SURVIVAL: Duration = Duration::from_secs(5);

struct Discrepancy {
    cause: Cause,
    happened: Instant,
    /// When it could first be seen, and when it is certain.
    shown: Instant,
    due: Instant,
    what: String,
    next_step: &'static str,
}

fn check<'a>(world: &'a World, container: &'a Container) -> Status<'a> {
    let is_judged = container.name().is_some() && !world.is_sandboxed(&container.pod);
    let found = is_judged.then(|| unreported_oom(container).or_else(|| wrong_end(world, container))).flatten();
    let Some(found) = found else { return Status::fine("Kubernetes agrees with the kernel") };
    let confirmation = Confirmation::at(found.due);
    Status::Suspect(Fault::since(found.shown, move || report(world, container, &found)), confirmation)
}

fn unreported_oom(container: &Container) -> Option<Discrepancy> {
    let shown_running = container.life.is_running() && container.api.current() == Some(State::Running);
    let kill = container.life.child_oom.as_ref().filter(|kill| shown_running && kill.inner_cgroup().is_none())?;
    Some(Discrepancy {
        cause: CHILD_OOM,
        happened: kill.at,
        shown: kill.at,
        due: kill.at + SURVIVAL,
        what: format!(
            "lost its process {} to the OOM killer{}, and Kubernetes shows it running as if nothing had happened",
            kill.victim,
            kill.limit_text()
        ),
        next_step: "The container may be running without a process that it needs. Raise its memory limit, or make its \
                    main process exit when a child is killed.",
    })
}

fn wrong_end(world: &World, container: &Container) -> Option<Discrepancy> {
    let life = &container.life;
    let reported = container.reported_end.as_ref().filter(|end| !end.is_by_restart_rule())?;
    // A pod that is being deleted often loses its containers before its last status, and nobody acts on that status.
    world.pods.get(&container.pod).filter(|pod| pod.is_served())?;
    let (death, ended) = (Exit::of(life)?, life.end?.instant());
    let mut kills = life.init_oom.iter().chain(&life.child_oom);
    let created = life.created.and_then(Moment::exact);
    let watched_all_its_life = created.is_some_and(|at| world.coverage.has_watched_since(Source::Kernel, at));
    let true_code = death.status.exit_code();
    // "It failed, and nobody knows how" misleads nobody about a container that did fail.
    let admits_ignorance = reported.admits_ignorance(world.runtime.as_deref()) && true_code != 0;
    let (cause, next_step) = if reported.exit_code != true_code && !admits_ignorance {
        let step = "Trust the kernel's exit code: Kubernetes makes one up when it loses a container, as after an eviction \
                    or a restart of the runtime. Jobs and alerts may have acted on the wrong one.";
        (WRONG_CODE, step)
    } else if !reported.is_oom_kill() && kills.any(|kill| kill.inner_cgroup().is_none()) {
        let step = "Memory ran out, and the runtime missed it. Raise the container's limit, or if it was within that, \
                    find what exhausted the pod's or the node's memory.";
        (MISSED_OOM, step)
    } else if reported.is_oom_kill() && kills.next().is_none() && watched_all_its_life {
        let step = "The OOM killer took nothing from this container, so raising its limit will not help. Look at its \
                    neighbours in the pod.";
        (FALSE_OOM, step)
    } else {
        return None;
    };
    let what = format!("{death}, but Kubernetes reports exit code {} ({})", reported.exit_code, reported.reason);
    let shown = ended.max(container.api.since);
    Some(Discrepancy { cause, happened: ended, shown, due: ended + SETTLING, what, next_step })
}

fn report(world: &World, container: &Container, found: &Discrepancy) -> Report {
    let about = world.about(container);
    let life = &container.life;
    Report {
        layer: Layer::Api,
        cause: found.cause,
        summary: format!("{} {}", about.text(), found.what),
        about,
        evidence: json!({
            "happened_at": world.date(found.happened),
            "kernel_cause": Exit::of(life).map(|death| death.to_string()),
            "kernel_exit_code": life.exit.map(|exit| exit.exit_code()),
            "oom_killed_init": life.init_oom.is_some(),
            "oom_victim": life.child_oom.as_ref().map(|kill| kill.victim.to_string()),
            "reported_exit_code": container.reported_end.as_ref().map(|end| end.exit_code),
            "reported_reason": container.reported_end.as_ref().map(|end| &end.reason),
        }),
        next_step: found.next_step.to_owned(),
    }
}
