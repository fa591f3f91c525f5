//! Runs kubectl and the plugin on each of `cases.txt`. Nobody there may list nodes, and the API server's refusal names
//! whom it took the caller for.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;

use anyhow::{Context, Result, ensure};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::Value;
use testbed::{Laptop, Node, wait};

use super::proxy;

const SHORTHANDS: [(&str, &str); 4] = [
    ("API", r#"server: "https://api.corp.test", certificate-authority: ../ca.crt"#),
    ("SRE", "token: sre"),
    ("EXEC", "apiVersion: client.authentication.k8s.io/v1, command: ../helper"),
    ("PROXY ", "HTTPS_PROXY=127.0.0.1:3128 "),
];

#[derive(Debug, PartialEq)]
struct Seen {
    user: Option<String>,
    routes: BTreeSet<String>,
    /// What the helper was given, at each of its runs.
    runs: Vec<Value>,
    shows_login_url: bool,
}

pub fn each_gives_the_same_route_and_user(node: &Node, laptop: &Laptop) -> Result<()> {
    node.kubectl(&["create", "clusterrole", "sudo", "--verb=impersonate", "--resource=users,groups"])?;
    let uids = r#"[{"op": "add", "path": "/rules/-", "value":
        {"apiGroups": ["authentication.k8s.io"], "resources": ["uids"], "verbs": ["impersonate"]}}]"#;
    node.kubectl(&["patch", "clusterrole", "sudo", "--type=json", "--patch", uids])?;
    node.kubectl(&["create", "clusterrolebinding", "sudo", "--clusterrole=sudo", "--user=sre"])?;
    let _plain = laptop.spawn("plain", "kubectl proxy --port=8001 --token=visitor")?;
    wait::until("kubectl proxy", || laptop.shell("kubectl get --raw /version -s 127.0.0.1:8001")?.success())?;
    let listener = laptop.listen(3128)?;

    let cases = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let faults: Vec<_> = cases.filter_map(|case| compare(node, laptop, &listener, case).context(case).err()).collect();
    ensure!(faults.is_empty(), "{}", faults.iter().map(|fault| format!("\n{fault:#}\n")).collect::<String>());
    Ok(())
}

fn compare(node: &Node, laptop: &Laptop, listener: &TcpListener, case: &str) -> Result<()> {
    let [who, route, cluster, user, line] =
        *case.split('|').map(str::trim).collect::<Vec<_>>().as_array().context("a case has five columns")?;
    let [cluster, user, line] = [(cluster, "API"), (user, "SRE"), (line, "{}")].map(|(text, usual)| {
        let text = if text.is_empty() { usual } else { text };
        SHORTHANDS.iter().fold(text.to_owned(), |text, (short, long)| text.replace(short, long))
    });
    let kubeconfig = format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: x\ncontexts: [{{name: x, context: {{cluster: c, user: u}}}}]\n\
         clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n"
    );
    let kubeconfig = with_files(laptop, &kubeconfig)?;

    let run = |command: &str| {
        fs::write(laptop.folder().join(".kube/config"), &kubeconfig)?;
        fs::write(laptop.folder().join("runs"), "")?;
        let line = format!("unset KUBECONFIG; {}", line.replace("{}", command));
        let (output, routes) = proxy::during(listener, node, || laptop.shell(&line))?;
        let said = output.stdout + &output.stderr;
        let user =
            said.split_once(r#"User ""#).and_then(|(_, rest)| Some(rest.split_once(r#"" cannot list"#)?.0.into()));
        let runs = fs::read_to_string(laptop.folder().join("runs"))?;
        let runs = serde_json::Deserializer::from_str(&runs).into_iter().collect::<Result<_, _>>()?;
        anyhow::Ok((Seen { user, routes, runs, shows_login_url: said.contains("https://login.test") }, said))
    };
    let (kubectl, kubectl_said) = run("kubectl get --raw /api/v1/nodes")?;
    let (plugin, said) = run("kubectl plegwatch status")?;
    ensure!(plugin == kubectl, "\nkubectl: {kubectl:?}\n{kubectl_said}the plugin: {plugin:?}\n{said}");
    let is_as_written = match who.strip_prefix('!') {
        Some(error) => plugin.user.is_none() && said.contains(error) && !said.contains("SECRET"),
        None => plugin.user.as_deref() == Some(who),
    };
    ensure!(is_as_written && plugin.routes.iter().cloned().collect::<String>() == route, "both: {plugin:?}\n{said}");
    Ok(())
}

/// Puts each `<FILE>` in, as base64.
fn with_files(laptop: &Laptop, text: &str) -> Result<String> {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => Ok(piece.to_owned()),
        _ => Ok(STANDARD.encode(fs::read(laptop.folder().join(piece))?)),
    };
    text.split(['<', '>']).enumerate().map(piece).collect()
}
