//! The runtime's state contradicts the kernel's.

use serde_json::json;

use super::{runtime_call_stuck::is_whole_runtime, stale, *};
use crate::{
    cause::Severity,
    names::Layer,
    observation::Part,
    query::Query,
    time::Instant,
    world::obstacle::{self, Obstacle},
    world::{
        World,
        container::{Container, Reply},
        coverage::Need,
        truth::Truth,
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "The runtime is wrong about whether a container runs",
    opens_when: "the runtime's state contradicts the kernel's, and is overdue",
    quiet_on: "a process that is still exiting, unless it waits for the shim; an init that has moved to another \
               cgroup; a runtime handler that hides its processes; a runtime that is slow, and answers",
    closes: Closes::When("it catches up"),
    needs: &[Need::KERNEL, Need::RUNTIME],
    also_uses: &[],
    causes: obstacle::causes![stale::SHIM_DIED, MAIN_THREAD_GONE],
    // A pod's containers share a shim.
    explained_by: &[
        Link { kind: Kind::DaemonDown, applies: |_, cause| daemon_down::is_of_runtime(cause) },
        node_starved::SLOWS_THE_RUNTIME,
        Link { kind: Kind::StaleRuntime, applies: |effect, cause| cause.shares_pod_with(effect) },
        Link {
            kind: Kind::RuntimeCallStuck,
            applies: |effect, cause| {
                (cause.shares_pod_with(effect) && !runtime_call_stuck::is_stop_of(cause, effect))
                    || is_whole_runtime(cause)
            },
        },
    ],
    check: Check::Container(check),
};

fn check<'a>(world: &'a World, container: &'a Container) -> Status<'a> {
    let (truth, behind_since) = match stale::behind(world, container, Layer::Runtime) {
        Ok(behind) => behind,
        Err(status) => return status,
    };
    // A call that times out is evidence. An error is evidence of nothing.
    if container.runtime_reply == Some(Reply::Failed) {
        return Status::Unknown;
    }
    // While the kubelet's calls are answered one after another, the agent has only been less patient.
    let is_slow =
        container.runtime_reply == Some(Reply::TimedOut) && world.now < world.relists.slow_answers.going_until();
    if is_slow && world.inspection(Some(container.id), behind_since).and_then(Obstacle::of).is_none() {
        return Status::UnknownUntil(world.relists.slow_answers.going_until());
    }
    let since = behind_since.max(container.life.slow_exit_finished.unwrap_or_default());
    let fault = Fault::since(since, move || report(world, container, truth, since));
    let (fault, confirmation) = stale::suspect(world, container, fault, container.runtime_query());
    Status::Suspect(fault, Confirmation { evidence: vec![Query::Inspect(Some(container.id))], ..confirmation })
}

fn report(world: &World, container: &Container, truth: Truth, since: Instant) -> Report {
    let claim = match container.runtime_reply {
        Some(Reply::TimedOut) => "the runtime does not answer for it".to_owned(),
        _ => format!("the runtime {}", stale::says(container, Layer::Runtime)),
    };
    let seen = world.inspection(Some(container.id), since);
    let mut report = stale::report(world, container, truth, Layer::Runtime, &claim);
    report.evidence["threads"] = json!(seen.map(|seen| seen.evidence()));
    let advice = if seen.is_some_and(|seen| !seen.has(Part::Shim)) {
        "It has no shim or conmon left: that has died, or the runtime has missed its report. Restarting the runtime \
         makes it look for itself."
    } else {
        "Look at the process that should report on the container, its shim or conmon: it is probably stopped or blocked."
    };
    report.next_step = format!(
        "The kubelet is not at fault, and restarting it will not help. {advice} Confirm with `crictl inspect {}`.",
        container.id.short()
    );
    let misjudged = || seen.filter(|_| matches!(truth, Truth::Running(_))).and_then(obstacle::main_thread_gone);
    report.held_up_by(stale::orphaned(world, container).or_else(|| seen.and_then(Obstacle::of)).or_else(misjudged))
}
