//! Pod manifests.

use std::time::Duration;

use serde_json::{Value, json};

use crate::json::merge;

pub const NODE_NAME: &str = "testbed";
pub const IMAGE: &str = "testbed.test/workload:1";

/// The name of a pod's first container.
pub const MAIN: &str = "main";

/// A script's wait for [`crate::Node::cue`]. A loop that polls would saturate an emulated CPU.
pub const AWAIT_CUE: &str = "mkfifo /tmp/cue; read cue </tmp/cue";

#[derive(Clone, Copy, Debug)]
pub enum RestartPolicy {
    Always,
    OnFailure,
    Never,
}

/// A pod of the default namespace that is bound to the node.
#[derive(Clone, Debug)]
pub struct Pod {
    name: String,
    manifest: Value,
}

impl Pod {
    /// One container, [`MAIN`], that sleeps until it is told to stop.
    pub fn new(name: &str) -> Self {
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": { "name": name, "namespace": "default" },
            "spec": { "nodeName": NODE_NAME, "terminationGracePeriodSeconds": 1, "containers": [container(MAIN, &[])] },
        });
        Self { name: name.to_owned(), manifest }
    }

    /// The command of [`MAIN`].
    pub fn command(self, command: &[&str]) -> Self {
        self.merge_container(MAIN, json!({ "command": command }))
    }

    /// A shell script as the command of [`MAIN`].
    pub fn script(self, script: &str) -> Self {
        self.command(&["sh", "-c", script])
    }

    /// [`MAIN`] prints its clocks, sleeps, prints them again and exits: see [`crate::Node::workload_times`].
    pub fn timed(self, sleep: Duration, exit_code: u8) -> Self {
        self.command(&["workload", "timed", &sleep.as_millis().to_string(), &exit_code.to_string()])
    }

    /// The main thread of [`MAIN`] exits with `leader_code`. After `sleep`, another ends the process with `exit_code`.
    pub fn leader_exits_first(self, leader_code: u8, sleep: Duration, exit_code: u8) -> Self {
        let [leader, sleep, code] = [leader_code.into(), sleep.as_millis(), exit_code.into()].map(|n| n.to_string());
        self.command(&["workload", "leader-exits-first", &leader, &sleep, &code])
    }

    /// [`MAIN`] follows these settings of `workload act`, and serves on port 8080.
    pub fn acting(self, settings: &str) -> Self {
        self.command(&["workload", "act", "/dev/shm/journal", "8080", settings])
    }

    /// The only volume, in [`MAIN`]. `source` is such as `{ "emptyDir": {} }`.
    pub fn volume(self, path: &str, mut source: Value) -> Self {
        source["name"] = "data".into();
        self.merge(json!({ "spec": { "volumes": [source] } }))
            .merge_container(MAIN, json!({ "volumeMounts": [{ "name": "data", "mountPath": path }] }))
    }

    /// One more container. With an empty command it sleeps.
    pub fn container(self, name: &str, command: &[&str]) -> Self {
        self.append("containers", container(name, command))
    }

    pub fn init_container(self, name: &str, command: &[&str]) -> Self {
        self.append("initContainers", container(name, command))
    }

    pub fn restart_policy(self, policy: RestartPolicy) -> Self {
        self.merge(json!({ "spec": { "restartPolicy": format!("{policy:?}") } }))
    }

    /// It ends with its containers.
    pub fn once(self) -> Self {
        self.restart_policy(RestartPolicy::Never)
    }

    /// [`MAIN`] ignores SIGTERM, so a deletion takes all of `grace`.
    pub fn slow_to_stop(self, grace: Duration) -> Self {
        self.command(&["sleep", "9999999"])
            .merge(json!({ "spec": { "terminationGracePeriodSeconds": grace.as_secs() } }))
    }

    /// [`MAIN`] has a liveness probe that passes, even on a busy node.
    pub fn probed(self) -> Self {
        let probe = json!({ "exec": { "command": ["true"] }, "timeoutSeconds": 30 });
        self.merge_container(MAIN, json!({ "livenessProbe": probe }))
    }

    pub(crate) fn on_node(self, node: &str) -> Self {
        self.merge(json!({ "spec": { "nodeName": node } }))
    }

    /// A hook holds the sync that starts [`MAIN`] for a second longer.
    pub(crate) fn pausing_after_start(self) -> Self {
        self.merge_container(MAIN, json!({ "lifecycle": { "postStart": { "exec": { "command": ["sleep", "1"] } } } }))
    }

    /// Guaranteed, with one whole CPU: see [`crate::NodeBuilder::with_exclusive_cpus`].
    pub fn with_exclusive_cpu(self) -> Self {
        self.merge_container(MAIN, json!({ "resources": { "limits": { "cpu": "1", "memory": "64Mi" } } }))
    }

    /// Merges into the whole manifest. Arrays are replaced.
    pub fn merge(mut self, patch: Value) -> Self {
        merge(&mut self.manifest, patch);
        self
    }

    /// Merges into the container or init container of that name.
    ///
    /// # Panics
    /// If the pod has none.
    pub fn merge_container(mut self, name: &str, patch: Value) -> Self {
        let lists = self.manifest["spec"].as_object_mut().into_iter().flatten();
        let lists = lists.filter(|(key, _)| ["containers", "initContainers"].contains(&key.as_str()));
        let found = lists.filter_map(|(_, list)| list.as_array_mut()).flatten().find(|each| each["name"] == name);
        assert!(found.is_some(), "pod {} has no container {name}", self.name);
        if let Some(container) = found {
            merge(container, patch);
        }
        self
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn manifest(&self) -> &Value {
        &self.manifest
    }

    fn append(mut self, list: &str, container: Value) -> Self {
        match &mut self.manifest["spec"][list] {
            Value::Array(containers) => containers.push(container),
            absent => *absent = json!([container]),
        }
        self
    }
}

fn container(name: &str, command: &[&str]) -> Value {
    json!({ "name": name, "image": IMAGE, "imagePullPolicy": "Never", "command": command })
}
