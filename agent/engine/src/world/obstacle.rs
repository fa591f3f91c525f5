//! What an inspection shows that something is waiting for, and how to free it.

use crate::{
    cause::Cause,
    observation::{Inspection, MountTrouble, Part, Process, Threads},
    world::stage::Stage,
};

pub const SHIM_STOPPED: Cause = Cause::new("shim_stopped", "the pod's shim or conmon is stopped")
    .mended_by("`kill -CONT` it, or detach its debugger");
pub const DAEMON_STOPPED: Cause = Cause::new("daemon_stopped", "the runtime or the kubelet is stopped")
    .mended_by("`kill -CONT` it, or detach its debugger");
pub const HELPER_STOPPED: Cause = Cause::new("helper_stopped", "an OCI runtime, hook or CNI plugin is stopped")
    .mended_by("`kill -CONT` it, or detach its debugger");
pub const FROZEN: Cause = Cause::new("cgroup_frozen", "the container's cgroup, or one above it, is frozen")
    .mended_by("write `THAWED` to its `freezer.state`, or 0 to `cgroup.freeze`");
pub const HOOK: Cause = Cause::new("oci_hook", "an OCI hook has not returned");
pub const KERNEL_WAIT: Cause = Cause::new("kernel_wait", "a thread is blocked in the kernel");
pub const UNREAPED: Cause = Cause::new(
    "unreaped_child",
    "a process outside the container does not reap its child in the container's PID namespace, so init cannot end",
);
pub const NOT_REAPING: Cause = Cause::new("shim_not_reaping", "the shim has not reaped a zombie");
pub const MAIN_THREAD_GONE: Cause =
    Cause::new("main_thread_gone", "init's main thread has exited, and the OCI runtime takes that for its end");
pub const OCI_RUNTIME: Cause = Cause::new("oci_runtime", "runc or its like has not finished");

pub const NETWORK_PLUGIN: Cause = Cause::new("network_plugin_hangs", "a CNI plugin has not returned");
pub const DEAD_MOUNT: Cause = Cause::new("dead_mount", "a FUSE or network mount does not answer")
    .mended_by("bring its server back. For FUSE, end the server, and then `umount -l` the mount");
pub const FOREIGN_MOUNT: Cause = Cause::new("foreign_mount", "something is mounted inside one of the pod's volumes")
    .mended_by("`umount` the mount that the finding names");

/// A detector's own causes, and then every obstacle.
macro_rules! causes {
    ($($own:expr),*) => {{
        use $crate::world::obstacle::*;
        &[
            $($own,)* SHIM_STOPPED, DAEMON_STOPPED, HELPER_STOPPED, FROZEN, DEAD_MOUNT, NETWORK_PLUGIN, HOOK, KERNEL_WAIT,
            UNREAPED, NOT_REAPING, OCI_RUNTIME, FOREIGN_MOUNT,
        ]
    }};
}
pub(crate) use causes;

pub struct Obstacle {
    pub cause: Cause,
    pub what: String,
    pub next_step: String,
}

impl Obstacle {
    /// A daemon works for every pod, so a wait of its own may be for any of them, and comes last.
    pub fn of(seen: &Inspection) -> Option<Self> {
        Self::of_its_own(seen).or_else(|| daemons_wait(seen))
    }

    /// What someone has stopped or frozen comes before what merely waits.
    pub fn of_its_own(seen: &Inspection) -> Option<Self> {
        [stopped, frozen, dead_mount, network_plugin, hook, own_wait, unreaped, not_reaping, oci_runtime]
            .into_iter()
            .find_map(|find| find(seen))
    }

    /// A mount inside a volume is in nobody's way until the volume has to go.
    pub fn in_stage(seen: &Inspection, stage: Stage) -> Option<Self> {
        let in_a_volume = || foreign_mount(seen).filter(|_| stage == Stage::Unmount);
        Self::of_its_own(seen).or_else(in_a_volume).or_else(|| daemons_wait(seen))
    }

    /// What holds up a container that has been started.
    pub fn of_what_runs(seen: &Inspection) -> Option<Self> {
        [frozen, dead_mount, blocked_output, stopped_workload].into_iter().find_map(|find| find(seen))
    }

    fn new(cause: Cause, what: String, next_step: impl Into<String>) -> Option<Self> {
        Some(Self { cause, what, next_step: next_step.into() })
    }
}

fn stopped(seen: &Inspection) -> Option<Obstacle> {
    let stopped = find(seen, |t| matches!(t.state, 'T' | 't') && !matches!(t.part, Part::Init | Part::Container))?;
    let cause = match stopped.part {
        Part::Shim => SHIM_STOPPED,
        Part::Daemon => DAEMON_STOPPED,
        _ => HELPER_STOPPED,
    };
    let step = format!(
        "Resume it with `kill -CONT {}`, or detach the debugger that holds it. Restarting the kubelet will not help.",
        pid(stopped)
    );
    Obstacle::new(cause, format!("{} is stopped", title(stopped)), step)
}

fn stopped_workload(seen: &Inspection) -> Option<Obstacle> {
    let init = find(seen, |t| t.state == 'T' && t.part == Part::Init)?;
    Obstacle::new(
        Cause::UNKNOWN,
        format!("{} is stopped", title(init)),
        format!("Resume it with `kill -CONT {}` on the node.", pid(init)),
    )
}

fn blocked_output(seen: &Inspection) -> Option<Obstacle> {
    let what = format!("its process {} is blocked writing to its standard output", seen.blocked_writers.first()?);
    match stopped(seen) {
        Some(reader) => Obstacle::new(Cause::UNKNOWN, format!("{what}: {}", reader.what), reader.next_step),
        None => Obstacle::new(
            Cause::UNKNOWN,
            format!("{what}, which its shim or the runtime does not read"),
            "Look at the runtime's log, and at the disk under /var/log/pods. Restarting the runtime opens the log again.",
        ),
    }
}

fn frozen(seen: &Inspection) -> Option<Obstacle> {
    let step = "Thaw the container's cgroup, or the pod's above it: write THAWED to freezer.state, or 0 to \
                cgroup.freeze. On cgroup v1 not even SIGKILL works until then.";
    seen.frozen.then(|| Obstacle::new(FROZEN, "its cgroup is frozen".to_owned(), step))?
}

fn dead_mount(seen: &Inspection) -> Option<Obstacle> {
    let mount = seen.mounts.iter().find(|mount| mount.trouble == MountTrouble::Dead)?;
    let step = "Bring its server back. For FUSE, ending the server makes every waiting call fail; then `umount -l` the \
                mount. Restarting the kubelet will not help.";
    Obstacle::new(DEAD_MOUNT, format!("the {} mount {} does not answer", mount.filesystem, mount.path), step)
}

fn foreign_mount(seen: &Inspection) -> Option<Obstacle> {
    let mount = seen.mounts.iter().find(|mount| mount.trouble == MountTrouble::Foreign)?;
    let step = format!(
        "See what has put it there, then run `umount {}` on the node. The kubelet then removes the volume by itself, \
         within two minutes.",
        shell_word(&mount.path)
    );
    Obstacle::new(
        FOREIGN_MOUNT,
        format!("a {} is mounted inside one of them, at {}", mount.filesystem, mount.path),
        step,
    )
}

fn network_plugin(seen: &Inspection) -> Option<Obstacle> {
    let family = seen.threads.iter().filter(|t| t.part == Part::NetworkPlugin && t.state != 'Z');
    let plugin = family.clone().next()?;
    let step = format!(
        "Look at the CNI's agent on this node, which the plugin usually waits for. `{}` fails this attempt, and the \
         kubelet tries again. Restarting the runtime will not help.",
        kill_command(family.map(|threads| &threads.process))
    );
    Obstacle::new(NETWORK_PLUGIN, format!("{} has not returned", title(plugin)), step)
}

fn hook(seen: &Inspection) -> Option<Obstacle> {
    let hook = find(seen, |t| t.part == Part::Hook && t.state != 'Z')?;
    let step = format!(
        "Find out what the hook is waiting for. `kill {}` fails this attempt, and the kubelet tries again.",
        pid(hook)
    );
    Obstacle::new(HOOK, format!("{} is waiting{}", title(hook), place(hook)), step)
}

fn own_wait(seen: &Inspection) -> Option<Obstacle> {
    kernel_wait(find(seen, |t| t.part != Part::Daemon && is_blocked(t))?)
}

fn daemons_wait(seen: &Inspection) -> Option<Obstacle> {
    kernel_wait(find(seen, |t| t.part == Part::Daemon && is_blocked(t))?)
}

/// A parent waits in the same state for its child's exec, at each start of a process.
fn is_blocked(threads: &Threads) -> bool {
    threads.state == 'D' && !matches!(threads.waiting_in.as_deref(), Some("kernel_clone" | "wait_for_vfork_done"))
}

fn kernel_wait(blocked: &Threads) -> Option<Obstacle> {
    let step = format!(
        "No signal ends such a wait. `cat /proc/{}/task/*/stack` shows the device, mount or lock behind it: bring that \
         back, or drain the node and reboot it.",
        pid(blocked)
    );
    Obstacle::new(KERNEL_WAIT, format!("{} is blocked in the kernel{}", title(blocked), place(blocked)), step)
}

fn unreaped(seen: &Inspection) -> Option<Obstacle> {
    let (parent, zombie) = find(seen, |t| t.part == Part::Reaper).zip(find(seen, |t| t.part == Part::Unreaped))?;
    let step = format!(
        "That process has started a child in the container's PID namespace, as `nsenter` does, and does not wait for it. \
         See what it is with `ps -fp {}`: ending it frees the container. Restarting the kubelet or the runtime will not \
         help.",
        pid(parent)
    );
    Obstacle::new(UNREAPED, format!("its init cannot end until {} reaps {}", parent.process, title(zombie)), step)
}

fn not_reaping(seen: &Inspection) -> Option<Obstacle> {
    let zombie = find(seen, |t| matches!(t.part, Part::Init | Part::Unreaped) && t.state == 'Z')
        .filter(|zombie| !seen.lives_on(&zombie.process))?;
    let step = "The shim is alive and not doing its job. Killing it makes containerd clean up, and ends every container \
                of the pod. CRI-O must be restarted as well. Restarting the kubelet will not help.";
    Obstacle::new(NOT_REAPING, format!("{} is a zombie that its shim has not reaped", title(zombie)), step)
}

/// It is in nobody's way, unless the runtime takes a container that runs for one that has ended.
pub fn main_thread_gone(seen: &Inspection) -> Option<Obstacle> {
    let init = find(seen, |t| t.part == Part::Init && t.state == 'Z').filter(|init| seen.lives_on(&init.process))?;
    let step = "The OCI runtime takes a process without its main thread for dead, and CRI-O believes it. Have the \
                program keep its main thread until it ends, or start it from a shell or an init.";
    Obstacle::new(MAIN_THREAD_GONE, format!("{} runs on without its main thread", title(init)), step)
}

fn oci_runtime(seen: &Inspection) -> Option<Obstacle> {
    let busy = find(seen, |t| t.part == Part::OciRuntime)?;
    let step = format!(
        "`cat /proc/{}/task/*/stack` shows where it is. Killing it fails this attempt, and the kubelet tries again.",
        pid(busy)
    );
    Obstacle::new(OCI_RUNTIME, format!("{} has not finished", title(busy)), step)
}

/// SIGKILL, since what hangs may ignore anything less.
pub fn kill_command<'a>(processes: impl IntoIterator<Item = &'a Process>) -> String {
    let mut pids: Vec<_> = processes.into_iter().filter_map(|process| Some(process.pid?.to_string())).collect();
    pids.dedup();
    format!("kill -KILL {}", pids.join(" "))
}

/// A workload can choose a path, and root will paste it.
fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-~".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

fn find(seen: &Inspection, fits: fn(&Threads) -> bool) -> Option<&Threads> {
    seen.threads.iter().rfind(|threads| fits(threads))
}

fn place(threads: &Threads) -> String {
    threads.waiting_in.as_ref().map_or(String::new(), |function| format!(" in {function}"))
}

fn pid(threads: &Threads) -> String {
    threads.process.pid.map_or("PID".to_owned(), |pid| pid.to_string())
}

fn title(threads: &Threads) -> String {
    let part = match threads.part {
        Part::Init => "its init",
        Part::Container | Part::Unreaped => "its process",
        Part::Shim => "its shim",
        Part::OciRuntime => "the OCI runtime",
        Part::Hook => "the OCI hook",
        Part::NetworkPlugin => "the CNI plugin",
        Part::Daemon => "the daemon",
        Part::Reaper => "its zombie's parent",
    };
    format!("{part} {}", threads.process)
}
