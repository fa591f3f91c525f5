//! The threads around a stuck container, taken before a restart destroys them, and what they show it is waiting for.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    context::Context,
    inquiry::Inquiry,
    names::{ContainerId, Source},
    observation::{Inspection, Part, Process, Threads},
    output::Query,
    time::Instant,
};

/// Reading `/proc` can hang too, and a finding without its threads is better than none.
const PATIENCE: Duration = Duration::from_secs(6);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scene {
    inquiry: Inquiry,
    inspection: Option<Inspection>,
}

pub struct Obstacle {
    pub what: String,
    pub next_step: String,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "{} (pid {pid})", self.name),
            None => write!(f, "{} (outside this node's PID namespace)", self.name),
        }
    }
}

impl Scene {
    pub fn answered(&mut self, asked: Instant, inspection: &Inspection, at: Instant) {
        self.inquiry.answered(asked, at);
        self.inspection = Some(inspection.clone());
    }

    /// Whether there is no more to wait for. Until then, it asks.
    pub fn is_taken(&mut self, id: Option<ContainerId>, since: Instant, cx: &mut Context) -> bool {
        !cx.sight.is_up(Source::Kernel)
            || self.inquiry.is_fresh(since, || Query::Inspect(id), cx)
            || cx.reached(since + PATIENCE)
    }

    pub fn evidence(&self) -> Option<Value> {
        let inspection = self.inspection.as_ref()?;
        let row = |threads: &Threads| {
            let Threads { part, process, state, waiting_in, count } = threads;
            json!({ "part": part, "process": process.to_string(), "state": state, "waiting_in": waiting_in, "threads": count })
        };
        let frozen = inspection.frozen.then(|| json!({ "part": "cgroup", "state": "frozen" }));
        Some(frozen.into_iter().chain(inspection.threads.iter().map(row)).collect())
    }

    /// Whether all that keeps init from ending is a zombie of the shim's, as an exec leaves when the shim is stopped.
    pub fn shim_holds_init(&self) -> bool {
        let has = |part| self.inspection.iter().flat_map(|seen| &seen.threads).any(|threads| threads.part == part);
        has(Part::Unreaped) && !has(Part::Reaper)
    }

    /// The likeliest obstacle. What someone has stopped or frozen comes before what merely waits.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let Inspection { frozen, threads, .. } = self.inspection.as_ref()?;
        let find = |fits: fn(&Threads) -> bool| threads.iter().rfind(|threads| fits(threads));
        let place =
            |threads: &Threads| threads.waiting_in.as_ref().map_or(String::new(), |function| format!(" in {function}"));
        let pid = |threads: &Threads| threads.process.pid.map_or("PID".to_owned(), |pid| pid.to_string());
        let (what, next_step) = if let Some(stopped) =
            find(|t| matches!(t.state, 'T' | 't') && !matches!(t.part, Part::Init | Part::Container))
        {
            (
                format!("{} is stopped", title(stopped)),
                format!(
                    "Resume it with `kill -CONT {}`, or detach the debugger that holds it. Restarting the kubelet will not help.",
                    pid(stopped)
                ),
            )
        } else if *frozen {
            (
                "its cgroup is frozen".to_owned(),
                "Thaw the container's cgroup, or the pod's above it: write THAWED to freezer.state, or 0 to cgroup.freeze. On \
                 cgroup v1 not even SIGKILL works until then."
                    .to_owned(),
            )
        } else if let Some(hook) = find(|t| t.part == Part::Hook && t.state != 'Z') {
            (
                format!("{} is waiting{}", title(hook), place(hook)),
                format!(
                    "Find out what the hook is waiting for. `kill {}` fails this attempt, and the kubelet tries again.",
                    pid(hook)
                ),
            )
        } else if let Some(blocked) = find(|t| t.state == 'D') {
            (
                format!("{} is blocked in the kernel{}", title(blocked), place(blocked)),
                format!(
                    "No signal ends such a wait. `cat /proc/{}/task/*/stack` shows the device, mount or lock behind it: bring \
                     that back, or drain the node and reboot it.",
                    pid(blocked)
                ),
            )
        } else if let Some((parent, zombie)) = find(|t| t.part == Part::Reaper).zip(find(|t| t.part == Part::Unreaped))
        {
            (
                format!("its init cannot end until {} reaps {}", parent.process, title(zombie)),
                format!(
                    "That process has started a child in the container's PID namespace, as `nsenter` does, and does not \
                     wait for it. See what it is with `ps -fp {}`: ending it frees the container. Restarting the kubelet or \
                     the runtime will not help.",
                    pid(parent)
                ),
            )
        } else if let Some(zombie) = find(|t| matches!(t.part, Part::Init | Part::Unreaped) && t.state == 'Z') {
            (
                format!("{} is a zombie that its shim has not reaped", title(zombie)),
                "The shim is alive and not doing its job. Killing it makes the runtime clean up, and ends every container of \
                 the pod. Restarting the kubelet will not help."
                    .to_owned(),
            )
        } else {
            let busy = find(|t| t.part == Part::OciRuntime)?;
            (
                format!("{} has not finished", title(busy)),
                format!(
                    "`cat /proc/{}/task/*/stack` shows where it is. Killing it fails this attempt, and the kubelet tries again.",
                    pid(busy)
                ),
            )
        };
        Some(Obstacle { what, next_step })
    }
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
