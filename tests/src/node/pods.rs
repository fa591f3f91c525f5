//! Pods, as the API knows them. All are in the default namespace.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{IMAGE, Node};
use crate::{MAIN, Pleg, Pod, Signal, wait};

const PODS: &str = "/api/v1/namespaces/default/pods";

#[derive(Clone, Copy, Debug)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
}

impl Node {
    /// Creates it, and does not wait.
    pub fn apply(&self, pod: &Pod) -> Result<()> {
        let pod = if self.races_started_events() { &pod.clone().pausing_after_start() } else { pod };
        let pod = if self.runs_control_plane() { pod } else { &pod.clone().on_node(self.name()) };
        let (target, body) = (format!("POST {PODS}"), pod.manifest().to_string());
        let response = self.api_request(&target, &["Content-Type: application/json"], &body)?;
        response.success().map(drop).with_context(|| format!("cannot create pod {}", pod.name()))
    }

    /// Up to 1.31, an Evented kubelet starts a container again if the pod's next sync comes before the started event.
    /// The pod then counts a restart, and the kubelet's own `/metrics` fails. Static pods are left to that race.
    fn races_started_events(&self) -> bool {
        // Every minor version here has two digits, so they compare as text.
        self.pleg() == Pleg::Evented && self.spec.kubernetes.as_str() < "1.32"
    }

    pub fn apply_all(&self, pods: &[Pod]) -> Result<()> {
        pods.iter().try_for_each(|pod| wait::for_spare_cpu().and_then(|()| self.apply(pod)))
    }

    /// Creates it and waits until it runs.
    pub fn run_pod(&self, pod: &Pod) -> Result<()> {
        self.run_pods(std::slice::from_ref(pod))
    }

    /// Creates them all at once and waits until each runs.
    pub fn run_pods(&self, pods: &[Pod]) -> Result<()> {
        self.apply_all(pods)?;
        pods.iter().try_for_each(|pod| self.wait_until_running(pod.name()))
    }

    /// Gives the kubelet the pod as a file, and returns the name that its mirror pod will have.
    pub fn add_static_pod(&self, pod: &Pod) -> Result<String> {
        // Renamed into place, so that the kubelet never reads half a file.
        let draft = self.folder().join(format!("{}.draft", pod.name()));
        fs::write(&draft, pod.manifest().to_string())?;
        fs::rename(draft, self.static_pod_file(pod))?;
        Ok(format!("{}-{}", pod.name(), self.name()))
    }

    pub fn remove_static_pod(&self, pod: &Pod) -> Result<()> {
        Ok(fs::remove_file(self.static_pod_file(pod))?)
    }

    fn static_pod_file(&self, pod: &Pod) -> PathBuf {
        self.folder().join(format!("manifests/{}.json", pod.name()))
    }

    /// Begins a graceful deletion, and does not wait.
    pub fn delete(&self, pod: &str) -> Result<()> {
        self.api_request(&format!("DELETE {PODS}/{pod}"), &[], "")?.success().map(drop)
    }

    pub fn delete_all(&self) -> Result<()> {
        let names = self.kubectl(&["get", "pods", "--output=jsonpath={.items[*].metadata.name}"])?;
        names.split_whitespace().try_for_each(|pod| {
            wait::for_spare_cpu()?;
            let response = self.api_request(&format!("DELETE {PODS}/{pod}"), &[], "")?;
            // It may have been on its way out already.
            if response.status == 404 { Ok(()) } else { response.success().map(drop) }
        })
    }

    /// Takes it out of the API at once, whatever still runs.
    pub fn force_delete(&self, pod: &str) -> Result<()> {
        self.delete(&format!("{pod}?gracePeriodSeconds=0"))
    }

    /// Writes to its status, as a controller might.
    pub fn patch_status(&self, pod: &str, status: Value) -> Result<()> {
        self.patch(&format!("{pod}/status"), &json!({ "status": status }))
    }

    /// Makes one of its conditions true, as the controller behind a readiness gate does.
    pub fn meet_condition(&self, pod: &str, condition: &str) -> Result<()> {
        let body = json!({ "status": { "conditions": [{ "type": condition, "status": "True" }] } }).to_string();
        let headers = ["Content-Type: application/strategic-merge-patch+json"];
        self.api_request(&format!("PATCH {PODS}/{pod}/status"), &headers, &body)?.success().map(drop)
    }

    pub fn remove_finalizers(&self, pod: &str) -> Result<()> {
        self.patch(pod, &json!({ "metadata": { "finalizers": null } }))
    }

    /// An empty one, for a pod's volume.
    pub fn create_config_map(&self, name: &str) -> Result<()> {
        let (target, body) = ("POST /api/v1/namespaces/default/configmaps", json!({ "metadata": { "name": name } }));
        self.api_request(target, &["Content-Type: application/json"], &body.to_string())?.success().map(drop)
    }

    /// Changes an annotation, which wakes the pod's worker.
    pub fn touch(&self, pod: &str) -> Result<()> {
        self.patch(pod, &json!({ "metadata": { "annotations": { "touched": format!("{:?}", Instant::now()) } } }))
    }

    fn patch(&self, path: &str, patch: &Value) -> Result<()> {
        let (target, body) = (format!("PATCH {PODS}/{path}"), patch.to_string());
        let headers = ["Content-Type: application/merge-patch+json"];
        self.api_request(&target, &headers, &body)?.success().map(drop)
    }

    /// Runs a pod, kills its process, and waits until the API says so: one start and one exit for every layer.
    pub fn run_and_kill(&self, name: &str) -> Result<()> {
        self.run_pod(&Pod::new(name).once())?;
        self.signal_container(name, MAIN, Signal::KILL)?;
        self.wait_for_phase(name, Phase::Failed)
    }

    /// Adds a sleeping ephemeral container with `kubectl debug`, and waits until it runs.
    pub fn debug(&self, pod: &str, container: &str) -> Result<()> {
        let image = ["--image", IMAGE, "--image-pull-policy=Never"];
        self.kubectl(&[&["debug", pod, "--container", container], &image[..], &["--", "sleep", "9999999"]].concat())?;
        self.wait_for_container(pod, container, "to run", |status| status["state"]["running"].is_object()).map(drop)
    }

    pub fn pod(&self, name: &str) -> Result<Value> {
        self.api(&format!("{PODS}/{name}"))
    }

    /// The UID that the kubelet and the cgroups use. For a mirror pod, that is its static pod's hash.
    pub fn pod_uid(&self, name: &str) -> Result<String> {
        let metadata = &self.pod(name)?["metadata"];
        let hash = metadata["annotations"]["kubernetes.io/config.hash"].as_str();
        hash.or(metadata["uid"].as_str()).map(str::to_owned).context("the pod has no UID")
    }

    /// Waits until `holds` is true of the whole pod object, and returns that.
    pub fn wait_for_pod(&self, name: &str, awaited: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        wait::until(&format!("pod {name} {awaited}"), || {
            let pod = self.pod(name)?;
            ensure!(holds(&pod), "{}", pod["status"]);
            Ok(pod)
        })
    }

    /// Waits until each of its ordinary containers runs.
    pub fn wait_until_running(&self, name: &str) -> Result<()> {
        let all_run = |statuses: &Vec<Value>| statuses.iter().all(|status| status["state"]["running"].is_object());
        let runs = |pod: &Value| pod["status"]["containerStatuses"].as_array().is_some_and(all_run);
        self.wait_for_pod(name, "to run", runs).map(drop)
    }

    pub fn wait_for_phase(&self, name: &str, phase: Phase) -> Result<()> {
        let phase = format!("{phase:?}");
        self.wait_for_pod(name, &format!("to be {phase}"), |pod| pod["status"]["phase"] == phase).map(drop)
    }

    pub fn wait_until_gone(&self, name: &str) -> Result<()> {
        wait::until(&format!("pod {name} to be gone"), || {
            let response = self.api_request(&format!("GET {PODS}/{name}"), &[], "")?;
            ensure!(response.status == 404, "{}", serde_json::from_str::<Value>(&response.success()?)?["status"]);
            Ok(())
        })
    }
}
