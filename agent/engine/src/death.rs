//! The true cause of a container's end, kept after its record has gone.

use std::{collections::VecDeque, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    names::{ContainerId, PodName, PodUid},
    observation::{ExitStatus, Process, SignalSent},
    output::{Cause, Sample},
    time::Instant,
    world::{World, life::Life},
};

/// On another CPU, a victim can finish exiting before the OOM killer has finished reporting.
pub const SETTLING: Duration = Duration::from_secs(1);

const OBITUARIES_KEPT: usize = 512;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Death {
    pub status: ExitStatus,
    pub last_signal: Option<SignalSent>,
    pub oom_killed: bool,
    /// Another process of the container that the OOM killer took.
    pub oom_victim: Option<Process>,
}

impl Death {
    pub fn of(life: &Life) -> Option<Self> {
        Some(Self {
            status: life.exit?,
            last_signal: life.last_signal.clone(),
            oom_killed: life.oom_killed.is_some(),
            oom_victim: life.oom_victim.as_ref().map(|(victim, _)| victim.clone()),
        })
    }

    pub fn cause(&self) -> Cause {
        match self.status {
            _ if self.oom_killed => Cause::Oom,
            ExitStatus::Signal(_) => Cause::Signal,
            ExitStatus::Code(_) => Cause::Code,
        }
    }
}

/// Completes "the container …".
impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sender = |sent: &SignalSent| sent.sender.as_ref().map_or("the kernel".to_owned(), ToString::to_string);
        match (self.status, &self.last_signal) {
            _ if self.oom_killed => return f.write_str("was killed by the OOM killer"),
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
        self.oom_victim.iter().try_for_each(|victim| write!(f, "; the OOM killer had taken its process {victim}"))
    }
}

fn signal_name(signal: u8) -> String {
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

#[derive(Serialize, Deserialize)]
pub struct Obituary {
    pub pod_uid: PodUid,
    pub pod: Option<PodName>,
    pub container: String,
    pub id: ContainerId,
    pub at: Instant,
    pub death: Death,
}

/// The latest death of each container, so that one crash loop cannot push out all the others.
#[derive(Default, Serialize, Deserialize)]
pub struct Obituaries(pub VecDeque<Obituary>);

impl Obituaries {
    pub fn review(&mut self, world: &mut World, id: ContainerId, cx: &mut Context) {
        let Some(container) = world.containers.get_mut(&id).filter(|container| !container.life.death_noted) else {
            return;
        };
        let (Some(name), Some(end)) = (container.name(), container.life.end) else { return };
        let Some(death) = Death::of(&container.life).filter(|_| cx.reached(end.instant() + SETTLING)) else { return };
        cx.sample(Sample::Exit(death.cause()));
        self.0.retain(|earlier| earlier.container != name || earlier.pod_uid != container.pod);
        if self.0.len() >= OBITUARIES_KEPT {
            self.0.pop_front();
        }
        let pod = world.pods.get(&container.pod).and_then(|pod| pod.name.clone());
        self.0.push_back(Obituary {
            pod_uid: container.pod.clone(),
            pod,
            container: name.to_owned(),
            id,
            at: end.instant(),
            death,
        });
        container.life.death_noted = true;
    }
}
