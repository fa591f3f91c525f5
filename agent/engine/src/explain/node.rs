//! The node, for its owner: its conditions, its pressure, and the pods that it is starting or stopping.

use super::{ConditionView, MovingPod, PressureView, Verdict, pod_state::FRESH};
use crate::{
    detectors::{Kind, Status},
    engine::Engine,
    names::{PodName, PodUid},
    observation::{Disk, FilesSeen, Focus, Lack, NodeCondition, Resource, Shortage},
    subject::{NodePart, Subject},
    time::{Elapsed, Instant, seconds},
    upstream::{conditions::DISK_PRESSURE, statuses::evicted_for},
    world::stage::Stage,
};

impl Engine {
    /// What is wrong with the node itself, before it has lasted long enough for a finding.
    pub(super) fn state_of_node(&self, now: Instant) -> Option<Verdict> {
        let world = &self.world;
        let suspected = |kind: Kind, part| {
            let subject = Subject::Node(part);
            let Status::Suspect(fault, _) = kind.detector().check.of(world, &subject)? else { return None };
            Some((fault.describe)())
        };
        let unready = world.api_node().and_then(|node| node.unready());
        let daemon =
            [NodePart::Runtime, NodePart::Kubelet].into_iter().find_map(|part| suspected(Kind::DaemonDown, part));
        // One beat that fails leaves the lease valid.
        let is_wrong = daemon.is_some() || world.node_state.unready_since.is_some();
        let early = daemon.or_else(|| suspected(Kind::NodeNotReady, NodePart::Heartbeat));
        let early = early.map(|report| Verdict::new(is_wrong.then_some(false), report.summary, report.next_step));
        let told =
            unready.map(|ready| Verdict::new(Some(false), format!("the node is NotReady: {}", ready.message), ""));
        let pressure = self.pressure_views(now).into_iter().next().map(|PressureView { description, .. }| {
            let advice =
                world.short_under_pressure().first().map_or("Free what is short.".to_owned(), Shortage::advice);
            Verdict::new(
                Some(false),
                description,
                format!("The kubelet evicts pods and admits none until that is over. {advice}"),
            )
        });
        let verdicts = [early, told, pressure, self.manifest_clash(None, now), self.piled_mounts(None, now)];
        verdicts.into_iter().flatten().min_by_key(|verdict| verdict.healthy.is_none())
    }

    /// Of this static pod, or of any.
    pub(super) fn manifest_clash(&self, pod: Option<&PodName>, now: Instant) -> Option<Verdict> {
        let mut clashes =
            self.fresh_files(now)?.clashes.iter().map(|clash| (clash.mirror_on(&self.world.node), &clash.files));
        let (name, files) = clashes.find(|(mirror, _)| pod.is_none_or(|pod| pod == mirror))?;
        Some(Verdict::new(
            Some(false),
            format!("{} files define static pod {name}, and they differ: {}", files.len(), files.join(", ")),
            "The kubelet reads each file there whose name does not start with a dot, and runs the one that it read last. \
             Move the others out of that folder.",
        ).in_brief("several files define a static pod"))
    }

    /// Those that this pod has piled up, or any.
    pub(super) fn piled_mounts(&self, pod: Option<&PodUid>, now: Instant) -> Option<Verdict> {
        let (answered, look) = self.world.looks.get(&Focus::Node(Resource::Mounts))?;
        let is_its = |it: &&Shortage| pod.is_none() || it.held_by.as_ref().is_some_and(|by| by.pod.as_ref() == pod);
        let piled = look.shortages.iter().find(is_its).filter(|_| now - answered.asked < FRESH)?;
        Some(Verdict::new(Some(false), piled.to_string(), piled.advice()).in_brief("mounts pile up on the node"))
    }

    fn fresh_files(&self, now: Instant) -> Option<&FilesSeen> {
        let (answered, seen) = self.world.node_state.files.as_ref()?;
        (now - answered.asked < FRESH).then_some(seen)
    }

    pub(super) fn condition_views(&self) -> Vec<ConditionView> {
        let view = |condition: &NodeCondition| {
            let NodeCondition { name, status, reason, message, since } = condition.clone();
            ConditionView { name, status, reason, message, since: since.map(|since| since.to_string()) }
        };
        self.world.api_node().into_iter().flat_map(|node| &node.conditions).map(view).collect()
    }

    pub(super) fn pressure_views(&self, now: Instant) -> Vec<PressureView> {
        let view = |pressure: &NodeCondition| {
            let age = pressure
                .since
                .map_or(String::new(), |since| format!(" for {}", Elapsed(now - self.world.instant_of(since))));
            let disks = self
                .fresh_files(now)
                .filter(|_| pressure.name == DISK_PRESSURE)
                .into_iter()
                .flat_map(|seen| &seen.disks);
            let short_of = self.world.short_under_pressure();
            let with_holder = short_of.iter().find(|it| evicted_for(&pressure.name).contains(&it.lack.resource()));
            let is_meant = |disk: &&Disk| {
                with_holder
                    .is_none_or(|it| matches!(&it.lack, Lack::DiskSpace { place, .. } if *place == disk.mount_point))
            };
            let fullest = disks.filter(is_meant).map(room_on).min_by(|one, other| one.0.total_cmp(&other.0));
            let disk = fullest.map_or(String::new(), |(_, words)| format!(": {words}"));
            let held = with_holder.and_then(Shortage::holder_text).unwrap_or_default();
            PressureView {
                condition: pressure.name.clone(),
                description: format!("the node has been under {}{age}{disk}{held}", pressure.name),
            }
        };
        self.world.api_node().into_iter().flat_map(|node| node.pressures()).map(view).collect()
    }

    /// Those that are being deleted first, and then the one that has waited longest.
    pub(super) fn moving_pods(&self, now: Instant) -> Vec<MovingPod> {
        let moving = self.world.pods.iter().filter_map(|(uid, pod)| {
            let (progress, name) = (&pod.progress, pod.name.clone()?);
            let is_deleted = progress.deleted.is_some() && progress.stage != Stage::Ended;
            if !is_deleted && (progress.stage.is_rest() || progress.stage == Stage::BackOff || pod.api.is_none()) {
                return None;
            }
            let position = self.world.position(uid, pod);
            let obstacle =
                self.world.pod_inspection(uid, progress.stage_since).and_then(|seen| position.obstacle(seen));
            let obstacle = obstacle.map_or(String::new(), |obstacle| format!(": {}", obstacle.what));
            Some(MovingPod {
                namespace: name.namespace,
                pod: name.name,
                deleted: is_deleted,
                stage: progress.stage,
                age_seconds: seconds(now - progress.stage_since),
                waiting_for: position.description.what.map(|what| what + &obstacle),
            })
        });
        let mut pods: Vec<_> = moving.collect();
        pods.sort_by(|one, other| other.deleted.cmp(&one.deleted).then(other.age_seconds.total_cmp(&one.age_seconds)));
        pods
    }
}

/// The share that is free of its space or its inodes, whichever is less, and that in words.
fn room_on(disk: &Disk) -> (f64, String) {
    let share = |free: u64, all: u64| if all == 0 { 1.0 } else { free as f64 / all as f64 };
    let (space, inodes) = (share(disk.free_bytes, disk.bytes), share(disk.free_inodes, disk.inodes));
    let free = match inodes < space {
        true => format!("{:.0} % of its inodes", inodes * 100.0),
        false => format!("{:.0} % of its {:.1} GiB", space * 100.0, disk.bytes as f64 / f64::from(1 << 30)),
    };
    (
        space.min(inodes),
        format!("the file system {}, which holds {}, has {free} free", disk.mount_point, disk.folders.join(", ")),
    )
}
