//! As much of gRPC as the testbed needs: message framing, and a client for unary calls.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::client::SendRequest;
use http::Request;
use tokio::net::UnixStream;
use tokio::task::JoinHandle;

use super::Message;
use super::fields::{ONLY_FIELD, container_status_response};

/// A flag for compression, then the length.
const PREFIX_BYTES: usize = 5;

pub fn frame(message: &[u8]) -> Result<Bytes> {
    let mut framed = BytesMut::with_capacity(PREFIX_BYTES + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len().try_into()?);
    framed.put_slice(message);
    Ok(framed.freeze())
}

/// The messages of one request or response.
pub struct Messages {
    pub stream: RecvStream,
    buffer: BytesMut,
}

impl Messages {
    pub fn new(stream: RecvStream) -> Self {
        Self { stream, buffer: BytesMut::new() }
    }

    /// Safe to cancel: what has arrived stays in the buffer.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            if let Some(&[is_compressed, a, b, c, d]) = self.buffer.first_chunk() {
                ensure!(is_compressed == 0, "compressed gRPC messages are not supported");
                let length = usize::try_from(u32::from_be_bytes([a, b, c, d]))?;
                if self.buffer.len() >= PREFIX_BYTES + length {
                    self.buffer.advance(PREFIX_BYTES);
                    return Ok(Some(self.buffer.split_to(length).freeze()));
                }
            }
            let Some(chunk) = self.stream.data().await.transpose()? else { return Ok(None) };
            self.stream.flow_control().release_capacity(chunk.len())?;
            self.buffer.put(chunk);
        }
    }
}

#[derive(Clone)]
pub struct Client(pub SendRequest<Bytes>);

impl Client {
    /// The task ends when the connection does.
    pub async fn connect(socket: &Path) -> Result<(Self, JoinHandle<Result<(), h2::Error>>)> {
        let stream = UnixStream::connect(socket).await.with_context(|| format!("cannot reach {}", socket.display()))?;
        let (requests, connection) = h2::client::handshake(stream).await?;
        Ok((Self(requests), tokio::spawn(connection)))
    }

    /// `method` is one of the runtime service, such as `Version`.
    pub async fn call(&self, method: &str, request: &Message) -> Result<Message> {
        let head = Request::post(format!("http://localhost/runtime.v1.RuntimeService/{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())?;
        let (response, mut body) = self.0.clone().ready().await?.send_request(head, false)?;
        body.send_data(frame(&request.encode())?, true)?;
        let (head, body) = response.await?.into_parts();
        let mut replies = Messages::new(body);
        let reply = replies.next().await?;
        let outcome = replies.stream.trailers().await?.unwrap_or(head.headers);
        Message::decode(&reply.with_context(|| format!("{method} failed: {:?}", outcome.get("grpc-message")))?)
    }

    pub async fn list_containers(&self, filter: Message) -> Result<Vec<Message>> {
        self.call("ListContainers", &Message::default().with_message(ONLY_FIELD, filter)).await?.messages(ONLY_FIELD)
    }

    pub async fn container_status(&self, id: &str) -> Result<Message> {
        self.call("ContainerStatus", &naming(id)).await?.message(container_status_response::STATUS)
    }
}

/// A request that only names a container or a sandbox.
pub fn naming(id: &str) -> Message {
    Message::default().with_text(ONLY_FIELD, id)
}
