//! `stale_runtime`, `stale_cache` and `stale_api`: the first layer that is still behind the kernel after `stale_after`.

use std::time::Duration;

use super::stale_report;
use crate::{
    context::Context,
    finding::Kind,
    ledger::Subject,
    names::{ContainerId, Layer, Source},
    observation::{Presence, State},
    output::Query,
    pending::runtime_query,
    time::Instant,
    world::{
        World,
        container::{Container, Reply, Truth},
        pod::Pod,
    },
};

/// How long a check counts as current.
const SHELF_LIFE: Duration = Duration::from_secs(10);

/// How long a stale cache waits for the stall behind it to be reported first, so that one cause alerts once.
const CAUSE_FIRST: Duration = Duration::from_secs(15);

const KINDS: [(Layer, Kind); 3] =
    [(Layer::Runtime, Kind::StaleRuntime), (Layer::Cache, Kind::StaleCache), (Layer::Api, Kind::StaleApi)];

pub fn review(world: &mut World, id: ContainerId, relists_stalled: bool, cx: &mut Context) {
    let subject = Subject::Container(id);
    let Some(container) = world.containers.get_mut(&id) else { return };
    let Some(pod) = world.pods.get(&container.pod) else { return };
    for (layer, kind) in KINDS {
        let belief = container.belief(layer);
        if belief.behind_since.is_none() {
            let known =
                belief.state.is_some() && cx.sight.is_up(Source::Kernel) && (layer != Layer::Api || pod.is_served());
            cx.close(kind, &subject, if known { "the layer caught up" } else { "it can no longer be judged" });
        }
    }
    let Some((layer, kind)) = KINDS.into_iter().find(|(layer, _)| container.belief(*layer).behind_since.is_some())
    else {
        return;
    };
    if cx.ledger.any_open_of(&KINDS.map(|(_, kind)| kind), &subject) || !cx.sight.supports(kind) {
        return;
    }
    let Some(deadline) = blameable_since(container, pod, layer, cx).map(|since| since + cx.stale_after) else { return };
    let cause_is_coming = layer == Layer::Cache
        && relists_stalled
        && !cx.ledger.is_open(Kind::RelistStalled, &Subject::Node(Layer::Cache));
    if cx.reached(if cause_is_coming { deadline + CAUSE_FIRST } else { deadline })
        && is_confirmed(container, pod, layer, deadline, cx)
        && let Some(report) = stale_report::report(world, id, layer, cx)
    {
        cx.report(kind, subject, report);
    }
}

/// A layer's time starts only once the one before it knows, and only while it is watched.
fn blameable_since(container: &Container, pod: &Pod, layer: Layer, cx: &Context) -> Option<Instant> {
    let informed = match layer {
        Layer::Kernel | Layer::Runtime => container.life.slow_exit_finished.unwrap_or_default(),
        Layer::Cache => {
            container.runtime.state.filter(|state| *state != State::Unknown)?;
            container.runtime.since.max(cx.sight.since(Layer::Runtime.source())?)
        }
        // `SyncPod` publishes the status, so the API cannot know before a sync that saw the news.
        Layer::Api => {
            container.cache.state.filter(|state| *state != State::Unknown && !pod.syncing)?;
            container.synced?
        }
    };
    Some(informed.max(container.belief(layer).behind_since?).max(cx.sight.since(layer.source())?))
}

/// Asks again, past every event stream, before anyone is accused.
fn is_confirmed(container: &mut Container, pod: &Pod, layer: Layer, deadline: Instant, cx: &mut Context) -> bool {
    let id = container.id;
    let since = deadline.max(container.changed);
    let kernel_asked =
        container.kernel_check.is_recent(since, SHELF_LIFE, || Query::Kernel { id, pod: container.pod.clone() }, cx);
    let inspected = layer != Layer::Runtime || container.scene.is_taken(Some(id), since, cx);
    let layer_confirmed = if layer == Layer::Api {
        let Some(api) = &pod.api else { return false };
        let query = || Query::Api { pod: api.uid.clone(), name: api.name.clone() };
        container.api_check.is_recent(since, SHELF_LIFE, query, cx)
    } else {
        let query = runtime_query(container);
        container.runtime_check.is_recent(since, SHELF_LIFE, || query, cx)
            && match container.runtime_reply {
                Some(Reply::Answered) => true,
                Some(Reply::TimedOut) => layer == Layer::Runtime,
                Some(Reply::Failed) | None => false,
            }
    };
    // An init that has left the tracepoint behind but is no zombie yet is still exiting, and nobody can know more.
    let alive = container.life.presence.map(|presence| matches!(presence, Presence::Alive(_)));
    let should_be_alive = matches!(container.truth(), Some(Truth::Running(_)));
    let held_by_shim = layer == Layer::Runtime && !should_be_alive && container.scene.shim_holds_init();
    kernel_asked && inspected && layer_confirmed && (alive == Some(should_be_alive) || held_by_shim)
}
