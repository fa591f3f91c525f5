//! The model of the node. Only intake changes it, and it knows nothing of detectors or findings.

pub mod belief;
pub mod briefs;
pub mod calls;
mod clues;
pub mod container;
pub mod coverage;
pub mod daemons;
pub mod diagnosis;
pub mod ends;
pub mod exits;
pub mod history;
pub mod kubectl;
pub mod life;
pub mod looks;
pub mod loops;
pub mod members;
pub mod node;
pub mod obstacle;
pub mod past;
pub mod pleg;
pub mod pod;
pub mod position;
pub mod probes;
pub mod progress;
mod prompt;
pub mod relists;
pub mod shortage;
pub mod spans;
pub mod stacks;
pub mod stage;
pub mod starvation;
pub mod states;
pub mod steps;
mod stops;
pub mod threads;
pub mod truth;
pub mod units;
pub mod wait;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use self::{
    calls::Calls, container::Container, coverage::Coverage, daemons::Daemons, ends::RecentEnds, loops::Loops,
    node::NodeState, pleg::PlegState, pod::Pod, relists::Relists, starvation::Starving, threads::ThreadSnapshot,
    units::Units,
};
use crate::{
    names::{ContainerId, PodName, PodUid, Workload},
    observation::{Daemon, Focus, Holding, Look, Target},
    query::Query,
    subject::{About, Subject},
    table::Table,
    time::{Instant, WallClock, WallTime},
};

/// For how long something that cannot be seen is taken to be as it was. By then an alert has said what is down.
pub const LONGEST_DOUBT: Duration = Duration::from_secs(1800);

/// How long a healthy node may take over one step. A shorter delay needs no cause.
fn slack(stale_after: Duration) -> Duration {
    stale_after / 4
}

/// When a question was put, and when its answer came.
#[derive(Clone, Copy, Default)]
pub struct Answered {
    pub asked: Instant,
    pub at: Instant,
}

#[derive(Clone, Copy, Default)]
pub struct ClockStep {
    pub at: Instant,
    pub from: WallTime,
    pub to: WallTime,
}

#[derive(Default)]
pub struct World {
    pub now: Instant,
    pub stale_after: Duration,
    /// When something last happened to the node that each pod's timeline shows.
    pub last_news: Instant,
    pub node: String,
    pub clock: WallClock,
    pub clock_step: Option<ClockStep>,
    pub coverage: Coverage,
    pub containers: Table<ContainerId, Container>,
    pub pods: Table<PodUid, Pod>,
    pub calls: Calls,
    /// When many pods last had slow calls together.
    pub calls_crowded_at: Option<Instant>,
    /// The pod whose pull began last.
    pub last_puller: Option<PodUid>,
    /// The latest container to exit with no call for that.
    pub last_uncalled_exit: Option<ContainerId>,
    pub relists: Relists,
    pub pleg: PlegState,
    pub loops: Loops,
    pub daemons: Daemons,
    pub node_state: NodeState,
    pub units: Units,
    pub exits: RecentEnds,
    /// By container, and under `None` for the node's daemons.
    pub threads: BTreeMap<Option<ContainerId>, ThreadSnapshot>,
    pub looks: BTreeMap<Focus, (Answered, Look)>,
    pub starving: BTreeMap<Daemon, Starving>,
    /// What the podresources API last listed.
    pub holdings: Option<(Answered, Vec<Holding>)>,
    /// The runtime's name and version.
    pub runtime: Option<String>,
    /// The runtime handlers under which a container was seen to have a process.
    pub proven_handlers: BTreeSet<String>,
}

impl World {
    pub fn slack(&self) -> Duration {
        slack(self.stale_after)
    }

    pub fn date(&self, instant: Instant) -> String {
        self.clock.at(instant).to_string()
    }

    /// A time before the boot is taken for the boot.
    pub fn instant_of(&self, time: WallTime) -> Instant {
        let since_boot = time.as_nanos() - self.clock.at(Instant::default()).as_nanos();
        Instant::from_nanos(u64::try_from(since_boot.max(0)).unwrap_or(u64::MAX))
    }

    pub fn name_pod(&mut self, uid: &PodUid, name: Option<&PodName>) {
        if let (Some(pod), Some(name)) = (self.pods.get_mut(uid), name) {
            pod.name.get_or_insert_with(|| name.clone());
        }
    }

    pub fn containers_of<'a>(&'a self, pod: &PodUid) -> impl Iterator<Item = &'a Container> + use<'a> {
        let ids = self.pods.get(pod).into_iter().flat_map(|pod| &pod.containers);
        ids.filter_map(|id| self.containers.get(id))
    }

    pub fn update_containers_of(&mut self, pod: &PodUid, mut update: impl FnMut(&mut Container)) {
        for id in self.pods.get(pod).into_iter().flat_map(|pod| &pod.containers) {
            if let Some(container) = self.containers.get_mut(id) {
                update(container);
            }
        }
    }

    /// The other runs of the same container of the same pod.
    pub fn namesakes<'a>(&'a self, container: &'a Container) -> impl Iterator<Item = &'a Container> {
        self.containers_of(&container.pod)
            .filter(|other| other.id != container.id && other.name().is_some() && other.role == container.role)
    }

    /// The other versions of a static pod, which has a new UID for each change of its manifest.
    pub fn other_versions<'a>(&'a self, uid: &'a PodUid) -> impl Iterator<Item = &'a PodUid> {
        let name = self.pods.get(uid).and_then(|pod| pod.name.as_ref()).filter(|_| uid.is_static());
        let pods =
            name.into_iter().flat_map(|name| self.pods.iter().filter(move |(_, pod)| pod.name.as_ref() == Some(name)));
        pods.map(|(other, _)| other).filter(move |other| *other != uid && other.is_static())
    }

    /// The latest answer to a question.
    pub fn answer_to(&self, query: &Query) -> Option<Answered> {
        match query {
            Query::Kernel { id, .. } => self.containers.get(id)?.kernel_check,
            Query::Inspect(id) => self.threads.get(id).map(|threads| threads.answered),
            Query::InspectPod(uid) => self.pods.get(uid)?.progress.inspection.as_ref().map(|seen| seen.answered),
            Query::Stack(of) => {
                self.samples(of).map(|samples| samples.latest).filter(|latest| latest.at > Instant::default())
            }
            Query::Runtime { id, .. } => match self.containers.get(id) {
                Some(container) => container.runtime_check,
                None => self.calls.on(Target::Container(*id)).find_map(|(_, attempts)| attempts.lookup),
            },
            Query::Api { pod, .. } => self.pods.get(pod)?.api_check,
            Query::Daemons => self.daemons.looked,
            Query::Files => self.node_state.files.as_ref().map(|(answered, _)| *answered),
            Query::Look(focus) => self.looks.get(focus).map(|(answered, _)| *answered),
            Query::PodResources => self.holdings.as_ref().map(|(answered, _)| *answered),
        }
    }

    pub fn pod_of(&self, subject: &Subject) -> Option<PodUid> {
        let of_container = |id| self.containers.get(&id).map(|container| container.pod.clone());
        match subject {
            Subject::Node(_) => None,
            Subject::Pod(uid) | Subject::Call((_, Some(Target::Pod(uid)))) => Some(uid.clone()),
            Subject::Container(id) => of_container(*id),
            Subject::Call(key) => of_container(self.container_of_call(key)?),
        }
    }

    pub fn workload_of(&self, uid: &PodUid) -> Option<Workload> {
        self.pods.get(uid)?.workload.clone()
    }

    pub fn about_pod(&self, uid: &PodUid) -> About {
        let pod = self.pods.get(uid).and_then(|pod| pod.name.clone());
        About { pod_uid: Some(uid.clone()), pod, ..About::default() }
    }

    pub fn about(&self, container: &Container) -> About {
        About {
            container: container.name().map(str::to_owned),
            container_id: Some(container.id),
            ..self.about_pod(&container.pod)
        }
    }
}
