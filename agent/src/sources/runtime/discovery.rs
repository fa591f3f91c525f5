//! Which socket is this node's runtime. A host can have several, and one that knows none of the node's containers would
//! be accused of having lost them all. So a socket that the kubelet does not name has to list one of its pods.

use std::{collections::BTreeSet, fs, path::PathBuf, time::Duration};

use anyhow::{Result, anyhow, bail};
use rustix::fs::OFlags;
use tokio::sync::watch;

use super::{Runtime, client::socket_path, cri};
use crate::sources::{host::Host, rootfs::path_of};

/// The distributions' own come first: their hosts may run a containerd too.
const USUAL_SOCKETS: [&str; 7] = [
    "/run/k3s/containerd/containerd.sock",
    "/run/k3s/cri-dockerd/cri-dockerd.sock",
    "/run/k0s/containerd.sock",
    "/var/snap/microk8s/common/run/containerd.sock",
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/cri-dockerd.sock",
];

const LOOK_FOR_PROOF: Duration = Duration::from_secs(3);
const MAX_PODS: usize = 8192;

/// The best last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Proof {
    /// The node has no pod yet, or the listing failed. A listing that hangs is a fault to report.
    NoneYet,
    KnowsPods(usize),
}

impl Runtime {
    pub async fn connect(host: &Host, chosen: Option<&str>) -> Result<Self> {
        match named_by_kubelet(host, chosen) {
            Some(socket) => Self::at(host, socket).await,
            None => search(host, chosen).await,
        }
    }

    /// Returns when this is no longer the one to ask: a new kubelet uses another, or the first pods have shown which is.
    pub(super) async fn superseded(&self, mut host: watch::Receiver<Host>, chosen: Option<&str>) {
        let mut is_proven = false;
        loop {
            // A copy, since the search may hang, and a borrow would hold up the other sources.
            let current = host.borrow_and_update().clone();
            let is_own = match named_by_kubelet(&current, chosen) {
                Some(socket) => Some(socket == self.socket),
                None => match self.proof(&started_pods(&current)).await {
                    Some(Proof::KnowsPods(_)) => Some(true),
                    Some(Proof::NoneYet) => None,
                    None => Some(false),
                },
            };
            match is_own {
                Some(false) => return,
                Some(true) => is_proven = true,
                None => {}
            }
            tokio::select! {
                Ok(()) = host.changed() => {}
                () = tokio::time::sleep(LOOK_FOR_PROOF), if !is_proven => {}
                else => std::future::pending().await,
            }
        }
    }

    /// `None` if it is another's runtime.
    async fn proof(&self, pods: &BTreeSet<String>) -> Option<Proof> {
        if pods.is_empty() {
            return Some(Proof::NoneYet);
        }
        let is_known = |sandbox: cri::Sandbox| pods.contains(&sandbox.metadata?.uid).then_some(());
        let Ok(known) = self.sandboxes(None, is_known).await else { return Some(Proof::NoneYet) };
        (!known.is_empty()).then_some(Proof::KnowsPods(known.len()))
    }
}

async fn search(host: &Host, chosen: Option<&str>) -> Result<Runtime> {
    let sockets = match chosen.or_else(|| host.settings.as_ref()?.cri_endpoint.as_deref()) {
        Some(endpoint) => vec![socket_path(endpoint)?],
        None => USUAL_SOCKETS.iter().map(PathBuf::from).filter(|path| host.open(path, OFlags::PATH).is_ok()).collect(),
    };
    let (pods, mut found, mut failures) = (started_pods(host), Vec::new(), Vec::new());
    for socket in sockets {
        match Runtime::at(host, socket).await {
            Ok(runtime) => match runtime.proof(&pods).await {
                Some(proof) => found.push((proof, runtime)),
                None => failures.push(anyhow!(
                    "{runtime} knows none of the kubelet's pods. If the kubelet uses another, name that with --cri-socket"
                )),
            },
            Err(error) => failures.push(error),
        }
    }
    match found.into_iter().rev().max_by_key(|(proof, _)| *proof) {
        Some((_, best)) => Ok(best),
        None if failures.is_empty() => bail!("there is no CRI socket in any usual place: name it with --cri-socket"),
        None => bail!("{}", failures.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>().join("; ")),
    }
}

/// Unless the operator has chosen another.
fn named_by_kubelet(host: &Host, chosen: Option<&str>) -> Option<PathBuf> {
    let own = socket_path(host.settings.as_ref()?.cri_endpoint.as_deref()?).ok()?;
    chosen.is_none_or(|chosen| socket_path(chosen).is_ok_and(|chosen| chosen == own)).then_some(own)
}

/// The UIDs of the pods for which the kubelet has made a container, and so a sandbox before that.
fn started_pods(host: &Host) -> BTreeSet<String> {
    let folder = host.settings.as_ref().map(|settings| settings.root_dir.join("pods"));
    let Some(Ok(folder)) = folder.map(|folder| host.open(&folder, OFlags::DIRECTORY)) else { return BTreeSet::new() };
    let pods = fs::read_dir(path_of(&folder)).into_iter().flatten().flatten().take(MAX_PODS);
    let started = pods.filter(|pod| pod.path().join("containers").exists());
    started.filter_map(|pod| pod.file_name().into_string().ok()).collect()
}
