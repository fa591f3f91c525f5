//! Starting and stopping the programs of a node. None comes back by itself.

use std::path::PathBuf;
use std::sync::{Arc, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::config::{KUBELET_READ_ONLY_PORT, PLAIN_API_PORT};
use super::{Node, Running};
use crate::{Process, probes, programs};

const ETCD_PORT: u16 = 2379;
/// The control plane is half of a scenario's CPU time. It is not under test, so it may trade memory for fewer
/// collections, and keep no second thread looking for work.
const THRIFTY_GO: [(&str, &str); 2] = [("GOGC", "300"), ("GOMAXPROCS", "1")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Etcd,
    ApiServer,
    /// `kubectl proxy`, which gives the testbed the API without TLS.
    PlainApi,
    ControllerManager,
    Scheduler,
    /// containerd, or CRI-O on a node that has it.
    Runtime,
    Kubelet,
}

impl Component {
    fn is_control_plane(self) -> bool {
        matches!(self, Self::Etcd | Self::ApiServer | Self::PlainApi | Self::ControllerManager | Self::Scheduler)
    }

    pub(super) fn log_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Node {
    /// Returns once it serves.
    pub fn start(&self, component: Component) -> Result<()> {
        let earlier_log = self.log(component).len();
        self.launch(component)?;
        self.wait_until_serving(component, earlier_log)
    }

    /// Containers and their shims go on running.
    pub fn stop(&self, component: Component) -> Result<()> {
        // Asked politely, the API server waits a minute for its watchers to leave.
        let signal = if component == Component::ApiServer { Signal::KILL } else { Signal::TERM };
        self.process(component)?.end_with(signal).map(drop)
    }

    pub fn restart(&self, component: Component) -> Result<()> {
        self.stop(component)?;
        self.start(component)
    }

    /// Restarts the kubelet from the binary of another version. The control plane stays as it is.
    pub fn upgrade_kubelet(&self, version: &str) -> Result<()> {
        self.use_kubelet(programs::kubelet(version)?);
        self.restart(Component::Kubelet)
    }

    /// The file that the kubelet's next start runs.
    pub fn use_kubelet(&self, binary: PathBuf) {
        self.running().kubelet = binary;
    }

    /// Its latest process, to freeze, kill or measure.
    pub fn process(&self, component: Component) -> Result<Arc<Process>> {
        self.running().processes.get(&component).cloned().with_context(|| format!("{component:?} was never started"))
    }

    /// How many bytes of the running kubelet's code are changed by probes.
    pub fn probed_bytes(&self) -> Result<usize> {
        probes::patched_bytes(self.process(Component::Kubelet)?.host_pid())
    }

    /// All that it has written, over all its starts.
    pub fn log(&self, component: Component) -> String {
        self.enclosure.logs.read(&component.log_name())
    }

    /// [`Self::start`], but returns at once. A kubelet never comes to serve while the API server is down.
    pub fn launch(&self, component: Component) -> Result<()> {
        let is_running = self.process(component).is_ok_and(|process| process.exit_status().is_none());
        ensure!(!is_running, "{component:?} is running already");
        let mut variables = Vec::new();
        if component.is_control_plane() {
            variables.extend(THRIFTY_GO.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        if component == Component::Runtime {
            variables.push(("LD_LIBRARY_PATH".to_owned(), self.spec.oci_runtime.bundle().library_path()?));
        }
        let process = self.enclosure.spawn(&component.log_name(), &self.command_line(component), &variables)?;
        self.running().processes.insert(component, Arc::new(process));
        Ok(())
    }

    /// Relative paths are in the node's folder.
    fn command_line(&self, component: Component) -> Vec<String> {
        let words = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let address = self.address;
        let etcd = format!("http://127.0.0.1:{ETCD_PORT}");
        let controller = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
        match component {
            Component::Etcd => words(&format!(
                "etcd --data-dir=/run/etcd --unsafe-no-fsync --log-level=warn \
                 --listen-client-urls={etcd} --advertise-client-urls={etcd}"
            )),
            Component::ApiServer => {
                let mut line = words(&format!(
                    "kube-apiserver --etcd-servers={etcd} --cert-dir=certs --secure-port=443 \
                     --token-auth-file=tokens.csv --authorization-mode=RBAC --allow-privileged \
                     --advertise-address={address} --endpoint-reconciler-type=none \
                     --service-account-key-file=service-account.key \
                     --service-account-issuer=https://kubernetes.default.svc.cluster.local \
                     --service-account-signing-key-file=service-account.key --service-cluster-ip-range=10.96.0.0/24 \
                     --kubelet-preferred-address-types=InternalIP --enable-priority-and-fairness=false"
                ));
                if !self.spec.has_controllers {
                    line.push("--disable-admission-plugins=ServiceAccount".to_owned());
                }
                [line, self.spec.api_server_flags.clone()].concat()
            }
            Component::PlainApi => words(&format!("kubectl proxy --port={PLAIN_API_PORT}")),
            Component::ControllerManager => words(&format!(
                "kube-controller-manager {controller} --root-ca-file=certs/apiserver.crt \
                 --service-account-private-key-file=service-account.key --flex-volume-plugin-dir=volume-plugins"
            )),
            Component::Scheduler => words(&format!("kube-scheduler {controller}")),
            Component::Runtime if self.is_crio() => words(super::crio::COMMAND),
            Component::Runtime => words("containerd --config=containerd.toml"),
            Component::Kubelet => {
                let socket = self.cri_socket();
                let paths = vec![
                    self.running().kubelet.display().to_string(),
                    format!("--config={}", self.folder().join("kubelet.yaml").display()),
                    format!("--kubeconfig={}", self.enclosure.kubeconfig().display()),
                ];
                let flags = words(&format!("--container-runtime-endpoint=unix://{socket} --node-ip={address} -v=2"));
                [paths, flags, self.spec.kubelet_flags.clone()].concat()
            }
        }
    }

    pub(super) fn wait_until_serving(&self, component: Component, earlier_log: usize) -> Result<()> {
        let has_logged = |line: &str| {
            let log = self.log(component);
            ensure!(log.get(earlier_log..).is_some_and(|new| new.contains(line)), "it has not logged {line:?}");
            Ok(())
        };
        self.process(component)?.wait_until(&format!("{component:?} to serve"), || match component {
            Component::Etcd => self.enclosure.get(ETCD_PORT, "/health")?.success().map(drop),
            Component::PlainApi => self.enclosure.connect(PLAIN_API_PORT).map(drop),
            Component::ApiServer => {
                self.api_text("/readyz")?;
                self.api("/api/v1/namespaces/default").map(drop)
            }
            Component::ControllerManager => self.api("/api/v1/namespaces/default/serviceaccounts/default").map(drop),
            Component::Scheduler => has_logged("Starting Kubernetes Scheduler"),
            Component::Runtime if self.is_crio() => self.ping_runtime(),
            Component::Runtime => has_logged("containerd successfully booted"),
            Component::Kubelet => {
                self.enclosure.get(KUBELET_READ_ONLY_PORT, "/healthz")?.success()?;
                has_logged("Starting kubelet main sync loop")?;
                self.check_ready()
            }
        })
    }

    fn check_ready(&self) -> Result<()> {
        let node = self.api(&format!("/api/v1/nodes/{}", self.name()))?;
        let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
        let ready = conditions.find(|condition| condition["type"] == "Ready").context("no Ready condition")?;
        ensure!(ready["status"] == "True", "the node is not Ready: {}", ready["message"]);
        Ok(())
    }

    pub(super) fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
