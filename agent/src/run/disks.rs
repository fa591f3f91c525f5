//! The writers of `--state-dir` and `--record`, as the driver sees them. Neither can keep the agent from starting.

use std::{io, sync::Arc, time::Duration};

use plegwatch_engine::{
    Event, Finding, KubeletEvent,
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
    /// This turn has had something that is not routine.
    has_news: bool,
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
        Ok(Self { agent: Arc::clone(agent), spools, has_news: false })
    }

    pub fn observed(&mut self, event: &Event) {
        self.has_news |= !is_routine(event);
    }

    /// Only now are the writers woken, so that one write takes it all.
    pub fn turn_ended(&mut self) {
        let now = clock::now();
        self.spools.iter().for_each(|spool| spool.check(now));
        if std::mem::take(&mut self.has_news) {
            self.spools.iter().for_each(Spool::has_news);
        }
    }

    /// It is written at once.
    pub fn finding(&mut self, finding: &Finding) {
        let agent = Arc::clone(&self.agent);
        self.note(|| match finding.open {
            true => agent.engine.lock().open_finding(finding.id).map(|open| Note::Open(open.into())),
            false => Some(Note::Closed(finding.clone().into())),
        });
        self.spools.iter().for_each(Spool::hurry);
    }

    pub fn ended(&mut self, exit: &ExitView) {
        self.note(|| Some(Note::Exit(exit.clone().into())));
    }

    pub fn started(&mut self, start: &StartView) {
        self.note(|| Some(Note::Start(start.clone().into())));
    }

    /// Waits a moment for the rest to be written.
    pub fn finish(self) {
        let deadline = clock::now() + FLUSH_DEADLINE;
        for finished in self.spools.into_iter().map(Spool::finish).collect::<Vec<_>>() {
            _ = finished.recv_timeout(deadline - clock::now());
        }
    }

    fn note(&mut self, note: impl FnOnce() -> Option<Note>) {
        if self.agent.archive.get().is_some_and(|archive| note().is_some_and(|note| !archive.push(note))) {
            self.agent.lost(Stage::History, 1);
        }
        self.has_news = true;
    }
}

/// What a steady node does all the time.
fn is_routine(event: &Event) -> bool {
    use KubeletEvent::{CacheRead, CacheTick, Heartbeat, Relist, SyncEnded};
    matches!(event, Event::Kubelet(Relist { .. } | CacheRead { .. } | SyncEnded { .. } | CacheTick | Heartbeat { .. }))
}
