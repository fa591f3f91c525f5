//! HTTP to the node's loopback. Polling this way costs next to nothing, where each `kubectl` costs 0.1 s of CPU.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Enclosure, TlsStream, tls};
use crate::wait;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// The header lines as they were sent.
    pub headers: String,
    pub body: String,
}

impl Response {
    /// The body, or an error that quotes it.
    pub fn success(self) -> Result<String> {
        ensure!((200..300).contains(&self.status), "HTTP {}: {}", self.status, self.body.trim());
        Ok(self.body)
    }
}

impl Enclosure {
    pub fn get(&self, port: u16, path: &str) -> Result<Response> {
        self.request(port, &format!("GET {path}"), &[], "")
    }

    /// `target` is a method and a path.
    pub fn request(&self, port: u16, target: &str, headers: &[&str], body: &str) -> Result<Response> {
        let response = self.connect_patiently(port).and_then(|stream| exchange(stream, target, headers, body));
        response.with_context(|| format!("{target} on port {port}"))
    }

    pub fn get_over_tls(&self, port: u16, path: &str, headers: &[&str]) -> Result<Response> {
        let response = self.connect_tls(port).and_then(|stream| exchange(stream, &format!("GET {path}"), headers, ""));
        response.with_context(|| format!("GET {path} on port {port}, over TLS"))
    }

    pub fn connect_tls(&self, port: u16) -> Result<TlsStream> {
        tls::over(self.connect_patiently(port)?)
    }

    fn connect_patiently(&self, port: u16) -> Result<TcpStream> {
        let stream = self.connect(port)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(wait::stretched(TIMEOUT)))?;
        stream.set_write_timeout(Some(wait::stretched(TIMEOUT)))?;
        Ok(stream)
    }

    pub fn connect(&self, port: u16) -> Result<TcpStream> {
        self.make_socket(|| TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), TIMEOUT))
    }
}

/// HTTP/1.0 spares the parsing of chunks.
fn exchange(mut stream: impl Read + Write, target: &str, headers: &[&str], body: &str) -> Result<Response> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let request = format!("{target} HTTP/1.0\r\nHost: localhost\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    stream.write_all((request + body).as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    parse(&reply).with_context(|| format!("not an HTTP response: {reply:?}"))
}

fn parse(reply: &str) -> Option<Response> {
    let (head, body) = reply.split_once("\r\n\r\n")?;
    let (status_line, headers) = head.split_once("\r\n").unwrap_or((head, ""));
    Some(Response {
        status: status_line.split(' ').nth(1)?.parse().ok()?,
        headers: headers.to_owned(),
        body: body.to_owned(),
    })
}
