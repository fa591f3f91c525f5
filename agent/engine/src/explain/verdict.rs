//! What to make of it. Healthy is a claim, so it is what remains once every reason to doubt it is ruled out.

use std::time::Duration;

use super::{Told, Verdict};
use crate::{
    cause::Severity,
    detectors::{Closes, Kind},
    engine::Engine,
    finding::Finding,
    names::{Layer, PodUid},
    observation::State,
    subject::Subject,
    time::{Elapsed, Instant},
    world::obstacle::Obstacle,
    world::{container::Container, pod::Pod, truth::Unjudged, wait::Owner},
};

/// The PLEG relists once a second.
const ORDINARY_LAG: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Node,
    /// `None` once its record has gone.
    Pod(Option<(&'a PodUid, &'a Pod)>),
}

impl Verdict {
    pub(super) fn new(healthy: Option<bool>, summary: impl Into<String>, next_step: impl Into<String>) -> Self {
        let next_step = Some(next_step.into().trim().to_owned()).filter(|step| !step.is_empty());
        Self { healthy, summary: summary.into(), cause: None, next_step, tells: None }
    }

    pub(super) fn in_brief(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    fn found(root: &Finding) -> Self {
        let whose = if root.pod_uid.is_some() { "it" } else { "its node" };
        let verdict = Self::new(Some(false), &root.summary, &root.next_step);
        Self { tells: Some(Told::Finding(root.id)), ..verdict }
            .in_brief(format!("{whose} has the finding {} ({})", root.kind, root.cause))
    }

    pub(super) fn of_the_node(healthy: Option<bool>, opening: &str, root: &Finding) -> Self {
        Self { healthy, summary: format!("{opening} its node has a fault: {}", root.summary), ..Self::found(root) }
    }

    pub(super) fn held_up(healthy: Option<bool>, opening: &str, obstacle: Obstacle) -> Self {
        Self {
            tells: Some(Told::Obstacle),
            ..Self::new(healthy, format!("{opening} {}", obstacle.what), obstacle.next_step)
        }
    }
}

impl Engine {
    pub(super) fn verdict(
        &self,
        scope: Scope<'_>,
        findings: &[Finding],
        containers: &[&Container],
        now: Instant,
    ) -> Verdict {
        let concerns_it = |finding: &&Finding| matches!(scope, Scope::Pod(_)) || !finding.is_the_workloads();
        let findings = findings.iter().filter(concerns_it);
        let found = findings.clone().next().map(Verdict::found);
        if let Some(age) = self.stalled_for(now) {
            let known = found.as_ref().map_or(String::new(), |found| format!(". Until then: {}", found.summary));
            let summary =
                format!("the agent's engine has not run for {}, so all of this is that old{known}", Elapsed(age));
            let step = "The agent is starved or stuck. Save `plegwatch bundle`, then restart it.";
            return Verdict::new(found.and(Some(false)), summary, step);
        }
        let pod = if let Scope::Pod(pod) = scope { Some(pod) } else { None };
        let own = match scope {
            Scope::Pod(pod) => pod.and_then(|(uid, pod)| {
                let clash =
                    pod.name.as_ref().filter(|_| uid.is_static()).and_then(|name| self.manifest_clash(Some(name), now));
                clash.or_else(|| self.piled_mounts(Some(uid), now)).or_else(|| self.own_state(uid, pod, now))
            }),
            Scope::Node => self.state_of_node(now),
        };
        let (wrong, waiting) =
            if own.as_ref().is_some_and(|own| own.healthy.is_some()) { (own, None) } else { (None, own) };
        // What harms the pod comes before a notice, and before a fault of an earlier pod of its name.
        let harms = |finding: &&Finding| {
            let is_earlier = finding.pod.is_some()
                && finding.caused_by.is_none()
                && pod.flatten().is_some_and(|(uid, pod)| {
                    finding.pod_name() == pod.name && finding.pod_uid.as_ref() != Some(uid) && !uid.is_static()
                });
            finding.severity != Severity::Info && finding.kind.detector().closes != Closes::AfterNotice && !is_earlier
        };
        (findings.clone().find(harms).map(Verdict::found))
            .or(wrong)
            .or(found)
            .or_else(|| self.unusual_lag(containers, now))
            .or(waiting)
            .or_else(|| self.layer_behind(containers, now))
            .or_else(|| self.unjudged_container(containers))
            .or_else(|| self.node_fault())
            .or_else(|| self.doubt(pod?, now))
            .or_else(|| self.out_of_view(scope, containers))
            .or_else(|| self.node_trouble(scope, now))
            .unwrap_or_else(|| Verdict::new(Some(true), "every layer agrees with the kernel", ""))
    }

    pub(super) fn unusual_lag(&self, containers: &[&Container], now: Instant) -> Option<Verdict> {
        let is_behind = |container: &&Container| {
            [Layer::Runtime, Layer::Cache].into_iter().any(|layer| {
                self.world.seen_behind_since(container, layer).is_some_and(|since| now - since > ORDINARY_LAG)
            })
        };
        self.layer_behind(containers, now).filter(|_| containers.iter().any(is_behind))
    }

    fn layer_behind(&self, containers: &[&Container], now: Instant) -> Option<Verdict> {
        let world = &self.world;
        let behind = containers.iter().filter_map(|container| {
            let since = |layer| Some((world.seen_behind_since(container, layer)?, layer, *container));
            Layer::ABOVE_KERNEL.into_iter().find_map(since)
        });
        let (since, layer, container) = behind.min_by_key(|(since, ..)| *since)?;
        let lag = format!(
            "the {layer} layer is {} behind the kernel on {}",
            Elapsed(now - since),
            world.about(container).text()
        );
        let seen = world.inspection(Some(container.id), since).filter(|_| layer == Layer::Runtime);
        let is_syncing = layer == Layer::Api && world.pods.get(&container.pod).is_some_and(|pod| pod.syncing);
        Some(match (seen.and_then(Obstacle::of), self.runner.finding_due(&Subject::Container(container.id))) {
            (Some(obstacle), _) => Verdict::new(None, format!("{lag}: {}", obstacle.what), obstacle.next_step),
            (None, Some(due)) if due > now => {
                Verdict::new(None, lag, format!("If that lasts for another {}, it is a finding.", Elapsed(due - now)))
            }
            _ if is_syncing => Verdict::new(
                None,
                format!("{lag}: the kubelet is still syncing the pod, and publishes its status only after that"),
                "A postStart hook, an image pull or a slow start holds a sync up. `kubectl describe pod` shows the last two.",
            ),
            _ => Verdict::new(None, lag, ""),
        })
    }

    fn unjudged_container(&self, containers: &[&Container]) -> Option<Verdict> {
        let world = &self.world;
        let (container, reason) =
            containers.iter().find_map(|container| Some((container, world.unjudged(container)?)))?;
        let inspect = format!("Look at it with `crictl inspect {}`.", container.id.short());
        let (why, step) = match reason {
            Unjudged::Sandboxed => {
                let handler = world.handler(&container.pod).unwrap_or_default();
                (format!("its runtime handler {handler} hides its processes from the host"), "")
            }
            Unjudged::NoProcess => (
                "the kernel shows no process of it. It is dead, unless its runtime handler hides its processes"
                    .to_owned(),
                &*inspect,
            ),
            Unjudged::NoInit => ("none of its processes can be told to be its init".to_owned(), &*inspect),
            Unjudged::RuntimeError => ("the runtime answers with an error when asked about it".to_owned(), &*inspect),
            Unjudged::KernelUnwatched => return None,
        };
        Some(Verdict::new(
            None,
            format!("{} is said to run, and is not judged: {why}", world.about(container).text()),
            step,
        ))
    }

    fn out_of_view(&self, scope: Scope<'_>, containers: &[&Container]) -> Option<Verdict> {
        let is_hidden = |layer: &&Layer| {
            let unheard = |container: &&Container| {
                let belief = container.belief(**layer);
                let is_heard = belief.current().is_some_and(|state| state != State::Unknown);
                !is_heard
                    && (container.life.is_running() || belief.behind_since.is_some() || container.is_believed_running())
            };
            let unproven = |container: &&Container| container.is_believed_running() && !container.life.is_running();
            let is_unsure =
                if **layer == Layer::Kernel { containers.iter().any(unproven) } else { containers.iter().any(unheard) };
            is_unsure || !self.world.coverage.sees(**layer)
        };
        let layers: Vec<_> = Layer::ALL.iter().filter(is_hidden).map(|layer| layer.as_str()).collect();
        let blind = self.blind().into_iter().filter(|kind| kind.detector().severity == Severity::Critical);
        let blind: Vec<_> = blind.filter(|_| matches!(scope, Scope::Node)).map(|kind| kind.as_str()).collect();
        let what = match (&layers[..], &blind[..]) {
            ([], []) => return None,
            ([], blind) => format!("the agent is blind to {}", blind.join(", ")),
            (layers, _) => format!("not every layer is in view: {}", layers.join(", ")),
        };
        let step = "A new agent needs about 100 s to see the whole cache. Its log says why a source is down.";
        Some(Verdict::new(None, format!("nothing is known to be wrong, but {what}"), step))
    }

    /// With the node's software stuck, the next change of any pod would go unnoticed.
    fn node_fault(&self) -> Option<Verdict> {
        let root = self.node_wide_root()?;
        Some(Verdict::of_the_node(None, "nothing is known to be wrong with the pod itself, but", root))
    }

    pub(super) fn node_wide_root(&self) -> Option<&Finding> {
        let ledger = &self.runner.ledger;
        let of_the_node = ledger.open.iter().filter(|((subject, _), _)| matches!(subject, Subject::Node(_)));
        let fault =
            of_the_node.map(|(_, open)| &open.finding).find(|finding| finding.severity == Severity::Critical)?;
        Some(ledger.open_findings().find(|root| Some(root.id) == fault.caused_by).unwrap_or(fault))
    }

    fn node_trouble(&self, scope: Scope<'_>, now: Instant) -> Option<Verdict> {
        let concerns = |subject: &Subject, pod: Option<&PodUid>| match scope {
            Scope::Pod(own) => matches!(subject, Subject::Node(_)) || (pod.is_some() && pod == own.map(|(uid, _)| uid)),
            Scope::Node => true,
        };
        let is_within_grace = |subject: &Subject| {
            let attempts = if let Subject::Call(key) = subject { self.world.calls.0.get(key) } else { None };
            attempts.is_some_and(|attempts| now < attempts.overdue_at(Duration::ZERO))
        };
        let is_the_workloads = |uid: Option<&PodUid>| {
            let pod =
                uid.and_then(|uid| Some((uid, self.world.pods.get(uid)?))).filter(|_| matches!(scope, Scope::Node));
            pod.is_some_and(|(uid, pod)| self.world.position(uid, pod).description.owner == Owner::Workload)
        };
        let suspects = self.runner.suspects().filter(|((subject, kind), pod, since)| {
            (kind.detector().severity == Severity::Critical || (*kind == Kind::PodStuck && !is_the_workloads(*pod)))
                && concerns(subject, *pod)
                && !is_within_grace(subject)
                && *since <= now
        });
        if let Some(((_, kind), _, since)) = suspects.min_by_key(|(.., since)| *since) {
            let summary =
                format!("it is too early to tell: for {} there have been signs of {kind}", Elapsed(now - since));
            return Some(Verdict::new(None, summary, ""));
        }
        let relists = &self.world.relists;
        let is_unseen = relists.last_success.is_none() && self.pleg_mode().is_none();
        is_unseen
            .then(|| Verdict::new(None, "nothing is known to be wrong, but the PLEG has not been seen at work yet", ""))
    }
}
