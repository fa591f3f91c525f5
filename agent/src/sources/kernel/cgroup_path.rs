//! Which container of which pod a cgroup is, from its path below the node's root.
//!
//! | | cgroupfs driver | systemd driver |
//! |---|---|---|
//! | pod | `kubepods[/QOS]/podUID` | `kubepods.slice[/kubepods-QOS.slice]/kubepods[-QOS]-podU_I_D.slice` |
//! | containerd | `ID` | `cri-containerd-ID.scope` |
//! | CRI-O | `crio-ID` | `crio-ID.scope` |
//! | cri-dockerd | `ID` | `docker-ID.scope` |
//!
//! A kubelet's `cgroupRoot` goes before these, and under systemd into every slice's name too. Where the kubelet uses
//! systemd's names and the runtime does not, the cgroup is `…-podU_I_D.slice:cri-containerd:ID`, and may be anywhere.

use plegwatch_engine::{ContainerId, PodUid};

/// `cgroup_root` is the kubelet's setting, where it is known.
pub fn parse(path: &str, cgroup_root: Option<&str>) -> Option<(ContainerId, PodUid)> {
    let path = path.trim_end_matches('/');
    let (above, leaf) = path.rsplit_once('/').unwrap_or(("", path));
    // Inside a container lies another node's tree, as with kind, or a workload's own.
    if above.split('/').any(holds_container_id) {
        return None;
    }
    if let [slice, _runtime, id] = leaf.split(':').collect::<Vec<_>>()[..] {
        return Some((id.parse().ok()?, pod_of(slice)?));
    }
    Some((container_of(leaf)?, parse_pod(above, cgroup_root)?))
}

/// The same for a pod's own cgroup.
pub fn parse_pod(path: &str, cgroup_root: Option<&str>) -> Option<PodUid> {
    let components: Vec<_> = path.split('/').filter(|component| !component.is_empty()).collect();
    let (pod, above) = components.split_last()?;
    let kubepods =
        above.iter().position(|component| *component == "kubepods" || component.ends_with("kubepods.slice"))?;
    let (root, qos) = (&above[..kubepods], &above[kubepods + 1..]);
    if qos.len() > 1 || cgroup_root.is_some_and(|expected| !is_same_root(root, expected)) {
        return None;
    }
    pod_of(pod)
}

/// Whether the cgroup is some container's, whoever runs it.
pub fn holds_container_id(name: &str) -> bool {
    name.trim_end_matches(".scope").rsplit(['-', ':']).next().is_some_and(|id| id.parse::<ContainerId>().is_ok())
}

fn container_of(leaf: &str) -> Option<ContainerId> {
    let name = leaf.strip_suffix(".scope").unwrap_or(leaf);
    // `crio-conmon-ID` is left with a prefix, and so is no ID.
    let id = ["cri-containerd-", "crio-", "docker-"].iter().find_map(|prefix| name.strip_prefix(prefix));
    id.unwrap_or(name).parse().ok()
}

pub fn pod_of(component: &str) -> Option<PodUid> {
    let uid = match component.strip_suffix(".slice") {
        Some(slice) if slice.contains("kubepods") => slice.rsplit_once("-pod")?.1.replace('_', "-"),
        Some(_) => return None,
        None => component.strip_prefix("pod")?.to_owned(),
    };
    (!uid.is_empty()).then(|| PodUid::new(&uid))
}

fn is_same_root(found: &[&str], expected: &str) -> bool {
    // systemd writes `/a/b-c` as `a.slice/a-b_c.slice`.
    let own_name = |component: &str| match component.strip_suffix(".slice") {
        Some(slice) => slice.rsplit('-').next().unwrap_or(slice).to_owned(),
        None => component.replace('-', "_"),
    };
    let expected = expected.split('/').filter(|component| !component.is_empty());
    found.iter().copied().map(own_name).eq(expected.map(own_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    fn pod_at(path: &str, root: Option<&str>) -> Option<String> {
        let (id, pod) = parse(&path.replace("ID", ID), root)?;
        assert_eq!(id.to_string(), ID);
        Some(pod.to_string())
    }

    #[test]
    fn every_runtime_and_driver_is_understood() {
        for (root, path) in [
            ("", "kubepods/poda-b/ID"),
            ("/", "/kubepods/burstable/poda-b/ID"),
            ("", "kubepods/besteffort/poda-b/crio-ID"),
            ("", "kubepods.slice/kubepods-poda_b.slice/cri-containerd-ID.scope"),
            ("", "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice/crio-ID.scope"),
            ("", "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-poda_b.slice/docker-ID.scope"),
            ("", "system.slice/containerd.service/kubepods-burstable-poda_b.slice:cri-containerd:ID"),
            ("/kubelet", "kubelet/kubepods/besteffort/poda-b/ID"),
            ("/kubelet", "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-poda_b.slice/cri-containerd-ID.scope"),
            (
                "/my-root/x",
                "my_root.slice/my_root-x.slice/my_root-x-kubepods.slice/my_root-x-kubepods-poda_b.slice/crio-ID.scope",
            ),
        ] {
            assert_eq!(pod_at(path, Some(root)).as_deref(), Some("a-b"), "{path}");
            assert_eq!(pod_at(path, None).as_deref(), Some("a-b"), "{path} with the root unknown");
        }
    }

    #[test]
    fn a_static_pod_goes_by_its_hash() {
        assert_eq!(pod_at("kubepods/pod5f4dcc3b5aa765d6/ID", None).as_deref(), Some("5f4dcc3b5aa765d6"));
    }

    #[test]
    fn what_is_not_this_nodes_container_is_left_out() {
        for path in [
            "",
            "kubepods/poda-b",
            "kubepods/poda-b/crio-conmon-ID",
            "kubepods.slice/kubepods-poda_b.slice/crio-conmon-ID.scope",
            "kubepods.slice/kubepods-poda_b.slice/crio-ID.scope/container",
            "kubepods/poda-b/ID/kubepods/podc-d/ID",
            "docker/ID",
            "system.slice/docker-ID.scope/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-poda_b.slice/cri-containerd-ID.scope",
            "machine.slice:libpod:ID",
            "kubepods/poda-b/IDff",
        ] {
            assert_eq!(pod_at(path, None), None, "{path}");
        }
        assert_eq!(pod_at("other-node/kubepods/poda-b/ID", Some("/")), None);
    }
}
