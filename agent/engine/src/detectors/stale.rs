//! What `stale_runtime`, `stale_cache` and `stale_api` share: of one container, only the first layer that is behind the
//! kernel is blamed, and its time starts once the layer before it knows.

use serde_json::json;

use super::{Confirmation, Fault, Report, Status};
use crate::{
    cause::Cause,
    names::Layer,
    observation::{Presence, State},
    query::Query,
    time::{Elapsed, Instant},
    world::obstacle::Obstacle,
    world::{
        World,
        container::{Container, Reply},
        exits::Exit,
        life::Moment,
        truth::Truth,
    },
};

/// The kernel's fact that `layer` is the first to contradict, and since when it does. Otherwise, the check's answer.
pub fn behind<'a>(world: &World, container: &Container, layer: Layer) -> Result<(Truth, Instant), Status<'a>> {
    let belief = container.belief(layer);
    let Some(truth) = world.truth(container) else {
        let hidden = Status::fine("its runtime handler hides its processes");
        return Err(if world.is_sandboxed(&container.pod) { hidden } else { Status::Unknown });
    };
    belief.current().ok_or(Status::Unknown)?;
    let since = belief.behind_since.ok_or(Status::fine("the layer caught up"))?;
    let mut earlier =
        Layer::ABOVE_KERNEL.into_iter().filter(|earlier| *earlier < layer).map(|each| container.belief(each));
    let is_first = earlier.all(|earlier| earlier.behind_since.is_none());
    // An init that has passed its exit but is no zombie yet has not ended, and only its shim can be at fault for that.
    let is_exiting = matches!(container.life.presence, Some(Presence::Alive(_))) && !matches!(truth, Truth::Running(_));
    let shim_holds_it = || world.inspection(Some(container.id), since).is_some_and(|seen| seen.shim_holds_init());
    let is_certain = container.life.presence != Some(Presence::Unidentified)
        && (!is_exiting || (layer == Layer::Runtime && shim_holds_it()));
    if is_first && is_certain { Ok((truth, since)) } else { Err(Status::Unknown) }
}

/// The kernel and one more source are asked again, past every event stream, before anyone is accused.
pub fn suspect<'a>(
    world: &World,
    container: &Container,
    fault: Fault<'a>,
    witness: Query,
) -> (Fault<'a>, Confirmation) {
    let confirmation = Confirmation {
        due: fault.since + world.stale_after,
        not_before: container.changed,
        answers: vec![container.kernel_query(), witness],
        evidence: Vec::new(),
    };
    (fault, confirmation)
}

pub const SHIM_DIED: Cause =
    Cause::new("shim_died", "the container's shim or conmon has died, and nothing reports on it");

/// A container whose shim has died is out of the runtime's reach.
pub fn orphaned(world: &World, container: &Container) -> Option<Obstacle> {
    let death = world.pods.get(&container.pod)?.progress.shim_death(container.id)?;
    container.life.created.filter(|created| created.instant() < death.at)?;
    let next_step = match container.life.pid.filter(|_| container.life.is_running()) {
        Some(pid) => format!(
            "The runtime cannot stop it any more. Check it with `ps -fp {pid}`, and end it with `kill -KILL {pid}`."
        ),
        None => "Nothing is left to report the exit. Restarting the runtime makes it look for itself.".to_owned(),
    };
    Some(Obstacle { cause: SHIM_DIED, what: death.to_string(), next_step })
}

pub fn says(container: &Container, layer: Layer) -> String {
    match container.belief(layer).state.unwrap_or(State::Unaware) {
        State::Unaware => "has not heard of that".to_owned(),
        State::Absent => "does not list it".to_owned(),
        State::Exited => "says exited".to_owned(),
        state => format!("still says {state}"),
    }
}

/// `claim` completes "the container exited, and a minute later …".
pub fn report(world: &World, container: &Container, truth: Truth, layer: Layer, claim: &str) -> Report {
    let (about, life) = (world.about(container), &container.life);
    let fact = match (truth, life.exit) {
        (Truth::Running(_), _) => "started".to_owned(),
        (Truth::Ended(_), Some(exit)) => format!("exited with code {}", exit.exit_code()),
        (Truth::Ended(_) | Truth::NoProcess(_), _) => "was found without a process".to_owned(),
    };
    let witnessed = |moment: Option<Moment>| moment.and_then(Moment::exact).map(|at| world.date(at));
    let evidence = json!({
        "kernel_pid": life.pid,
        "kernel_started_at": witnessed(life.start),
        "kernel_exited_at": witnessed(life.end),
        "kernel_exit_code": life.exit.map(|exit| exit.exit_code()),
        "kernel_cause": Exit::of(life).map(|death| death.to_string()),
        "kernel_recheck": life.presence.map(|presence| match presence {
            Presence::Alive(_) if life.is_running() => "the process is alive",
            Presence::Alive(_) => "the process has not finished exiting",
            Presence::Dead => "the process is dead",
            Presence::Empty => "the cgroup is empty",
            Presence::Unidentified => "the cgroup has processes, and no known init",
            Presence::NoCgroup => "the cgroup is gone",
        }),
        "runtime_state": container.runtime.state,
        "runtime_call_timed_out": (container.runtime_reply == Some(Reply::TimedOut)).then_some(true),
        "cache_state": container.cache.current(),
        "api_state": container.api.current(),
    });
    let summary = format!("{} {fact}, and {} later {claim}", about.text(), Elapsed(world.now - truth.since()));
    Report { layer, about, cause: Cause::UNKNOWN, summary, evidence, next_step: String::new() }
}
