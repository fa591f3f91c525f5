//! The pods that can be asked about.

use crate::{
    engine::Engine,
    names::{ContainerId, PodName, PodUid},
    time::Instant,
};

/// All that a pod can be called. One pod may come several times, each with a part of its containers.
#[derive(Clone, Debug, PartialEq)]
pub struct KnownPod {
    pub name: PodName,
    pub uid: PodUid,
    pub containers: Vec<ContainerId>,
    /// It has not been deleted, as far as can be seen.
    pub present: bool,
    /// RFC 3339, for one that is not present.
    pub last_seen: Option<String>,
}

impl Engine {
    /// Those that are there, or have only just gone.
    pub fn current_pods(&self) -> Vec<KnownPod> {
        self.pods_with_news(Instant::default())
    }

    /// Those of them whose timelines may have gained a step, other than for a finding or an end's reason.
    pub fn pods_with_news(&self, since: Instant) -> Vec<KnownPod> {
        let world = &self.world;
        let with_news = world.pods.iter().filter(|(_, pod)| pod.last_news.max(world.last_news) >= since);
        let tracked = with_news.filter_map(|(uid, pod)| {
            let present = pod.api.is_some() || world.containers_of(uid).any(|container| container.life.is_running());
            Some(KnownPod {
                name: pod.name.clone()?,
                uid: uid.clone(),
                containers: world.containers_of(uid).map(|container| container.id).collect(),
                present,
                last_seen: (!present).then(|| world.date(pod.touched)),
            })
        });
        tracked.collect()
    }

    pub fn known_pods(&self) -> Vec<KnownPod> {
        let world = &self.world;
        let ended = world.exits.0.iter().filter_map(|exit| {
            Some(KnownPod {
                name: exit.pod.clone()?,
                uid: exit.pod_uid.clone(),
                containers: vec![exit.id],
                present: false,
                last_seen: Some(world.date(exit.at)),
            })
        });
        self.current_pods().into_iter().chain(ended).collect()
    }
}
