//! Which layers are behind the kernel on a container, and the questions that keep that knowledge current.

use std::time::Duration;

use crate::{
    context::Context,
    names::{ContainerId, Layer, Source},
    observation::State,
    output::Query,
    world::{
        World,
        container::{Container, Role, Truth},
    },
};

/// A healthy runtime knows by then, so most transitions cost it one call.
const FIRST_ASK: Duration = Duration::from_millis(50);
const SLOWEST_ASK: Duration = Duration::from_secs(5);

/// A cgroup with no running init is looked at now and then, in case its removal was missed.
const FIRST_IDLE_CHECK: Duration = Duration::from_secs(30);
const SLOWEST_IDLE_CHECK: Duration = Duration::from_secs(300);

/// Brings each layer's `behind_since` up to date.
pub fn assess(world: &mut World, id: ContainerId, cx: &Context) {
    let Some(container) = world.containers.get(&id) else { return };
    let truth = container.truth().filter(|_| cx.sight.is_up(Source::Kernel) && container.name().is_some());
    let behind = Layer::BELIEVERS.map(|layer| truth.filter(|truth| is_behind(world, container, layer, *truth)));
    let Some(container) = world.containers.get_mut(&id) else { return };
    for (layer, missed) in Layer::BELIEVERS.into_iter().zip(behind) {
        let belief = container.belief_mut(layer);
        belief.behind_since = missed.map(|missed| belief.behind_since.unwrap_or(belief.wrong_from(missed.since())));
        if truth.is_some() && missed.is_none() && belief.state.is_some() {
            belief.agreed_with = truth.map(Truth::since);
        }
    }
}

fn is_behind(world: &World, container: &Container, layer: Layer, truth: Truth) -> bool {
    let Some(state) = container.belief(layer).state else { return false };
    let contradicts = match truth {
        Truth::Running(_) => !matches!(state, State::Running | State::Unknown),
        // A layer owes no news of a container that was removed before it could look.
        Truth::Ended(_) if state == State::Unaware => container.runtime.state != Some(State::Absent),
        Truth::Ended(_) => matches!(state, State::Created | State::Running),
        Truth::NoProcess(_) => state == State::Running,
    };
    contradicts && (layer != Layer::Api || api_owes_news(world, container, truth))
}

fn api_owes_news(world: &World, container: &Container, truth: Truth) -> bool {
    let Some(pod) = world.pods.get(&container.pod).filter(|pod| pod.is_served()) else { return false };
    let Truth::Running(_) = truth else { return true };
    // A status has room for one live copy of a container, and a pod that has ended is having its containers stopped.
    let displaced =
        world.namesakes(container).any(|other| other.api.state == Some(State::Running) && other.life.is_running());
    let superseded =
        world.namesakes(container).any(|other| other.life.start.map(|start| start.instant()) > Some(truth.since()));
    !displaced && !superseded && pod.api.as_ref().is_some_and(|api| !api.summary.phase.is_terminal())
}

pub fn runtime_query(container: &Container) -> Query {
    // The guess saves two calls, and is made only once.
    let guessed = container.joined_running_pod && container.runtime_check.answered_at().is_none();
    Query::Runtime { id: container.id, may_be_sandbox: container.role == Role::Unknown && !guessed }
}

/// Asks the runtime and the kernel for whatever no event will bring.
pub fn inquire(container: &mut Container, cx: &mut Context) {
    if cx.sight.is_up(Source::Runtime)
        && let Some(patience) = runtime_patience(container, cx)
    {
        // Waiting as long again as has passed doubles the interval.
        let last = container.runtime_check.answered_at().map_or(container.changed, |at| at.max(container.changed));
        let query = runtime_query(container);
        container.runtime_check.ask_at(last + (last - container.changed).clamp(patience, SLOWEST_ASK), || query, cx);
    }
    // Early, so that `explain` can say why before any finding is due.
    if let Some(since) = container.runtime.behind_since.map(|since| since + SLOWEST_ASK).filter(|due| cx.reached(*due))
    {
        container.scene.is_taken(Some(container.id), since, cx);
    }
    if cx.sight.is_up(Source::Kernel) && container.life.has_cgroup() && !container.life.is_running() {
        let last = container.kernel_check.answered_at().map_or(container.changed, |at| at.max(container.changed));
        let (id, pause) = (container.id, (last - container.changed).clamp(FIRST_IDLE_CHECK, SLOWEST_IDLE_CHECK));
        container.kernel_check.ask_at(last + pause, || Query::Kernel { id, pod: container.pod.clone() }, cx);
    }
}

/// How long to wait before the first status call, or `None` if there is nothing to ask.
fn runtime_patience(container: &Container, cx: &Context) -> Option<Duration> {
    let never_answered = container.runtime_check.answered_at().is_none();
    let unheard_of =
        |layer| container.belief(layer).state == Some(State::Unaware) && container.belief(layer).behind_since.is_some();
    match &container.role {
        Role::Sandbox => None,
        Role::Unknown if container.life.start.is_none() && container.life.has_cgroup() => {
            never_answered.then_some(SLOWEST_ASK)
        }
        // What the runtime still has not heard of by then is not Kubernetes' container.
        Role::Unknown => (never_answered || cx.now < container.changed + cx.stale_after).then_some(FIRST_ASK),
        Role::Named(_) if container.runtime.behind_since.is_some() => Some(FIRST_ASK),
        // It was found dead, and nothing has been overheard of what the runtime thinks.
        Role::Named(_) if container.runtime.state.is_none() && container.life.end.is_some() => Some(FIRST_ASK),
        Role::Named(_) if container.truth().is_none() => {
            (never_answered && container.is_believed_running()).then_some(SLOWEST_ASK)
        }
        Role::Named(_) => (container.life.end.is_some() && (unheard_of(Layer::Cache) || unheard_of(Layer::Api)))
            .then_some(SLOWEST_ASK),
    }
}
