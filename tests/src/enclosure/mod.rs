//! The namespaces, cgroups and folder that confine one node, and the ways into them.

mod http;
mod logs;
mod network;
mod tls;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, thread};

use anyhow::{Context, Result, bail};

pub use self::http::Response;
pub(crate) use self::logs::Logs;
pub(crate) use self::network::CONTROL_PLANE_IP;
pub use self::tls::TlsStream;
use crate::process::{Job, Output, Process};
use crate::{folders, preflight, wait};

const DELEGATED_SCOPE: [&str; 4] = ["systemd-run", "--scope", "--quiet", "--property=Delegate=yes"];

pub(crate) struct Enclosure {
    keeper: Child,
    init_pid: u32,
    /// The same path inside and outside.
    pub folder: PathBuf,
    pub logs: Logs,
    search_path: OsString,
    /// How many others are plugged into this one.
    cables: AtomicU32,
}

impl Enclosure {
    /// `program_folders` come first on the `PATH` inside. `label` tells this node from others in the kept logs.
    pub fn create(label: &str, program_folders: &[PathBuf]) -> Result<Self> {
        let nodes = folders::cache().join("nodes");
        fs::create_dir_all(&nodes).with_context(|| format!("cannot create {}", nodes.display()))?;
        let folder = nodes.join(unique_name()?);
        let system = env::split_paths(folders::SYSTEM_PATH);
        let search_path = env::join_paths(program_folders.iter().cloned().chain(system))?;

        // Both exec the keeper. A scope to which all is delegated has every controller enabled for as long as it lasts.
        let launcher = if preflight::asks_systemd() { &DELEGATED_SCOPE[..] } else { &["env"] };
        // A process group of its own keeps Ctrl-C away from the keeper.
        let mut keeper = Command::new(launcher[0])
            .args(&launcher[1..])
            .arg(folders::built("keeper"))
            .arg("keep")
            .arg(&folder)
            .env("PATH", folders::SYSTEM_PATH)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start the keeper")?;
        let mut report = String::new();
        BufReader::new(keeper.stdout.take().context("the keeper has no output")?).read_line(&mut report)?;
        let Ok(init_pid) = report.trim().parse() else {
            let status = keeper.wait()?;
            bail!("cannot confine a node (the keeper ended with {status}): {report}");
        };
        let logs = Logs::new(&folder, label);
        let enclosure = Self { keeper, init_pid, logs, folder, search_path, cables: AtomicU32::new(0) };
        enclosure.logs.create()?;
        Ok(enclosure)
    }

    pub fn init_pid(&self) -> u32 {
        self.init_pid
    }

    /// How the test reaches a path of the node. Absolute symbolic links, such as `/var/run`, lead back out.
    pub fn host_path(&self, inside: &str) -> PathBuf {
        Path::new(&format!("/proc/{}/root", self.init_pid)).join(inside.trim_start_matches('/'))
    }

    /// Starts a service, with its output appended to the log called `name`.
    pub fn spawn(&self, name: &str, words: &[impl AsRef<OsStr>], variables: &[(String, String)]) -> Result<Process> {
        let log = self.logs.append_to(name)?;
        let mut command = self.command(words);
        command.envs(variables.iter().cloned()).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Process::spawn(name, command, Some(self.namespace("pid")?))
    }

    /// Runs a command to its end.
    pub fn output(&self, words: &[impl AsRef<OsStr>], input: &str) -> Result<Output> {
        let name = words.iter().map(|word| word.as_ref().to_string_lossy()).collect::<Vec<_>>().join(" ");
        let pid_namespace = Some(self.namespace("pid")?);
        Job { name, command: self.command(words), pid_namespace, input, patience: wait::PATIENCE }.run()
    }

    /// The keeper and `nsenter` each exec the next, so the child's PID is the program's own.
    fn command(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(folders::built("keeper"));
        command.arg("join").arg(&self.folder);
        command.args(["nsenter", "--mount", "--net", "--uts", "--ipc", "--cgroup", "--wd", "--target"]);
        command.arg(self.init_pid.to_string()).arg("--").args(words).process_group(0);
        command.env_clear().env("PATH", &self.search_path).env("HOME", &self.folder);
        command.env("KUBECONFIG", self.kubeconfig());
        command
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    fn namespace(&self, kind: &str) -> Result<File> {
        File::open(format!("/proc/{}/ns/{kind}", self.init_pid)).context("the node is gone")
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        self.logs.report();
        // Waiting closes the keeper's input first, which is its cue.
        let is_clean = self.keeper.wait().is_ok_and(|status| status.success());
        assert!(is_clean || thread::panicking(), "the keeper could not remove all of {}", self.folder.display());
    }
}

/// It names cgroups too, which all PID namespaces share, so the PID alone would not do.
fn unique_name() -> Result<String> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let salt = SystemTime::now().duration_since(UNIX_EPOCH)?.subsec_micros();
    Ok(format!("plegwatch-{}-{}-{salt:x}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)))
}
