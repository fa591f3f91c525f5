//! Where a bundle is saved, and what is said of it.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufReader, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, anyhow};
use plegwatch_engine::PodName;
use plegwatch_recording::Replay;
use plegwatch_wire::Reach;
use serde::Serialize;

use crate::{
    reach,
    terminal::{Page, Style, print_json},
};

/// What `bundle --json` prints.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Saved {
    path: String,
    bytes: u64,
    from: String,
    to: String,
    observations: u64,
    findings: usize,
    /// Null if it holds every pod.
    only_pods: Option<Vec<String>>,
}

/// A new file, or standard output. Dropped unfinished, it takes its file with it.
pub struct Target {
    file: Option<(PathBuf, File)>,
}

impl Target {
    /// `-` is standard output. Without a path, the file is named for the node and the time.
    pub fn create(path: Option<&Path>, node: &str) -> Result<Self> {
        if path == Some(Path::new("-")) {
            return Ok(Self { file: None });
        }
        let path = path.map_or_else(|| default_name(node), Path::to_owned);
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path).map_err(|error| {
            let remedy = match error.kind() {
                ErrorKind::ReadOnlyFilesystem => {
                    "the agent's pod is read-only. From your own machine, run `kubectl plegwatch bundle node/NODE`, or \
                     `kubectl exec -n NAMESPACE POD -- /plegwatch bundle - > incident.pwr` (without -t)"
                }
                _ => "name another file, or - for standard output",
            };
            anyhow!("cannot write {}: {error}: {}", path.display(), remedy.replace("NODE", node))
        })?;
        Ok(Self { file: Some((path, file)) })
    }

    /// Keeps the file, checks that it replays, and says what it holds.
    pub fn finish(mut self, reach: &Reach, is_of_the_node: bool, json: bool) -> Result<()> {
        self.flush()?;
        reach::warn_of_cut(reach);
        let Some((path, file)) = self.file.take() else {
            is_of_the_node.then(|| eprintln!("{}", holds(&[])));
            return Ok(());
        };
        let replay = Replay::without_timelines(BufReader::new(File::open(&path)?))
            .with_context(|| format!("{} is saved, but does not replay", path.display()))?;
        let ((from, to), observations, findings) = (replay.period(), replay.observations, replay.findings().len());
        let pods = &replay.node.only_pods;
        if json {
            let only_pods = (!pods.is_empty()).then(|| pods.iter().map(PodName::to_string).collect());
            let (from, to, path) = (from.to_string(), to.to_string(), path.to_string_lossy().into_owned());
            let bytes = file.metadata()?.len();
            return Ok(print_json(&Saved { path, bytes, from, to, observations, findings, only_pods })?);
        }
        let mut page = Page::for_stdout();
        page.put(Style::Strong, path.display())
            .put(Style::Plain, format!(": {observations} observations and {findings} findings, from {from} to {to}"));
        page.end_line().put(Style::Plain, holds(pods));
        Ok(page.end_line().put(Style::Faint, "Read it anywhere with `plegwatch replay`.").end_line().print()?)
    }
}

/// What a recording with these subjects holds.
pub fn holds(pods: &[PodName]) -> String {
    if pods.is_empty() {
        return "It holds every pod on the node, of every namespace: their names, images and errors. To share less, name a pod."
            .to_owned();
    }
    let pods: Vec<_> = pods.iter().map(PodName::to_string).collect();
    format!(
        "It holds only {} and the node's own facts. A pod that is part of a cause is named hidden/pod-N.",
        pods.join(", ")
    )
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_mut().map_or_else(|| io::stdout().write(bytes), |(_, file)| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if let Some((path, file)) = self.file.take() {
            // Windows removes no open file.
            drop(file);
            _ = fs::remove_file(path);
        }
    }
}

fn default_name(node: &str) -> PathBuf {
    let node: String = node.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
    format!("plegwatch-{node}-{}.pwr", jiff::Timestamp::now().strftime("%Y-%m-%dT%H%M%S")).into()
}
