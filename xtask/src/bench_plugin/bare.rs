//! The least that a client could do: it writes requests to plain sockets, and throws the answers away unparsed.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, anyhow};
use plegwatch_standin::Received;
use plegwatch_wire::Request;

type Connection = BufReader<TcpStream>;

/// As the plugin does, it reads the pages of nodes beside those of pods, and then asks `parallel` agents at a time.
/// Returns how many of those gave no answer in time.
pub fn repeat(server: SocketAddr, requests: &[Received], parallel: usize) -> Result<usize> {
    let (to_agents, lookups): (Vec<_>, Vec<_>) = requests.iter().partition(|it| it.target.contains("/pods/"));
    let (nodes, others): (Vec<_>, Vec<_>) = lookups.into_iter().partition(|it| it.target.contains("/nodes"));
    on_threads(2, |thread| send(server, [&nodes, &others][thread].iter().copied()))?;
    let next = AtomicUsize::new(0);
    let take = || to_agents.get(next.fetch_add(1, Ordering::Relaxed)).copied();
    on_threads(parallel, |_| send(server, std::iter::from_fn(take)))
}

fn on_threads(count: usize, work: impl Fn(usize) -> Result<usize> + Sync) -> Result<usize> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a client panicked"))?).sum()
    })
}

fn send<'a>(server: SocketAddr, requests: impl Iterator<Item = &'a Received>) -> Result<usize> {
    let (mut connection, mut silent) = (connect(server)?, 0);
    for request in requests {
        match exchange(&mut connection, request) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                (connection, silent) = (connect(server)?, silent + 1)
            }
            outcome => outcome?,
        }
    }
    Ok(silent)
}

fn connect(server: SocketAddr) -> io::Result<Connection> {
    let stream = TcpStream::connect(server)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(Request::Findings { all: false }.deadline()))?;
    Ok(BufReader::new(stream))
}

fn exchange(connection: &mut Connection, Received { method, target, headers, body }: &Received) -> io::Result<()> {
    let headers: String = headers.iter().flat_map(|(name, value)| [name, ": ", value, "\r\n"]).collect();
    connection
        .get_mut()
        .write_all(&[format!("{method} {target} HTTP/1.1\r\n{headers}\r\n").as_bytes(), body].concat())?;
    let mut length = 0;
    for line in connection.lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        length = line.strip_prefix("content-length: ").map_or(Ok(length), str::parse).map_err(io::Error::other)?;
    }
    io::copy(&mut connection.take(length), &mut io::sink()).map(drop)
}
