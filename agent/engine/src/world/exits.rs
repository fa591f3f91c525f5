//! The kernel's account of how a process ended.

use std::{fmt, time::Duration};

use super::{
    life::{Life, OomKill},
    progress::ShimDeath,
};
use crate::{
    names::vocabulary,
    observation::{ExitStatus, LimitOwner, SignalSent},
};

vocabulary! {
    /// What ended a container.
    ExitCause {
        Code = "code",
        Signal = "signal",
        Oom = "oom",
    }
}

/// On another CPU, a victim can finish exiting before the OOM killer has finished reporting.
pub const SETTLING: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    pub status: ExitStatus,
    pub last_signal: Option<SignalSent>,
    pub init_oom: Option<OomKill>,
    pub child_oom: Option<OomKill>,
}

impl Exit {
    pub fn of(life: &Life) -> Option<Self> {
        Some(Self {
            status: life.exit?,
            last_signal: life.last_signal.clone(),
            init_oom: life.init_oom.clone(),
            child_oom: life.last_child_oom.clone().or_else(|| life.child_oom.clone()),
        })
    }

    pub fn cause(&self) -> ExitCause {
        match self.status {
            _ if self.init_oom.is_some() => ExitCause::Oom,
            ExitStatus::Signal(_) => ExitCause::Signal,
            ExitStatus::Code(_) => ExitCause::Code,
        }
    }
}

/// Completes "the container …".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kill) = &self.init_oom {
            return write!(f, "was killed by the OOM killer{}", kill.limit_text());
        }
        let sender = |sent: &SignalSent| sent.sender.as_ref().map_or("the kernel".to_owned(), ToString::to_string);
        match (self.status, &self.last_signal) {
            (ExitStatus::Signal(fatal), Some(sent)) if sent.signal == fatal => {
                write!(f, "was killed by {} from {}", signal_name(fatal), sender(sent))
            }
            (ExitStatus::Signal(fatal), _) => write!(f, "was killed by {}", signal_name(fatal)),
            (ExitStatus::Code(code), Some(sent)) => {
                write!(
                    f,
                    "exited with code {code}; its last signal was {} from {}",
                    signal_name(sent.signal),
                    sender(sent)
                )
            }
            (ExitStatus::Code(code), None) => write!(f, "exited by itself with code {code}"),
        }?;
        self.child_oom.iter().try_for_each(|kill| {
            write!(f, "; the OOM killer had taken its process {}{}", kill.victim, kill.limit_text())
        })
    }
}

impl fmt::Display for ShimDeath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let death = Exit { status: self.status, last_signal: self.last_signal.clone(), ..Exit::default() };
        write!(f, "its shim {} {death}", self.shim)
    }
}

impl OomKill {
    /// Such as " at the pod's memory limit of 64 MiB (anon 60 MiB, shmem 3 MiB)". Empty if that is not known.
    pub fn limit_text(&self) -> String {
        let Some(limit) = &self.limit else { return String::new() };
        let size = |bytes: u64| format!("{} MiB", bytes.saturating_add(1 << 19) >> 20);
        let of = limit.bytes.map_or(String::new(), |bytes| format!(" of {}", size(bytes)));
        let whose = match &limit.owner {
            LimitOwner::Inner(name) => format!("at the memory limit{of} of its own inner cgroup {name}"),
            LimitOwner::Container => format!("at the container's memory limit{of}"),
            LimitOwner::Pod => format!("at the pod's memory limit{of}"),
            LimitOwner::Node if limit.bytes.is_some() => format!("at the node's memory limit{of} for its pods"),
            LimitOwner::Node => "as the node ran out of memory".to_owned(),
        };
        let large = limit.usage.iter().filter(|(_, bytes)| *bytes >= 1 << 20);
        let filled_by: Vec<_> = large.map(|(kind, bytes)| format!("{kind} {}", size(*bytes))).collect();
        if filled_by.is_empty() { format!(" {whose}") } else { format!(" {whose} ({})", filled_by.join(", ")) }
    }
}

pub fn signal_name(signal: u8) -> String {
    const FIRST: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    match signal {
        1..=15 => format!("SIG{}", FIRST[usize::from(signal) - 1]),
        24 => "SIGXCPU".to_owned(),
        25 => "SIGXFSZ".to_owned(),
        31 => "SIGSYS".to_owned(),
        _ => format!("signal {signal}"),
    }
}
