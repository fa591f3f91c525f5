//! The API server's part: lists, objects, tokens, the pod proxy and exec.

use std::collections::BTreeMap;

use plegwatch_wire::{AUDIENCE, Code, Refusal, Request, TOKEN_HEADER};
use serde_json::{Value, json};

use crate::{
    AGENT_NAMESPACE, CREDENTIAL, Call, Cluster, READER, Reply,
    http::{Received, Response},
};

type Query = BTreeMap<String, String>;

pub struct Api {
    cluster: Cluster,
    /// By `NAMESPACE/POD`.
    nodes: BTreeMap<String, String>,
}

impl Api {
    pub fn new(cluster: Cluster) -> Self {
        let place = |pod| {
            let name = format!("{}/{}", field(pod, "metadata.namespace"), field(pod, "metadata.name"));
            (name, field(pod, "spec.nodeName").to_owned())
        };
        Self { nodes: cluster.objects.get("pods").into_iter().flatten().map(place).collect(), cluster }
    }

    pub fn respond(&self, received: &Received) -> Response {
        let (path, text) = received.target.split_once('?').unwrap_or((&received.target, ""));
        if received.header("authorization") != format!("Bearer {CREDENTIAL}") {
            return failure(401, "Unauthorized");
        }
        if self.cluster.forbidden.iter().any(|part| format!("{path}?").contains(part)) {
            return failure(403, &format!("{path} is forbidden"));
        }
        // Of the words of a command, the last is kept.
        let query: Query = form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        let parts: Vec<_> = path.split('/').skip_while(|part| *part != "v1").skip(1).collect();
        match parts[..] {
            [resource] => self.list(resource, None, &query, received),
            ["namespaces", namespace, resource] => self.list(resource, Some(namespace), &query, received),
            ["namespaces", namespace, resource, name] => {
                let found = self.objects(resource, Some(namespace)).find(|it| field(it, "metadata.name") == name);
                found.map_or_else(|| failure(404, "not found"), success)
            }
            ["namespaces", namespace, "serviceaccounts", account, "token"] => {
                let request: Value = serde_json::from_slice(&received.body).unwrap_or_default();
                let audience = request["spec"]["audiences"][0].as_str().unwrap_or_default();
                success(&json!({ "status": { "token": token(namespace, account, audience) } }))
            }
            ["namespaces", namespace, "pods", pod, "proxy", ..] => {
                let path = received.target.split_once("/proxy").unwrap_or_default().1;
                match pod.split(':').collect::<Vec<_>>()[..] {
                    ["https", pod, "9877"] => self.proxy(&format!("{namespace}/{pod}"), path, received),
                    _ => failure(400, "the agent is to be asked on its own port, over TLS"),
                }
            }
            ["namespaces", namespace, "pods", pod, "exec"] => {
                self.exec(&format!("{namespace}/{pod}"), parameter(&query, "command"))
            }
            _ => failure(404, "the server could not find the requested resource"),
        }
    }

    fn objects(&self, resource: &str, namespace: Option<&str>) -> impl Iterator<Item = &Value> {
        let all = self.cluster.objects.get(resource).into_iter().flatten();
        all.filter(move |object| namespace.is_none_or(|namespace| field(object, "metadata.namespace") == namespace))
    }

    fn list(&self, resource: &str, namespace: Option<&str>, query: &Query, received: &Received) -> Response {
        let terms = |name| parameter(query, name).split(',').filter_map(|term| term.split_once('='));
        let is_selected = |object: &&Value| {
            terms("labelSelector").all(|(label, value)| object["metadata"]["labels"][label] == value)
                && terms("fieldSelector").all(|(path, value)| field(object, path) == value)
        };
        let (from, limit) = (parameter(query, "continue").parse().unwrap_or(0), parameter(query, "limit").parse());
        let mut selected = self.objects(resource, namespace).filter(is_selected).skip(from);
        let items: Vec<_> = selected.by_ref().take(limit.unwrap_or(usize::MAX)).collect();
        let metadata =
            json!({ "continue": selected.next().map(|_| (from + items.len()).to_string()).unwrap_or_default() });
        if received.header("accept").contains("as=Table") {
            let rows = items.iter().map(|item| json!({ "cells": [field(item, "metadata.name"), "Ready"] }));
            return success(&json!({ "metadata": metadata, "rows": rows.collect::<Vec<_>>() }));
        }
        let items = serde_json::to_string(&items).unwrap_or_default();
        Response::Whole(200, format!(r#"{{"metadata":{metadata},"items":{items}}}"#).into_bytes())
    }

    fn proxy(&self, pod: &str, path: &str, received: &Received) -> Response {
        if received.header(TOKEN_HEADER) != token(AGENT_NAMESPACE, READER, AUDIENCE) {
            return Response::Whole(401, Refusal::new(Code::Unauthenticated, "the token is not the reader's").encode());
        }
        match self.ask(pod, path, false) {
            Reply::Http(status, body) => Response::Whole(status, body),
            Reply::Hang => Response::Hang,
            Reply::Down => failure(503, &format!("error trying to reach service: dial tcp {pod}: connection refused")),
            Reply::NoTls => {
                failure(503, "error trying to reach service: tls: first record does not look like a TLS handshake")
            }
        }
    }

    fn exec(&self, pod: &str, path: &str) -> Response {
        let ended = |status| (3, json!({ "status": status }).to_string().into_bytes());
        match self.ask(pod, path, true) {
            Reply::Http(_, body) => Response::Exec(vec![(1, body), ended("Success")]),
            Reply::Hang => Response::Hang,
            Reply::Down | Reply::NoTls => {
                failure(500, &format!("error dialing backend: dial tcp {pod}: connection refused"))
            }
        }
    }

    fn ask(&self, pod: &str, path: &str, by_exec: bool) -> Reply {
        match (self.nodes.get(pod), Request::from_path(path)) {
            (Some(node), Ok(request)) => (self.cluster.agents)(&Call { node, request, by_exec }),
            (_, Err(refusal)) => Reply::Http(refusal.code.http_status(), refusal.encode()),
            (None, _) => Reply::Down,
        }
    }
}

fn token(namespace: &str, account: &str, audience: &str) -> String {
    format!("{namespace}/{account}/{audience}")
}

fn parameter<'a>(query: &'a Query, name: &str) -> &'a str {
    query.get(name).map_or("", String::as_str)
}

fn field<'a>(object: &'a Value, path: &str) -> &'a str {
    path.split('.').fold(object, |object, name| &object[name]).as_str().unwrap_or_default()
}

fn success(body: &Value) -> Response {
    Response::Whole(200, body.to_string().into_bytes())
}

fn failure(code: u16, message: &str) -> Response {
    let status = json!({ "kind": "Status", "status": "Failure", "code": code, "message": message });
    Response::Whole(code, status.to_string().into_bytes())
}
