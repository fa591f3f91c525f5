//! What each layer says of a pod or of the node right now.

mod verdict;
mod views;

use std::time::Duration;

pub use self::views::*;
use crate::{
    Engine,
    death::Death,
    detectors::call_stuck,
    finding::{Finding, Kind},
    names::{Layer, PodName, PodUid},
    observation::{Method, State, Target},
    time::Instant,
    world::container::{Container, Truth},
};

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
