//! What someone who listens on a node's interfaces sees. Only the node's own network namespace is captured.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use socket2::{Domain, Protocol, Socket, Type};

use super::Node;

/// In linux/if_ether.h. Only with this does a socket see what is sent, too.
const ETH_P_ALL: u16 = 3;
const TCP: u8 = 6;
const QUIET: Duration = Duration::from_millis(20);

/// The payloads of TCP over IPv4, joined for each source and destination port.
#[derive(Default)]
pub struct Capture {
    streams: BTreeMap<(u16, u16), Vec<u8>>,
}

impl Capture {
    pub fn holds(&self, text: &str) -> bool {
        self.streams.values().any(|stream| memchr::memmem::find(stream, text.as_bytes()).is_some())
    }

    pub fn bytes_from(&self, port: u16) -> usize {
        self.streams.range((port, 0)..=(port, u16::MAX)).map(|(_, stream)| stream.len()).sum()
    }

    fn add(&mut self, packet: &[u8]) -> Option<()> {
        let (first, protocol) = (*packet.first()?, *packet.get(9)?);
        let segment = packet.get(usize::from(first & 0xf) * 4..).filter(|_| first >> 4 == 4 && protocol == TCP)?;
        let payload = segment.get(usize::from(segment.get(12)? >> 4) * 4..)?;
        let [source, destination] = [0, 2].map(|at| u16::from_be_bytes([segment[at], segment[at + 1]]));
        self.streams.entry((source, destination)).or_default().extend(payload);
        Some(())
    }
}

impl Node {
    /// All that the node sends and receives while `work` runs.
    pub fn capture<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Capture)> {
        let everything = Protocol::from(i32::from(ETH_P_ALL.to_be()));
        // As datagrams, the packets come without the link's header.
        let socket = self.enclosure.make_socket(|| Socket::new(Domain::PACKET, Type::DGRAM, Some(everything)))?;
        socket.set_recv_buffer_size(4 << 20)?;
        socket.set_read_timeout(Some(QUIET))?;
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            let listener = scope.spawn(|| listen(&socket, &is_done));
            // If `work` panics, the listener must still end.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            is_done.store(true, Ordering::Relaxed);
            let capture = listener.join().map_err(|_| anyhow!("the capture panicked"))??;
            Ok((outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, capture))
        })
    }
}

fn listen(mut socket: &Socket, is_done: &AtomicBool) -> io::Result<Capture> {
    let (mut capture, mut packet) = (Capture::default(), vec![0; 1 << 17]);
    loop {
        let was_done = is_done.load(Ordering::Relaxed);
        match socket.read(&mut packet) {
            Ok(length) => _ = capture.add(&packet[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock && was_done => return Ok(capture),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
    }
}
