//! Runs a credential helper, which the kubeconfig calls `exec`.
//! <https://kubernetes.io/docs/reference/access-authn-authz/authentication/#client-go-credential-plugins>

use std::{
    io::{self, ErrorKind, IsTerminal as _},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use super::tls::Certificate;

pub struct Granted {
    pub token: Option<String>,
    pub certificate: Option<Certificate>,
    pub expires: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Printed {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// No error quotes its arguments or its output, which may hold a token.
pub fn run(helper: &ExecConfig, cluster: &Cluster) -> Result<Granted> {
    let name = helper.command.as_deref().context("the kubeconfig's exec has no command")?;
    let is_interactive = match (&helper.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Always), false) => bail!("{name} needs a terminal, and standard input is none"),
        (mode, is_terminal) => is_terminal && *mode != Some(ExecInteractiveMode::Never),
    };
    let mut spec = json!({ "interactive": is_interactive });
    if helper.provide_cluster_info {
        spec["cluster"] = json!(ExecAuthCluster::try_from(cluster)?);
    }
    let request = json!({ "kind": "ExecCredential", "apiVersion": helper.api_version, "spec": spec });
    let variables = helper.env.iter().flatten();
    let output = command(name)
        .args(helper.args.iter().flatten())
        .envs(variables.filter_map(|it| Some((it.get("name")?, it.get("value").map_or("", String::as_str)))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        // This is where it shows the URL to log in at.
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| match (error.kind(), &helper.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => {
                anyhow!("{name} is not installed. {}", hint.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            (ErrorKind::NotFound, None) => anyhow!("{name} is not installed, or not on the PATH"),
            _ => anyhow!("cannot run {name}: {error}"),
        })?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    decode(&output.stdout).with_context(|| format!("{name} did not print an ExecCredential with a token or a key"))
}

/// On Windows, kubectl also finds `NAME.cmd` and `NAME.bat`, which is how gcloud and npm install programs.
fn command(name: &str) -> Command {
    #[cfg(windows)]
    if let Ok(path) = which::which(name) {
        return Command::new(path);
    }
    Command::new(name)
}

/// kubectl takes YAML as well as JSON.
fn decode(output: &[u8]) -> Option<Granted> {
    let Printed { status } = serde_saphyr::from_slice(output).ok()?;
    let [token, chain, key] = [status.token, status.client_certificate_data, status.client_key_data]
        .map(|value| value.filter(|value| !value.is_empty()));
    let certificate = chain.zip(key).map(|(chain, key)| Certificate { chain: chain.into(), key: key.into() });
    let expires = status.expiration_timestamp.map(|time| time.parse()).transpose().ok()?;
    (token.is_some() || certificate.is_some()).then_some(Granted { token, certificate, expires })
}
