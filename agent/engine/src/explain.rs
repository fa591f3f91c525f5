//! What each layer says of a pod or of the node right now, and what to make of it. These types are public JSON.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Engine,
    death::Death,
    detectors::call_stuck,
    finding::{Finding, Kind},
    names::{ContainerId, Layer, PodName, PodUid},
    observation::{Method, State, Target},
    output::{Cause, Pleg},
    time::{Instant, Span},
    world::container::{Container, Truth},
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// `None` where the agent cannot tell.
    pub healthy: Option<bool>,
    pub summary: String,
    pub next_step: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct PodExplanation {
    pub namespace: String,
    pub pod: String,
    pub containers: Vec<ContainerView>,
    /// The latest of each container.
    pub deaths: Vec<DeathView>,
    pub calls: Vec<CallView>,
    pub verdict: Verdict,
    /// Its open findings, and their causes first.
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainerView {
    pub container: String,
    pub container_id: ContainerId,
    pub pod_uid: PodUid,
    pub layers: Vec<LayerView>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerView {
    pub layer: Layer,
    /// `None` where the agent does not know what the layer says.
    pub state: Option<State>,
    /// For how long the agent has seen it say so.
    pub age_seconds: Option<f64>,
    pub behind_seconds: Option<f64>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct DeathView {
    pub container: String,
    pub container_id: ContainerId,
    pub at: String,
    pub age_seconds: f64,
    pub cause: Cause,
    pub exit_code: i32,
    pub description: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct CallView {
    pub call: Method,
    pub about: Option<String>,
    pub age_seconds: f64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeExplanation {
    pub pleg_mode: Option<Pleg>,
    pub pleg_fell_back: bool,
    pub relist_age_seconds: f64,
    pub running_containers: usize,
    pub layers: Vec<LayerBacklog>,
    pub calls: Vec<CallView>,
    pub blind: Vec<Kind>,
    pub verdict: Verdict,
    /// Those that are open, causes first.
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerBacklog {
    pub layer: Layer,
    pub watched: bool,
    pub containers_behind: usize,
    pub oldest_pending_seconds: f64,
}

fn seconds(span: Duration) -> f64 {
    span.as_millis() as f64 / 1e3
}

impl Engine {
    /// `None` for a pod that the engine knows nothing of.
    pub fn explain_pod(&self, name: &PodName, now: Instant) -> Option<PodExplanation> {
        let pods = self.world.pods.iter().filter(|(_, pod)| pod.name.as_ref() == Some(name));
        let uids: Vec<_> = pods.map(|(uid, _)| uid).collect();
        let mut containers: Vec<_> =
            uids.iter().flat_map(|uid| self.world.containers_of(uid)).filter(|known| known.name().is_some()).collect();
        containers.sort_by_key(|container| (container.name(), container.life.created.map(|created| created.instant())));
        let deaths = self.deaths_of(name, &containers, now);
        let is_its = |finding: &Finding| {
            finding.namespace.as_ref() == Some(&name.namespace) && finding.pod.as_ref() == Some(&name.name)
        };
        let causes: Vec<_> = self
            .cx
            .ledger
            .open()
            .filter(|(_, finding)| is_its(finding))
            .filter_map(|(_, finding)| finding.caused_by)
            .collect();
        let findings = self.open_findings(|finding| is_its(finding) || causes.contains(&finding.id));
        if uids.is_empty() && deaths.is_empty() && findings.is_empty() {
            return None;
        }
        let calls = self.call_views(now, |uid| uid.is_some_and(|uid| uids.contains(&uid)));
        Some(PodExplanation {
            namespace: name.namespace.clone(),
            pod: name.name.clone(),
            verdict: self.verdict(&findings, &containers, now),
            containers: containers.iter().map(|container| container_view(container, now)).collect(),
            deaths,
            calls,
            findings,
        })
    }

    pub fn explain_node(&self, now: Instant) -> NodeExplanation {
        let containers: Vec<_> =
            self.world.containers.values().filter(|container| container.name().is_some()).collect();
        let backlog = |layer: Layer| LayerBacklog {
            layer,
            watched: self.is_up(layer.source()),
            containers_behind: containers
                .iter()
                .filter(|container| container.belief(layer).behind_since.is_some())
                .count(),
            oldest_pending_seconds: seconds(self.oldest_pending(layer, now)),
        };
        let findings = self.open_findings(|_| true);
        NodeExplanation {
            pleg_mode: self.pleg_mode(),
            pleg_fell_back: self.pleg_fell_back(),
            relist_age_seconds: seconds(self.relist_age(now)),
            running_containers: containers.iter().filter(|container| container.life.is_running()).count(),
            layers: Layer::BELIEVERS.map(backlog).into(),
            calls: self.call_views(now, |_| true),
            blind: self.blind(),
            verdict: self.verdict(&findings, &containers, now),
            findings,
        }
    }

    /// The detectors that this node cannot fully support now.
    pub fn blind(&self) -> Vec<Kind> {
        Kind::ALL.iter().copied().filter(|kind| !self.supports(*kind)).collect()
    }

    /// Causes first, and among those, what makes a status wrong before what is merely faulty.
    fn open_findings(&self, wanted: impl Fn(&Finding) -> bool) -> Vec<Finding> {
        let mut findings: Vec<_> =
            self.cx.ledger.open().map(|(_, finding)| finding).filter(|finding| wanted(finding)).cloned().collect();
        findings.sort_by_key(|finding| (finding.caused_by.is_some(), finding.container_id.is_none(), finding.id));
        findings
    }

    fn deaths_of(&self, name: &PodName, containers: &[&Container], now: Instant) -> Vec<DeathView> {
        let view = |container: &str, id, at, death: &Death| DeathView {
            container: container.to_owned(),
            container_id: id,
            at: self.cx.date(at),
            age_seconds: seconds(now - at),
            cause: death.cause(),
            exit_code: death.status.exit_code(),
            description: death.to_string(),
        };
        let noted = self.obituaries.0.iter().filter(|obituary| obituary.pod.as_ref() == Some(name));
        let fresh = containers.iter().filter(|container| !container.life.death_noted).filter_map(|container| {
            Some(view(container.name()?, container.id, container.life.end?.instant(), &Death::of(&container.life)?))
        });
        noted.map(|noted| view(&noted.container, noted.id, noted.at, &noted.death)).chain(fresh).collect()
    }

    fn call_views(&self, now: Instant, wanted: impl Fn(Option<&PodUid>) -> bool) -> Vec<CallView> {
        let view = |((method, target), attempts): (&(Method, Option<Target>), &call_stuck::Attempts)| {
            let about = call_stuck::about(target.as_ref(), attempts.container, &self.world);
            let named = about.pod_uid.is_some() || about.container_id.is_some();
            let view = CallView {
                call: *method,
                about: named.then(|| about.text()),
                age_seconds: seconds(now - attempts.first),
            };
            wanted(about.pod_uid.as_ref()).then_some(view)
        };
        self.calls.unfinished().filter_map(view).collect()
    }

    fn verdict(&self, findings: &[Finding], containers: &[&Container], now: Instant) -> Verdict {
        if let Some(root) = findings.first() {
            return Verdict {
                healthy: Some(false),
                summary: root.summary.clone(),
                next_step: Some(root.next_step.clone()),
            };
        }
        let first_behind = |container: &&'_ Container| {
            let behind = |layer| Some((container.belief(layer).behind_since?, layer, container.id));
            Layer::BELIEVERS.into_iter().find_map(behind)
        };
        let oldest = containers.iter().filter_map(first_behind).min();
        if let Some((since, layer, container)) =
            oldest.and_then(|(since, layer, id)| Some((since, layer, self.world.containers.get(&id)?)))
        {
            let obstacle = container.scene.obstacle().filter(|_| layer == Layer::Runtime);
            let why = obstacle.as_ref().map_or(String::new(), |obstacle| format!(": {}", obstacle.what));
            let wait =
                format!("Ask again: a finding opens once a layer has been behind for {}.", Span(self.cx.stale_after));
            return Verdict {
                healthy: None,
                summary: format!(
                    "the {layer} layer is {} behind the kernel on {}{why}",
                    Span(now - since),
                    self.world.about(container).text()
                ),
                next_step: Some(obstacle.map_or(wait, |obstacle| obstacle.next_step)),
            };
        }
        let unknown = |layer: &&Layer| {
            let unheard = |container: &&Container| {
                **layer != Layer::Kernel && container.life.is_running() && container.belief(**layer).state.is_none()
            };
            !self.is_up(layer.source()) || containers.iter().any(unheard)
        };
        match Layer::ALL.iter().filter(unknown).map(|layer| layer.as_str()).collect::<Vec<_>>()[..] {
            [] => Verdict {
                healthy: Some(true),
                summary: "every layer agrees with the kernel".to_owned(),
                next_step: None,
            },
            ref layers => Verdict {
                healthy: None,
                summary: format!("nothing is known to be wrong, but not every layer is in view: {}", layers.join(", ")),
                next_step: Some(
                    "A new agent needs about 100 s to overhear the whole cache. Its log says why a source is down."
                        .to_owned(),
                ),
            },
        }
    }
}

fn container_view(container: &Container, now: Instant) -> ContainerView {
    let truth = container.truth();
    let kernel = LayerView {
        layer: Layer::Kernel,
        state: match truth {
            Some(Truth::Running(_)) => Some(State::Running),
            Some(Truth::Ended(_)) => Some(State::Exited),
            Some(Truth::NoProcess(_)) => Some(State::Absent),
            None => container.life.has_cgroup().then_some(State::Created),
        },
        age_seconds: truth
            .map(Truth::since)
            .or(container.life.created.map(|created| created.instant()))
            .map(|since| seconds(now - since)),
        behind_seconds: None,
    };
    let believer = |layer| {
        let belief = container.belief(layer);
        LayerView {
            layer,
            state: belief.state,
            age_seconds: belief.state.map(|_| seconds(now - belief.since)),
            behind_seconds: belief.behind_since.map(|since| seconds(now - since)),
        }
    };
    ContainerView {
        container: container.name().unwrap_or_default().to_owned(),
        container_id: container.id,
        pod_uid: container.pod.clone(),
        layers: [kernel].into_iter().chain(Layer::BELIEVERS.map(believer)).collect(),
    }
}
