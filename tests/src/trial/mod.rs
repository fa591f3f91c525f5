//! Pods that are drawn from a seed live side by side on a real node, whose kubelet, runtime and agent restart.
//!
//! Each follows a script, so its truth is known. The agent is asked about it throughout, and once the pod has gone,
//! every answer is judged by the script, the API and the containers' own journals.

mod answer;
mod api;
mod draw;
mod expected;
mod journal;
mod life;
mod manifest;
mod outages;
mod period;
mod record;
mod report;
mod rules;
mod script;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use self::api::Api;
use self::draw::Dice;
use self::life::{Life, Site};
pub use self::report::Report;
use crate::Node;

/// With those that are still stopping after a forced deletion, they stay below the kubelet's 110.
const PODS_AT_ONCE: usize = 80;
const STARTS_AT_ONCE: usize = 8;
const BETWEEN_PODS: Duration = Duration::from_millis(500);
const PODS_A_PROGRESS_LINE: usize = 50;

pub struct Trial {
    pub seed: u64,
    /// Their numbers.
    pub pods: RangeInclusive<u32>,
    pub has_restarts: bool,
    pub kubernetes: String,
}

impl Trial {
    /// An error is the trial's own. The agent's wrong answers are in the report.
    pub fn run(&self) -> Result<Report> {
        eprintln!("seed {}, pods {:?}", self.seed, self.pods);
        let began = Instant::now();
        // A new agent learns of a pod's cache entry at the pod's next sync.
        let node = Node::builder(&self.kubernetes).kubelet_config(json!({ "syncFrequency": "10s" })).start()?;
        let mut agent = outages::start_agent(&node)?;
        let (outages, report) = (Mutex::default(), Mutex::new(Report::new(self.seed)));
        let site = Site {
            node: &node,
            socket: agent.socket(),
            api: Api::watch(&node)?,
            outages: &outages,
            next_question: Mutex::new(Instant::now()),
            starting: AtomicUsize::new(0),
        };
        thread::scope(|scope| {
            let (running, stop) = mpsc::channel();
            let (node, agent, outages, dice) = (&node, &mut agent, &outages, Dice::new(self.seed, u64::MAX));
            let restarts =
                self.has_restarts.then(|| scope.spawn(move || outages::cause(node, agent, dice, outages, &stop)));
            let outcome =
                self.run_pods(&site, &report, || restarts.as_ref().is_some_and(ScopedJoinHandle::is_finished));
            drop(running);
            restarts.map_or(Ok(()), join).context("a restart failed").and(outcome)
        })?;
        let mut alarms = agent.findings()?;
        alarms.retain(|finding| ["daemon_down", "node_not_ready"].contains(&finding.kind.as_str()));
        anyhow::ensure!(alarms.is_empty(), "single restarts have been taken for a fault of the node: {alarms:#?}");
        agent.terminate()?;

        let mut report = report.into_inner().unwrap_or_else(PoisonError::into_inner);
        (report.restarts, report.length) = (locked(&outages).len(), began.elapsed());
        report.keep_evidence(&node.folder().join(outages::RECORDING))?;
        node.keep_quiet();
        Ok(report)
    }

    /// Each in a thread of its own, as fast as the node starts them.
    fn run_pods(&self, site: &Site, report: &Mutex<Report>, is_broken: impl Fn() -> bool) -> Result<()> {
        thread::scope(|scope| {
            let mut lives = Vec::new();
            for number in self.pods.clone() {
                loop {
                    thread::sleep(BETWEEN_PODS);
                    lives.extract_if(.., |life: &mut ScopedJoinHandle<_>| life.is_finished()).try_for_each(join)?;
                    if is_broken() {
                        return Ok(());
                    }
                    if lives.len() < PODS_AT_ONCE && site.starting.load(Ordering::Relaxed) < STARTS_AT_ONCE {
                        break;
                    }
                }
                site.starting.fetch_add(1, Ordering::Relaxed);
                lives.push(scope.spawn(move || {
                    let life =
                        Life::live(site, draw::script(self.seed, number)).with_context(|| format!("pod {number}"))?;
                    let mut report = locked(report);
                    report.add(&life);
                    if report.pods.is_multiple_of(PODS_A_PROGRESS_LINE) {
                        eprintln!("{} pods, {} with a wrong answer", report.pods, report.failed_pods());
                    }
                    Ok(())
                }));
            }
            lives.into_iter().try_for_each(join)
        })
    }
}

fn join(thread: ScopedJoinHandle<Result<()>>) -> Result<()> {
    thread.join().map_err(|_| anyhow!("a thread of the trial panicked"))?
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
