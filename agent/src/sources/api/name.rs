//! Whether the node's name is right. A watch on a wrong one works, and shows none of this node's pods.
//!
//! The agent may only read pods, so it asks the API where a pod that runs here is bound.

use std::time::Duration;

use anyhow::Result;
use plegwatch_engine::PodUid;

use super::Api;
use crate::{
    cli::NodeOptions,
    sources::{host::Host, runtime::Runtime},
};

/// While there is no proof either way, as on a node with no pods.
pub const CHECK_EVERY: Duration = Duration::from_secs(10);

/// A pod that runs may be gone from the API, and then the next is tried.
const MAX_PODS_READ: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Verdict {
    #[default]
    Unproven,
    Right,
    /// With the reason and the remedy.
    Wrong(String),
}

/// Fails if the API does.
pub async fn check(api: &Api, options: &NodeOptions, host: &Host) -> Result<Verdict> {
    let pods = async { Runtime::connect(host, options.cri_socket.as_deref()).await.ok()?.pods().await.ok() };
    let pods = pods.await.unwrap_or_default();
    let mut bound_to = None;
    for (uid, name) in pods.iter().filter(|(uid, _)| !is_static(uid)).take(MAX_PODS_READ) {
        bound_to = api.node_of(uid, name).await?;
        if bound_to.is_some() {
            break;
        }
    }
    Ok(judge(&api.node, bound_to.as_deref(), host))
}

/// A static pod goes by a hash, and may have no mirror in the API.
fn is_static(uid: &PodUid) -> bool {
    !uid.to_string().contains('-')
}

/// The host's name proves nothing: in a pod it is the pod's, and it may have changed since the kubelet read it.
fn judge(name: &str, bound_to: Option<&str>, host: &Host) -> Verdict {
    let wrong = |evidence, right| {
        Verdict::Wrong(format!("this node is not called {name}: {evidence} {right}. Pass --node-name {right}"))
    };
    let settings = host.settings.as_ref().filter(|settings| !settings.has_cloud_provider);
    match (bound_to, settings.and_then(|settings| settings.node_name.as_deref())) {
        (Some(node), _) if node == name => Verdict::Right,
        (Some(node), _) => wrong("the pods that run here are bound to", node),
        (None, Some(own)) if own != name => wrong("its kubelet's --hostname-override is", own),
        (None, _) => Verdict::Unproven,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::settings::Settings;

    fn kubelet(hostname_override: Option<&str>, has_cloud_provider: bool) -> Host {
        let mut settings = Settings::default();
        (settings.node_name, settings.has_cloud_provider) = (hostname_override.map(Into::into), has_cloud_provider);
        Host { settings: Some(settings), ..Host::default() }
    }

    #[test]
    fn a_name_is_wrong_by_a_pod_or_by_the_kubelet_and_the_right_one_is_given() {
        for verdict in [judge("b", Some("a"), &kubelet(Some("b"), false)), judge("b", None, &kubelet(Some("a"), false))]
        {
            assert!(matches!(&verdict, Verdict::Wrong(why) if why.ends_with("Pass --node-name a")), "{verdict:?}");
        }
    }

    #[test]
    fn neither_an_empty_node_nor_one_that_a_cloud_provider_names_is_wrong() {
        for host in [Host::default(), kubelet(None, false), kubelet(Some("b"), false), kubelet(Some("a"), true)] {
            assert_eq!(judge("b", None, &host), Verdict::Unproven);
        }
        assert_eq!(judge("b", Some("b"), &kubelet(Some("a"), false)), Verdict::Right);
    }
}
