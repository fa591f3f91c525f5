//! The pods that a finding rests on without being about them.

use std::collections::BTreeSet;

use crate::{
    names::PodUid,
    observation::Verb,
    subject::Subject,
    world::{
        World,
        container::{Container, Reply},
        pod::Pod,
    },
};

/// Those by which a fault of the node's own shows.
pub fn of_the_node(world: &World, subjects: &BTreeSet<PodUid>) -> Vec<PodUid> {
    let calls = world.calls.0.keys().map(|key| Subject::Call(key.clone()));
    let unpublished = world.loops.unpublished.iter().copied().map(Subject::Container);
    let mut pods: Vec<_> = calls.chain(unpublished).filter_map(|subject| world.pod_of(&subject)).collect();
    pods.extend(world.loops.unseen.iter().cloned());
    let is_heavy = |pod: &Pod| {
        world.relists.error.is_some() && pod.details().is_some_and(|details| details.annotation_bytes.is_some())
    };
    pods.extend(world.pods.iter().filter(|(_, pod)| is_heavy(pod)).map(|(uid, _)| uid.clone()));

    let examples = world.units.wrong.values().map(|wrong| &wrong.pod).chain([&world.pleg.last_waiting_pod]);
    let examples: Vec<_> = examples.flatten().collect();
    let named = world.pods.iter().filter_map(|(uid, pod)| Some((uid, pod.name.as_ref()?.to_string())));
    pods.extend(named.filter(|(_, name)| examples.contains(&name)).map(|(uid, _)| uid.clone()));

    // Whether one container holds a listing up shows only by what the runtime says of another.
    for (_, listing) in world.calls.0.iter().filter(|((method, _), _)| method.verb() == Verb::List) {
        let is_another = |other: &&Container| {
            other.name().is_some() && Some(other.id) != listing.held_up_by && !subjects.contains(&other.pod)
        };
        let answered = |other: &&Container| {
            let check = other.runtime_check.filter(|check| check.asked >= listing.first + world.stale_after / 2);
            (other.runtime_reply != Some(Reply::Answered), check.is_none(), check.map(|check| check.at))
        };
        pods.extend(world.containers.values().filter(is_another).min_by_key(answered).map(|other| other.pod.clone()));
    }
    pods
}

/// For a pod with a container that has no process: one that shows whether its runtime handler hides them.
pub fn of_the_handler(world: &World, uid: &PodUid) -> Option<PodUid> {
    let lacks_one = |container: &Container| container.life.start.is_none() && container.is_believed_running();
    let handler = world.handler(uid).filter(|_| world.containers_of(uid).any(lacks_one))?;
    let is_proven = world.proven_handlers.contains(handler);
    let shows_it = |other: &&Container| {
        let has_one = other.name().is_some() && other.life.pid.is_some();
        other.pod != *uid
            && world.handler(&other.pod) == Some(handler)
            && if is_proven { has_one } else { lacks_one(other) }
    };
    world.containers.values().find(shows_it).map(|other| other.pod.clone())
}
