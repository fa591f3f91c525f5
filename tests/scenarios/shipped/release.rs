//! The chart's release in a cluster.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use testbed::{Component, Node, folders, programs, wait};

pub const NAMESPACE: &str = "--namespace=plegwatch";
/// Nothing may ever be pulled here.
pub const IMAGE: &str = "--set=image.repository=localhost/plegwatch,image.pullPolicy=Never";
const SELECTOR: &str = "--selector=app.kubernetes.io/name=plegwatch";
const TIMEOUT: &str = "--timeout=140s";

pub struct Release<'node> {
    node: &'node Node,
}

impl<'node> Release<'node> {
    pub fn install(node: &'node Node, flags: &[&str]) -> Result<Self> {
        import_image(node)?;
        super::options::define_resources(node)?;
        let release = Self { node };
        node.kubectl(&["apply", "--filename", &folders::checkout().join("deploy/namespace.yaml").to_string_lossy()])?;
        release.roll_out("install", &[&[IMAGE], flags].concat())?;
        Ok(release)
    }

    /// One more node, which gets its agent from the DaemonSet.
    pub fn add_node(&self, name: &str) -> Result<Node> {
        let node = Node::builder(super::KUBERNETES).without_kubelet().join(self.node, name)?;
        import_image(&node)?;
        node.start(Component::Kubelet)?;
        Ok(node)
    }

    /// The controller manager would take a minute to collect its pods.
    pub fn remove_node(&self, node: Node) -> Result<()> {
        let name = node.name().to_owned();
        drop(node);
        self.node.kubectl(&["delete", "node", &name])?;
        let on_it = format!("--field-selector=spec.nodeName={name}");
        self.node.kubectl(&["delete", "pods", "--all-namespaces", &on_it, "--force"]).map(drop)
    }

    pub fn upgrade(&self, flags: &[&str]) -> Result<()> {
        self.roll_out("upgrade", &[&["--reuse-values"], flags].concat())
    }

    /// Returns once nothing of it is left in the API.
    pub fn uninstall(self) -> Result<()> {
        self.helm(&["uninstall", "plegwatch"])?;
        let kinds = "pods,daemonsets,serviceaccounts,configmaps,roles,clusterroles,clusterrolebindings,flowschemas,\
                     podmonitors,prometheusrules,resourcequotas,validatingadmissionpolicies,validatingadmissionpolicybindings";
        wait::until("the release's objects to be gone", || {
            let left = self.node.kubectl(&["get", kinds, "--all-namespaces", SELECTOR, "--output=name"])?;
            ensure!(left.is_empty(), "{left}");
            Ok(())
        })
    }

    /// Asks the API server, and compares with an account that was granted nothing.
    pub fn check_rights(&self) -> Result<()> {
        let rights = |account: &str| -> Result<BTreeSet<String>> {
            let user = format!("--as=system:serviceaccount:plegwatch:{account}");
            let list = self.node.kubectl(&["auth", "can-i", "--list", NAMESPACE, &user])?;
            Ok(list.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect())
        };
        let anybodys = rights("nobody")?;
        let granted = &rights("plegwatch")? - &anybodys;
        let expected = [
            "events [] [] [create]",
            "nodes [] [] [get watch]",
            "pods [] [] [get list watch]",
            "tokenreviews.authentication.k8s.io [] [] [create]",
        ];
        ensure!(granted.iter().eq(expected), "the agent may do {granted:?}");
        let granted = &rights("plegwatch-reader")? - &anybodys;
        ensure!(granted.is_empty(), "the account whose tokens the agents see may do {granted:?}");
        Ok(())
    }

    /// Not Helm's `--wait`, which counts a DaemonSet of one pod as ready while that pod is unavailable.
    fn roll_out(&self, verb: &str, flags: &[&str]) -> Result<()> {
        let chart = folders::checkout().join("deploy/helm/plegwatch");
        self.helm(&[&[verb, "plegwatch", &chart.to_string_lossy()], flags].concat())?;
        self.node.kubectl(&["rollout", "status", NAMESPACE, "daemonset/plegwatch", TIMEOUT]).map(drop)
    }

    fn helm(&self, arguments: &[&str]) -> Result<String> {
        self.node.run(&[&[&programs::helm()?.to_string_lossy()[..], NAMESPACE], arguments].concat())
    }
}

pub fn import_image(node: &Node) -> Result<()> {
    let built = || folders::profile().join("plegwatch-image.tar");
    let image = env::var_os("PLEGWATCH_TEST_IMAGE").map_or_else(built, PathBuf::from);
    ensure!(image.is_file(), "there is no image at {}: run `cargo xtask image --dev`", image.display());
    node.import_image(&std::path::absolute(image)?)
}
