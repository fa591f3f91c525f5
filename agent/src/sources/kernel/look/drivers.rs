//! The CSI driver of each of a pod's volumes, and who serves that driver's socket.

use std::{ffi::OsString, path::Path};

use plegwatch_engine::{Driver, Pid, PodUid};
use rustix::{
    fs::OFlags,
    net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt},
};
use serde::Deserialize;

use crate::sources::{
    host::Host,
    kernel::Tracker,
    rootfs::{path_of, read_small},
};

const MAX_VOLUMES: usize = 16;

/// The kubelet writes it before it calls the driver, beside the mount.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumeData {
    driver_name: String,
}

impl Tracker {
    pub(super) fn drivers_of(&self, pod: &PodUid) -> Vec<Driver> {
        let host = self.host.borrow().clone();
        let Some(root) = host.settings.as_ref().map(|settings| &settings.root_dir) else { return Vec::new() };
        let folder = root.join(format!("pods/{pod}/volumes/kubernetes.io~csi"));
        let Ok(volumes) = host.list(&folder) else { return Vec::new() };
        let driver = |volume: OsString| {
            let volume = volume.into_string().ok()?;
            let file = host.open(&folder.join(&volume).join("vol_data.json"), OFlags::PATH).ok()?;
            let name = serde_json::from_slice::<VolumeData>(&read_small(file).ok()?).ok()?.driver_name;
            // A driver may put its socket anywhere. Its registrar, which runs in the same pod, may not.
            let sockets = [format!("plugins/{name}/csi.sock"), format!("plugins_registry/{name}-reg.sock")];
            let server = sockets.iter().find_map(|socket| listener_at(&host, &root.join(socket)));
            Some(Driver { volume, name, server: server.and_then(|pid| self.named(self.owner_of(pid), None)) })
        };
        volumes.take(MAX_VOLUMES).filter_map(driver).collect()
    }
}

/// The kernel tells as soon as the connection is queued. Nothing is sent.
fn listener_at(host: &Host, path: &Path) -> Option<Pid> {
    let file = host.open(path, OFlags::PATH).ok()?;
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(path_of(&file)).ok()?).ok()?;
    sockopt::socket_peercred(&socket).ok()?.pid.as_raw_pid().try_into().ok().map(Pid)
}
