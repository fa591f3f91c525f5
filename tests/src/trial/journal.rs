//! What a pod's containers wrote down as they ran. The API tells less, and tells it late.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::period::Period;
use super::script::{Container, Script};

#[derive(Default)]
pub struct Journal {
    /// The oldest first.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub container: String,
    pub event: String,
    pub at: SystemTime,
}

impl Journal {
    pub fn read(folder: &Path, script: &Script) -> Self {
        let mut entries = Vec::new();
        for container in &script.containers {
            let lines = fs::read_to_string(folder.join(&container.name)).unwrap_or_default();
            entries.extend(lines.lines().filter_map(|line| {
                let (event, nanoseconds) = line.split_once(' ')?;
                let at = UNIX_EPOCH + Duration::from_nanos(nanoseconds.parse().ok()?);
                Some(Entry { container: container.name.clone(), event: event.to_owned(), at })
            }));
        }
        entries.sort_by_key(|entry| entry.at);
        Self { entries }
    }

    pub fn times(&self, container: &Container, event: &str) -> impl Iterator<Item = SystemTime> {
        let entries =
            self.entries.iter().filter(move |entry| entry.container == container.name && entry.event == event);
        entries.map(|entry| entry.at)
    }

    pub fn first(&self, container: &Container, event: &str) -> Option<SystemTime> {
        self.times(container, event).next()
    }

    /// The container's latest run by then, counted from 0, and its start.
    pub fn run_at(&self, container: &Container, moment: SystemTime) -> Option<(u32, SystemTime)> {
        (0..).zip(self.times(container, "start")).take_while(|(_, start)| *start <= moment).last()
    }

    pub fn is_quiet(&self, period: Period) -> bool {
        !self.entries.iter().any(|entry| period.contains(entry.at))
    }
}

/// For what the trial does to a container.
pub fn note(folder: &Path, container: &Container, event: &str) -> Result<()> {
    let line = format!("{event} {}\n", SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos());
    Ok(File::options().create(true).append(true).open(folder.join(&container.name))?.write_all(line.as_bytes())?)
}
