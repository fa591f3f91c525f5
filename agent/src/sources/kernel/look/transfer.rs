//! Whether bytes reach the runtime over the connections that it has opened, which are those to registries.
//!
//! Only the kernel's counters are read: <https://man7.org/linux/man-pages/man7/sock_diag.7.html>.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use plegwatch_engine::{Bytes, Pid, Transfer};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use crate::sources::procfs::Procfs;

const RATE_OVER: Duration = Duration::from_secs(1);
/// More than a node's containers log, which the runtime writes too.
const UNPACKING_WRITES: u64 = 4 << 20;
const MAX_READS: usize = 512;

const ESTABLISHED: u8 = 1;
const SYN_SENT: u8 = 2;
const LISTEN: u8 = 10;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
const HEADER_BYTES: usize = 16;
const SOCKET_BYTES: usize = 72;

struct Connection {
    inode: u32,
    state: u8,
    local_port: u16,
    peer: SocketAddr,
    received: u64,
    silent_for: Duration,
}

pub fn of(procfs: &Procfs, runtime: Pid) -> Option<Transfer> {
    procfs.namespace(runtime, "net").filter(|its| Some(*its) == procfs.namespace("self", "net"))?;
    let read = || (outgoing(procfs, runtime), procfs.figure(runtime, "io", "wchar:").unwrap_or(0));
    let (before, written_before) = read();
    before.first()?;
    std::thread::sleep(RATE_OVER);
    let (now, written) = read();
    let earlier = |it: &Connection| before.iter().find(|before| before.inode == it.inode);
    let each_second = now.iter().map(|it| it.received.saturating_sub(earlier(it).map_or(0, |it| it.received))).sum();
    // One that is still being opened after a second counts only if no other moves.
    let opening = now.iter().find(|it| it.state == SYN_SENT && earlier(it).is_some() && each_second == 0);
    let latest = opening.or(now.iter().filter(|it| it.state == ESTABLISHED).min_by_key(|it| it.silent_for))?;
    Some(Transfer {
        peer: latest.peer,
        is_connected: latest.state == ESTABLISHED,
        received: Bytes(now.iter().map(|it| it.received).sum()),
        each_second: Bytes(each_second),
        silent_for: latest.silent_for,
        is_unpacking: written.saturating_sub(written_before) > UNPACKING_WRITES.saturating_add(each_second * 2),
    })
}

fn outgoing(procfs: &Procfs, runtime: Pid) -> Vec<Connection> {
    let inode =
        |(_, file): (_, std::path::PathBuf)| file.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok();
    let own: BTreeSet<u32> = procfs.open_files(runtime).filter_map(inode).collect();
    let mut found: Vec<_> = [AddressFamily::INET, AddressFamily::INET6]
        .into_iter()
        .filter_map(|family| dump(family, &own))
        .flatten()
        .collect();
    let served: Vec<_> = found.iter().filter(|it| it.state == LISTEN).map(|it| it.local_port).collect();
    found.retain(|it| !served.contains(&it.local_port));
    found
}

fn dump(family: AddressFamily, wanted: &BTreeSet<u32>) -> Option<Vec<Connection>> {
    const REQUEST_AND_DUMP: u16 = 0x301;
    const TCP: u8 = 6;
    let (kind, flags) = (SocketType::DGRAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK);
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, kind, flags, Some(netlink::SOCK_DIAG)).ok()?;
    let states: u32 = 1 << ESTABLISHED | 1 << SYN_SENT | 1 << LISTEN;
    let header =
        [&72_u32.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &REQUEST_AND_DUMP.to_ne_bytes(), &[0; 8]];
    let body =
        [&[family.as_raw().try_into().ok()?, TCP, 1 << (INET_DIAG_INFO - 1), 0][..], &states.to_ne_bytes(), &[0; 48]];
    rustix::net::send(&socket, &[header.concat(), body.concat()].concat(), SendFlags::empty()).ok()?;
    let (mut buffer, mut found) = (vec![0; 32 << 10], Vec::new());
    for _ in 0..MAX_READS {
        let (length, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::empty()).ok()?;
        let mut rest = buffer.get(..length)?;
        while !rest.is_empty() {
            let length = usize::try_from(u32::from_ne_bytes(at(rest, 0)?)).ok()?;
            if u16::from_ne_bytes(at(rest, 4)?) != SOCK_DIAG_BY_FAMILY {
                return Some(found);
            }
            found.extend(connection(rest.get(HEADER_BYTES..length)?).filter(|it| wanted.contains(&it.inode)));
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
    None
}

/// An `inet_diag_msg`, and after it attributes, of which one is a `tcp_info`.
fn connection(message: &[u8]) -> Option<Connection> {
    let is_ipv4 = u16::from(*message.first()?) == AddressFamily::INET.as_raw();
    let address = if is_ipv4 { IpAddr::from(at::<4>(message, 24)?) } else { IpAddr::from(at::<16>(message, 24)?) };
    let next = |attribute: &&'_ [u8]| {
        usize::from(u16::from_ne_bytes(at(attribute, 0).unwrap_or_default())).max(4).next_multiple_of(4)
    };
    let mut attributes =
        std::iter::successors(message.get(SOCKET_BYTES..), |attribute| attribute.get(next(attribute)..));
    let info =
        attributes.find(|attribute| at(attribute, 2).map(u16::from_ne_bytes) == Some(INET_DIAG_INFO))?.get(4..)?;
    Some(Connection {
        inode: u32::from_ne_bytes(at(message, 68)?),
        state: *message.get(1)?,
        local_port: u16::from_be_bytes(at(message, 4)?),
        peer: SocketAddr::new(address.to_canonical(), u16::from_be_bytes(at(message, 6)?)),
        silent_for: Duration::from_millis(u32::from_ne_bytes(at(info, 52)?).into()),
        received: u64::from_ne_bytes(at(info, 128)?),
    })
}

fn at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
