//! The words and the evidence of a stale layer.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    context::Context,
    death::Death,
    ledger::Report,
    names::{ContainerId, Layer},
    observation::{Presence, State},
    time::Span,
    world::{
        World,
        container::{Container, Reply, Truth},
        life::Moment,
        pod::Pod,
    },
};

/// No honest entry is dated further ahead than this.
const FUTURE: Duration = Duration::from_secs(3600);

pub fn report(world: &World, id: ContainerId, layer: Layer, cx: &Context) -> Option<Report> {
    let container = world.containers.get(&id)?;
    let pod = world.pods.get(&container.pod)?;
    let truth = container.truth()?;
    let about = world.about(container);
    let age = Span(cx.now - truth.since());
    let fact = match (truth, container.life.exit) {
        (Truth::Running(_), _) => format!("started, and {age} later"),
        (Truth::Ended(_), Some(exit)) => format!("exited with code {}, and {age} later", exit.exit_code()),
        (Truth::Ended(_) | Truth::NoProcess(_), _) => format!("was found without a process, and {age} later"),
    };
    let says = says(container.belief(layer).state?);
    let (claim, next_step) = match layer {
        Layer::Kernel | Layer::Runtime if container.runtime_reply == Some(Reply::TimedOut) => {
            ("the runtime does not answer for it".to_owned(), runtime_step(container))
        }
        Layer::Kernel | Layer::Runtime => (format!("the runtime {says}"), runtime_step(container)),
        Layer::Cache => (format!("the kubelet's cache {says}, though the runtime knows"), cache_step(pod, cx)),
        Layer::Api => (
            format!("the API {says}, though the kubelet knows"),
            "The kubelet's status updates are not reaching the API. Search its log for \"Failed to update status for \
             pod\": look for an admission webhook or policy on pods/status, expired credentials, or throttling."
                .to_owned(),
        ),
    };
    let obstacle = container.scene.obstacle().filter(|_| layer == Layer::Runtime);
    let summary = match &obstacle {
        Some(obstacle) => format!("{} {fact} {claim}: {}", about.text(), obstacle.what),
        None => format!("{} {fact} {claim}", about.text()),
    };
    let next_step = obstacle.map_or(next_step, |obstacle| obstacle.next_step);
    Some(Report { layer, about, summary, evidence: evidence(container, pod, layer, cx), next_step })
}

fn says(state: State) -> String {
    match state {
        State::Unaware => "has not heard of that".to_owned(),
        State::Absent => "does not list it".to_owned(),
        State::Exited => "says exited".to_owned(),
        state => format!("still says {state}"),
    }
}

fn runtime_step(container: &Container) -> String {
    let id = container.id.short();
    format!(
        "The kubelet is not at fault, and restarting it will not help. Look at the process that should report on the \
         container, its shim or conmon: it is probably stopped or blocked. Confirm with `crictl inspect {id}`."
    )
}

fn cache_step(pod: &Pod, cx: &Context) -> String {
    let history = &pod.cache;
    let future_dated = history.dated.is_some_and(|dated| dated > cx.clock.at(cx.now + FUTURE));
    if future_dated || history.refused_writes > 0 {
        "The kubelet refuses newer statuses because the pod's cache entry is dated later than they are. Restart the \
         kubelet to empty the cache; containers keep running. To stop it recurring, turn the EventedPLEG feature gate \
         off, or fix the unit_mismatch if there is one."
    } else if history.holds_error {
        "The PLEG cannot inspect this pod. Search the kubelet's log for \"PLEG: Ignoring events for pod\" to see the \
         runtime's error."
    } else {
        "The PLEG has written nothing for this change: it missed a CRI event, or it is not relisting. Check \
         plegwatch_pleg_mode and the kubelet's log. Restarting the kubelet forces a relist; containers keep running."
    }
    .to_owned()
}

fn evidence(container: &Container, pod: &Pod, layer: Layer, cx: &Context) -> Value {
    let life = &container.life;
    let witnessed = |moment: Option<Moment>| moment.and_then(Moment::exact).map(|at| cx.date(at));
    let cache = (layer == Layer::Cache).then_some(&pod.cache);
    json!({
        "kernel_pid": life.pid,
        "kernel_started_at": witnessed(life.start),
        "kernel_exited_at": witnessed(life.end),
        "kernel_exit_code": life.exit.map(|exit| exit.exit_code()),
        "kernel_cause": Death::of(life).map(|death| death.to_string()),
        "threads": container.scene.evidence().filter(|_| layer == Layer::Runtime),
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
        "cache_state": container.cache.state,
        "cache_entry_dated": cache.and_then(|cache| cache.dated).map(|dated| dated.to_string()),
        "cache_writes_refused": cache.map(|cache| cache.refused_writes),
        "api_state": container.api.state,
        "kubelet_synced_at": container.synced.filter(|_| layer == Layer::Api).map(|at| cx.date(at)),
    })
}
