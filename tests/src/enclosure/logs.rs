//! The logs of a node's programs, and what becomes of them when the node ends.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;

use crate::folders;

const TAIL_LINES: usize = 20;
const AGENT_TAIL_LINES: usize = 60;
const LINE_CHARACTERS: usize = 600;

thread_local! {
    static NODES_OF_THIS_TEST: Cell<u32> = const { Cell::new(0) };
}

pub(crate) struct Logs {
    live: PathBuf,
    kept: PathBuf,
    is_quiet: AtomicBool,
}

impl Logs {
    /// The test harness names each thread after its test.
    pub fn new(node_folder: &Path, label: &str) -> Self {
        let test = thread::current().name().unwrap_or("unnamed").replace("::", ".");
        let number = NODES_OF_THIS_TEST.replace(NODES_OF_THIS_TEST.get() + 1);
        let kept = folders::profile().with_file_name("testbed-logs").join(format!("{test}-{number}-{label}"));
        Self { live: node_folder.join("log"), kept, is_quiet: AtomicBool::new(false) }
    }

    pub fn create(&self) -> Result<()> {
        Ok(fs::create_dir(&self.live)?)
    }

    pub fn append_to(&self, name: &str) -> Result<File> {
        Ok(File::options().create(true).append(true).open(self.live.join(name))?)
    }

    /// Empty if the program has not run.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.live.join(name)).unwrap_or_default()).into_owned()
    }

    pub fn keep_quiet(&self) {
        self.is_quiet.store(true, Ordering::Relaxed);
    }

    /// A test that returns an error drops its node just as one that passes does. So the tails are always printed,
    /// and the test harness shows them only for a failure.
    pub fn report(&self) {
        let _ = fs::remove_dir_all(&self.kept);
        let _ = fs::create_dir_all(&self.kept);
        let files = fs::read_dir(&self.live).into_iter().flatten().flatten();
        let mut names: Vec<_> = files.map(|file| file.file_name().to_string_lossy().into_owned()).collect();
        names.sort_by_key(|name| (name.starts_with("agent"), name.clone()));
        let mut tails = String::new();
        for name in names {
            let _ = fs::copy(self.live.join(&name), self.kept.join(&name));
            let lines = if name.starts_with("agent") { AGENT_TAIL_LINES } else { TAIL_LINES };
            tails += &format!("---- the end of the log of {name} ----\n{}", tail(&self.read(&name), lines));
        }
        if !self.is_quiet.load(Ordering::Relaxed) {
            eprintln!("{tails}---- the whole logs are in {} ----", self.kept.display());
        }
    }
}

fn tail(log: &str, lines: usize) -> String {
    let skipped = log.lines().count().saturating_sub(lines);
    log.lines().skip(skipped).flat_map(|line| line.chars().take(LINE_CHARACTERS).chain(['\n'])).collect()
}
