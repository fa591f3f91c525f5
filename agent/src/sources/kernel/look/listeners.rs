//! What listens in a container's network. Connections, and so the addresses of its clients, are not read.

use std::{
    fs::File,
    io::{BufRead as _, BufReader},
    time::Duration,
};

use plegwatch_engine::{Listener, Pid, Sockets};

use crate::sources::procfs::Procfs;

const MAX_LISTENERS: usize = 32;
const LISTEN: &str = "0A";

pub fn of(procfs: &Procfs, pid: Pid) -> Option<Sockets> {
    let mut tables = Vec::new();
    for (table, counts, none) in
        [("net/tcp", "net/sockstat", "TCP: inuse 0 "), ("net/tcp6", "net/sockstat6", "TCP6: inuse 0\n")]
    {
        match procfs.text(pid, counts).ok()? {
            // The kernel walks the whole machine's hash table for each read, which takes milliseconds.
            Some(counts) if !counts.contains(none) => tables.push(File::open(procfs.path(pid, table)).ok()?),
            None if table == "net/tcp" => return None,
            _ => {}
        }
    }
    // The kernel lists the listeners first.
    let read = |table| BufReader::new(table).lines().skip(1).map_while(|line| listener(&line.ok()?));
    let listeners: Vec<_> = tables.into_iter().flat_map(read).take(MAX_LISTENERS).collect();
    let is_partial = listeners.len() == MAX_LISTENERS || procfs.namespace(pid, "net") == procfs.namespace(1, "net");
    Some(Sockets { listeners, is_partial, unvisited_for: Duration::ZERO })
}

/// How many have come in, in the whole life of its network.
pub fn connections_taken(procfs: &Procfs, pid: Pid) -> Option<u64> {
    let text = procfs.text(pid, "net/snmp").ok()??;
    let mut rows = text.lines().filter(|line| line.starts_with("Tcp:")).map(|line| line.split(' '));
    rows.next()?.zip(rows.next()?).find(|(name, _)| *name == "PassiveOpens")?.1.parse().ok()
}

/// <https://docs.kernel.org/networking/proc_net_tcp.html>
fn listener(line: &str) -> Option<Listener> {
    let [_, local, _, LISTEN, queues, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (address, port) = local.split_once(':')?;
    // Each 32-bit word is printed with its lowest byte last.
    let is_ipv4 = address.len() == 8 || address.starts_with("0000000000000000FFFF0000");
    Some(Listener {
        port: u16::from_str_radix(port, 16).ok()?,
        is_loopback: is_ipv4 && address.ends_with("7F") || address == "00000000000000000000000001000000",
        queued: u32::from_str_radix(queues.split_once(':')?.1, 16).ok()?,
    })
}
