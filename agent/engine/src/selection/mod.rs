//! The part of a node's history that concerns some pods: they, the node's own facts, and the pods that are part of a
//! cause, under made-up names.
//!
//! It takes two readings, since a pod's name and its part in a fault show only after its first events. The first
//! reading is for [`Selection::note`] and [`Selection::survey`].

mod disguise;
mod events;
mod witnesses;

use std::collections::{BTreeMap, BTreeSet};

use self::disguise::Disguise;
use crate::{
    engine::Engine,
    finding::Finding,
    input::Event,
    names::{ContainerId, PodName, PodUid},
    observation::*,
    snapshot::Snapshot,
    subject::Subject,
    upstream::events::Meaning,
    world::{World, container::Role, stage::Stage},
};

pub struct Selection {
    disguise: Disguise,
    subjects: BTreeSet<PodUid>,
    causes: BTreeMap<PodUid, Option<PodName>>,
    /// Of both kinds of pod.
    containers: BTreeMap<ContainerId, PodUid>,
}

impl Selection {
    pub fn of(pods: &[PodName]) -> Self {
        let (subjects, causes, containers) = Default::default();
        Self { disguise: Disguise::sparing(pods), subjects, causes, containers }
    }

    /// Learns which UIDs have had the subjects' names, and whose pulls they have waited for. `engine` has yet to be
    /// given the event.
    pub fn note(&mut self, event: &Event, engine: &Engine) {
        let (uid, name) = match event {
            Event::Kubelet(KubeletEvent::Raised(event)) if matches!(event.meaning(), Meaning::Pulling { .. }) => {
                return self.note_puller(&engine.world, &event.pod);
            }
            Event::Kernel(KernelEvent::Looked { focus, look, .. }) if self.has_focus(focus) => {
                return self.note_holders(&engine.world, look);
            }
            Event::Api(ApiEvent::Pod(pod)) => (&pod.uid, &pod.name),
            Event::Kubelet(
                KubeletEvent::CacheWrite(CacheWrite { pod, entry: Entry::Status { name: Some(name), .. }, .. })
                | KubeletEvent::CacheRead { pod, entry: Entry::Status { name: Some(name), .. }, .. },
            ) => (pod, name),
            Event::Runtime(RuntimeEvent::Answer {
                id,
                answer:
                    RuntimeAnswer::Container { pod: Some(name), pod_uid: Some(uid), .. }
                    | RuntimeAnswer::Sandbox { pod: Some(name), pod_uid: Some(uid), .. },
                ..
            }) => {
                // Nothing else tells whose a sandbox is that died before the agent came.
                self.containers.extend(self.disguise.spares(name).then(|| (*id, uid.clone())));
                (uid, name)
            }
            _ => return,
        };
        self.subjects.extend(self.disguise.spares(name).then(|| uid.clone()));
    }

    /// Learns what the engine's findings rest on. It is due at each snapshot, whenever a finding has changed, and at the end.
    pub fn survey(&mut self, engine: &Engine) {
        let (world, ledger) = (&engine.world, &engine.runner.ledger);
        let tracked = world.pods.iter().filter_map(|(uid, pod)| Some((uid.clone(), pod.name.clone()?)));
        let found = ledger.all().into_iter().filter_map(|finding| finding.pod_uid.clone().zip(finding.pod_name()));
        let ended = world.exits.0.iter().filter_map(|end| Some((end.pod_uid.clone(), end.pod.clone()?)));
        let named = tracked.chain(found).chain(ended);
        self.subjects.extend(named.filter(|(_, name)| self.disguise.spares(name)).map(|(uid, _)| uid));

        for ((subject, _), open) in &ledger.open {
            if !is_the_nodes(subject) && !open.finding.pod_uid.as_ref().is_some_and(|uid| self.subjects.contains(uid)) {
                continue;
            }
            let root = ledger.open_findings().find(|root| Some(root.id) == open.finding.caused_by);
            for finding in root.into_iter().chain([&open.finding]) {
                let Some(uid) = &finding.pod_uid else { continue };
                self.add_cause(uid.clone(), finding.pod_name());
                // The runtime may name its pod only long after the first call on it.
                self.containers.extend(finding.container_id.map(|id| (id, uid.clone())));
            }
        }

        let is_queued = |uid: &&PodUid| world.pods.get(uid).is_some_and(|pod| pod.progress.stage == Stage::Image);
        self.subjects.clone().iter().filter(is_queued).for_each(|uid| self.note_puller(world, uid));
        let suspects = engine.runner.suspects().filter(|(.., since)| *since <= world.now).map(|(key, ..)| key);
        let has_fault = ledger.open.keys().chain(suspects).any(|(subject, _)| is_the_nodes(subject));
        let mut witnesses: Vec<_> =
            self.subjects.iter().filter_map(|uid| witnesses::of_the_handler(world, uid)).collect();
        witnesses.extend(has_fault.then(|| witnesses::of_the_node(world, &self.subjects)).into_iter().flatten());
        for uid in witnesses {
            let name = world.about_pod(&uid).pod;
            self.add_cause(uid, name);
        }
    }

    /// The engine's state without the other pods, and without the findings that have closed before `closed_since`.
    pub fn snapshot(&mut self, engine: &Engine, closed_since: &str) -> Snapshot {
        let (mut world, mut ledger) = engine.snapshot().into_parts();
        world.pods.retain(|uid, _| self.has(uid));
        world.containers.retain(|_, container| self.has(&container.pod));
        self.containers.extend(world.containers.iter().map(|(id, container)| (*id, container.pod.clone())));
        world.calls.0.retain(|(_, target), _| self.has_target(target.as_ref(), engine));
        world.threads.retain(|id, _| id.is_none_or(|id| self.containers.contains_key(&id)));
        world.loops.unseen.retain(|uid| self.has(uid));
        world.loops.unpublished.retain(|id| self.containers.contains_key(id));
        world.exits.0.retain(|end| self.subjects.contains(&end.pod_uid));
        self.disguise.ends(&mut world.exits);
        world.looks.retain(|focus, _| self.has_focus(focus));
        world.looks.values_mut().flat_map(|(_, look)| look.holders_mut()).for_each(|it| self.disguise.holder(it));
        world.starving.values_mut().for_each(|run| self.disguise.shortages(&mut run.short_of));
        for container in world.containers.values_mut() {
            container.strain.usage.take_if(|_| !self.subjects.contains(&container.pod));
            container.strain.usage.iter_mut().for_each(|(_, usage)| self.disguise.shortages(&mut usage.shortages));
        }
        world.holdings.iter_mut().for_each(|(_, holdings)| self.narrow_holdings(holdings));
        let examples = world.units.wrong.values_mut().map(|wrong| &mut wrong.pod);
        examples.chain([&mut world.pleg.last_waiting_pod]).flatten().for_each(|pod| self.disguise.text(pod, None));

        world.node_state.files.iter_mut().for_each(|(_, seen)| self.narrow_files(seen, &engine.world.node));
        world.last_puller.take_if(|uid| !self.has(uid));
        for (uid, pod) in world.pods.iter_mut() {
            pod.progress.step.iter_mut().flat_map(|step| &mut step.behind).for_each(|other| self.disguise.pod(other));
            if self.subjects.contains(uid) {
                self.disguise.spans(&mut pod.progress.spans);
                self.disguise.ends(&mut pod.history.ends);
                continue;
            }
            (pod.progress.spans, pod.history, pod.workload) = Default::default();
            if let Some(step) = &mut pod.progress.step {
                step.container.iter_mut().for_each(|name| self.disguise.container(name));
                step.image = None;
            }
            pod.name.iter_mut().for_each(|name| self.disguise.pod(name));
            pod.api.iter_mut().for_each(|api| self.disguise.api_pod(api));
            pod.progress.events.iter_mut().for_each(|(_, event)| self.disguise.event(event));
            let errors = pod.progress.refusals.iter_mut().flat_map(|refusals| &mut refusals.error);
            errors.for_each(|error| self.disguise.text(error, self.causes.get(uid).and_then(Option::as_ref)));
            pod.regression = None;
        }
        for container in world.containers.values_mut().filter(|container| !self.subjects.contains(&container.pod)) {
            if let Role::Named(name) = &mut container.role {
                self.disguise.container(name);
            }
            container.stopping.iter_mut().chain(&mut container.start_failure).for_each(|(_, words)| *words = None);
        }

        ledger.open.retain(|_, open| self.narrow_finding(&mut open.finding));
        ledger.closed.retain_mut(|finding| {
            let is_subjects = finding.pod_uid.as_ref().is_some_and(|uid| self.subjects.contains(uid));
            is_subjects && finding.closed_at.as_deref() >= Some(closed_since) && self.narrow_finding(finding)
        });
        Snapshot::of(&world, &ledger)
    }

    fn note_puller(&mut self, world: &World, uid: &PodUid) {
        if let Some((puller, name)) = world.last_puller.as_ref().zip(world.pulling_pod())
            && self.subjects.contains(uid)
        {
            self.add_cause(puller.clone(), Some(name.clone()));
        }
    }

    fn note_holders(&mut self, world: &World, look: &Look) {
        let spreaders = look.shortages.iter().filter_map(|shortage| match &shortage.lack {
            Lack::Mounts { path, .. } => world.pod_that_spreads_mounts_at(path).cloned(),
            _ => None,
        });
        for uid in look.clone().holders_mut().filter_map(|holder| holder.pod.clone()).chain(spreaders) {
            let name = world.about_pod(&uid).pod;
            self.add_cause(uid, name);
        }
    }

    /// A look at a pod that is only part of the cause would name its volumes and its ports.
    fn has_focus(&self, focus: &Focus) -> bool {
        match focus {
            Focus::Shims(uid) => self.has(uid),
            _ => focus.pod().is_none_or(|uid| self.subjects.contains(uid)),
        }
    }

    fn add_cause(&mut self, uid: PodUid, name: Option<PodName>) {
        let known = self.causes.entry(uid).or_default();
        *known = name.or(known.take());
    }

    fn has(&self, uid: &PodUid) -> bool {
        self.subjects.contains(uid) || self.causes.contains_key(uid)
    }

    /// Remembers the answer, since the engine forgets a container before the last word of it.
    fn pod_of(&mut self, id: ContainerId, engine: &Engine) -> Option<PodUid> {
        if let Some(container) = engine.world.containers.get(&id).filter(|container| self.has(&container.pod)) {
            self.containers.insert(id, container.pod.clone());
        }
        self.containers.get(&id).cloned()
    }

    fn has_target(&mut self, target: Option<&Target>, engine: &Engine) -> bool {
        match target {
            Some(Target::Pod(uid)) => self.has(uid),
            Some(Target::Container(id)) => self.pod_of(*id, engine).is_some(),
            None => true,
        }
    }

    fn narrow_finding(&mut self, finding: &mut Finding) -> bool {
        let is_kept = finding.pod_uid.as_ref().map_or(finding.pod.is_none(), |uid| self.has(uid));
        if is_kept {
            self.disguise.finding(finding);
        }
        is_kept
    }

    fn narrow_files(&self, seen: &mut FilesSeen, node: &str) {
        seen.clashes.retain(|clash| self.disguise.spares(&clash.mirror_on(node)));
    }

    fn narrow_holdings(&mut self, holdings: &mut Vec<Holding>) {
        holdings.retain(|holding| self.disguise.spares(&holding.pod));
    }
}

fn is_the_nodes(subject: &Subject) -> bool {
    matches!(subject, Subject::Node(_) | Subject::Call((_, None)))
}
