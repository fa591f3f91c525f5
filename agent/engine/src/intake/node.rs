//! News of the node itself: its daemons, its heartbeat and its object in the API.

use super::Intake;
use crate::observation::ProbeGroup;
use crate::{
    observation::{Beat, BeatOutcome, Daemon, DaemonExit, DaemonsSeen, NodeReading},
    subject::{NodePart, Subject},
    time::Instant,
    world::{Answered, coverage::Need},
};

impl Intake<'_> {
    pub(super) fn daemon_exited(&mut self, daemon: Daemon, exit: &DaemonExit, at: Instant) {
        let stale_after = self.world.stale_after;
        self.world.daemons.of_mut(daemon).exited(exit, at, stale_after);
        self.touch_daemons();
    }

    pub(super) fn daemons_seen(&mut self, answered: Answered, seen: &DaemonsSeen) {
        let daemons = &mut self.world.daemons;
        for daemon in Daemon::ALL {
            let running = seen.running.iter().find(|running| running.daemon == *daemon);
            daemons.of_mut(*daemon).found(running, seen.is_a_node, answered.asked);
        }
        daemons.looked = Some(answered);
        daemons.in_transition = seen.is_in_transition.then(|| daemons.in_transition.unwrap_or(answered.asked));
        self.touch_daemons();
    }

    pub(super) fn heartbeat(&mut self, beat: Beat, outcome: BeatOutcome, at: Instant) {
        self.keep_up_heartbeat();
        self.world.node_state.pulse_mut(beat).attempted(outcome, at);
        self.touch(Subject::Node(NodePart::Heartbeat));
    }

    pub(super) fn node_read(&mut self, reading: &NodeReading, at: Instant) {
        let state = &mut self.world.node_state;
        self.world.coverage.reads_node = *reading != NodeReading::Unreadable;
        let is_unready = match reading {
            NodeReading::Found(node) => state.api.insert(node.clone()).unready().is_some(),
            NodeReading::Absent => {
                state.api = None;
                true
            }
            NodeReading::Unreadable => false,
        };
        state.unready_since = is_unready.then(|| state.unready_since.unwrap_or(at));
        self.touch(Subject::Node(NodePart::Heartbeat));
    }

    /// The node is Ready again only some time after such a fault has ended.
    pub(super) fn keep_up_heartbeat(&mut self) {
        let world = &mut *self.world;
        let is_stalled = world.coverage.has(Need::Probes(ProbeGroup::Relists))
            && world.relist_owed_since() + world.slack() <= world.now;
        let is_failing = Beat::ALL.iter().any(|beat| {
            world.failing_beat(*beat).is_some() || world.node_state.pulse(*beat).samples.busy_since.is_some()
        });
        if is_stalled || is_failing || world.has_daemon_trouble() {
            world.node_state.excused_at = world.now;
        }
    }

    pub(super) fn touch_daemons(&mut self) {
        self.touched.extend([NodePart::Runtime, NodePart::Kubelet, NodePart::Heartbeat].map(Subject::Node));
    }
}
