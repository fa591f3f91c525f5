//! Finds a name's addresses, once for all connections.
//!
//! The plugin for Linux is linked statically, and a static glibc crashes when `nsswitch.conf` makes it load a module
//! such as `myhostname` (<https://github.com/rust-lang/rust/issues/100711>). So the system's own `getent` does the
//! lookup, with every module. It does so in a dynamic build too, so that the tests run what is shipped.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr, ToSocketAddrs as _},
    process::Command,
    sync::Arc,
    task::{Context, Poll},
    vec,
};

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::dns::Name;
use tokio::{sync::OnceCell, task::spawn_blocking};

/// A client dials only one name: its proxy's, or else the server's.
#[derive(Clone, Default)]
pub struct Lookup(Arc<OnceCell<Vec<SocketAddr>>>);

impl tower::Service<Name> for Lookup {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let known = Arc::clone(&self.0);
        let look_up = || async { spawn_blocking(move || addresses(name.as_str())).await? };
        Box::pin(async move { Ok(known.get_or_try_init(look_up).await?.clone().into_iter()) })
    }
}

/// The connector fills in the port.
fn addresses(name: &str) -> io::Result<Vec<SocketAddr>> {
    let run = |program| Command::new(program).args(["ahosts", name]).output().ok();
    // A job's PATH may hold nothing but kubectl.
    let getent = cfg!(target_os = "linux").then(|| run("getent").or_else(|| run("/usr/bin/getent")));
    // A system without getent, such as a bare container, has no modules either.
    let Some(output) = getent.flatten() else { return Ok((name, 0).to_socket_addrs()?.collect()) };
    let lines = String::from_utf8_lossy(&output.stdout);
    let found = lines.lines().filter_map(|line| line.split_whitespace().next()?.parse::<IpAddr>().ok());
    let mut found: Vec<_> = found.map(|address| SocketAddr::new(address, 0)).collect();
    // Each is listed once for each type of socket.
    found.dedup();
    if found.is_empty() {
        return Err(io::Error::new(ErrorKind::NotFound, format!("no address is known for {name}")));
    }
    Ok(found)
}
