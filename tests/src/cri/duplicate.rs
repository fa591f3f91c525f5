//! Starting a second copy of a container, as a kubelet does that has lost track of the first.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Message;
use super::fields::{
    ONLY_FIELD, container, container_config, container_filter, container_metadata, container_status,
    create_container_request, linux_container_config, linux_sandbox_config, map_entry, namespace_options, sandbox,
    sandbox_config, sandbox_status_response, security_context,
};
use super::grpc::{Client, naming};

const RESTART_COUNT: &str = "io.kubernetes.container.restartCount";
/// `NamespaceMode.CONTAINER`. The default would share the sandbox's.
const OWN_NAMESPACE: i64 = 1;

/// CRI does not give a container's command or cgroup back, so they come from its OCI specification.
pub(crate) async fn start_copy(containerd: &Client, id: &str, specification: &Value) -> Result<String> {
    let listed = containerd.list_containers(Message::default().with_text(container_filter::ID, id)).await?;
    let sandbox_id = listed.first().with_context(|| format!("containerd has no {id}"))?.text(container::SANDBOX_ID);
    let sandbox =
        containerd.call("PodSandboxStatus", &naming(&sandbox_id)).await?.message(sandbox_status_response::STATUS)?;

    let cgroup = Path::new(specification["linux"]["cgroupsPath"].as_str().unwrap_or_default());
    let pod_cgroup = cgroup.parent().and_then(Path::to_str).context("the container has no cgroup")?;
    let sandbox_config =
        Message::default().with_message(sandbox_config::METADATA, sandbox.message(sandbox::METADATA)?).with_message(
            sandbox_config::LINUX,
            Message::default().with_text(linux_sandbox_config::CGROUP_PARENT, pod_cgroup),
        );
    let request = Message::default()
        .with_text(create_container_request::SANDBOX_ID, &sandbox_id)
        .with_message(
            create_container_request::CONFIG,
            next_attempt(&containerd.container_status(id).await?, specification)?,
        )
        .with_message(create_container_request::SANDBOX_CONFIG, sandbox_config);

    let copy = containerd.call("CreateContainer", &request).await?.text(ONLY_FIELD);
    containerd.call("StartContainer", &naming(&copy)).await?;
    Ok(copy)
}

fn next_attempt(status: &Message, specification: &Value) -> Result<Message> {
    let metadata = status.message(container_status::METADATA)?;
    let attempt = metadata.integer(container_metadata::ATTEMPT) + 1;
    let annotations = status.messages(container_status::ANNOTATIONS)?.into_iter().map(|entry| {
        if entry.text(map_entry::KEY) == RESTART_COUNT {
            entry.with_text(map_entry::VALUE, &attempt.to_string())
        } else {
            entry
        }
    });
    let command = specification["process"]["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let namespaces = Message::default().with_integer(namespace_options::PID, OWN_NAMESPACE);
    let security = Message::default().with_message(security_context::NAMESPACE_OPTIONS, namespaces);
    let linux = Message::default().with_message(linux_container_config::SECURITY_CONTEXT, security);
    Ok(Message::default()
        .with_message(container_config::METADATA, metadata.with_integer(container_metadata::ATTEMPT, attempt))
        .with_message(container_config::IMAGE, status.message(container_status::IMAGE)?)
        .with_texts(container_config::COMMAND, command)
        .with_messages(container_config::LABELS, status.messages(container_status::LABELS)?)
        .with_messages(container_config::ANNOTATIONS, annotations)
        .with_message(container_config::LINUX, linux))
}
