//! What one run of the agent leaves to the next: its open findings, and each pod's past. The sources describe the rest of
//! the world afresh. A finding's times are the wall clock's, which alone goes on across a reboot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stored::{Form, Stored};
use crate::{
    finding::Finding,
    names::PodUid,
    observation::Daemon,
    subject::Subject,
    time::{Instant, WallClock, WallTime},
    world::{World, daemons::DaemonLife, past::Past},
};

/// Two boots lie further apart than this, and an ordinary step of the clock is shorter.
const ONE_BOOT_WITHIN_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inheritance {
    /// How many findings there have been, so that the numbering goes on.
    pub opened: u64,
    pub open: Vec<OpenFinding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pods: Option<Pasts>,
}

/// Its times are the kernel's, so they hold for one boot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pasts {
    booted: WallTime,
    by_uid: Form<BTreeMap<PodUid, Past>>,
    #[serde(default)]
    daemons: Form<BTreeMap<Daemon, DaemonLife>>,
}

impl Pasts {
    pub(crate) fn of(world: &World) -> Self {
        let by_uid = world.pods.iter().map(|(uid, pod)| (uid.clone(), world.past_of(uid, pod).store())).collect();
        let daemons = Daemon::ALL.iter().map(|daemon| (*daemon, world.daemons.of(*daemon).store())).collect();
        Self { booted: world.clock.store(), by_uid, daemons }
    }

    /// None after a reboot.
    pub(crate) fn within_boot(&self, clock: WallClock) -> BTreeMap<PodUid, Past> {
        if self.is_of_boot(clock) { Stored::restore(self.by_uid.clone()) } else { BTreeMap::new() }
    }

    pub(crate) fn daemons_within_boot(&self, clock: WallClock) -> BTreeMap<Daemon, DaemonLife> {
        if self.is_of_boot(clock) { Stored::restore(self.daemons.clone()) } else { BTreeMap::new() }
    }

    fn is_of_boot(&self, clock: WallClock) -> bool {
        self.booted.seconds_after(clock.at(Instant::default())).abs() < ONE_BOOT_WITHIN_SECONDS
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&PodUid, &mut Past) -> bool) {
        let mut pasts: BTreeMap<PodUid, Past> = Stored::restore(std::mem::take(&mut self.by_uid));
        pasts.retain(|uid, past| keep(uid, past));
        self.by_uid = pasts.store();
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    pub(crate) subject: Form<Subject>,
    pub(crate) since: WallTime,
    pub(crate) cause_began_by: WallTime,
    pub(crate) revision: u64,
}
