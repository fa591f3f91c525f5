//! A stand-in for a CSI driver, which registers with the real kubelet and never answers `NodePublishVolume`.
//!
//! The field numbers are those of the CSI specification and of the kubelet's plugin registration.

use std::fs;

use anyhow::Result;
use bytes::Bytes;
use h2::server::SendResponse;
use http::{HeaderMap, Response};
use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::{Builder, Runtime};

use crate::cri::{Message, authority, frame};
use crate::{NODE_NAME, Node, Pod, wait};

pub const DRIVER: &str = "deaf.csi.test";
/// It listens at the driver's socket, and passes each connection on to the stand-in.
pub const DRIVERS_POD: &str = "csi-node";

pub struct DeafDriver {
    _runtime: Runtime,
}

impl DeafDriver {
    /// Returns once the kubelet knows it.
    pub fn install(node: &Node) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listen = |path: &str| {
            let listener = runtime.block_on(async { UnixListener::bind(node.host_path(path)) })?;
            runtime.spawn(async move {
                while let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(serve(client));
                }
            });
            anyhow::Ok(())
        };
        fs::create_dir_all(node.host_path(&folder()))?;
        listen(&format!("{}/server.sock", folder()))?;
        let relay = Pod::new(DRIVERS_POD).command(&["workload", "relay", "/csi/csi.sock", "/csi/server.sock"]);
        node.run_pod(&relay.volume("/csi", json!({ "hostPath": { "path": folder() } })))?;
        wait::until("the driver's socket", || Ok(fs::metadata(node.host_path(&format!("{}/csi.sock", folder())))?))?;
        let spec = json!({ "attachRequired": false, "volumeLifecycleModes": ["Ephemeral"] });
        node.create(&json!({ "apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": { "name": DRIVER }, "spec": spec }))?;
        listen(&format!("/var/lib/kubelet/plugins_registry/{DRIVER}-reg.sock"))?;
        wait::until("the driver to be registered", || {
            let known = node.api(&format!("/apis/storage.k8s.io/v1/csinodes/{NODE_NAME}"))?;
            anyhow::ensure!(known["spec"]["drivers"][0]["name"] == DRIVER, "{known}");
            Ok(())
        })?;
        Ok(Self { _runtime: runtime })
    }

    /// For [`Pod::volume`].
    pub fn volume(&self) -> Value {
        json!({ "csi": { "driver": DRIVER } })
    }
}

fn folder() -> String {
    format!("/var/lib/kubelet/plugins/{DRIVER}")
}

async fn serve(client: UnixStream) -> Result<()> {
    let (mut server, mut unanswered) = (h2::server::handshake(authority::mend(client)).await?, Vec::new());
    while let Some((request, respond)) = server.accept().await.transpose()? {
        let (empty, endpoint) = (Message::default(), format!("{}/csi.sock", folder()));
        match request.uri().path().rsplit('/').next() {
            Some("NodePublishVolume") => unanswered.push((request, respond)),
            Some("GetInfo") => {
                reply(
                    respond,
                    &empty.with_text(1, "CSIPlugin").with_text(2, DRIVER).with_text(3, &endpoint).with_text(4, "1.0.0"),
                )?;
            }
            Some("NodeGetInfo") => reply(respond, &empty.with_text(1, NODE_NAME))?,
            _ => reply(respond, &empty)?,
        }
    }
    Ok(())
}

fn reply(mut respond: SendResponse<Bytes>, message: &Message) -> Result<()> {
    let mut body =
        respond.send_response(Response::builder().header("content-type", "application/grpc").body(())?, false)?;
    body.send_data(frame(&message.encode())?, false)?;
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", 0.into());
    Ok(body.send_trailers(trailers)?)
}
