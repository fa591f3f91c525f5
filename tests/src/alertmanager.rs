//! A real Alertmanager on the node, and the webhook that it notifies.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::{Node, Process, programs, wait};

pub(crate) const PORT: u16 = 9093;
const WEBHOOK_PORT: u16 = 9094;

/// One alert of a notification, as the webhook got it.
#[derive(Clone, Debug, Deserialize)]
pub struct Alert {
    /// `firing` or `resolved`.
    pub status: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Notification {
    alerts: Vec<Alert>,
}

pub struct Alertmanager {
    process: Process,
    received: Arc<Mutex<Vec<Alert>>>,
    /// The webhook's socket, as the type that can shut it down.
    listener: TcpStream,
    webhook: Option<JoinHandle<()>>,
}

impl Alertmanager {
    /// Every [`crate::Prometheus`] on this node sends it its alerts.
    pub fn start(node: &Node) -> Result<Self> {
        // As in kube-prometheus-stack, alerts are grouped by namespace and `info` reaches nobody. Only the waits are shorter.
        let configuration = json!({
            "route": {
                "receiver": "webhook",
                "group_by": ["namespace"],
                "group_wait": "1s",
                "group_interval": "1s",
                "routes": [{ "matchers": ["severity = info"], "receiver": "nobody" }],
            },
            "receivers": [
                { "name": "nobody" },
                { "name": "webhook", "webhook_configs": [{ "url": format!("http://127.0.0.1:{WEBHOOK_PORT}/") }] },
            ],
        });
        fs::write(node.folder().join("alertmanager.yaml"), configuration.to_string())?;
        let listener = node.enclosure.make_socket(|| TcpListener::bind((Ipv4Addr::LOCALHOST, WEBHOOK_PORT)))?;
        let bundle = programs::alertmanager();
        let [program, shared] = [bundle.program("prometheus-alertmanager")?, bundle.folder()?.join("usr/share")];
        let [program, shared] = [program.to_string_lossy(), shared.to_string_lossy()];
        // Debian's build reads its templates from /usr/share, so it gets one of its own.
        let wrapper = ["unshare", "-m", "--propagation=slave", "sh", "-c", r#"mount -B "$0" /usr/share && exec "$@""#];
        let listen = format!("--web.listen-address=127.0.0.1:{PORT}");
        let flags = ["--config.file=alertmanager.yaml", "--storage.path=alertmanager", "--cluster.listen-address="];
        let process = node.spawn("alertmanager", &[&wrapper[..], &[&shared, &program, &listen], &flags].concat())?;
        process.wait_until("Alertmanager to be ready", || node.get(PORT, "/-/ready")?.success())?;

        let received = Arc::<Mutex<Vec<Alert>>>::default();
        let (connections, alerts) = (listener.try_clone()?, Arc::clone(&received));
        let mut log = node.enclosure.logs.append_to("webhook")?;
        let webhook = thread::spawn(move || {
            for stream in connections.incoming().map_while(Result::ok) {
                match receive(&stream, &mut log) {
                    Ok(new) => alerts.lock().unwrap_or_else(PoisonError::into_inner).extend(new),
                    Err(error) => drop(writeln!(log, "{error:#}")),
                }
            }
        });
        Ok(Self { process, received, listener: OwnedFd::from(listener).into(), webhook: Some(webhook) })
    }

    /// Every alert of every notification so far, the oldest first.
    pub fn received(&self) -> Vec<Alert> {
        self.received.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The first notification of an alert that has this status and these labels.
    pub fn wait_for(&self, status: &str, labels: &[(&str, &str)]) -> Result<Alert> {
        let has_labels =
            |alert: &Alert| labels.iter().all(|(key, value)| alert.labels.get(*key).is_some_and(|own| own == value));
        self.process.wait_until(&format!("a notification that {labels:?} is {status}"), || {
            let received = self.received();
            let found = received.iter().find(|alert| alert.status == status && has_labels(alert));
            found.cloned().with_context(|| format!("{:?}", received.last()))
        })
    }
}

impl Drop for Alertmanager {
    /// An open socket would keep the node's network namespace alive.
    fn drop(&mut self) {
        if self.listener.shutdown(Shutdown::Both).is_ok() {
            let _ = self.webhook.take().map(JoinHandle::join);
        }
    }
}

fn receive(mut stream: &TcpStream, log: &mut impl Write) -> Result<Vec<Alert>> {
    stream.set_read_timeout(Some(wait::PATIENCE))?;
    let mut request = BufReader::new(stream);
    let head: Vec<_> = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).context("no Content-Length")?;
    let mut body = Vec::new();
    request.take(length.parse()?).read_to_end(&mut body)?;
    log.write_all(&body)?;
    stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")?;
    Ok(serde_json::from_slice::<Notification>(&body)?.alerts)
}
