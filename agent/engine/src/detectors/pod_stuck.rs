//! A pod's start or stop makes no progress, and nothing that its owner is shown says how to mend it.
//!
//! A call that hangs is `runtime_call_stuck`'s to report, and a worker that waits for the PLEG is `relist_stalled`'s.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid},
    observation::{Goroutine, Method, ProbeGroup, Process, Stack},
    query::Query,
    time::{Elapsed, Instant},
    world::obstacle::{self, Obstacle},
    world::{World, calls::Attempts, coverage::Need, pod::Pod, progress::Refusals, stage::Stage},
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
    causes: obstacle::causes![NETWORK_FAILS, CALL_REFUSED, POST_START, EXEC_OVERDUE, CGROUP_MANAGER],
    explained_by: &[
        Link { kind: Kind::StaleRuntime, applies: |effect, cause| cause.shares_pod_with(effect) },
        Link { kind: Kind::RuntimeCallStuck, applies: |effect, cause| cause.shares_pod_with(effect) },
        Link { kind: Kind::RelistStalled, applies: |_, _| true },
        Link { kind: Kind::KubeletStuck, applies: |_, _| true },
    ],
    check: Check::Pod(check),
};

const NETWORK_FAILS: Cause = Cause::new("network_plugin_fails", "a CNI plugin fails each time that it is called");
const CALL_REFUSED: Cause = Cause::new("call_refused", "the runtime refuses the same call again and again");
const POST_START: Cause = Cause::new("post_start_hook", "the pod's postStart hook has not returned");
const EXEC_OVERDUE: Cause = Cause::new("exec_overdue", "an exec probe's call has outlasted its own timeout");
const CGROUP_MANAGER: Cause =
    Cause::new("cgroup_manager", "the kubelet waits to make, change or remove a cgroup, usually for systemd");

const REFUSALS_THAT_ARE_A_RUN: u32 = 3;

/// A container that cannot be made is its owner's affair, and its status says why, unless the error has one of these.
const ERRORS_OF_THE_NODE: [&str; 4] = ["is reserved for", "no space left", "too many open files", "input/output error"];

#[derive(Clone, Copy)]
enum Trouble<'a> {
    Refused(&'a Refusals),
    Exec(&'a Attempts),
    Worker,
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
    let (trouble, since, mut answers) = match (&progress.refusals, exec) {
        (Some(run), _) if is_the_nodes(run) && run.count < REFUSALS_THAT_ARE_A_RUN => return Status::Unknown,
        (Some(run), _) if is_the_nodes(run) => (Trouble::Refused(run), run.first, Vec::new()),
        (_, Some((_, attempts))) if attempts.current.is_none() => return Status::Unknown,
        (_, Some((timeout, attempts))) => (Trouble::Exec(attempts), timeout, Vec::new()),
        _ if worker_is_stuck(world, uid, pod) => {
            // The stage may be older than the sync that its worker is in.
            let since = progress.stage_since.max(pod.read_at.unwrap_or_default());
            (Trouble::Worker, since, vec![Query::Stack(Goroutine::Worker(uid.clone()))])
        }
        // A new kubelet takes a while to get as far as the old one did.
        _ if progress.stage == Stage::Unknown
            || (pod.syncing && !progress.stage.is_rest())
            || (progress.stage == Stage::Running && pod.worker_is_unheard()) =>
        {
            return Status::UnknownUntil(next_timeout);
        }
        _ => return Status::Fine { because: "the pod has moved on", until: next_timeout },
    };
    answers.retain(|_| world.coverage.has(Need::Probes(ProbeGroup::Stacks)));
    let evidence = vec![Query::InspectPod(uid.clone())];
    // One look can catch a short sync whose beginning has not been heard of.
    let seen_from = progress.worker.busy_since.filter(|_| matches!(trouble, Trouble::Worker));
    let not_before = seen_from.map_or(since, |seen| seen.max(progress.sync_ended) + world.slack());
    let fault = Fault {
        revision: progress.stage as u64,
        ..Fault::since(since, move || report(world, uid, pod, trouble, since))
    };
    Status::Suspect(fault, Confirmation { due: since + world.stale_after, not_before, answers, evidence })
}

fn is_the_nodes(run: &Refusals) -> bool {
    let error = run.error.as_deref().unwrap_or_default();
    match run.method {
        Method::CreateContainer => ERRORS_OF_THE_NODE.iter().any(|words| error.contains(words)),
        method => method != Method::StartContainer,
    }
}

fn worker_is_stuck(world: &World, uid: &PodUid, pod: &Pod) -> bool {
    let Some(stack) = world.worker_stack(uid) else { return false };
    match pod.progress.stage {
        Stage::PostStart | Stage::Unmount | Stage::CgroupRemoval => true,
        // Attaching a disk rightly takes minutes.
        Stage::Volumes => world.pod_inspection(uid, pod.progress.stage_since).is_some_and(|seen| seen.has_dead_mount()),
        Stage::Unknown | Stage::Create => !stack.waits_for_pleg() && !stack.waits_for_runtime(),
        _ => false,
    }
}

fn report(world: &World, uid: &PodUid, pod: &Pod, trouble: Trouble<'_>, since: Instant) -> Report {
    let (about, position) = (world.about_pod(uid), world.position(uid, pod));
    let (stage, age) = (position.stage, Elapsed(world.now - since));
    let seen = world.pod_inspection(uid, since);
    let holders = seen.map_or(&[][..], |seen| &seen.exec_holders);
    let waiting_for = position.waiting_for.unwrap_or_default();
    let mut summary =
        format!("{} has been in its {stage} stage for over {age}, waiting for {waiting_for}", about.text());
    let (cause, next_step) = match trouble {
        Trouble::Refused(run) => {
            let mut running =
                world.containers_of(uid).filter(|known| known.name().is_some() && known.life.is_running());
            if run.method == Method::StopContainer && running.next().is_some() {
                summary.push_str(". Its process is still running");
            }
            let (cause, step) = advice_on(run);
            (cause, step.to_owned())
        }
        Trouble::Exec(_) => {
            let held_by = if holders.is_empty() { String::new() } else { format!(". {}", held_open_by(holders)) };
            summary = format!(
                "an exec probe of {} is over {age} past its own timeout, so its result is stale{held_by}",
                about.text()
            );
            let step = format!(
                "The runtime waits for every process that holds the probe's output open. {}. Have the probe redirect its \
                 children's output.",
                how_to_end(holders, "what the probe has left behind")
            );
            (EXEC_OVERDUE, step)
        }
        Trouble::Worker if stage == Stage::PostStart => {
            if !holders.is_empty() {
                summary = format!("{summary}. {}", held_open_by(holders));
            }
            let step = format!(
                "The hook is the pod's own, and has no timeout: have it return promptly. Until it does, the kubelet does \
                 nothing else for the pod. {}. A hook that fails ends its container, and runs again at the next start.",
                how_to_end(holders, "the hook's process")
            );
            (POST_START, step)
        }
        Trouble::Worker if world.worker_stack(uid).is_some_and(Stack::waits_for_cgroups) => (
            CGROUP_MANAGER,
            "With the systemd driver, the kubelet asks systemd for each cgroup. See whether it answers, with `time \
             systemctl list-jobs`, and whether PID 1 is busy, as with thousands of mounts. Restarting the kubelet will \
             not help."
                .to_owned(),
        ),
        Trouble::Worker => (
            Cause::UNKNOWN,
            "The stack shows where its worker is. The kubelet's log may say why: search it for the pod's UID."
                .to_owned(),
        ),
    };
    let refusals = if let Trouble::Refused(run) = trouble { Some(run) } else { None };
    let exec = if let Trouble::Exec(attempts) = trouble { attempts.grace } else { None };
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
    let obstacle = seen.and_then(|seen| Obstacle::in_stage(seen, stage)).filter(|_| refusals.is_none());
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

fn advice_on(run: &Refusals) -> (Cause, &'static str) {
    if run.error.as_deref().is_some_and(|error| error.contains("plugin type=") || error.contains("network")) {
        let step = "Mend what the CNI plugin's error names: look at its agent on this node, and at its pool of addresses. \
                    The kubelet tries again by itself.";
        return (NETWORK_FAILS, step);
    }
    let step = "Mend what the error names; the runtime's log has all of it. The kubelet tries again by itself. \
                Restarting the kubelet will not help.";
    (CALL_REFUSED, step)
}
