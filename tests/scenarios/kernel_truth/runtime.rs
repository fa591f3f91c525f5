//! An OCI runtime that misbehaves on request, and a handler that is named like a sandboxing one.

use std::fs::{self, File};

use anyhow::Result;
use serde_json::json;
use testbed::{MAIN, Node, Pod};

/// A stand-in: it is plain runc, under the name of a runtime that stops a running container's process on purpose.
pub const SANDBOXING_HANDLER: &str = "zeropod";

/// It waits in `delete` for a container's gate, and runs an exec before the `start` of a container that asks for it.
const WRAPPER: &str = r#"#!/bin/sh
for id; do :; done
case " $* " in
*" delete "*) [ -e "FOLDER/gate-$id" ] && flock --shared "FOLDER/gate-$id" true ;;
*" start "*)
    if grep -q EARLY_EXEC "/run/containerd/io.containerd.runtime.v2.task/k8s.io/$id/config.json"; then
        RUNC --root /run/containerd/runc/k8s.io exec "$id" sh -c 'exit 3'
        echo $? >"FOLDER/early-exec-$id"
    fi ;;
esac
exec RUNC "$@"
"#;

pub fn install(node: &Node) -> Result<()> {
    node.wrap_oci_runtime(WRAPPER)?;
    node.add_runtime_class(SANDBOXING_HANDLER, "#!/bin/sh\nexec RUNC \"$@\"\n")
}

/// Its deletion waits for as long as the returned file is open.
pub fn hold_delete(node: &Node, pod: &str) -> Result<File> {
    let gate = File::create(node.folder().join(format!("gate-{}", node.container_id(pod, MAIN)?)))?;
    gate.lock()?;
    Ok(gate)
}

/// An exec that exits with 3 comes before init's.
pub fn with_early_exec(pod: Pod) -> Pod {
    pod.merge_container(MAIN, json!({ "env": [{ "name": "EARLY_EXEC", "value": "1" }] }))
}

pub fn early_exit_code(node: &Node, pod: &str) -> Result<u8> {
    let file = node.folder().join(format!("early-exec-{}", node.container_id(pod, MAIN)?));
    Ok(fs::read_to_string(file)?.trim().parse()?)
}
