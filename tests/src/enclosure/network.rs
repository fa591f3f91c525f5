//! An enclosure's network, and cables between enclosures. Both ends of a cable lie in their namespaces from the start,
//! so the host has no part in it, and it goes when either end does.

use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::{io, thread};

use anyhow::{Result, anyhow};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::Enclosure;
use crate::folders;
use crate::process::run_on_host;

/// Each cluster has its network to itself, so all use the same addresses and ports.
pub const CONTROL_PLANE_IP: Ipv4Addr = Ipv4Addr::new(10, 89, 0, 1);
/// The API server listens on its own service address, so in-cluster clients need no kube-proxy.
const API_SERVICE_IP: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 1);

impl Enclosure {
    pub fn take_control_plane_addresses(&self) -> Result<Ipv4Addr> {
        self.ip(&format!(
            "link set lo up\naddr add {CONTROL_PLANE_IP}/32 dev lo\naddr add {API_SERVICE_IP}/32 dev lo"
        ))?;
        Ok(CONTROL_PLANE_IP)
    }

    /// Returns its new address. It reaches the control plane, and none of the others that are plugged in there.
    pub fn plug_into(&self, control_plane: &Self) -> Result<Ipv4Addr> {
        let number = control_plane.cables.fetch_add(1, Ordering::Relaxed) + 1;
        let address = Ipv4Addr::from_bits(CONTROL_PLANE_IP.to_bits() + number);
        let cable = format!("cable{number}");
        // Only the host's PID namespace can name both ends.
        let mut add = Command::new("nsenter");
        add.env("PATH", folders::SYSTEM_PATH).args(["--net", "--target", &control_plane.init_pid.to_string()]);
        add.args(["ip", "link", "add", &cable, "type", "veth", "peer", "name", &cable, "netns"]);
        add.arg(self.init_pid.to_string());
        run_on_host(add)?;

        let end = |own, peer| format!("addr add {own} peer {peer} dev {cable}\nlink set {cable} up");
        control_plane.ip(&end(CONTROL_PLANE_IP, address))?;
        let service = format!("route add {API_SERVICE_IP} via {CONTROL_PLANE_IP}");
        self.ip(&format!("link set lo up\n{}\n{service}", end(address, CONTROL_PLANE_IP)))?;
        Ok(address)
    }

    /// One command of `ip` on each line.
    pub fn ip(&self, commands: &str) -> Result<()> {
        self.output(&["ip", "-batch", "-"], &format!("{commands}\n"))?.success().map(drop)
    }

    /// A socket stays in the namespace where it was made, so only a throwaway thread has to enter.
    pub fn make_socket<T: Send>(&self, make: impl FnOnce() -> io::Result<T> + Send) -> Result<T> {
        let network = self.namespace("net")?;
        let enter_and_make = || {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
            make()
        };
        Ok(thread::scope(|scope| scope.spawn(enter_and_make).join())
            .map_err(|_| anyhow!("making a socket panicked"))??)
    }
}
