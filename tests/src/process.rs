//! Child processes that are reaped at once, signalled without PID races, and never waited on for ever.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::wait;

/// A running or ended child. Dropping it kills it.
pub struct Process {
    name: String,
    pid: u32,
    pidfd: OwnedFd,
    exit: Arc<Exit>,
}

/// It wakes whoever waits. The benchmarks time commands, and would otherwise measure the pauses between two looks.
#[derive(Default)]
struct Exit {
    status: Mutex<Option<ExitStatus>>,
    came: Condvar,
}

impl Exit {
    fn set(&self, status: ExitStatus) {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner) = Some(status);
        self.came.notify_all();
    }

    fn within(&self, patience: Duration) -> Option<ExitStatus> {
        let status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.came.wait_timeout_while(status, patience, |status| status.is_none());
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

impl Process {
    /// The child is born in `pid_namespace` as our own. Under `nsenter --pid` it would be a grandchild, and freezing
    /// it would stop `nsenter` too. A thread reaps it, since one zombie keeps a PID namespace from ending.
    pub(crate) fn spawn(name: &str, mut command: Command, pid_namespace: Option<File>) -> Result<Self> {
        let exit = Arc::<Exit>::default();
        let (started, start) = mpsc::channel();
        let reaped = Arc::clone(&exit);
        thread::spawn(move || {
            let spawned = pid_namespace
                .map_or(Ok(()), |file| move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::ProcessID)))
                .map_err(Into::into)
                .and_then(|()| command.spawn());
            match spawned {
                Err(error) => drop(started.send(Err(error))),
                Ok(mut child) => {
                    let pidfd = pidfd_open(Pid::from_child(&child), PidfdFlags::empty());
                    let _ = started.send(pidfd.map(|pidfd| (child.id(), pidfd)).map_err(Into::into));
                    let _ = child.wait().map(|status| reaped.set(status));
                }
            }
        });
        let (pid, pidfd) = start.recv()?.with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), pid, pidfd, exit })
    }

    /// Its PID as the test's own `/proc` shows it.
    pub fn host_pid(&self) -> u32 {
        self.pid
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.exit.within(Duration::ZERO)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        pidfd_send_signal(&self.pidfd, signal).with_context(|| format!("cannot signal {}", self.name))
    }

    /// Sends `signal`, unless it has ended already, and waits for it to end.
    pub fn end_with(&self, signal: Signal) -> Result<ExitStatus> {
        match pidfd_send_signal(&self.pidfd, signal) {
            Ok(()) | Err(rustix::io::Errno::SRCH) => self.wait_for_exit(),
            Err(error) => Err(error).with_context(|| format!("cannot signal {}", self.name)),
        }
    }

    pub fn wait_for_exit(&self) -> Result<ExitStatus> {
        self.wait_for_exit_within(wait::PATIENCE)
    }

    fn wait_for_exit_within(&self, patience: Duration) -> Result<ExitStatus> {
        let patience = wait::stretched(patience);
        self.exit.within(patience).with_context(|| format!("waited {patience:?} for {} to exit", self.name))
    }

    /// [`wait::until`], but gives up as soon as this process ends.
    pub fn wait_until<T>(&self, awaited: &str, mut look: impl FnMut() -> Result<T>) -> Result<T> {
        wait::until(awaited, || match (look(), self.exit_status()) {
            (Err(seen), Some(status)) => {
                Ok(Err(seen.context(format!("{} ended ({status}) during the wait for {awaited}", self.name))))
            }
            (outcome, _) => outcome.map(Ok),
        })?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.end_with(Signal::KILL);
    }
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its standard output, or an error that quotes what it said.
    pub fn success(self) -> Result<String> {
        let Self { command, status, stdout, stderr } = self;
        ensure!(status.success(), "`{command}` failed ({status}): {}", format!("{stderr}{stdout}").trim());
        Ok(stdout)
    }
}

/// One command, run to its end.
pub(crate) struct Job<'a> {
    pub name: String,
    pub command: Command,
    pub pid_namespace: Option<File>,
    pub input: &'a str,
    pub patience: Duration,
}

impl Job<'_> {
    pub fn on_host(command: Command) -> Self {
        let name = format!("{command:?}").replace('"', "");
        Self { name, command, pid_namespace: None, input: "", patience: wait::PATIENCE }
    }

    pub fn run(mut self) -> Result<Output> {
        // Files in memory never fill up as a pipe does, so nothing has to read while the command runs.
        let memory = || memfd_create("testbed", MemfdFlags::CLOEXEC).map(File::from);
        let (mut stdin, stdout, stderr) = (memory()?, memory()?, memory()?);
        stdin.write_all(self.input.as_bytes())?;
        stdin.rewind()?;
        self.command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let process = Process::spawn(&self.name, self.command, self.pid_namespace)?;
        let status = process.wait_for_exit_within(self.patience)?;
        Ok(Output { command: self.name, status, stdout: read_back(stdout)?, stderr: read_back(stderr)? })
    }
}

fn read_back(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs a command on the host, and returns its standard output if it succeeds.
pub(crate) fn run_on_host(command: Command) -> Result<String> {
    Job::on_host(command).run()?.success()
}
