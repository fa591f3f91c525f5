//! `--record FILE`: appends every observation, within a size limit. When `FILE` has taken half of that, it becomes
//! `FILE.1`. A restart adds to it, so that a crash loop cannot push out the incident.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read as _, Write as _},
    path::{Path, PathBuf},
    sync::Arc,
};

use plegwatch_recording::{self as recording, Node, Start};

use super::spool::Destination;
use crate::{disk, state::Agent};

pub struct Recorder {
    agent: Arc<Agent>,
    path: PathBuf,
    limit: u64,
    /// Locked, so that there is one writer.
    file: Option<File>,
    size: u64,
    previous_size: u64,
    is_full: bool,
    node: Node,
}

impl Recorder {
    pub fn new(agent: &Arc<Agent>, path: PathBuf, limit: u64) -> Self {
        let (agent, node) = (Arc::clone(agent), Node::default());
        Self { agent, path, limit, file: None, size: 0, previous_size: 0, is_full: false, node }
    }

    fn previous(&self) -> PathBuf {
        self.path.with_added_extension("1")
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let size = self.size + lines.len() as u64;
        if size > self.limit {
            self.is_full = true;
            return Err(too_small(lines));
        }
        // It is about to be replaced.
        if size + self.previous_size > self.limit {
            size_of_recording(&self.previous())?;
            fs::remove_file(self.previous())?;
            (self.previous_size, self.is_full) = (0, true);
        }
        let mut file = self.file.as_ref().ok_or(ErrorKind::NotFound)?;
        // A full disk takes a part of a line.
        file.write_all(lines).inspect_err(|_| _ = file.set_len(self.size))?;
        self.size = disk::size(file)?;
        self.is_full |= self.size >= self.limit / 2;
        Ok(())
    }
}

impl Destination for Recorder {
    fn open(&mut self) -> io::Result<bool> {
        self.file = self.file.take().filter(|file| disk::is_at(file, &self.path));
        (self.size, self.previous_size) = (size_of_recording(&self.path)?, size_of_recording(&self.previous())?);
        if self.file.is_none() {
            let file = disk::private().append(true).create(true).open(&self.path)?;
            disk::lock(&file)?;
            // The other writer may have moved it aside meanwhile.
            self.file = Some(file).filter(|file| disk::is_at(file, &self.path));
            self.is_full = self.size >= self.limit / 2;
        }
        self.file.as_ref().map_or(Ok(false), |file| disk::capacity(file).map(|_| true))
    }

    fn begin(&mut self, start: &Start) -> io::Result<()> {
        self.node = self.agent.node.lock().clone();
        let lines = [recording::beginning(&self.node), start.snapshot()].concat();
        // With little more than a snapshot in each file, there would be a new file for every few lines.
        if lines.len() as u64 > self.limit / 4 {
            return Err(too_small(&lines));
        }
        if self.is_full {
            size_of_recording(&self.previous())?;
            fs::rename(&self.path, self.previous())?;
            if !self.open()? {
                return Err(io::Error::other("its file was moved"));
            }
        }
        self.write(&lines)
    }

    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let node = self.agent.node.lock().clone();
        if node != self.node {
            self.write(&recording::node(&node))?;
            self.node = node;
        }
        self.write(lines)
    }

    fn is_full(&self) -> bool {
        self.is_full
    }
}

fn too_small(lines: &[u8]) -> io::Error {
    let enough = ((lines.len() >> 17) + 2).next_power_of_two();
    io::Error::other(format!("--record-mib is too small for this node: raise it to {enough} or more"))
}

/// Fails on anything that must not be written to.
fn size_of_recording(path: &Path) -> io::Result<u64> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        found => found?,
    };
    let mut start = Vec::new();
    if metadata.is_file() {
        File::open(path)?.take(64).read_to_end(&mut start)?;
    }
    let is_ours = metadata.is_file() && (start.is_empty() || recording::is_recording(&start));
    let foreign = || format!("{} exists and is not a recording: move it, or choose another name", path.display());
    if is_ours { Ok(metadata.len()) } else { Err(io::Error::other(foreign())) }
}
