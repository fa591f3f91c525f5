//! Callers without a good token can take nothing from those who have one.

use std::io::{ErrorKind, Read, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Component, Node, Signal, wait};

use super::tokens::{altered, forged, now};
use super::{BUSY, PORT, STATUS};

fn status_for(agent: &Agent, token: &str) -> Result<u16> {
    Ok(agent.get_over_tls(STATUS, &[&format!("X-Plegwatch-Token: {token}")])?.status)
}

/// As the API server counts them.
pub fn reviews(node: &Node) -> Result<f64> {
    let metrics = node.kubectl(&["get", "--raw=/metrics"])?;
    let lines =
        metrics.lines().filter(|line| line.starts_with("apiserver_request_total{") && line.contains("tokenreviews"));
    lines.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
}

pub fn forged_tokens_neither_flood_the_api_server_nor_keep_a_reader_out(
    node: &Node,
    agent: &Agent,
    good: &str,
) -> Result<()> {
    let (began, before) = (Instant::now(), reviews(node)?);
    let mut forgeries = (1..).map(|number| forged(good, number));
    let mut flood = |count| {
        forgeries.by_ref().take(count).try_for_each(|token| {
            let status = status_for(agent, &token)?;
            ensure!([401, BUSY].contains(&status), "a forgery got {status}");
            Ok(())
        })
    };
    flood(300)?;
    // An ordinary review comes free only every ten seconds, and a forgery is always there to take it.
    for reader in 0..5 {
        let token = altered(node, good, json!({ "exp": now()? + 1000 + reader }))?;
        wait::until("a new reader to be served during the flood", || {
            flood(5)?;
            ensure!(status_for(agent, &token)? == 200);
            Ok(())
        })?;
        // These are answered from memory.
        (0..10).try_for_each(|_| status_for(agent, &token).map(drop))?;
        agent.metrics()?;
    }
    let made = reviews(node)? - before;
    let allowed = 10.0 + 5.0 + began.elapsed().as_secs_f64() / 10.0;
    assert!((5.0..=allowed).contains(&made), "{made} reviews, where {allowed} are allowed");
    Ok(())
}

pub fn broken_handshakes_hold_up_nobody_and_are_dropped(node: &Node, agent: &Agent, good: &str) -> Result<()> {
    let (unfinished, oversized, garbled) =
        (b"\x16\x03\x01\x02\x00\x01", b"\x16\x03\x01\xff\xff", b"\x16GET / HTTP/1.0\r\n\r\n");
    let mut clients = Vec::new();
    for beginning in [&unfinished[..], oversized, garbled].repeat(70) {
        let mut client = node.connect(PORT)?;
        client.set_read_timeout(Some(wait::PATIENCE))?;
        client.write_all(beginning)?;
        clients.push(client);
    }
    agent.metrics()?;
    super::ask(agent, STATUS, good)?.success()?;
    for mut client in clients {
        let end = client.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "a client was kept: {end:?}");
    }
    Ok(())
}

pub fn an_admitted_reader_is_not_pushed_out_by_idle_connections(node: &Node, agent: &Agent, good: &str) -> Result<()> {
    let token = altered(node, good, json!({ "exp": now()? + 900 }))?;
    // The reader then waits for its review, with the oldest connection of all.
    node.process(Component::ApiServer)?.signal(Signal::STOP)?;
    let mut reader = node.connect_tls(PORT)?;
    reader.write_all(format!("GET {STATUS} HTTP/1.0\r\nX-Plegwatch-Token: {token}\r\n\r\n").as_bytes())?;
    agent.metrics()?;
    let _idle = (0..100).map(|_| node.connect(PORT)).collect::<Result<Vec<_>>>()?;
    agent.metrics()?;
    node.process(Component::ApiServer)?.signal(Signal::CONT)?;
    let mut reply = String::new();
    reader.sock.set_read_timeout(Some(wait::PATIENCE))?;
    reader.read_to_string(&mut reply)?;
    // On a slow machine the review runs out of time, which is a reply too.
    assert!(reply.contains(r#""answer":"#) || reply.contains("does not answer"), "{reply:?}");
    Ok(())
}
