//! `GET /api/…`: the requests of `kubectl plegwatch`, which come through the API server's pod proxy.

use std::{
    convert::Infallible,
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    body::Body,
    extract::{Request as HttpRequest, State},
    http::{StatusCode, header},
    response::{IntoResponse as _, Response},
};
use futures_util::stream;
use plegwatch_wire::{Code, Refusal, Request, TOKEN_HEADER};

use super::{
    reader::Reader,
    replies::{Replies, Reply},
};
use crate::clock;

/// Short, since each that waits holds a connection. The plugin asks again.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Remote {
    pub reader: Option<Arc<Reader>>,
    pub replies: Replies,
}

/// How long a connection may last in all, once its caller is admitted. It then makes way for no other.
#[derive(Clone, Default)]
pub struct Lease(pub Arc<OnceLock<Duration>>);

pub async fn get(State(remote): State<Arc<Remote>>, request: HttpRequest) -> Response {
    match reply(&remote, request).await {
        Ok(reply) => {
            let next = async |mut reply: Reply| Some((Ok::<_, Infallible>(reply.next_piece().await?), reply));
            respond(StatusCode::OK, Body::from_stream(stream::unfold(reply, next)))
        }
        Err(refusal) => refuse(&refusal),
    }
}

/// Whatever token it has: a client that was served would go on sending it in the clear.
pub async fn refuse_plain() -> Response {
    let message = "the agent answers this only over TLS, on the same port: use https://, or upgrade kubectl-plegwatch";
    refuse(&Refusal::new(Code::BadRequest, message))
}

fn refuse(refusal: &Refusal) -> Response {
    let status = StatusCode::from_u16(refusal.code.http_status());
    respond(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), refusal.encode().into())
}

fn respond(status: StatusCode, body: Body) -> Response {
    // The API server's proxy rewrites HTML, and no browser may take a name for markup.
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (status, headers, body).into_response()
}

async fn reply(remote: &Remote, request: HttpRequest) -> Result<Reply, Refusal> {
    let off = "remote reading is off: run the agent with --reader, or set reader.enabled in the chart";
    let reader = remote.reader.as_ref().ok_or_else(|| Refusal::new(Code::Disabled, off))?;
    let (head, _) = request.into_parts();
    let token = head.headers.get(TOKEN_HEADER).map(|token| token.to_str().unwrap_or_default());
    let admission = reader.admit(token, clock::now())?;
    let request = Request::from_path(head.uri.path_and_query().map_or("", |path| path.as_str()));
    if let Some(Lease(lease)) = head.extensions.get() {
        _ = lease.set(request.as_ref().unwrap_or(&Request::Status).deadline());
    }
    reader.confirm(admission).await?;
    remote.replies.to(request?, PATIENCE).await
}
