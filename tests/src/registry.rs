//! A stand-in for a registry, on the node's loopback. Each of its images has one layer, which never ends.

use std::io::{self, BufRead as _, BufReader, Write as _};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::image::sha256;
use crate::{Cpu, Node};

const LAYER_BYTES: usize = 1 << 30;
const PIECE: [u8; 1024] = [0; 1024];
const BETWEEN_PIECES: Duration = Duration::from_millis(100);
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const TLS_HANDSHAKE: u8 = 22;

pub struct SlowRegistry {
    pub address: SocketAddr,
    is_stalled: Arc<AtomicBool>,
}

impl SlowRegistry {
    pub fn start(node: &Node) -> Result<Self> {
        let (listener, is_stalled) = (node.listen()?, Arc::<AtomicBool>::default());
        let registry = Self { address: listener.local_addr()?, is_stalled: Arc::clone(&is_stalled) };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let is_stalled = Arc::clone(&is_stalled);
                thread::spawn(move || serve(client, &is_stalled));
            }
        });
        Ok(registry)
    }

    pub fn image(&self, name: &str) -> String {
        format!("{}/{name}:1", self.address)
    }

    /// It keeps its connections, and sends nothing more.
    pub fn stall(&self) {
        self.is_stalled.store(true, Ordering::Relaxed);
    }
}

fn serve(mut client: TcpStream, is_stalled: &AtomicBool) -> io::Result<()> {
    let mut request = BufReader::new(client.try_clone()?);
    // On loopback, containerd falls back to plain HTTP if it is answered so.
    if request.fill_buf()?.first() == Some(&TLS_HANDSHAKE) {
        return client.write_all(b"HTTP/1.1 400 Plain only\r\n\r\n");
    }
    let head: Vec<_> = request.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let line = head.first().map_or("", String::as_str);
    let layer = format!("sha256:{}", sha256(&PIECE));
    let config =
        json!({ "architecture": Cpu::HOST.name(), "os": "linux", "rootfs": { "type": "layers", "diff_ids": [layer] } })
            .to_string();
    let digest = |document: &str| format!("sha256:{}", sha256(document.as_bytes()));
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": { "mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest(&config), "size": config.len() },
        "layers": [{ "mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": layer, "size": LAYER_BYTES }],
    });
    if line.contains(&layer) {
        write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {LAYER_BYTES}\r\n\r\n")?;
        while !is_stalled.load(Ordering::Relaxed) {
            client.write_all(&PIECE)?;
            thread::sleep(BETWEEN_PIECES);
        }
        return io::copy(&mut client, &mut io::sink()).map(drop);
    }
    let body = if line.contains("/manifests/") { manifest.to_string() } else { config };
    let headers = format!(
        "Content-Type: {MANIFEST}\r\nDocker-Content-Digest: {}\r\nContent-Length: {}",
        digest(&body),
        body.len()
    );
    write!(
        client,
        "HTTP/1.1 200 OK\r\nConnection: close\r\n{headers}\r\n\r\n{}",
        if line.starts_with("HEAD") { "" } else { &body }
    )
}
