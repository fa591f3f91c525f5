//! Who may read an agent, as a real API server decides it, and what its own commands take for a pod.

mod limits;
mod names;
mod tokens;

use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use testbed::{Agent, Component, NODE_NAME, Node, Pod, Response, Signal, wait};

use self::tokens::{altered, now, token};

const PORT: u16 = 9877;
const STATUS: &str = "/api/v1/status";
const BUSY: u16 = 429;

#[test]
fn only_the_readers_token_is_served_and_neither_kubelet_nor_runtime_is_needed() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    node.kubectl(&["create", "namespace", "shop"])?;
    for account in ["reader", "neighbour"] {
        node.kubectl(&["create", "serviceaccount", account])?;
    }
    let flags = ["--reader=default/reader", "--cri-events=true", "--no-api=false"];
    let agent =
        Agent::on(&node).patient().flags(&flags).env("PLEGWATCH_RECORD", "").env("PLEGWATCH_RING_KIB", "").watch()?;
    let web = Pod::new("web-7d4b9").merge(json!({ "metadata": { "namespace": "shop" } }));
    fs::write(node.folder().join("web.json"), web.manifest().to_string())?;
    node.kubectl(&["create", "--filename=web.json"])?;
    let account = json!({ "serviceAccountName": "neighbour", "automountServiceAccountToken": false });
    node.run_pod(&Pod::new("neighbour").merge(json!({ "spec": account })))?;

    let good = token(&node, "reader", &["--audience=plegwatch"])?;
    a_good_token_is_refused_in_the_clear(&node, &agent, &good)?;
    wrong_tokens_are_refused(&node, &agent, &good)?;
    without_the_api_server_the_keys_admit_only_a_short_signed_token(&node, &agent, &good)?;
    a_remembered_token_is_refused_once_it_expires(&node, &agent, &good)?;
    limits::an_admitted_reader_is_not_pushed_out_by_idle_connections(&node, &agent, &good)?;
    limits::broken_handshakes_hold_up_nobody_and_are_dropped(&node, &agent, &good)?;
    limits::forged_tokens_neither_flood_the_api_server_nor_keep_a_reader_out(&node, &agent, &good)?;
    names::a_pod_goes_by_kubectls_names(&node, &agent)?;
    names::bundle_in_a_read_only_folder_gives_advice_that_works(&node)?;

    let closed = Agent::on(&node).beside_others().spawn()?;
    let response = wait::until("an agent without --reader", || ask(&closed, STATUS, &good))?;
    assert_eq!(refusal(&response)?, (403, "disabled".into()));
    drop(closed);

    for daemon in [Component::Runtime, Component::Kubelet] {
        node.process(daemon)?.signal(Signal::STOP)?;
    }
    let fresh = token(&node, "reader", &["--audience=plegwatch"])?;
    every_request_is_answered(&agent, &fresh)?;

    node.kubectl(&["delete", "serviceaccount", "reader"])?;
    wait::until("a deleted account's token to be refused", || {
        let unseen = altered(&node, &good, json!({ "exp": now()? + 600 }))?;
        ensure!(ask(&agent, STATUS, &unseen)?.status == 401);
        Ok(())
    })?;
    assert!(![good, fresh].iter().any(|token| agent.log().contains(token)), "a token is in the log");
    Ok(())
}

/// Asks again while the agent is busy, as the plugin does.
fn ask(agent: &Agent, path: &str, token: &str) -> Result<Response> {
    wait::until("the agent not to be busy", || {
        let response = agent.get_over_tls(path, &[&format!("X-Plegwatch-Token: {token}")])?;
        ensure!(response.status != BUSY, "{response:?}");
        Ok(response)
    })
}

fn refusal(response: &Response) -> Result<(u16, Value)> {
    let reply: Value = serde_json::from_str(&response.body)?;
    ensure!(reply.get("answer").is_none() && !response.body.contains(NODE_NAME), "{reply}");
    Ok((response.status, reply["refusal"]["code"].clone()))
}

/// Before its first review, and when the agent remembers it.
fn a_good_token_is_refused_in_the_clear(node: &Node, agent: &Agent, good: &str) -> Result<()> {
    for _ in 0..2 {
        let reviews = limits::reviews(node)?;
        let response = agent.get_with(STATUS, &[&format!("X-Plegwatch-Token: {good}")])?;
        assert!(refusal(&response)? == (400, "bad_request".into()) && response.body.contains("TLS"), "{response:?}");
        assert_eq!(limits::reviews(node)?, reviews);
        ask(agent, STATUS, good)?.success()?;
    }
    Ok(())
}

fn wrong_tokens_are_refused(node: &Node, agent: &Agent, good: &str) -> Result<()> {
    let unauthenticated = (401, Value::from("unauthenticated"));
    for path in [STATUS, "/api/v1/findings", "/api/v1/bundle", "/api/v2/later"] {
        assert_eq!(refusal(&agent.get_over_tls(path, &[])?)?, unauthenticated, "{path}");
    }
    assert_eq!(refusal(&agent.get_over_tls(STATUS, &[&format!("Authorization: Bearer {good}")])?)?, unauthenticated);

    let of_a_pod = ["--bound-object-kind=Pod", "--bound-object-name=neighbour", "--audience=plegwatch"];
    let expired = |seconds: u64| {
        altered(node, good, json!({ "iat": now()? - 7200, "nbf": now()? - 7200, "exp": now()? - seconds }))
    };
    for (token, expected, why) in [
        (expired(3600)?, &unauthenticated, "expired"),
        // The API server would still take this one.
        (expired(2)?, &unauthenticated, "expired"),
        (token(node, "reader", &[])?, &unauthenticated, "audience"),
        (token(node, "reader", &["--audience=vault"])?, &unauthenticated, "audience"),
        (token(node, "neighbour", &of_a_pod[..2])?, &unauthenticated, "audience"),
        (token(node, "neighbour", &of_a_pod)?, &(403, "forbidden".into()), "service account"),
        (tokens::forged(good, 0), &unauthenticated, "does not accept"),
        ("\u{e9}.x".to_owned(), &unauthenticated, "no service account's"),
    ] {
        let response = ask(agent, STATUS, &token)?;
        assert!(refusal(&response)? == *expected && response.body.contains(why), "{why}: {response:?}");
    }
    ask(agent, STATUS, good)?.success().map(drop)
}

/// It comes before any flood, which would make the agent read the keys for another reason.
fn without_the_api_server_the_keys_admit_only_a_short_signed_token(
    node: &Node,
    agent: &Agent,
    good: &str,
) -> Result<()> {
    let short = node.kubectl(&["create", "token", "reader", "--audience=plegwatch", "--duration=10m"])?;
    let long = altered(node, good, json!({ "exp": now()? + 7200 }))?;
    let expired = altered(node, good, json!({ "iat": now()? - 602, "exp": now()? - 2 }))?;
    node.process(Component::ApiServer)?.signal(Signal::STOP)?;
    // Each waits for its review to run out of time.
    let [served, refused @ ..] = thread::scope(|scope| {
        [short.trim().to_owned(), long, expired, tokens::forged(short.trim(), 0)]
            .map(|token| scope.spawn(move || ask(agent, STATUS, &token)))
            .map(|asking| asking.join().unwrap_or_else(|_| Err(anyhow!("a client panicked"))))
    });
    node.process(Component::ApiServer)?.signal(Signal::CONT)?;
    served?.success()?;
    for (response, why) in refused.into_iter().zip(["over ten minutes", "has expired", "no key that it knows"]) {
        let response = response?;
        assert_eq!(refusal(&response)?.1, "unavailable");
        assert!(response.body.contains("cut off from the API server") && response.body.contains(why), "{response:?}");
    }
    Ok(())
}

/// That it is served at first also shows that an altered token fails for its expiry alone.
fn a_remembered_token_is_refused_once_it_expires(node: &Node, agent: &Agent, good: &str) -> Result<()> {
    let (token, expiry) = wait::until("a short-lived token to be served", || {
        let expiry = now()? + 3;
        let token = altered(node, good, json!({ "exp": expiry }))?;
        ask(agent, STATUS, &token)?.success().map(|_| (token, expiry))
    })?;
    wait::for_count("its expiry", expiry as f64, || Ok(now()? as f64))?;
    assert_eq!(ask(agent, STATUS, &token)?.status, 401);
    Ok(())
}

fn every_request_is_answered(agent: &Agent, token: &str) -> Result<()> {
    let pod = "namespace=shop&pod=web-7d4b9";
    for (request, pointer, expected) in [
        ("status".to_owned(), "/node/name", json!(NODE_NAME)),
        ("findings?all=true&later=1".to_owned(), "/engine_stalled", json!(false)),
        ("pods?like=web".to_owned(), "/0/pod", json!("web-7d4b9")),
        ("explain".to_owned(), "/node/name", json!(NODE_NAME)),
        (format!("explain?{pod}"), "/containers/0/layers/0/state", json!("running")),
        ("exits?namespace=default".to_owned(), "/0/pod", json!("neighbour")),
        (format!("timeline?{pod}"), "/steps/0/pod", json!("web-7d4b9")),
        ("timeline".to_owned(), "/pod", Value::Null),
    ] {
        let path = format!("/api/v1/{request}");
        for reply in [ask(agent, &path, token)?.success()?, agent.command(&["ask", &path])?.success()?] {
            let reply: Value = serde_json::from_str(&reply)?;
            assert_eq!((&reply["protocol"], &reply["node"]), (&json!(1), &json!(NODE_NAME)));
            assert_eq!(reply["answer"].pointer(pointer), Some(&expected), "{path}: {reply}");
        }
    }
    let bundle = ask(agent, "/api/v1/bundle", token)?.success()?;
    assert!(bundle.contains("\nplegwatch recording ") && bundle.ends_with("\nplegwatch end of bundle\n"));

    for (request, status, code) in [
        ("v2/status", 404, "unknown_request"),
        ("v1/explain?pod=web", 400, "bad_request"),
        ("v1/exits?since_seconds=-1", 400, "bad_request"),
    ] {
        let (path, expected) = (format!("/api/{request}"), (status, code.into()));
        let response = ask(agent, &path, token)?;
        assert_eq!(refusal(&response)?, expected);
        assert_eq!(agent.command(&["ask", &path])?.success()?, response.body);
    }
    Ok(())
}
