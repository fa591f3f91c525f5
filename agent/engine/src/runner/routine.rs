//! The questions that keep the world current where no event will, whether or not anything is suspect.

use std::time::Duration;

use crate::{
    names::{Layer, PodUid, Source},
    observation::{Beat, Daemon, Focus, Goroutine, Inspection, Method, ProbeGroup, State, Target},
    query::Query,
    subject::{CallKey, NodePart, Subject},
    time::Instant,
    upstream::stacks::VolumeWork,
    world::{
        Answered, World,
        container::{Container, Reply, Role},
        coverage::Need,
        looks::BETWEEN_LOOKS as BETWEEN_SYMPTOMS,
        loops::BACKLOG,
        pod::Pod,
        stage::Stage,
        steps::StepState,
    },
};

/// The shortest and the longest pause between two questions.
type Pauses = (Duration, Duration);

/// A healthy runtime knows by the first, so most transitions cost it one call.
const PROMPT: Pauses = (Duration::from_millis(50), Duration::from_secs(5));
/// The kubelet's next relist mostly tells first.
const PATIENT: Pauses = (Duration::from_secs(2), Duration::from_secs(5));
const STEADY: Pauses = (Duration::from_secs(5), Duration::from_secs(5));
const SLOWING: Pauses = (Duration::from_secs(5), Duration::from_secs(300));
const IDLE: Pauses = (Duration::from_secs(30), Duration::from_secs(300));
const AFTER_TEARDOWN: Pauses = (Duration::from_secs(10), Duration::from_secs(300));
/// A running pod is synced every 60 to 90 s.
const SILENT_WORKER: Pauses = (Duration::from_secs(95), Duration::from_secs(300));
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const AT_ONCE: Pauses = (Duration::ZERO, Duration::ZERO);
const EXITING: Pauses = (Duration::from_secs(10), Duration::from_secs(10));

/// Calls `ask` with each question, and when it is next due.
pub fn questions(world: &World, subject: &Subject, ask: &mut impl FnMut(Query, Instant)) {
    match subject {
        Subject::Container(id) => {
            world.containers.get(id).into_iter().for_each(|known| of_container(world, known, ask))
        }
        Subject::Call(key) => of_call(world, key, ask),
        Subject::Pod(uid) => world.pods.get(uid).into_iter().for_each(|pod| of_pod(world, uid, pod, ask)),
        Subject::Node(NodePart::Kubelet) => ask(Query::Daemons, daemons_due(world)),
        Subject::Node(NodePart::Pleg) => ask(Query::Look(Focus::Daemons), world.daemons_look_due()),
        Subject::Node(part) if world.coverage.has(Need::Probes(ProbeGroup::Stacks)) => of_loops(world, *part, ask),
        Subject::Node(_) => {}
    }
}

/// Waiting as long again as has passed doubles the interval. A long `--stale-after` can make the shortest the longer.
fn next(since: Instant, latest: Option<Answered>, (shortest, longest): Pauses) -> Instant {
    let last = latest.map_or(since, |answer| answer.at.max(since));
    last + (last - since).min(longest).max(shortest)
}

fn of_container(world: &World, container: &Container, ask: &mut impl FnMut(Query, Instant)) {
    if let Some(pauses) = runtime_pauses(world, container) {
        ask(container.runtime_query(), next(container.changed, container.runtime_check, pauses));
    }
    if let Some(pauses) = kernel_pauses(world, container) {
        ask(container.kernel_query(), next(container.changed, container.kernel_check, pauses));
    }
    if !container.life.death_noted
        && let Some(end) = world.end_of(container)
    {
        for (focus, since) in world.looks_at_end(container, end.diagnosis.reason, end.at) {
            ask_to_look(world, focus, since, Duration::ZERO, ask);
        }
    }
    // Early, so that `explain` can say why before any finding is due.
    if let Some(since) = container.runtime.behind_since {
        let query = Query::Inspect(Some(container.id));
        let due = next(since, world.answer_to(&query), SLOWING);
        ask(query, due);
    }
}

fn runtime_pauses(world: &World, container: &Container) -> Option<Pauses> {
    let (life, reply) = (&container.life, container.runtime_reply);
    let got_no_answer = matches!(reply, Some(Reply::TimedOut | Reply::Failed));
    let later_layers = || [Layer::Cache, Layer::Api].into_iter().map(|layer| container.belief(layer));
    let mut behind = later_layers().filter(|belief| belief.known_behind_since().is_some());
    // Only its sandbox tells a pod's handler, and a runtime lists none until it has booted, which can take long.
    let of_sandbox = (life.has_cgroup() && world.handler(&container.pod).is_none()).then_some(SLOWING);
    let soon = if world.is_called_for(container) { PATIENT } else { PROMPT };
    match &container.role {
        Role::Sandbox => None,
        Role::Unknown if got_no_answer => Some(SLOWING),
        Role::Unknown if life.start.is_none() && life.has_cgroup() => reply.is_none().then_some(STEADY).or(of_sandbox),
        // What the runtime still has not heard of by then is not Kubernetes' container.
        Role::Unknown => {
            (reply.is_none() || world.now < container.changed + world.stale_after).then_some(soon).or(of_sandbox)
        }
        Role::Named(_) if container.runtime.behind_since.is_some() => Some(soon),
        Role::Named(_) if container.runtime.state.is_none() => Some(if reply.is_none() { soon } else { SLOWING }),
        Role::Named(_) if world.truth(container).is_none() => container.is_believed_running().then_some(SLOWING),
        Role::Named(_) if got_no_answer => Some(if behind.next().is_some() { STEADY } else { SLOWING }),
        // A container that the runtime has removed is owed no news.
        Role::Named(_) => {
            (life.end.is_some() && behind.any(|belief| belief.state == Some(State::Unaware))).then_some(STEADY)
        }
    }
}

fn kernel_pauses(world: &World, container: &Container) -> Option<Pauses> {
    let life = &container.life;
    let is_unchecked = container.kernel_check.is_none_or(|check| check.asked < container.changed);
    if life.may_have_moved() {
        Some(if is_unchecked { AT_ONCE } else { SLOWING })
    } else if life.still_exiting {
        Some(EXITING)
    } else if life.created.is_none() {
        let is_missing = container.is_believed_running() && !world.is_sandboxed(&container.pod);
        is_missing.then_some(SLOWING)
    } else {
        // A cgroup with no init, or an init with no cgroup, is looked at now and then in case its end was missed.
        (life.has_cgroup() != life.is_running()).then_some(IDLE)
    }
}

fn of_call(world: &World, key: &CallKey, ask: &mut impl FnMut(Query, Instant)) {
    let Some(attempts) = world.calls.0.get(key) else { return };
    if let Some(Target::Container(id)) = key.1
        && !world.containers.contains_key(&id)
    {
        let due = attempts.lookup.map_or(attempts.first, |lookup| next(attempts.first, Some(lookup), SLOWING));
        ask(Query::Runtime { id, may_be_sandbox: true }, due);
    }
    if attempts.current.is_some() && key.0 != Method::ExecSync && !attempts.may_be_in_grace(key) {
        // Early, so that the answers are in when a finding is due.
        let slow = attempts.overdue_at(world.stale_after / 2);
        let of_shim = world.handler_of(key, attempts).filter(|handler| handler.waits_for_shim());
        let shims = of_shim.and_then(|_| world.pod_of(&Subject::Call(key.clone()))).map(Focus::Shims);
        shims.into_iter().chain([Focus::Runtime]).for_each(|focus| follow(world, focus, slow, IDLE, ask));
    }
    if let Some(since) = world.holder_sought_from(key, attempts) {
        let named = world.containers.values().filter(|container| container.name().is_some());
        for container in named.filter(|container| container.runtime_check.is_none_or(|check| check.asked < since)) {
            ask(container.runtime_query(), since);
        }
    }
}

/// Once for a symptom of time `at`.
fn ask_to_look(world: &World, focus: Focus, at: Instant, pause: Duration, ask: &mut impl FnMut(Query, Instant)) {
    if let Some(due) = world.look_due(&focus, at, pause) {
        ask(Query::Look(focus), due);
    }
}

/// From `since` on, ever more rarely.
fn follow(world: &World, focus: Focus, since: Instant, pauses: Pauses, ask: &mut impl FnMut(Query, Instant)) {
    let first = world.look_due(&focus, since, SLOWING.0);
    let query = Query::Look(focus);
    let due = first.unwrap_or_else(|| next(since, world.answer_to(&query), pauses));
    ask(query, due);
}

fn of_symptoms(world: &World, uid: &PodUid, pod: &Pod, ask: &mut impl FnMut(Query, Instant)) {
    if let Some(due) = world.pod_look_due(uid, pod) {
        ask(Query::Look(Focus::Pod(uid.clone())), due);
    }
    if let Some((at, resources)) = world.wanted(pod) {
        resources.iter().for_each(|it| ask_to_look(world, Focus::Node(*it), at, BETWEEN_SYMPTOMS, ask));
    }
    if let Some(pull) =
        pod.progress.step.as_ref().filter(|it| pod.syncing && it.is(Method::PullImage, StepState::UnderWay))
    {
        follow(world, Focus::Pulls, pull.since + world.slack(), IDLE, ask);
    }
    if let Some((VolumeWork::Driver(_), _)) = world.worker_stack(uid).and_then(|stack| stack.volume_work()) {
        follow(world, Focus::Drivers(uid.clone()), pod.progress.stage_since, IDLE, ask);
    }
}

fn of_pod(world: &World, uid: &PodUid, pod: &Pod, ask: &mut impl FnMut(Query, Instant)) {
    of_symptoms(world, uid, pod, ask);
    let progress = &pod.progress;
    let mut ask_since = |query: Query, since: Instant, pauses| {
        let due = next(since, world.answer_to(&query), pauses);
        ask(query, due);
    };
    let is_at_work = world.worker_stack(uid).is_some();
    let has_work = || {
        !progress.stage.is_rest()
            || world.containers_of(uid).any(|known| known.api.behind_since.is_some())
            || !world.calls_for(uid).is_empty()
    };
    let is_on_its_way = pod.api.is_some() && !progress.stage.is_rest() && progress.stage != Stage::Unseen;
    let has_worker = progress.stage == Stage::Running || is_on_its_way;
    let is_unheard = pod.worker_is_unheard() && has_work();
    if (pod.syncing || is_at_work || (is_unheard && pod.api.is_some()))
        && world.coverage.has(Need::Probes(ProbeGroup::Stacks))
    {
        // A sync that only a look has shown may be a short one, so the next look follows soon.
        let first_seen = progress.worker.busy_since.filter(|_| !pod.syncing).unwrap_or_default();
        let since = pod.read_at.unwrap_or(world.relists.attached).max(progress.stage_since).max(first_seen);
        ask_since(Query::Stack(Goroutine::Worker(uid.clone())), since, SLOWING);
    } else if has_worker && world.coverage.has(Need::Probes(ProbeGroup::Stacks)) {
        // The sync that it is stuck in may have begun unseen, and a stuck worker leaves the pod's status as it was.
        let since = progress.sync_ended.max(world.relists.attached);
        ask_since(Query::Stack(Goroutine::Worker(uid.clone())), since, SILENT_WORKER);
    }
    if is_at_work && progress.stage == Stage::Volumes {
        ask_since(Query::InspectPod(uid.clone()), progress.stage_since, IDLE);
    }
    if let Some(gone) = progress.gone.filter(|_| !pod.syncing).map(|gone| gone.max(progress.sync_ended))
        && world.pod_inspection(uid, gone).is_none_or(Inspection::has_remains)
    {
        ask_since(Query::InspectPod(uid.clone()), gone, AFTER_TEARDOWN);
    }
}

/// A loop is looked at only once the work that passes through it has gone quiet or is waiting.
fn of_loops(world: &World, part: NodePart, ask: &mut impl FnMut(Query, Instant)) {
    let (loops, often) = (&world.loops, world.slack());
    match part {
        NodePart::SyncLoop => {
            let waiting = world.unseen_pods().map(|(since, _)| since).chain(loops.sync.busy_since).min();
            let quiet_since = loops.last_dispatch.max(world.relists.attached);
            // It may have been stuck since before the probes went on.
            let is_unheard = loops.last_dispatch.max(loops.sync.latest.at) < world.relists.attached;
            let patience = if is_unheard { often } else { world.stale_after };
            let (since, pause) = waiting.map_or((quiet_since, patience), |since| (since, often));
            ask(Query::Stack(Goroutine::SyncLoop), since.max(loops.sync.latest.at) + pause);
        }
        NodePart::StatusWorker => {
            if let Some((since, _)) = world.status_backlog().filter(|(_, pods)| *pods >= BACKLOG) {
                ask(Query::Stack(Goroutine::StatusWorker), since.max(loops.status.latest.at) + often);
            }
        }
        NodePart::Heartbeat if world.coverage.has(Need::Probes(ProbeGroup::Heartbeat)) => {
            for beat in Beat::ALL {
                let (samples, missed) = (&world.node_state.pulse(*beat).samples, world.beat_is_missed_from(*beat));
                let pauses = if samples.busy_since.is_some() { (often, often) } else { (often, SLOWING.1) };
                let due = Some(samples.latest)
                    .filter(|latest| latest.at >= missed)
                    .map_or(missed, |latest| next(missed, Some(latest), pauses));
                ask(Query::Stack(Goroutine::Heartbeat(*beat)), due);
            }
        }
        NodePart::Clock | NodePart::Runtime | NodePart::Pleg | NodePart::Kubelet | NodePart::Heartbeat => {}
    }
}

/// A tracepoint tells of a daemon's end, so they are looked for only after a change, and while one is out of view.
fn daemons_due(world: &World) -> Instant {
    let (daemons, coverage) = (&world.daemons, &world.coverage);
    let changes = Daemon::ALL.iter().flat_map(|daemon| {
        let source = daemon.source();
        [
            coverage.since(source),
            coverage.down_since.get(&source).copied(),
            daemons.of(*daemon).ends.back().map(|end| end.at),
        ]
    });
    let changed = changes.chain([coverage.since(Source::Kernel)]).max().flatten().unwrap_or_default();
    let pauses = match daemons.looked {
        None => return changed,
        Some(looked) if looked.asked < changed => return changed.max(looked.at + BETWEEN_LOOKS),
        _ if Daemon::ALL.iter().any(|daemon| daemons.of(*daemon).gone_since.is_some()) => (BETWEEN_LOOKS, STEADY.1),
        _ if Daemon::ALL.iter().all(|daemon| coverage.is_up(daemon.source())) => return Instant::NEVER,
        _ => SLOWING,
    };
    next(changed, daemons.looked, pauses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_pause_holds_where_it_is_the_longer() {
        let (start, quarter_of_a_day) = (Instant::default(), Duration::from_secs(6 * 3600));
        assert_eq!(next(start, None, (quarter_of_a_day, SLOWING.1)), start + quarter_of_a_day);
    }
}
