//! A real node: a kubelet, containerd and runc or crun, with an etcd and an API server of its own unless it joins another.

mod builder;
mod capture;
mod cluster;
mod components;
mod config;
mod containers;
mod crio;
mod image;
mod pods;
mod resources;
mod runtime;
mod supplied;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;

pub use self::builder::{NodeBuilder, Pleg};
pub use self::capture::Capture;
use self::cluster::Role;
pub use self::components::Component;
pub use self::config::USERS;
pub(crate) use self::config::kubeconfig;
use self::config::{CRI_PROXY_SOCKET, KUBELET_READ_ONLY_PORT};
pub use self::containers::{ClockReading, NodePid, WorkloadTimes};
pub use self::pods::Phase;
pub use self::resources::Cgroup;
use crate::cri::CriProxy;
use crate::enclosure::{Enclosure, Response, TlsStream};
pub use crate::pod::{IMAGE, NODE_NAME};
use crate::{Metrics, Output, Process, Signal, preflight, programs};

/// Everything of it is removed once it and its agents are dropped, or the test's process dies.
pub struct Node {
    spec: NodeBuilder,
    role: Role,
    address: Ipv4Addr,
    running: Mutex<Running>,
    cri_proxy: Option<CriProxy>,
    pub(crate) enclosure: Arc<Enclosure>,
}

struct Running {
    kubelet: PathBuf,
    pleg: Pleg,
    processes: BTreeMap<Component, Arc<Process>>,
}

impl Node {
    fn boot(spec: NodeBuilder, role: Role) -> Result<Self> {
        preflight::check()?;
        let controllers = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
        let control_plane = if spec.has_controllers { &controllers[..] } else { &controllers[..1] };
        let program_folders = [
            programs::kubernetes(&spec.kubernetes).folder_of("kubectl", control_plane)?,
            programs::containerd(spec.containerd).folder_of("containerd", &["ctr", "containerd-shim-runc-v2"])?,
            spec.oci_runtime.bundle().folder_of(spec.oci_runtime.name(), &[])?,
            programs::etcd()?.with_file_name(""),
        ];
        let running =
            Running { kubelet: programs::kubelet(&spec.kubernetes)?, pleg: spec.pleg, processes: BTreeMap::new() };
        let label = format!("{}-{:?}-{:?}", spec.kubernetes, spec.pleg, spec.containerd);
        let enclosure = Arc::new(Enclosure::create(&label, &program_folders)?);
        let start_proxy = || {
            let (socket, runtime) = (enclosure.host_path(CRI_PROXY_SOCKET), enclosure.host_path(spec.runtime_socket()));
            CriProxy::start(&socket, runtime, enclosure.logs.append_to("cri-proxy")?)
        };
        let cri_proxy = spec.has_cri_proxy.then(start_proxy).transpose()?;
        let address = role.set_up_network(&enclosure)?;
        let mut node = Self { spec, role, address, running: Mutex::new(running), cri_proxy, enclosure };
        node.take_supplied_kubelet()?;
        node.write_configuration()?;
        node.start_components()?;
        Ok(node)
    }

    fn start_components(&self) -> Result<()> {
        // The API server is the slowest, so the runtime's set-up runs in its shadow.
        if self.runs_control_plane() {
            self.write_credentials()?;
            self.start(Component::Etcd)?;
            self.launch(Component::ApiServer)?;
            self.start(Component::PlainApi)?;
        }
        self.start(Component::Runtime)?;
        self.import_image(&image::build(&self.folder().join("image"), &programs::busybox()?)?)?;
        if self.runs_control_plane() {
            self.wait_until_serving(Component::ApiServer, 0)?;
        }
        if self.spec.has_controllers {
            self.start(Component::Scheduler)?;
            self.start(Component::ControllerManager)?;
        }
        if self.spec.starts_kubelet { self.start(Component::Kubelet) } else { Ok(()) }
    }

    /// The one that the kubelet is configured with, whether or not it has fallen back.
    pub fn pleg(&self) -> Pleg {
        self.running().pleg
    }

    /// Runs a program inside the node, in [`Self::folder`], and returns its standard output if it succeeds.
    pub fn run(&self, command: &[&str]) -> Result<String> {
        self.output(command)?.success()
    }

    /// [`Self::run`], for a program that may fail.
    pub fn output(&self, command: &[&str]) -> Result<Output> {
        self.enclosure.output(command, "")
    }

    /// Starts a program inside the node. Its output goes to the log called `name`.
    pub fn spawn(&self, name: &str, command: &[&str]) -> Result<Process> {
        self.enclosure.spawn(name, command, &[])
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.run(&[&["kubectl"], arguments].concat())
    }

    /// Any object of the API.
    pub fn create(&self, object: &Value) -> Result<()> {
        self.enclosure
            .output(&["kubectl", "create", "--validate=false", "--filename=-"], &object.to_string())?
            .success()
            .map(drop)
    }

    pub(crate) fn kubectl_folder(&self) -> Result<PathBuf> {
        programs::kubernetes(&self.spec.kubernetes).folder_of("kubectl", &[])
    }

    /// Loads an OCI or Docker archive into the runtime.
    pub fn import_image(&self, archive: &Path) -> Result<()> {
        if self.is_crio() {
            return self.import_into_crio(archive);
        }
        self.run(&["ctr", "--namespace=k8s.io", "images", "import", &archive.to_string_lossy()]).map(drop)
    }

    /// Reads an object of the API, such as `/api/v1/nodes`.
    pub fn api(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.api_text(path)?)?)
    }

    fn api_text(&self, path: &str) -> Result<String> {
        self.api_request(&format!("GET {path}"), &[], "")?.success()
    }

    pub fn kubelet_metrics(&self) -> Result<Metrics> {
        Metrics::parse(&self.get(KUBELET_READ_ONLY_PORT, "/metrics")?.success()?)
    }

    /// An HTTP request to the node's loopback.
    pub fn get(&self, port: u16, path: &str) -> Result<Response> {
        self.enclosure.get(port, path)
    }

    /// A connection to the node's loopback.
    pub fn connect(&self, port: u16) -> Result<TcpStream> {
        self.enclosure.connect(port)
    }

    pub fn connect_tls(&self, port: u16) -> Result<TlsStream> {
        self.enclosure.connect_tls(port)
    }

    /// Where the control plane reaches it.
    pub fn address(&self) -> Ipv4Addr {
        self.address
    }

    /// A free port of the node's loopback, for a stand-in server.
    pub fn listen(&self) -> Result<std::net::TcpListener> {
        self.enclosure.make_socket(|| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
    }

    /// The node's own folder, at the same path inside and outside. It goes with the node.
    pub fn folder(&self) -> &Path {
        &self.enclosure.folder
    }

    /// How the test reaches a path of the node, such as one under its private `/run` or `/var/lib`.
    pub fn host_path(&self, inside: &str) -> PathBuf {
        self.enclosure.host_path(inside)
    }

    /// The PID, in the test's own `/proc`, of the process that holds the node's namespaces.
    pub fn init_host_pid(&self) -> u32 {
        self.enclosure.init_pid()
    }

    /// Prints no logs when the node ends. For callers whose output no test harness holds back.
    pub fn keep_quiet(&self) {
        self.enclosure.logs.keep_quiet();
    }
}

impl Drop for Node {
    /// Freezes all before any is killed, so that the logs end with the test and not with complaints of lost peers.
    fn drop(&mut self) {
        for process in self.running().processes.values() {
            let _ = process.signal(Signal::STOP);
        }
    }
}
