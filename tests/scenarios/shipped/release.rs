//! The chart's release on a node, and the agent that it runs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use testbed::{Node, folders, probes, programs, wait};

pub const SYS_PTRACE: u32 = 19;
pub const SYS_ADMIN: u32 = 21;

const NAMESPACE: &str = "--namespace=kube-system";
const SELECTOR: &str = "--selector=app.kubernetes.io/name=plegwatch";
const TIMEOUT: &str = "--timeout=140s";

pub struct Release<'node> {
    node: &'node Node,
}

impl<'node> Release<'node> {
    pub fn install(node: &'node Node, flags: &[&str]) -> Result<Self> {
        let built = || folders::profile().join("plegwatch-image.tar");
        let image = env::var_os("PLEGWATCH_TEST_IMAGE").map_or_else(built, PathBuf::from);
        ensure!(image.is_file(), "there is no image at {}: run `cargo xtask image --dev`", image.display());
        node.import_image(&std::path::absolute(image)?)?;
        super::options::define_resources(node)?;
        let release = Self { node };
        // Nothing may ever be pulled here.
        let image = "--set=image.repository=localhost/plegwatch,image.pullPolicy=Never";
        release.roll_out("install", &[&[image], flags].concat())?;
        Ok(release)
    }

    pub fn upgrade(&self, flags: &[&str]) -> Result<()> {
        self.roll_out("upgrade", &[&["--reuse-values"], flags].concat())
    }

    /// Returns once nothing of it is left in the API.
    pub fn uninstall(self) -> Result<()> {
        self.helm(&["uninstall", "plegwatch"])?;
        let kinds =
            "pods,daemonsets,serviceaccounts,configmaps,clusterroles,clusterrolebindings,podmonitors,prometheusrules";
        wait::until("the release's objects to be gone", || {
            let left = self.node.kubectl(&["get", kinds, "--all-namespaces", SELECTOR, "--output=name"])?;
            ensure!(left.is_empty(), "{left}");
            Ok(())
        })
    }

    /// Asks the API server, and compares with an account that was granted nothing.
    pub fn check_that_it_may_only_read_pods(&self) -> Result<()> {
        let rights = |account: &str| -> Result<BTreeSet<String>> {
            let user = format!("--as=system:serviceaccount:kube-system:{account}");
            let list = self.node.kubectl(&["auth", "can-i", "--list", NAMESPACE, &user])?;
            Ok(list.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect())
        };
        let granted = &rights("plegwatch")? - &rights("nobody")?;
        let expected = ["pods [] [] [get list watch]", "tokenreviews.authentication.k8s.io [] [] [create]"];
        ensure!(granted.iter().eq(expected), "the agent may do {granted:?}");
        Ok(())
    }

    pub fn agent(&self) -> Result<PodAgent<'node>> {
        let pid = self.node.run(&["pgrep", "--exact", "--oldest", "plegwatch"])?.trim().parse()?;
        Ok(PodAgent { node: self.node, pid })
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

pub struct PodAgent<'node> {
    node: &'node Node,
    /// In the node's own `/proc`.
    pid: u32,
}

impl PodAgent<'_> {
    /// On the host, with neither the runtime nor an installed binary.
    pub fn command(&self, arguments: &[&str]) -> Result<String> {
        self.node.run(&[&[&format!("/proc/{}/exe", self.pid)[..]], arguments].concat())
    }

    pub fn programs(&self) -> Result<BTreeSet<u32>> {
        let programs = probes::programs_of(&self.proc_folder())?;
        ensure!(!probes::still_loaded(&programs).is_empty(), "the agent holds no kernel program");
        Ok(programs)
    }

    pub fn check_capabilities(&self, expected: &[u32]) -> Result<()> {
        let status = fs::read_to_string(self.proc_folder().join("status"))?;
        let bounding = status.lines().find_map(|line| line.strip_prefix("CapBnd:")).context("no CapBnd")?.trim();
        let expected: u64 = expected.iter().map(|bit| 1 << bit).sum();
        ensure!(u64::from_str_radix(bounding, 16)? == expected, "the agent has the capabilities {bounding}");
        Ok(())
    }

    fn proc_folder(&self) -> PathBuf {
        self.node.host_path(&format!("/proc/{}", self.pid))
    }
}
