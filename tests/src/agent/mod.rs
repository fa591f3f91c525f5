//! The agent under test, run inside a node and seen only as its users see it.

mod builder;
mod finding;
mod inspect;
mod progress;
mod replay;
mod socket;

use std::collections::BTreeSet;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

pub use self::builder::AgentBuilder;
pub use self::finding::Finding;
use self::finding::{are_only, describe};
pub use self::inspect::observations_in;
pub use self::socket::Socket;
use crate::enclosure::{Enclosure, Response};
use crate::{Labels, Metrics, Output, Process};

/// The layers that can be behind the kernel.
pub const LAYERS: &[&str] = &["runtime", "cache", "api"];

/// Dropping it kills it. Every wait fails at once if the agent dies.
pub struct Agent {
    process: Process,
    enclosure: Arc<Enclosure>,
    program: String,
    log_name: String,
    port: u16,
    socket: String,
    stale_after: Duration,
}

impl Agent {
    pub fn get(&self, path: &str) -> Result<Response> {
        self.get_with(path, &[])
    }

    /// With header lines such as `Accept: text/plain`.
    pub fn get_with(&self, path: &str, headers: &[&str]) -> Result<Response> {
        self.enclosure.request(self.port, &format!("GET {path}"), headers, "")
    }

    pub fn get_over_tls(&self, path: &str, headers: &[&str]) -> Result<Response> {
        self.enclosure.get_over_tls(self.port, path, headers)
    }

    pub fn metrics(&self) -> Result<Metrics> {
        Metrics::parse(&self.get("/metrics")?.success()?)
    }

    /// Runs `plegwatch ARGUMENTS --socket …` against this agent.
    pub fn command(&self, arguments: &[&str]) -> Result<Output> {
        self.enclosure.output(&[&[&self.program[..]], arguments, &["--socket", &self.socket]].concat(), "")
    }

    /// Open and closed ones.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        let printed = self.command(&["findings", "--all", "--json"])?.success()?;
        serde_json::from_str(&printed).with_context(|| format!("these are not findings: {printed}"))
    }

    /// The first finding of this kind, even if it has closed again.
    pub fn wait_for_finding(&self, kind: &str) -> Result<Finding> {
        self.wait_for_finding_where(&format!("a {kind} finding"), |finding| finding.kind == kind)
    }

    pub fn wait_for_finding_where(&self, awaited: &str, holds: impl Fn(&Finding) -> bool) -> Result<Finding> {
        self.process.wait_until(awaited, || {
            let findings = self.findings()?;
            findings.iter().find(|finding| holds(finding)).cloned().with_context(|| describe(&findings))
        })
    }

    pub fn wait_until_closed(&self, finding: &Finding) -> Result<Finding> {
        let awaited = format!("finding #{} ({}) to close", finding.id, finding.kind);
        self.wait_for_finding_where(&awaited, |now| now.id == finding.id && !now.open)
    }

    /// Fails unless the findings so far, open or closed, are exactly one for each of `kinds`, which may repeat.
    pub fn assert_only(&self, kinds: &[&str]) -> Result<()> {
        self.assert_none_but(kinds, &[])
    }

    /// [`Self::assert_only`], where the node's timing may add up to one finding for each of `possible`.
    pub fn assert_none_but(&self, certain: &[&str], possible: &[&str]) -> Result<()> {
        let findings = self.replayed_findings()?;
        let found: Vec<_> = findings.iter().map(|finding| finding.kind.as_str()).collect();
        ensure!(
            are_only(&found, certain, possible),
            "expected {certain:?} and at most {possible:?} besides, and got {}",
            describe(&findings)
        );
        Ok(())
    }

    /// Fails unless there has been exactly this one finding.
    pub fn assert_sole(&self, finding: &Finding) -> Result<()> {
        let findings = self.replayed_findings()?;
        let is_sole = findings.iter().map(|each| each.id).eq([finding.id]);
        ensure!(is_sole, "expected only #{}, and got {}", finding.id, describe(&findings));
        Ok(())
    }

    /// The agent falls back to its dearer exec and exit programs in silence, and should do so only on Linux 5.10.
    pub fn assert_cheapest_programs(&self) -> Result<()> {
        let is_old = rustix::system::uname().release().to_bytes().starts_with(b"5.10.");
        let expected =
            ["exec", "exit"].map(|event| format!("sched_process_{event}{}", if is_old { "" } else { "_direct" }));
        self.process.wait_until(&format!("the programs {expected:?}"), || {
            let metrics = self.metrics()?;
            let programs = metrics.matching("plegwatch_program_runs_total", &[]);
            let names = programs.iter().map(|program| program.labels["program"].clone());
            let loaded: BTreeSet<_> = names.filter(|name| name.starts_with("sched_process_")).collect();
            ensure!(loaded.iter().eq(&expected), "{loaded:?}");
            Ok(())
        })
    }

    /// The sum of the matching series.
    pub fn metric(&self, name: &str, labels: Labels) -> Result<f64> {
        self.metrics()?.sum(name, labels)
    }

    /// Waits until `holds` is true of the sum of the matching series, and returns that.
    pub fn wait_for_metric(&self, name: &str, labels: Labels, holds: impl Fn(f64) -> bool) -> Result<f64> {
        self.process.wait_until(&format!("the expected value of {name}{labels:?}"), || {
            let value = self.metric(name, labels)?;
            ensure!(holds(value), "{value}");
            Ok(value)
        })
    }

    /// Waits until each of these sources is up.
    pub fn wait_for_sources(&self, sources: &[&str]) -> Result<()> {
        for source in sources {
            self.wait_for_metric("plegwatch_source_up", &[("source", source)], |up| up == 1.0)?;
        }
        Ok(())
    }

    pub fn log(&self) -> String {
        self.enclosure.logs.read(&self.log_name)
    }

    /// The first line of the log that contains `text`.
    pub fn wait_for_log(&self, text: &str) -> Result<String> {
        self.process.wait_until(&format!("the agent to log {text:?}"), || {
            self.log().lines().find(|line| line.contains(text)).map(str::to_owned).context("no such line")
        })
    }

    pub fn freeze(&self) -> Result<()> {
        self.process.signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.process.signal(Signal::CONT)
    }

    pub fn terminate(&self) -> Result<ExitStatus> {
        self.process.end_with(Signal::TERM)
    }

    pub fn kill(&self) -> Result<ExitStatus> {
        self.process.end_with(Signal::KILL)
    }

    pub fn wait_for_exit(&self) -> Result<ExitStatus> {
        self.process.wait_for_exit()
    }

    /// Its PID as the test's own `/proc` shows it.
    pub fn host_pid(&self) -> u32 {
        self.process.host_pid()
    }
}
