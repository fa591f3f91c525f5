//! A Prometheus of the benchmark's own, on loopback, that scrapes nothing.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::remote_write::Labels;
use crate::folders;

const PATIENCE: Duration = Duration::from_secs(120);
const FORM: &str = "Content-Type: application/x-www-form-urlencoded";
const PROTOBUF: &str = "Content-Type: application/x-protobuf\r\nContent-Encoding: snappy";

pub struct Prometheus {
    server: Server,
    address: SocketAddr,
    /// Since 1970. All data ends here and all queries ask about it, however long the run takes.
    pub now: Duration,
}

/// Dropping it ends the process and removes its data.
struct Server {
    process: Child,
    folder: PathBuf,
}

pub struct Answer {
    pub took: Duration,
    /// Of the whole server, so it stays meaningful on a busy machine.
    pub cpu: Duration,
    /// Each with its last value.
    pub series: Vec<(Labels, f64)>,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl Prometheus {
    pub fn start() -> Result<Self> {
        let program = testbed::programs::prometheus().program("prometheus")?;
        let folder = folders::target().join(format!("bench-fleet-{}", std::process::id()));
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let log = folder.join("log");
        let process = Command::new(&program)
            .args(["--config.file=/dev/null", "--web.listen-address=127.0.0.1:0", "--web.enable-remote-write-receiver"])
            // Lets it accept samples that are a week old, and keeps compaction out of the timings.
            .args(["--storage.tsdb.min-block-duration=30d", "--storage.tsdb.path=data"])
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stderr(File::create(&log)?)
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        let server = Server { process, folder };
        let address = testbed::wait::until("Prometheus to be ready", || {
            let log = fs::read_to_string(&log)?;
            let listening =
                log.lines().find(|line| line.contains("Listening on")).filter(|_| log.contains("Server is ready"));
            let address = listening.and_then(|line| line.split(' ').find_map(|word| word.strip_prefix("address=")));
            Ok(address.with_context(|| format!("its log says:\n{log}"))?.parse()?)
        })?;
        Ok(Self { server, address, now: Duration::from_secs(SystemTime::UNIX_EPOCH.elapsed()?.as_secs()) })
    }

    pub fn version(&self) -> Result<String> {
        let info: Value = serde_json::from_str(&self.request("GET /api/v1/status/buildinfo", FORM, &[])?)?;
        Ok(format!("Prometheus {}", info["data"]["version"].as_str().context("Prometheus names no version")?))
    }

    pub fn write(&self, request: &[u8]) -> Result<()> {
        self.request("POST /api/v1/write", PROTOBUF, request).map(drop)
    }

    pub fn query(&self, expr: &str) -> Result<Answer> {
        self.ask("POST /api/v1/query", expr, &format!("time={}", self.now.as_secs()))
    }

    pub fn query_range(&self, expr: &str, range: Duration, step: Duration) -> Result<Answer> {
        let [start, end, step] = [self.now - range, self.now, step].map(|time| time.as_secs());
        self.ask("POST /api/v1/query_range", expr, &format!("start={start}&end={end}&step={step}"))
    }

    pub fn peak_memory(&self) -> Result<String> {
        let status = self.proc_file("status")?;
        Ok(status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM in /proc")?.trim().to_owned())
    }

    fn ask(&self, endpoint: &str, expr: &str, times: &str) -> Result<Answer> {
        let encoded: String = expr.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let (cpu_before, began) = (self.cpu_time()?, Instant::now());
        let body = self.request(endpoint, FORM, format!("{times}&query={encoded}").as_bytes())?;
        let (took, cpu) = (began.elapsed(), self.cpu_time()? - cpu_before);

        let body: Value = serde_json::from_str(&body)?;
        let results = body["data"]["result"].as_array().context("Prometheus's answer holds no result")?;
        let series = results.iter().map(|series| {
            let sample = series["values"].as_array().and_then(|samples| samples.last()).unwrap_or(&series["value"]);
            let value = sample[1].as_str().context("a series has no value")?.parse()?;
            Ok((serde_json::from_value(series["metric"].clone())?, value))
        });
        Ok(Answer { took, cpu, series: series.collect::<Result<_>>()? })
    }

    fn cpu_time(&self) -> Result<Duration> {
        const TICK: Duration = Duration::from_millis(10);
        const FIELDS_BEFORE_UTIME: usize = 13;
        let stat = self.proc_file("stat")?;
        let user_and_system = stat.split(' ').skip(FIELDS_BEFORE_UTIME).take(2);
        Ok(TICK * user_and_system.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(format!("/proc/{}/{name}", self.server.process.id()))?)
    }

    /// HTTP/1.0, whose answers are never chunked.
    fn request(&self, endpoint: &str, headers: &str, body: &[u8]) -> Result<String> {
        let exchange = || {
            let mut stream = TcpStream::connect_timeout(&self.address, PATIENCE)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.set_write_timeout(Some(PATIENCE))?;
            let head = format!("{endpoint} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), body].concat())?;
            let mut response = String::new();
            stream.read_to_string(&mut response).map(|_| response)
        };
        let response = exchange().context("Prometheus does not answer; if it ran out of memory, lower --nodes")?;
        let (head, body) = response.split_once("\r\n\r\n").context("Prometheus's answer is cut short")?;
        ensure!(head.starts_with("HTTP/1.0 2"), "Prometheus refused `{endpoint}`: {}", body.trim());
        Ok(body.to_owned())
    }
}
