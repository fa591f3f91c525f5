//! The writers of `--state-dir` and `--record`, as the driver sees them. Neither can keep the agent from starting.

use std::{
    io,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use plegwatch_engine::{
    Event, Finding, Instant, KubeletEvent,
    explain::{ExitView, StartView},
};

use super::{archiver::Archiver, recorder::Recorder, spool::Spool};
use crate::{
    archive::{Archive, notes::Note},
    cli::RunOptions,
    clock,
    state::{Agent, Stage},
};

const FLUSH_DEADLINE: Duration = Duration::from_secs(2);

pub struct Disks {
    agent: Arc<Agent>,
    spools: Vec<Spool>,
}

impl Disks {
    pub fn start(agent: &Arc<Agent>, options: &RunOptions) -> io::Result<Self> {
        let mut spools = Vec::new();
        if let Some(folder) = &options.state_dir {
            let archive =
                agent.archive.get_or_init(|| Arc::new(Archive { folder: folder.clone(), ..Archive::default() }));
            let archiver = Archiver::new(agent, archive, u64::from(options.state_mib) << 20);
            let name = format!("the state folder {}", folder.display());
            spools.push(Spool::start(name, Arc::clone(&archive.health), agent, archiver)?);
        }
        if let Some(file) = &options.record {
            let recorder = Recorder::new(agent, file.clone(), u64::from(options.record_mib) << 20);
            spools.push(Spool::start(format!("the recording {}", file.display()), Arc::default(), agent, recorder)?);
        }
        Ok(Self { agent: Arc::clone(agent), spools })
    }

    pub fn check(&self, now: Instant) {
        self.spools.iter().for_each(|spool| spool.check(now));
    }

    pub fn observed(&self, event: &Event) {
        if let (Some(archive), Event::Api(_) | Event::Kernel(_)) = (self.agent.archive.get(), event) {
            archive.has_news.store(true, Ordering::Relaxed);
        }
        if !is_routine(event) {
            self.spools.iter().for_each(Spool::has_news);
        }
    }

    /// It is written at once.
    pub fn finding(&self, finding: &Finding) {
        self.note(|| match finding.open {
            true => self.agent.engine.lock().open_finding(finding.id).map(|open| Note::Open(open.into())),
            false => Some(Note::Closed(finding.clone().into())),
        });
        self.spools.iter().for_each(Spool::hurry);
    }

    pub fn ended(&self, exit: &ExitView) {
        self.note(|| Some(Note::Exit(exit.clone().into())));
    }

    pub fn started(&self, start: &StartView) {
        self.note(|| Some(Note::Start(start.clone().into())));
    }

    /// Waits a moment for the rest to be written.
    pub fn finish(self) {
        let deadline = clock::now() + FLUSH_DEADLINE;
        for finished in self.spools.into_iter().map(Spool::finish).collect::<Vec<_>>() {
            _ = finished.recv_timeout(deadline - clock::now());
        }
    }

    fn note(&self, note: impl FnOnce() -> Option<Note>) {
        if self.agent.archive.get().is_some_and(|archive| note().is_some_and(|note| !archive.push(note))) {
            self.agent.lost(Stage::History, 1);
        }
        self.spools.iter().for_each(Spool::has_news);
    }
}

/// What a steady node does all the time.
fn is_routine(event: &Event) -> bool {
    use KubeletEvent::{CacheRead, CacheTick, Heartbeat, Relist, SyncEnded};
    matches!(event, Event::Kubelet(Relist { .. } | CacheRead { .. } | SyncEnded { .. } | CacheTick | Heartbeat { .. }))
}
