//! Stands in for an API server and the agents behind its pod proxy, on one loopback port.
//!
//! It lets the plugin meet what is hard to stage: thousands of nodes, and agents that hang, lie or are old. That the
//! real servers behave like this is for the scenarios to show.

mod api;
mod http;
pub mod schema;

use std::{
    collections::BTreeMap,
    io,
    net::{SocketAddr, TcpListener},
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use plegwatch_wire::{Answer, Reach, Request};
use serde_json::{Value, json};

pub use crate::http::{CREDENTIAL, Received};

pub const AGENT_NAMESPACE: &str = "plegwatch";
pub const READER: &str = "plegwatch-reader";

/// What reaches an agent.
pub struct Call<'a> {
    pub node: &'a str,
    pub request: Request,
    pub by_exec: bool,
}

pub enum Reply {
    Http(u16, Vec<u8>),
    Hang,
    /// The API server's connection to the agent, or to its kubelet, is refused.
    Down,
    /// The agent's port answers a TLS handshake in plain HTTP.
    NoTls,
}

impl Call<'_> {
    pub fn answer(&self, answer: Value) -> Reply {
        Reply::Http(200, Answer::new(self.node, Reach::default(), answer).encode())
    }
}

pub struct Cluster {
    /// By resource, such as `pods`.
    pub objects: BTreeMap<&'static str, Vec<Value>>,
    /// A request whose path has one of these in it is refused with 403. A final `?` stands for the path's end.
    pub forbidden: Vec<&'static str>,
    agents: Box<dyn Fn(&Call) -> Reply + Send + Sync>,
}

impl Cluster {
    /// Each node gets an agent's pod.
    pub fn new(nodes: &[impl AsRef<str>], agents: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        let mut cluster = Self { objects: BTreeMap::new(), forbidden: Vec::new(), agents: Box::new(agents) };
        for node in nodes.iter().map(AsRef::as_ref) {
            cluster = cluster.with("nodes", json!({ "metadata": { "name": node } })).with("pods", agent_pod(node));
        }
        cluster
    }

    pub fn with(mut self, resource: &'static str, object: Value) -> Self {
        self.objects.entry(resource).or_default().push(object);
        self
    }

    /// It serves until the process ends.
    pub fn serve(self) -> io::Result<Server> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Server { address: listener.local_addr()?, log: Arc::default() };
        let (api, log) = (Arc::new(api::Api::new(self)), Arc::clone(&server.log));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (api, log) = (Arc::clone(&api), Arc::clone(&log));
                thread::spawn(move || {
                    http::serve(&stream, |received| {
                        log.lock().unwrap_or_else(PoisonError::into_inner).push(received.clone());
                        api.respond(received)
                    })
                });
            }
        });
        Ok(server)
    }
}

pub struct Server {
    pub address: SocketAddr,
    log: Arc<Mutex<Vec<Received>>>,
}

impl Server {
    /// The requests since the last call.
    pub fn take_log(&self) -> Vec<Received> {
        std::mem::take(&mut self.log.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// As kubectl writes one.
    pub fn kubeconfig(&self, namespace: &str) -> String {
        format!(
            "\
apiVersion: v1
clusters:
- cluster:
    server: http://{}
  name: standin
contexts:
- context:
    cluster: standin
    namespace: {namespace}
    user: sre
  name: standin
current-context: standin
kind: Config
preferences: {{}}
users:
- name: sre
  user:
    token: {CREDENTIAL}
",
            self.address
        )
    }
}

/// Running and Ready.
pub fn pod(namespace: &str, name: &str, node: &str) -> Value {
    json!({
        "metadata": { "namespace": namespace, "name": name, "uid": format!("uid-of-{name}") },
        "spec": { "nodeName": node, "containers": [{ "name": "main" }] },
        "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}

/// As the chart makes it.
pub fn agent_pod(node: &str) -> Value {
    let mut pod = pod(AGENT_NAMESPACE, &format!("plegwatch-{node}"), node);
    pod["metadata"]["labels"] = json!({ "app.kubernetes.io/name": "plegwatch" });
    pod["metadata"]["annotations"] = json!({ "plegwatch.io/reader": READER });
    pod["spec"]["hostPID"] = json!(true);
    pod["spec"]["containers"] =
        json!([{ "name": "plegwatch", "ports": [{ "name": "metrics", "containerPort": 9877 }] }]);
    pod
}
