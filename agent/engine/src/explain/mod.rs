//! What each layer says of a pod or of the node right now.

mod exits;
mod node;
mod notes;
mod pod_state;
mod pods;
mod spans;
mod troubles;
mod verdict;
mod views;

pub use self::{pods::KnownPod, views::*};
use self::{troubles::Account, verdict::Scope};
use crate::{
    engine::Engine,
    finding::Finding,
    names::{Layer, PodName, PodUid},
    observation::{Focus, Goroutine, ProbeGroup, Resource, State},
    query::Query,
    time::{Instant, seconds},
    world::{World, container::Container, coverage::Need, pod::Pod, stage::Stage, truth::Truth},
};
pub use crate::{
    reports::*,
    world::ends::{EXITS_KEPT, EXITS_KEPT_OF_ONE_CONTAINER},
};

impl Engine {
    /// What is worth asking the sources before a pod, or the node, is explained.
    pub fn closer_look(&self, name: Option<&PodName>) -> Vec<Query> {
        let world = &self.world;
        let pods = world.pods.iter().filter(|(_, pod)| name.is_some() && pod.name.as_ref() == name);
        let of_pods = pods
            .clone()
            .flat_map(|(uid, _)| [Query::Stack(Goroutine::Worker(uid.clone())), Query::InspectPod(uid.clone())]);
        let needs_files = name.is_none() || pods.clone().any(|(uid, _)| uid.is_static());
        let any = |holds: fn(&Pod) -> bool| name.is_none() || pods.clone().any(|(_, pod)| holds(pod));
        let pressed = world.pressed_resources().filter(|_| any(|pod| pod.stop().is_some()));
        let mounts = any(|pod| !pod.bidirectional_paths().is_empty()).then_some(Resource::Mounts);
        let is_pulling = pods.clone().any(|(_, pod)| pod.progress.stage == Stage::Image);
        let running = pods.clone().filter(|(_, pod)| pod.progress.stage == Stage::Running);
        let looks = pressed.map(|(resource, _)| resource).chain(mounts).map(Focus::Node);
        let can_answer = |query: &Query| match query {
            Query::Stack(_) => world.coverage.has(Need::Probes(ProbeGroup::Stacks)),
            _ => world.coverage.is_up(query.source()),
        };
        of_pods
            .chain(running.map(|(uid, _)| Query::Look(Focus::Pod(uid.clone()))))
            .chain([Query::Stack(Goroutine::SyncLoop)])
            .chain(needs_files.then_some(Query::Files))
            .chain(looks.chain(is_pulling.then_some(Focus::Pulls)).map(Query::Look))
            .filter(can_answer)
            .collect()
    }

    pub fn has_answer(&self, query: &Query, asked: Instant) -> bool {
        self.world.answer_to(query).is_some_and(|answer| answer.asked >= asked)
    }

    /// `None` for a pod that the engine knows nothing of.
    pub fn explain_pod(&self, name: &PodName, now: Instant) -> Option<PodExplanation> {
        self.explain_pod_after(Vec::new(), name, now)
    }

    /// The same, given ends of the pod's that the engine may not remember, the oldest first.
    pub fn explain_pod_after(&self, earlier: Vec<ExitView>, name: &PodName, now: Instant) -> Option<PodExplanation> {
        let world = &self.world;
        let pods = world.pods.iter().filter(|(_, pod)| pod.name.as_ref() == Some(name));
        let uids: Vec<_> = pods.clone().map(|(uid, _)| uid).collect();
        let mut containers: Vec<_> =
            uids.iter().flat_map(|uid| world.containers_of(uid)).filter(|known| known.name().is_some()).collect();
        containers.sort_by_key(|container| (container.name(), container.life.created.map(|created| created.instant())));
        // A pod that is replaced under the same name is, to its owner, the one that the API has.
        // After that it is the last to have lived: the kubelet's cleaning up touches earlier ones again.
        let last_lived = |pod: &Pod| {
            pod.history.ends.iter().map(|end| end.at).chain(pod.progress.deleted).chain(pod.progress.arrived()).max()
        };
        let runs = |uid| world.containers_of(uid).any(|run| run.life.is_running());
        let current = pods.max_by_key(|(uid, pod)| (pod.api.is_some(), runs(uid), last_lived(pod), pod.touched));
        let exits = earlier.into_iter().chain(self.exits(Some(name), None, now));
        let deaths = exits::latest(exits, current.map(|(uid, _)| uid));
        let is_its = |finding: &Finding| {
            finding.namespace.as_ref() == Some(&name.namespace) && finding.pod.as_ref() == Some(&name.name)
        };
        let its = self.runner.ledger.open_findings().filter(|finding| is_its(finding));
        let causes: Vec<_> = its.filter_map(|finding| finding.caused_by).collect();
        let findings = self.open_findings(|finding| is_its(finding) || causes.contains(&finding.id));
        if uids.is_empty() && deaths.is_empty() && findings.is_empty() {
            return None;
        }
        let verdict = self.verdict(Scope::Pod(current), &findings, &containers, now);
        Some(PodExplanation {
            namespace: name.namespace.clone(),
            pod: name.name.clone(),
            workload: current.and_then(|(_, pod)| pod.workload.clone()).or_else(|| deaths.last()?.workload.clone()),
            stage: self.stage_view(current, &deaths, now),
            spans: current.map(|(_, pod)| self.span_views(pod, now)).unwrap_or_default(),
            started: current.and_then(|(_, pod)| spans::started(pod, now)),
            stopping: current.and_then(|(_, pod)| spans::stopping(pod, now)),
            restarts: current.map(|(uid, pod)| Account::of(world, uid, pod, now).restarts()).unwrap_or_default(),
            containers: containers.iter().map(|container| container_view(world, container, now)).collect(),
            deaths,
            calls: self.call_views(now, |uid| uid.is_some_and(|uid| uids.contains(&uid))),
            notes: self.notes(current, &containers, !findings.is_empty(), &verdict, now),
            verdict,
            findings,
        })
    }

    pub fn explain_node(&self, now: Instant) -> NodeExplanation {
        let world = &self.world;
        let containers: Vec<_> = world.containers.values().filter(|container| container.name().is_some()).collect();
        let backlog = |layer: Layer| {
            let behind = containers.iter().filter_map(|container| world.seen_behind_since(container, layer));
            LayerBacklog {
                layer,
                watched: world.coverage.sees(layer),
                containers_behind: behind.clone().count(),
                oldest_pending_seconds: behind.min().map_or(0.0, |since| seconds(now - since)),
            }
        };
        let mut findings = self.open_findings(|_| true);
        findings.sort_by_key(|finding| {
            (finding.is_the_workloads(), finding.caused_by.is_some(), finding.severity, finding.pod_uid.is_some())
        });
        NodeExplanation {
            conditions: self.condition_views(),
            pressure: self.pressure_views(now),
            cordoned: world.api_node().is_some_and(|node| node.is_cordoned),
            pods: self.moving_pods(now),
            notes: self.daemon_notes(None, now),
            pleg_mode: self.pleg_mode(),
            pleg_fell_back: self.pleg_fell_back(),
            relist_age_seconds: seconds(self.relist_age(now)),
            running_containers: containers.iter().filter(|container| container.life.is_running()).count(),
            unjudged_containers: self.unjudged().count(),
            layers: Layer::ABOVE_KERNEL.map(backlog).into(),
            calls: self.call_views(now, |_| true),
            blind: self.blind_at(now),
            verdict: self.verdict(Scope::Node, &findings, &containers, now),
            findings,
        }
    }

    /// The worst root first. Among equals, one that explains more comes first.
    fn open_findings(&self, wanted: impl Fn(&Finding) -> bool) -> Vec<Finding> {
        let open = || self.runner.ledger.open_findings();
        let mut findings: Vec<_> = open().filter(|finding| wanted(finding)).cloned().collect();
        findings.sort_by_cached_key(|finding| {
            let effects = open().filter(|other| other.caused_by == Some(finding.id)).count();
            let is_explained = open().any(|cause| finding.caused_by == Some(cause.id));
            (is_explained, finding.severity, std::cmp::Reverse(effects), finding.id)
        });
        findings
    }

    fn call_views(&self, now: Instant, wanted: impl Fn(Option<&PodUid>) -> bool) -> Vec<CallView> {
        let views = self.world.calls.unfinished().filter_map(|(key, attempts)| {
            let about = self.world.about_call(key);
            let named = about.pod_uid.is_some() || about.container_id.is_some();
            let view = CallView {
                call: key.0,
                about: named.then(|| about.text()),
                age_seconds: seconds(now - attempts.first),
            };
            wanted(about.pod_uid.as_ref()).then_some(view)
        });
        views.collect()
    }
}

fn container_view(world: &World, container: &Container, now: Instant) -> ContainerView {
    let truth = world.truth(container);
    // What was so before the agent came has been so since the container began.
    let began = world.true_start(container).filter(|_| container.life.is_running());
    let found = container.life.start.filter(|start| start.exact().is_none()).and(began);
    let kernel = LayerView {
        layer: Layer::Kernel,
        state: match truth {
            Some(Truth::Running(_)) => Some(State::Running),
            Some(Truth::Ended(_)) => Some(State::Exited),
            Some(Truth::NoProcess(_)) => Some(State::Absent),
            None => (container.life.has_cgroup() && !container.is_believed_running()).then_some(State::Created),
        },
        age_seconds: began
            .or(truth.map(Truth::since))
            .or(container.life.created.map(|created| created.instant()))
            .map(|since| seconds(now - since)),
        behind_seconds: None,
    };
    let believer = |layer| {
        let belief = container.belief(layer);
        LayerView {
            layer,
            state: belief.current(),
            age_seconds: belief
                .current()
                .map(|state| seconds(now - found.filter(|_| state == State::Running).unwrap_or(belief.since))),
            behind_seconds: world.seen_behind_since(container, layer).map(|since| seconds(now - since)),
        }
    };
    ContainerView {
        container: container.name().unwrap_or_default().to_owned(),
        container_id: container.id,
        pod_uid: container.pod.clone(),
        layers: [kernel].into_iter().chain(Layer::ABOVE_KERNEL.map(believer)).collect(),
        unjudged: world.unjudged(container),
    }
}
