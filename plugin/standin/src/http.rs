//! As much of HTTP/1.1 as the plugin uses, and the WebSocket of an exec.
//!
//! Over TLS the port is an API server's. Without it, it is that of `kubectl proxy`, which adds the user's credential.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
};

use anyhow::{Context as _, Result};
use flate2::{Compression, write::GzEncoder};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tungstenite::{Message, WebSocket, handshake::derive_accept_key, protocol::Role};

/// The bearer token of the only user.
pub const CREDENTIAL: &str = "the-users-own-credential";
/// The type of the record that a TLS client opens with.
const HANDSHAKE: u8 = 22;
/// The API server packs nothing smaller.
const PACKED_FROM_BYTES: usize = 128 << 10;

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub enum Response {
    Whole(u16, Vec<u8>),
    Hang,
    /// The streams of a command: 1 and 2 are its output, and 3 its status.
    Exec(Vec<(u8, Vec<u8>)>),
}

pub fn serve(stream: &TcpStream, respond: impl Fn(&Received) -> Response) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    stream.peek(&mut first)?;
    if first == [HANDSHAKE] {
        return converse(StreamOwned::new(ServerConnection::new(self_signed()?)?, stream), respond);
    }
    converse(stream, |received| {
        let mut received = received.clone();
        received.headers.entry("authorization".into()).or_insert(format!("Bearer {CREDENTIAL}"));
        respond(&received)
    })
}

fn self_signed() -> Result<Arc<ServerConfig>> {
    let made = rcgen::generate_simple_self_signed(["standin".to_owned()])?;
    #[expect(deprecated, reason = "the plugin has this provider too")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    Ok(Arc::new(builder.with_single_cert(vec![made.cert.into()], made.signing_key.into())?))
}

fn converse(stream: impl Read + Write, respond: impl Fn(&Received) -> Response) -> Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let received = receive(&mut reader)?;
        match respond(&received) {
            Response::Whole(status, body) => reader.get_mut().write_all(&whole(&received, status, body)?)?,
            Response::Hang => return Ok(io::copy(&mut reader, &mut io::sink()).map(drop)?),
            Response::Exec(streams) => return exec(reader.into_inner(), &received, streams),
        }
        reader.get_mut().flush()?;
    }
}

fn receive(reader: &mut impl BufRead) -> Result<Received> {
    let head = reader.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let (first, headers) = head.split_first().context("the client has left")?;
    let (method, target) = first.trim_end_matches(" HTTP/1.1").split_once(' ').context("not HTTP")?;
    let headers = headers.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |length| length.parse())?];
    reader.read_exact(&mut body)?;
    Ok(Received { method: method.into(), target: target.into(), headers, body })
}

fn whole(received: &Received, status: u16, mut body: Vec<u8>) -> Result<Vec<u8>> {
    let mut encoding = "";
    if received.header("accept-encoding") == "gzip" && body.len() >= PACKED_FROM_BYTES {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&body)?;
        (body, encoding) = (packer.finish()?, "content-encoding: gzip\r\n");
    }
    let head = format!("HTTP/1.1 {status} \r\n{encoding}content-length: {}\r\n\r\n", body.len());
    Ok([head.into_bytes(), body].concat())
}

fn exec(mut stream: impl Read + Write, received: &Received, streams: Vec<(u8, Vec<u8>)>) -> Result<()> {
    let key = derive_accept_key(received.header("sec-websocket-key").as_bytes());
    write!(
        stream,
        "HTTP/1.1 101 \r\nconnection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: {key}\r\n\
         sec-websocket-protocol: v4.channel.k8s.io\r\n\r\n"
    )?;
    let mut socket = WebSocket::from_raw_socket(stream, Role::Server, None);
    for (channel, bytes) in streams {
        socket.send(Message::binary([vec![channel], bytes].concat()))?;
    }
    socket.close(None)?;
    while socket.read().is_ok() {}
    Ok(())
}
