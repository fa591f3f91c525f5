//! The `kubectl` commands that an answer advises, run as a user would paste them.

use anyhow::{Result, ensure};

use crate::Node;

const CHANGING_VERBS: [&str; 9] =
    ["annotate", "apply", "create", "delete", "drain", "label", "patch", "replace", "set"];

/// Without the plugin's own, which need the chart.
pub fn kubectl_commands(next_step: &str) -> impl Iterator<Item = &str> {
    let quoted = next_step.split('`').skip(1).step_by(2);
    quoted.filter(|command| command.starts_with("kubectl ") && !command.starts_with("kubectl plegwatch "))
}

/// Returns what it printed. One that would change the cluster is a dry run on the server.
pub fn run(node: &Node, command: &str) -> Result<String> {
    let is_change = command.split(' ').any(|word| CHANGING_VERBS.contains(&word));
    let command = if is_change { format!("{command} --dry-run=server") } else { command.to_owned() };
    let printed = node.run(&["env", "KUBE_EDITOR=true", "timeout", "60", "sh", "-c", &command])?;
    // The kubelet sends this in place of a log, and kubectl then succeeds.
    ensure!(!printed.starts_with("unable to retrieve container logs"), "`{command}` printed: {printed}");
    Ok(printed)
}
