//! The kubelet or the runtime is held up for want of something.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    observation::{Daemon, Focus, Resource},
    reports::ShortageView,
    subject::{About, Subject},
    time::{Elapsed, Instant},
    world::{World, coverage::Need, obstacle::*, shortage::because, starvation::Starving},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "The kubelet or the runtime is starved",
    opens_when: "for `--stale-after` its relists or calls have been late, one of them by half of that, and it has been \
                 short of something that explains it",
    quiet_on: "a busy node that keeps up; a pod at its own limit; a call that hangs for another reason",
    closes: Closes::When("it has enough again, or keeps up"),
    needs: &[Need::KERNEL],
    also_uses: &[Need::Probes(crate::observation::ProbeGroup::Relists)],
    causes: &[CPU, MEMORY, DISK, LIMIT],
    explained_by: &[],
    check: Check::Node(&[NodePart::Runtime, NodePart::Kubelet], check),
};

const CPU: Cause = Cause::new("short_of_cpu", "the daemon is throttled, or waits for a CPU")
    .mended_by("raise the limit that is named, or move the pod that is. Then set the kubelet's `kubeReserved`");
const MEMORY: Cause = Cause::new("short_of_memory", "the daemon thrashes")
    .mended_by("raise the limit that is named, or move the pod that is. Then set the kubelet's `kubeReserved`");
const DISK: Cause = Cause::new("short_of_disk_speed", "the daemon waits for a slow or dead disk")
    .mended_by("move the pod that writes, or give the disk more IOPS. If the disk is dead, replace the node");
const LIMIT: Cause = Cause::new("at_a_limit", "the daemon is out of PIDs, descriptors, disk space or inodes")
    .mended_by("raise the unit's `TasksMax` or `LimitNOFILE`, and look for what leaks");

/// No shortage brings these about.
const OF_THEIR_OWN: [Cause; 6] = [SHIM_STOPPED, DAEMON_STOPPED, HELPER_STOPPED, FROZEN, DEAD_MOUNT, UNREAPED];

pub const SLOWS_ALL: Link = Link { kind: Kind::NodeStarved, applies: |effect, _| may_be_slowness(effect) };
pub const SLOWS_THE_RUNTIME: Link = Link {
    kind: Kind::NodeStarved,
    applies: |effect, cause| may_be_slowness(effect) && *cause.subject == Subject::Node(NodePart::Runtime),
};

fn may_be_slowness(effect: FaultRef<'_>) -> bool {
    OF_THEIR_OWN.iter().all(|own| effect.cause != Some(own.word))
}

fn check(world: &World, part: NodePart) -> Status<'_> {
    let daemon = if part == NodePart::Kubelet { Daemon::Kubelet } else { Daemon::Runtime };
    let Some(run) = world.starving.get(&daemon) else {
        let has_looked = world.look(&Focus::Daemons, Instant::default()).is_some();
        let is_late = world.late_since(daemon) <= world.now;
        return if has_looked || !is_late { Status::fine("it has enough again, or keeps up") } else { Status::Unknown };
    };
    let Some(first) = run.short_of.first() else { return Status::Unknown };
    let resource = first.lack.resource();
    let revision =
        (resource as u64) << 2 | u64::from(first.held_by.is_some()) << 1 | u64::from(first.lack.is_dead_disk());
    let fault = Fault { revision, ..Fault::since(run.since, move || report(world, part, daemon, run, resource)) };
    let seen_long_enough = run.first_seen + world.stale_after / 2;
    let is_proven = run.longest_delay >= world.stale_after / 2 && run.last_late >= seen_long_enough && !run.has_eased;
    // Until it is proven, its effects wait for it as for one that is about to open.
    let not_before =
        if is_proven { seen_long_enough } else { seen_long_enough.max(world.now + world.noticeable_delay()) };
    Status::Suspect(fault, Confirmation { not_before, ..Confirmation::at(run.since + world.stale_after) })
}

fn report(world: &World, part: NodePart, daemon: Daemon, run: &Starving, resource: Resource) -> Report {
    let cause = match resource {
        Resource::Cpu => CPU,
        Resource::Memory => MEMORY,
        Resource::DiskSpeed => DISK,
        _ => LIMIT,
    };
    let (age, short_of) = (Elapsed(world.now - run.since), &run.short_of);
    Report {
        layer: part.layer(),
        about: About::default(),
        cause,
        summary: format!("the {daemon} has been behind with its work for over {age}{}", because(short_of)),
        evidence: json!({
            "daemon": daemon,
            "since": world.date(run.since),
            "longest_delay_seconds": run.longest_delay.as_secs(),
            "short_of": short_of.iter().map(ShortageView::of).collect::<Vec<_>>(),
        }),
        next_step: short_of.iter().map(|it| it.advice()).collect::<Vec<_>>().join(" "),
    }
}
