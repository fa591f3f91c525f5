//! The kubelet or the runtime is gone, or keeps restarting.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    observation::Daemon,
    query::Query,
    subject::{About, Subject},
    time::{Elapsed, Instant},
    world::{World, coverage::Need, daemons::Failures},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "The kubelet or the runtime is down, or keeps restarting",
    opens_when: "it has had no process for `--stale-after`, or has failed three times, each within ten times that of the \
                 one before",
    quiet_on: "one restart; an upgrade; restarts by SIGTERM; a node that is booting or shutting down",
    closes: Closes::When("it runs, and has stopped failing"),
    needs: &[Need::KERNEL],
    also_uses: &[],
    causes: &[SHUT_DOWN, DIED, OOM_KILLED, RESTARTING, ABSENT],
    // A kubelet exits when it starts without a runtime.
    explained_by: &[Link {
        kind: Kind::DaemonDown,
        applies: |effect, cause| is_of_runtime(cause) && effect.cause != Some(SHUT_DOWN.word),
    }],
    check: Check::Node(&[NodePart::Runtime, NodePart::Kubelet], check),
};

const SHUT_DOWN: Cause = Cause::new("daemon_shut_down", "the daemon was told to stop, and has not been started again")
    .mended_by("ask whoever stopped it, and start it");
const DIED: Cause = Cause::new("daemon_died", "the daemon has crashed or was killed, and has not been started again")
    .mended_by("read its log, and start it. Give its unit `Restart=always`");
const OOM_KILLED: Cause = Cause::new("daemon_oom_killed", "the OOM killer has taken the daemon")
    .mended_by("start it. Raise its unit's memory limit, or the kubelet's `kubeReserved`");
pub const RESTARTING: Cause = Cause::new("daemon_restarting", "the daemon fails again and again")
    .mended_by("mend what its log says last: usually its configuration, a checkpoint, a certificate or swap");
const ABSENT: Cause = Cause::new("daemon_absent", "the daemon is not running, and the agent did not see it end")
    .mended_by("read its log, and start it. Give its unit `Restart=always`");

/// Whatever else goes wrong on the node meanwhile follows from it.
pub const EXPLAINS_ALL: Link = Link { kind: Kind::DaemonDown, applies: |_, _| true };

pub fn is_of_runtime(fault: FaultRef<'_>) -> bool {
    *fault.subject == Subject::Node(NodePart::Runtime)
}

fn check(world: &World, part: NodePart) -> Status<'_> {
    let daemon = if part == NodePart::Kubelet { Daemon::Kubelet } else { Daemon::Runtime };
    let (gone, failures) = (world.daemon_is_gone_since(daemon), world.restart_loop(daemon));
    let not_before = world.in_transition_until();
    let describe = move || report(world, part, daemon, gone, failures);
    match (failures, gone) {
        (Some(run), _) => {
            // The words are renewed for each failure, but not too often.
            let revision = 1 + (run.last - run.first).as_secs() / world.slack().as_secs().max(1);
            let fault = Fault {
                revision,
                holds_until: run.over_at(world.stale_after),
                ..Fault::since(gone.map_or(run.first, |gone| gone.min(run.first)), describe)
            };
            Status::Suspect(fault, Confirmation { not_before, ..Confirmation::at(run.last) })
        }
        (None, Some(since)) => {
            let confirmation = Confirmation {
                not_before,
                answers: vec![Query::Daemons],
                ..Confirmation::at(since + world.stale_after)
            };
            Status::Suspect(Fault::since(since, describe), confirmation)
        }
        (None, None) if world.daemons.of(daemon).process.is_some() || world.coverage.is_up(daemon.source()) => {
            Status::fine("it runs, and has stopped failing")
        }
        (None, None) => Status::Unknown,
    }
}

fn report(world: &World, part: NodePart, daemon: Daemon, gone: Option<Instant>, failures: Option<Failures>) -> Report {
    let (life, unit) = (world.daemons.of(daemon), world.daemon_unit(daemon));
    let last = life.ends.back().filter(|end| failures.is_some() || end.back.is_none());
    let (name, effect) = match daemon {
        Daemon::Kubelet => ("the kubelet".to_owned(), "No pod is started, stopped or probed"),
        Daemon::Runtime => (format!("the runtime, {unit},"), "No container can be started or stopped"),
    };
    let how = last.map_or("the agent did not see it end".to_owned(), |end| format!("it {}", end.exit));
    let cause = match (last.map(|end| &end.exit), failures) {
        (_, Some(_)) => RESTARTING,
        (Some(exit), _) if exit.was_oom_killed => OOM_KILLED,
        (Some(exit), _) if exit.was_asked_for() => SHUT_DOWN,
        (Some(_), _) => DIED,
        (None, _) => ABSENT,
    };
    let log = world.daemon_log(daemon);
    let (summary, next_step) = match failures {
        Some(run) => (
            format!(
                "{name} keeps restarting: it has failed {} times in {}. The last time {how}",
                run.count,
                Elapsed(world.now - run.first)
            ),
            format!("{log} Mend what it says before its end. One more restart will not help."),
        ),
        None => (
            format!(
                "{name} has been down for over {}: {how}. {effect}",
                Elapsed(world.now - gone.unwrap_or(world.now))
            ),
            format!("{log} `systemctl start {unit}` starts it."),
        ),
    };
    let evidence = json!({
        "daemon": daemon,
        "down_since": gone.map(|since| world.date(since)),
        "failures": failures.map(|run| run.count),
        "last_end_at": last.map(|end| world.date(end.at)),
        "exit_code": last.map(|end| end.exit.status.exit_code()),
    });
    Report { layer: part.layer(), about: About::default(), cause, summary, evidence, next_step }
}
