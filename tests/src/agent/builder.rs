//! How to run the agent.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Agent;
use crate::{Node, folders, wait};

/// Unless told otherwise: access to the API, `--stale-after 10s`, and the default port and socket.
#[must_use]
pub struct AgentBuilder<'node> {
    node: &'node Node,
    program: PathBuf,
    wrapper: Vec<String>,
    flags: Vec<String>,
    variables: Vec<(String, String)>,
    port: u16,
    socket: String,
    stale_after: Duration,
    has_api: bool,
    kubeconfig: PathBuf,
    node_name: String,
}

impl Agent {
    pub fn on(node: &Node) -> AgentBuilder<'_> {
        AgentBuilder {
            node,
            program: Self::program(),
            wrapper: Vec::new(),
            flags: Vec::new(),
            variables: Vec::new(),
            port: 9877,
            socket: "/run/plegwatch/agent.sock".to_owned(),
            stale_after: Duration::from_secs(10),
            has_api: true,
            kubeconfig: node.enclosure.kubeconfig(),
            node_name: node.name().to_owned(),
        }
    }

    /// `$PLEGWATCH_TEST_AGENT`, or else the binary of the profile that the testbed was built in.
    pub fn program() -> PathBuf {
        let named = env::var_os("PLEGWATCH_TEST_AGENT").and_then(|path| std::path::absolute(path).ok());
        named.unwrap_or_else(|| folders::profile().join("plegwatch"))
    }
}

impl AgentBuilder<'_> {
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// A command such as `setpriv`, which gets the agent's command line appended. It must exec and not fork,
    /// or signals reach the wrapper.
    pub fn wrapper(self, command: &[&str]) -> Self {
        Self { wrapper: command.iter().map(ToString::to_string).collect(), ..self }
    }

    /// Another binary than [`Agent::program`].
    pub fn program(self, program: PathBuf) -> Self {
        Self { program, ..self }
    }

    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub fn socket(self, path: &str) -> Self {
        Self { socket: path.to_owned(), ..self }
    }

    /// A port and a socket of its own, so that it can run beside other agents.
    pub fn beside_others(self) -> Self {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(19_000);
        let port = NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        self.port(port).socket(&format!("/run/plegwatch/{port}.sock"))
    }

    /// For [`Agent::observations`].
    pub fn logging_observations(self) -> Self {
        self.flags(&["--log-level=debug"])
    }

    /// The agent's own default. For a scenario that loads the node, or in which no layer is to go stale.
    pub fn patient(self) -> Self {
        self.stale_after(Duration::from_secs(60))
    }

    pub fn stale_after(self, stale_after: Duration) -> Self {
        Self { stale_after, ..self }
    }

    pub fn kubeconfig(self, kubeconfig: PathBuf) -> Self {
        Self { kubeconfig, ..self }
    }

    pub fn node_name(self, name: &str) -> Self {
        Self { node_name: name.to_owned(), ..self }
    }

    pub fn without_api(self) -> Self {
        Self { has_api: false, ..self }
    }

    /// Returns once `/readyz` answers: every source has been tried.
    pub fn start(self) -> Result<Agent> {
        let agent = self.spawn()?;
        agent.process.wait_until("the agent to be ready", || agent.get("/readyz")?.success())?;
        Ok(agent)
    }

    /// [`Self::start`], and waits until the kernel, the kubelet, the runtime and the API are all watched.
    pub fn watch(self) -> Result<Agent> {
        let agent = self.start()?;
        agent.wait_for_sources(&["kernel", "kubelet", "runtime", "api"])?;
        Ok(agent)
    }

    /// Returns at once. For a run that should fail, follow it with [`Agent::wait_for_exit`].
    pub fn spawn(self) -> Result<Agent> {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let Self {
            node,
            program,
            wrapper,
            flags,
            variables,
            port,
            socket,
            stale_after,
            has_api,
            kubeconfig,
            node_name,
        } = self;
        ensure!(program.is_file(), "there is no agent at {}: run `cargo build -p plegwatch`", program.display());
        let (program, stale_after) = (program.display().to_string(), wait::stretched(stale_after));

        let mut words = wrapper;
        words.extend([program.clone(), "run".to_owned(), format!("--listen=127.0.0.1:{port}")]);
        words.extend([format!("--socket={socket}"), format!("--stale-after={}s", stale_after.as_secs_f64())]);
        if has_api {
            words.push(format!("--kubeconfig={}", kubeconfig.display()));
            words.push(format!("--node-name={node_name}"));
        }
        words.extend(flags);

        let log_name = format!("agent-{:03}", RUNS.fetch_add(1, Ordering::Relaxed));
        let process = node.enclosure.spawn(&log_name, &words, &variables)?;
        Ok(Agent { process, enclosure: Arc::clone(&node.enclosure), program, log_name, port, socket, stale_after })
    }
}
