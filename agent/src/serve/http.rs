//! The port: `/metrics`, `/healthz` and `/readyz` for anybody, and `/api/` for the reader, who must use TLS.

use std::{collections::VecDeque, io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse as _, Response},
    routing::get,
};
use hyper::{Request, body::Incoming, server::conn::http1};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use plegwatch_metrics::Format;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time,
};
use tower::ServiceExt as _;
use tracing::info;

use super::{
    RETRY, bind_patiently, gauges,
    remote::{self, Lease, Remote},
    tls::{self, Tls},
};
use crate::state::Agent;

/// Of callers that are not admitted. When one more arrives the oldest is dropped,
/// so slow clients cannot keep a scrape out.
const MAX_CONNECTIONS: usize = 64;
/// Each connection serves one request, and this covers all of it, with its handshake, unless it gets a lease.
const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 * 1024;
const API: &str = "/api/{*request}";

struct Port {
    tls: Tls,
    encrypted: Router,
    /// These never look at a token.
    plain: Router,
}

pub async fn serve(agent: &Arc<Agent>, address: SocketAddr, remote: Remote) {
    let complaint = |error: &_| {
        format!(
            "cannot serve metrics on {address}: {error}. Free the port or choose another with --listen; trying again until then"
        )
    };
    let listener = bind_patiently(async || TcpListener::bind(address).await, complaint).await;
    info!("serving metrics on {}", listener.local_addr().unwrap_or(address));
    let public = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .with_state(Arc::clone(agent));
    let port = Arc::new(Port {
        tls: Tls::default(),
        encrypted: public.clone().route(API, get(remote::get).with_state(Arc::new(remote))),
        plain: public.route(API, get(remote::refuse_plain)),
    });
    let mut connections = VecDeque::<(JoinHandle<()>, Lease)>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(RETRY).await;
            continue;
        };
        connections.retain(|(connection, lease)| !connection.is_finished() && lease.0.get().is_none());
        if connections.len() == MAX_CONNECTIONS
            && let Some((oldest, _)) = connections.pop_front()
        {
            oldest.abort();
        }
        let lease = Lease::default();
        connections.push_back((tokio::spawn(converse(Arc::clone(&port), stream, lease.clone())), lease));
        // Lets a request that is already there be answered before a flood can push it out.
        tokio::task::yield_now().await;
    }
}

async fn converse(port: Arc<Port>, stream: TcpStream, lease: Lease) {
    let (began, Lease(granted)) = (time::Instant::now(), lease.clone());
    let mut connection = std::pin::pin!(async {
        if tls::is_spoken_on(&stream).await? {
            exchange(Box::new(port.tls.accept(stream).await?), &port.encrypted, lease).await
        } else {
            exchange(Box::new(stream), &port.plain, lease).await
        }
    });
    if time::timeout(CONNECTION_DEADLINE, &mut connection).await.is_err()
        && let Some(granted) = granted.get()
    {
        _ = time::timeout_at(began + *granted, connection).await;
    }
}

/// A trait object, so that the binary holds the HTTP server once.
trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

async fn exchange(stream: Box<dyn Stream>, routes: &Router, lease: Lease) -> io::Result<()> {
    let routes = routes.clone().map_request(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(lease.clone());
        request
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    connection.await.map_err(io::Error::other)
}

async fn metrics(State(agent): State<Arc<Agent>>, headers: HeaderMap) -> Response {
    let accept = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    let format = negotiate(accept.unwrap_or_default());
    gauges::refresh(&agent);
    match agent.metrics.encode(format) {
        Ok(body) => ([(header::CONTENT_TYPE, format.content_type())], body).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Neither probe looks at whether a source is up: restarting the agent cures no node, and leaves a gap in the evidence.
async fn health(State(agent): State<Arc<Agent>>) -> (StatusCode, &'static str) {
    if agent.engine_is_turning() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the engine has stalled\n")
    }
}

async fn readiness(State(agent): State<Arc<Agent>>) -> (StatusCode, &'static str) {
    if agent.is_ready() { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "starting\n") }
}

fn negotiate(accept: &str) -> Format {
    let quality = |wanted: &str| {
        let offers = accept.split(',').filter(|offer| offer.trim_start().starts_with(wanted));
        let weight = |offer: &str| offer.split(';').find_map(|part| part.trim().strip_prefix("q=")?.parse().ok());
        offers.map(|offer| weight(offer).unwrap_or(1.0)).fold(0.0, f32::max)
    };
    let open_metrics = quality("application/openmetrics-text");
    if open_metrics > 0.0 && open_metrics >= quality("text/plain") { Format::OpenMetrics } else { Format::Prometheus }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scraper_gets_the_format_that_it_prefers() {
        for (accept, format) in [
            ("", Format::Prometheus),
            ("*/*", Format::Prometheus),
            (
                "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
                Format::OpenMetrics,
            ),
            ("text/plain;q=0.5, application/openmetrics-text;q=0.4", Format::Prometheus),
            ("application/openmetrics-text;q=0", Format::Prometheus),
        ] {
            assert_eq!(negotiate(accept), format, "{accept}");
        }
    }
}
