//! TLS on the port that also serves plain scrapes.
//!
//! The API server's pod proxy verifies no certificate (`CreateProxyTransport`, in
//! k8s.io/kubernetes/pkg/controlplane/apiserver), so one that a CA had signed would prove no more than the agent's own.

use std::{io, sync::Arc};

use anyhow::Result;
use rustls::{ServerConfig, server::NoServerSessionStorage};
use tokio::{net::TcpStream, sync::OnceCell};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tracing::warn;

/// The type of the record that a client opens with. No HTTP method begins with this byte.
const HANDSHAKE: u8 = 22;

/// The key is made for the first caller that needs it, and never leaves memory.
#[derive(Default)]
pub struct Tls {
    acceptor: OnceCell<Option<TlsAcceptor>>,
}

/// Waits for the caller's first byte, and leaves it unread.
pub async fn is_spoken_on(stream: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    stream.peek(&mut first).await.map(|_| first == [HANDSHAKE])
}

impl Tls {
    pub async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let complain = |error: &_| warn!("cannot make a TLS key: {error:#}. Restart the agent, or use `--via exec`");
        let acceptor = self.acceptor.get_or_init(async || self_signed().inspect_err(complain).ok()).await;
        acceptor.as_ref().ok_or(io::ErrorKind::Unsupported)?.accept(stream).await
    }
}

fn self_signed() -> Result<TlsAcceptor> {
    // It is valid for thousands of years, so the node's clock does not matter.
    let made = rcgen::generate_simple_self_signed(["plegwatch".to_owned()])?;
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, but is what the API's client has linked already"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.into()], made.signing_key.into())?;
    // The API server resumes no session.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}
