//! Clients and a runtime that misbehave.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response};
use testbed::cri::{Message, frame};
use testbed::{Agent, LAYERS, Node, Pod, wait};
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Runtime;

const PORT: u16 = 9877;

#[test]
fn slow_endless_and_oversized_requests_delay_nothing_and_only_root_may_command() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).patient().watch()?;

    let at_rest = agent.metric("process_open_fds", &[])?;
    let mut slow = Vec::new();
    for _ in 0..200 {
        let mut client = node.connect(PORT)?;
        client.write_all(b"GET /metrics HTTP/1.1\r\nX-Slow: ")?;
        client.set_read_timeout(Some(wait::PATIENCE))?;
        slow.push(client);
    }
    let mut endless = node.connect(PORT)?;
    endless.write_all(b"GET /metrics HTTP/1.1\r\nX-Endless: ")?;
    assert!((0..1 << 14).any(|_| endless.write_all(&[b'x'; 1 << 16]).is_err()), "it took a gigabyte of headers");
    let mut huge = node.connect(PORT)?;
    huge.write_all(b"POST /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n")?;
    let mut status = [0; 12];
    huge.read_exact(&mut status)?;
    assert_eq!(&status, b"HTTP/1.1 405");
    assert_eq!(agent.get("/findings")?.status, 404);
    // It keeps 64 connections, and may have a few files open.
    assert!(agent.metric("process_open_fds", &[])? < at_rest + 80.0);

    node.run_and_kill("meanwhile")?;
    agent.expect_lag_samples(LAYERS, "exit", 1)?;
    for mut client in slow {
        let end = client.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(end, Ok(0) | Err(ErrorKind::ConnectionReset)), "a slow client was kept: {end:?}");
    }

    fs::copy(Agent::program(), node.host_path("/run/plegwatch-cli"))?;
    let as_nobody = || {
        node.output(&["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "/run/plegwatch-cli", "findings"])
    };
    assert!(as_nobody()?.stderr.contains("run this as root"));
    for loosened in ["/run/plegwatch", "/run/plegwatch/agent.sock"] {
        fs::set_permissions(node.host_path(loosened), Permissions::from_mode(0o777))?;
    }
    let refused = as_nobody()?;
    assert!(refused.stderr.contains("answers only root") && refused.stdout.is_empty(), "{refused:?}");
    Ok(())
}

/// The kubelet has the real containerd. Only the agents are given a mock, which gets nothing but `Version` right.
#[test]
fn oversized_and_malformed_cri_replies_are_evidence_of_nothing() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let runtime = Runtime::new()?;
    let oversized = Bytes::from([&[0], &u32::MAX.to_be_bytes()[..], b"\x0a"].concat());
    let mut agents = Vec::new();
    for (name, reply) in [("oversized", oversized), ("malformed", frame(b"\x0a\xff\xff\xff")?)] {
        let socket = format!("/run/{name}.sock");
        serve_mock(&runtime, &node.host_path(&socket), reply)?;
        agents.push(Agent::on(&node).beside_others().logging_observations().flags(&["--cri-socket", &socket]).watch()?);
    }
    node.run_pod(&Pod::new("steady"))?;
    node.run_and_kill("ended")?;
    for agent in &agents {
        agent.wait_for_observation("/runtime/answer/answer", |answer| answer == "failed")?;
        agent.expect_lag_samples(&["cache", "api"], "exit", 1)?;
    }
    agents[0].outlast_stale_after()?;
    for agent in agents {
        assert!(agent.observations("/runtime/answer/answer").iter().all(|answer| answer == "failed"));
        assert!(agent.is_enabled("stale_runtime")?);
        agent.assert_only(&[])?;
    }
    Ok(())
}

fn serve_mock(runtime: &Runtime, socket: &Path, reply: Bytes) -> Result<()> {
    let listener = runtime.block_on(async { UnixListener::bind(socket) })?;
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(answer(client, reply.clone()));
        }
    });
    Ok(())
}

async fn answer(client: UnixStream, reply: Bytes) -> Result<()> {
    let version = frame(&Message::default().with_text(2, "mock").with_text(3, "1").encode())?;
    let mut connection = h2::server::handshake(client).await?;
    while let Some((request, mut respond)) = connection.accept().await.transpose()? {
        let mut body =
            respond.send_response(Response::builder().header("content-type", "application/grpc").body(())?, false)?;
        body.send_data(if request.uri().path().ends_with("/Version") { &version } else { &reply }.clone(), false)?;
        body.send_trailers(HeaderMap::from_iter([("grpc-status".parse()?, HeaderValue::from(0))]))?;
    }
    Ok(())
}
