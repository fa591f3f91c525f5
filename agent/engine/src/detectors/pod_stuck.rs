//! A pod's start or stop makes no progress, and nothing that its owner is shown says how to mend it.
//!
//! A call that hangs is `runtime_call_stuck`'s to report, and a worker that waits for the PLEG is `relist_stalled`'s.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid},
    observation::{Focus, Goroutine, Inspection, Method, ProbeGroup, Process},
    query::Query,
    time::{Elapsed, Instant},
    world::obstacle::{self, Obstacle},
    world::{
        World,
        calls::Attempts,
        coverage::Need,
        pod::Pod,
        stage::Stage,
        wait::{CALL_REFUSED, CGROUP_BUSY, CGROUP_MANAGER, CSI_DRIVER, NETWORK_FAILS, Overdue, POST_START, Wait},
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "A pod's start or stop makes no progress",
    opens_when: "a start or stop has hung or kept failing in one stage for `--stale-after` beyond what the pod allows, or \
                 an exec probe is that far past its timeout",
    quiet_on: "a missing ConfigMap or Secret, a back-off, a pull, a running init container, a finalizer, a stop within \
               its grace period",
    closes: Closes::When("the pod moves on"),
    needs: &[Need::Probes(ProbeGroup::Calls), Need::Probes(ProbeGroup::Syncs)],
    also_uses: &[Need::Probes(ProbeGroup::Stacks)],
    causes: obstacle::causes![
        NETWORK_FAILS,
        CALL_REFUSED,
        POST_START,
        EXEC_OVERDUE,
        CGROUP_MANAGER,
        CGROUP_BUSY,
        CSI_DRIVER
    ],
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        Link { kind: Kind::StaleRuntime, applies: |effect, cause| cause.shares_pod_with(effect) },
        Link { kind: Kind::RuntimeCallStuck, applies: |effect, cause| cause.shares_pod_with(effect) },
        Link { kind: Kind::RelistStalled, applies: |_, _| true },
        Link { kind: Kind::KubeletStuck, applies: |_, _| true },
    ],
    check: Check::Pod(check),
};

const EXEC_OVERDUE: Cause = Cause::new("exec_overdue", "an exec probe's call has outlasted its own timeout")
    .mended_by("end the process that the probe left behind, and have the probe redirect its children's output");

#[derive(Clone, Copy)]
enum Trouble<'a> {
    /// The open span is overdue.
    Wait,
    Exec(&'a Attempts),
}

fn check<'a>(world: &'a World, uid: &'a PodUid, pod: &'a Pod) -> Status<'a> {
    let (progress, calls) = (&pod.progress, world.calls_for(uid));
    let is_slow = |attempts: &Attempts| {
        attempts.failures > 0 || (attempts.current.is_some() && world.now - attempts.first > world.slack())
    };
    let is_waiting = calls.iter().any(|(key, attempts)| key.0 != Method::ExecSync && is_slow(attempts));
    if is_waiting || world.containers_of(uid).any(|container| container.runtime.behind_since.is_some()) {
        return Status::Unknown;
    }
    let execs = calls.iter().filter(|(key, _)| key.0 == Method::ExecSync);
    let timeouts = execs.filter_map(|(_, attempts)| Some((attempts.first + attempts.timeout()?, *attempts)));
    let exec = timeouts.min_by_key(|(at, _)| *at);
    // A probe that is slow, and still within its timeout, is no trouble.
    let next_timeout = exec.map_or(Instant::NEVER, |(timeout, _)| timeout);
    let exec = exec.filter(|(timeout, _)| *timeout <= world.now);

    let position = world.position(uid, pod);
    let description = &position.description;
    // Attaching a disk rightly takes minutes, and waiting for a dead mount never does.
    let is_on_dead_mount = position.stage == Stage::Volumes
        && world.worker_stack(uid).is_some()
        && world.pod_inspection(uid, progress.stage_since).is_some_and(Inspection::has_dead_mount);
    let is_stuck = description.overdue == Overdue::Stuck || is_on_dead_mount;
    let (trouble, since, is_by_stack) = match (&position.wait, &progress.refusals, exec) {
        (Wait::Refused { .. }, Some(run), _) if is_stuck => (Trouble::Wait, run.first, false),
        (Wait::Refused { .. }, ..) if description.is_a_guess => return Status::Unknown,
        (.., Some((_, attempts))) if attempts.current.is_none() => return Status::Unknown,
        (.., Some((timeout, attempts))) => (Trouble::Exec(attempts), timeout, false),
        (Wait::CgroupRemoval { .. }, ..) if description.cause == CGROUP_BUSY => {
            (Trouble::Wait, progress.stage_since, false)
        }
        // The stage may be older than the sync that its worker is in.
        _ if is_stuck && (world.worker_stack(uid).is_some() || pod.syncing) => {
            (Trouble::Wait, progress.stage_since.max(pod.read_at.unwrap_or_default()) + description.allowed, true)
        }
        // A new kubelet takes a while to get as far as the old one did.
        _ if is_stuck
            || position.stage == Stage::Unknown
            // The kubelet gives a driver's call up, and rests before it makes it again.
            || (position.stage == progress.stage && world.look(&Focus::Drivers(uid.clone()), progress.stage_since).is_some())
            || (pod.syncing && !position.stage.is_rest())
            || ((position.stage == Stage::Running || matches!(position.wait, Wait::Cleanup(_)))
                && pod.worker_is_unheard()) =>
        {
            return Status::UnknownUntil(next_timeout);
        }
        _ => return Status::Fine { because: "the pod has moved on", until: next_timeout },
    };
    if since > world.now {
        return Status::Fine { because: "the pod has moved on", until: since.min(next_timeout) };
    }
    let has_stacks = is_by_stack && world.coverage.has(Need::Probes(ProbeGroup::Stacks));
    let answers = has_stacks.then(|| Query::Stack(Goroutine::Worker(uid.clone()))).into_iter().collect();
    let evidence = vec![Query::InspectPod(uid.clone())];
    // One look can catch a short sync whose beginning has not been heard of, or the short step that follows a long one.
    let seen_from = progress.worker.busy_since.filter(|_| is_by_stack).map(|seen| seen.max(progress.worker.moved_on));
    let not_before = seen_from.map_or(since, |seen| seen.max(progress.sync_ended) + world.slack());
    let fault = Fault {
        revision: position.stage as u64,
        ..Fault::since(since, move || report(world, uid, pod, trouble, since))
    };
    Status::Suspect(fault, Confirmation { due: since + world.stale_after, not_before, answers, evidence })
}

fn report(world: &World, uid: &PodUid, pod: &Pod, trouble: Trouble<'_>, since: Instant) -> Report {
    let (about, position) = (world.about_pod(uid), world.position(uid, pod));
    let (stage, description) = (position.stage, &position.description);
    let seen = world.pod_inspection(uid, since);
    let holders = seen.map_or(&[][..], |seen| &seen.exec_holders);
    let held_by = if holders.is_empty() { String::new() } else { format!(". {}", held_open_by(holders)) };
    let (age, what) =
        (Elapsed(world.now - since + description.allowed), description.what.as_deref().unwrap_or_default());
    let summary = format!("{} has been in its {stage} stage for over {age}, waiting for {what}", about.text());
    let runs = || world.containers_of(uid).any(|known| known.name().is_some() && known.life.is_running());
    let cgroup = seen.and_then(|seen| seen.pod_cgroup.as_ref());
    let (cause, summary, next_step) = match (trouble, &position.wait) {
        (Trouble::Exec(_), _) => (
            EXEC_OVERDUE,
            format!(
                "an exec probe of {} is over {} past its own timeout, so its result is stale{held_by}",
                about.text(),
                Elapsed(world.now - since)
            ),
            format!(
                "The runtime waits for every process that holds the probe's output open. {}. Have the probe redirect its \
                 children's output.",
                how_to_end(holders, "what the probe has left behind")
            ),
        ),
        (_, Wait::PostStart { sleep: None, .. }) => (
            POST_START,
            summary + &held_by,
            format!("{} {}.", description.advice, how_to_end(holders, "the hook's process")),
        ),
        (_, Wait::Refused { method: Method::StopContainer, .. }) if runs() => {
            (description.cause, summary + ". Its process is still running", description.advice.clone())
        }
        // On cgroup v1 it may be left only in a hierarchy that the agent does not follow. systemd writes `_` for `-`.
        (_, Wait::CgroupRemoval { .. }) if description.cause == CGROUP_BUSY => (
            CGROUP_BUSY,
            format!("{summary}: {}", cgroup.cloned().unwrap_or_else(|| format!("pod{uid}"))),
            format!(
                "`find /sys/fs/cgroup -type d -path '*pod{}*'` on the node shows what is left. {}",
                uid.to_string().replace(|c: char| !c.is_ascii_alphanumeric(), "?"),
                description.advice
            ),
        ),
        _ => (description.cause, summary, description.advice.clone()),
    };
    let exec = if let Trouble::Exec(attempts) = trouble { attempts.grace } else { None };
    let refusals =
        pod.progress.refusals.as_ref().filter(|_| exec.is_none() && matches!(position.wait, Wait::Refused { .. }));
    let evidence = json!({
        "stage": stage,
        "since": world.date(since),
        "call": refusals.map(|run| run.method).or(exec.map(|_| Method::ExecSync)),
        "failures": refusals.map(|run| run.count),
        "error": refusals.and_then(|run| run.error.as_ref()),
        "timeout_seconds": exec.map(|timeout| timeout.as_secs()),
        "stack": world.worker_stack(uid).map(|stack| stack.evidence()),
        "threads": seen.map(|seen| seen.evidence()),
    });
    let obstacle = seen.and_then(|seen| match refusals {
        Some(_) => position.obstacle(seen),
        None if [EXEC_OVERDUE, POST_START].contains(&cause) && !holders.is_empty() => Obstacle::of_its_own(seen),
        None => Obstacle::in_stage(seen, stage),
    });
    Report { layer: Layer::Cache, about, cause, summary, evidence, next_step }.held_up_by(obstacle)
}

fn held_open_by(holders: &[Process]) -> String {
    let names: Vec<_> = holders.iter().map(ToString::to_string).collect();
    format!("An exec's output is held open by {}", names.join(", "))
}

/// Someone's `kubectl exec` can be among the holders.
fn how_to_end(holders: &[Process], what: &str) -> String {
    match holders {
        [] => format!("To free the pod now, end {what}"),
        _ => format!(
            "To free the pod now, check that this is {what}, and run `{}` on the node",
            obstacle::kill_command(holders)
        ),
    }
}
