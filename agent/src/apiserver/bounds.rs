//! No reply of the API server is held whole unless it is small. The client on its own would collect any, a refusal's too.

use std::task::{Context, Poll};

use futures_util::{TryFutureExt as _, future::BoxFuture};
use http_body_util::{LengthLimitError, Limited};
use hyper::{Request, Response};
use tower::Service;

/// A token's review, the server's keys, an Event or a refusal takes a few kilobytes.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// Marks a request whose sender reads the reply a piece at a time, and bounds what it keeps.
#[derive(Clone, Copy)]
pub struct Streamed;

pub(super) struct Bounded<S>(pub S);

impl<S, Sent, Received> Service<Request<Sent>> for Bounded<S>
where
    S: Service<Request<Sent>, Response = Response<Received>, Future: Send + 'static>,
{
    type Response = Response<Limited<Received>>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Sent>) -> Self::Future {
        let is_streamed = request.extensions().get::<Streamed>().is_some();
        Box::pin(self.0.call(request).map_ok(move |response| {
            let limit = if is_streamed && response.status().is_success() { usize::MAX } else { MAX_REPLY_BYTES };
            response.map(|body| Limited::new(body, limit))
        }))
    }
}

pub fn is_oversized(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<LengthLimitError>())
}
