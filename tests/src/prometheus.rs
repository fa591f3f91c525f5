//! A real Prometheus on the node, with the shipped scrape configuration.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{NODE_NAME, Node, Process, alertmanager, folders, programs};

const PORT: u16 = 9090;
const CREDENTIALS: &str = "/run/secrets/kubernetes.io/serviceaccount";

pub struct Prometheus<'node> {
    node: &'node Node,
    process: Process,
}

#[derive(Debug)]
pub struct Series {
    pub labels: BTreeMap<String, String>,
    /// Seconds since 1970, and the value. Those that are not a number are left out, as a panel leaves them out.
    pub points: Vec<(f64, f64)>,
}

impl<'node> Prometheus<'node> {
    /// Of scrapes, of rules, and of the points of a range.
    pub const INTERVAL: Duration = Duration::from_secs(2);

    /// It finds the API as a pod does, with an account that may only list and watch pods. It scrapes the kubelet too.
    /// `rules` is the spec of a PrometheusRule, which the operator would make a file of in the same way.
    pub fn start(node: &'node Node, rules: &Value) -> Result<Self> {
        provide_credentials(node)?;
        fs::write(node.folder().join("rules.yaml"), rules.to_string())?;
        let interval = format!("{}s", Self::INTERVAL.as_secs());
        let kubelet = json!({ "targets": ["127.0.0.1:10255"], "labels": { "node": NODE_NAME } });
        let configuration = json!({
            "global": { "scrape_interval": interval, "evaluation_interval": interval },
            "alerting": { "alertmanagers": [{ "static_configs": [{ "targets": [format!("127.0.0.1:{}", alertmanager::PORT)] }] }] },
            "rule_files": ["rules.yaml"],
            "scrape_config_files": [folders::checkout().join("deploy/prometheus/scrape.yaml")],
            "scrape_configs": [{ "job_name": "kubelet", "static_configs": [kubelet] }],
        });
        fs::write(node.folder().join("prometheus.yaml"), configuration.to_string())?;
        let program = programs::prometheus().program("prometheus")?.display().to_string();
        let environment = ["env", "KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443", &program];
        let listen = format!("--web.listen-address=127.0.0.1:{PORT}");
        let flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=prometheus", &listen];
        let process = node.spawn("prometheus", &[&environment[..], &flags].concat())?;
        process.wait_until("Prometheus to be ready", || node.get(PORT, "/-/ready")?.success())?;
        Ok(Self { node, process })
    }

    /// Waits until the expression has a result.
    pub fn wait_for(&self, expression: &str) -> Result<Vec<Series>> {
        self.process.wait_until(expression, || {
            let series = self.query(expression)?;
            ensure!(!series.is_empty(), "no result");
            Ok(series)
        })
    }

    pub fn query(&self, expression: &str) -> Result<Vec<Series>> {
        self.ask("query?", expression)
    }

    pub fn query_since(&self, start: SystemTime, expression: &str) -> Result<Vec<Series>> {
        let (start, end) = (start.duration_since(SystemTime::UNIX_EPOCH)?, SystemTime::UNIX_EPOCH.elapsed()?);
        let [start, end, step] = [start, end, Self::INTERVAL].map(|time| time.as_secs());
        self.ask(&format!("query_range?start={start}&end={end}&step={step}&"), expression)
    }

    /// Such as `rules` or `targets`.
    pub fn api(&self, path: &str) -> Result<Value> {
        let mut reply: Value = serde_json::from_str(&self.node.get(PORT, &format!("/api/v1/{path}"))?.success()?)?;
        Ok(reply["data"].take())
    }

    fn ask(&self, endpoint: &str, expression: &str) -> Result<Vec<Series>> {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let data = self.api(&format!("{endpoint}query={encoded}")).with_context(|| expression.to_owned())?;
        let all = data["result"].as_array().context("the answer holds no result")?.iter().map(series);
        all.filter(|series| !series.as_ref().is_ok_and(|series| series.points.is_empty())).collect()
    }
}

fn series(result: &Value) -> Result<Series> {
    let samples = result.get("values").cloned().unwrap_or_else(|| json!([result["value"]]));
    let samples: Vec<(f64, String)> = serde_json::from_value(samples)?;
    let points = samples.iter().filter_map(|(time, value)| Some((*time, value.parse::<f64>().ok()?)));
    let points = points.filter(|(_, value)| value.is_finite()).collect();
    Ok(Series { labels: serde_json::from_value(result["metric"].clone())?, points })
}

fn provide_credentials(node: &Node) -> Result<()> {
    node.kubectl(&["create", "clusterrole", "discovery", "--verb=list,watch", "--resource=pods"])?;
    let binding = ["--clusterrole=discovery", "--serviceaccount=default:default"];
    node.kubectl(&[&["create", "clusterrolebinding", "discovery"], &binding[..]].concat())?;
    let folder = node.host_path(CREDENTIALS);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("token"), node.kubectl(&["create", "token", "default"])?.trim())?;
    fs::copy(node.folder().join("certs/apiserver.crt"), folder.join("ca.crt"))?;
    Ok(())
}
