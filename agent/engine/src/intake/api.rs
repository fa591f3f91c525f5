//! What the API serves.

use std::collections::BTreeSet;

use super::Intake;
use crate::{
    names::PodUid,
    observation::{ApiContainer, ApiEvent, ApiPod, State},
    time::Instant,
    world::{Answered, pod::Regression},
};

impl Intake<'_> {
    pub(super) fn take_api(&mut self, event: &ApiEvent, at: Instant) {
        match event {
            ApiEvent::Pod(pod) => self.api_serves(pod, at),
            ApiEvent::Node(reading) => self.node_read(reading, at),
            ApiEvent::Deleted { pod } => self.api_dropped(pod, at),
            ApiEvent::SetAside { pod } => {
                // With no API object left to drop, it does not count as deleted.
                self.world.pods.modify(pod, |pod| (pod.api, pod.progress.deleted) = (None, None));
                self.api_dropped(pod, at);
            }
            ApiEvent::Listed { pods } => {
                let listed: BTreeSet<_> = pods.iter().collect();
                let gone: Vec<_> = self.world.pods.keys().filter(|uid| !listed.contains(uid)).cloned().collect();
                for uid in &gone {
                    self.api_dropped(uid, at);
                }
            }
            ApiEvent::Checked { asked, pod, found } => {
                // The watch will bring this version too, and those before it: only its order shows regressions.
                let listed = found.as_ref().filter(|found| found.uid == *pod && !found.terminating);
                let answered = Answered { asked: *asked, at };
                self.world.pods.modify(pod, |pod| pod.api_check = Some(answered));
                match listed {
                    Some(found) => self.api_lists(pod, &found.containers, at),
                    None => self.world.update_containers_of(pod, |container| container.api.doubt(at)),
                }
                self.touch_pod(pod);
                if self.world.loops.unseen.contains(pod) {
                    self.touch_loops();
                }
            }
        }
    }

    fn api_serves(&mut self, served: &ApiPod, at: Instant) {
        let uid = &served.uid;
        self.keep_reported_ends(uid, &served.containers);
        let Some(pod) = self.pod(uid) else { return };
        pod.name = Some(served.name.clone());
        pod.workload = served.details.as_ref().and_then(|details| details.workload.clone());
        let before = pod.api.replace(served.clone());
        if let Some(before) = before.as_ref().filter(|before| *before != served) {
            pod.reconciles.iter_mut().for_each(|streak| streak.count = 0);
            // A static pod's new mirror starts from a blank status.
            if before.mirror_uid == served.mirror_uid {
                pod.regression = Regression::between(&before.summary, &served.summary, at).or(pod.regression.take());
            }
        }
        for listed in served.containers.iter().filter(|listed| listed.state == State::Running) {
            self.container(listed.id, uid);
        }
        self.world.update_containers_of(uid, |container| {
            let dropped = container.api.state == Some(State::Running)
                && !served.containers.iter().any(|run| run.id == container.id);
            let invented = served.invented_ends.iter().find(|(name, _)| container.name() == Some(name));
            if let Some((_, end)) = invented.filter(|_| dropped) {
                container.reported_end = Some(end.clone());
            }
        });
        self.api_lists(uid, &served.containers, at);
        self.touch_pod(uid);
        self.status_served(before.as_ref(), served, at);
    }

    /// A status has room for two runs of a container. An end that only it has told of is kept as it drops out.
    fn keep_reported_ends(&mut self, uid: &PodUid, staying: &[ApiContainer]) {
        let world = &mut *self.world;
        let Some((pod, api)) = world.pods.get(uid).and_then(|pod| Some((pod, pod.api.as_ref()?))) else { return };
        let is_kept = |id| staying.iter().any(|run| run.id == id) || pod.history.ends.iter().any(|end| end.id == id);
        let leaving = api.containers.iter().filter(|run| !is_kept(run.id));
        for end in leaving.filter_map(|run| world.reported_end(api, run)).collect::<Vec<_>>() {
            world.pods.modify(uid, |pod| pod.history.add(end.clone()));
            world.exits.add(end);
        }
    }

    fn api_dropped(&mut self, uid: &PodUid, at: Instant) {
        self.keep_reported_ends(uid, &[]);
        self.keep_completions(uid);
        let Some(pod) = self.world.pods.get_mut(uid) else { return };
        if pod.api.take().is_some_and(|api| api.mirror_uid.is_none()) {
            pod.progress.deleted.get_or_insert(at);
        }
        // A deletion is no news of an exit: a forced one comes before it.
        self.world.update_containers_of(uid, |container| container.api.state = None);
        self.api_lists(uid, &[], at);
        self.touch_pod(uid);
    }

    fn api_lists(&mut self, uid: &PodUid, listed: &[ApiContainer], at: Instant) {
        self.world.update_containers_of(uid, |container| match listed.iter().find(|run| run.id == container.id) {
            Some(run) => {
                container.set_name(&run.name);
                container.api.hold(run.state, at);
                if run.end.is_some() {
                    container.reported_end.clone_from(&run.end);
                }
            }
            None => container.api.hold(State::Absent, at),
        });
    }
}
