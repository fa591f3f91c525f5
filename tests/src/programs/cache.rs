//! Filling a folder exactly once, whatever number of threads and processes want it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::process::Job;

/// Written last. A folder cannot be made elsewhere and renamed, because conda writes its path into it.
const COMPLETE: &str = ".complete";
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// `fill` must create `folder`. What an interrupted call left behind is removed first.
pub fn fill_once(folder: &Path, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    let complete = folder.join(COMPLETE);
    if complete.exists() {
        return Ok(());
    }
    let _lock = lock(folder)?;
    if complete.exists() {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    let began = Instant::now();
    fill()?;
    File::create(complete)?;
    progress(&format!("{} is ready after {:.0?}", folder.display(), began.elapsed()));
    Ok(())
}

/// Held until the file is dropped or its process dies.
pub fn lock(folder: &Path) -> Result<File> {
    let path = folder.with_added_extension("lock");
    let file = fs::create_dir_all(folder.with_file_name(""))
        .and_then(|()| File::create(&path))
        .with_context(|| format!("cannot create {}; set PLEGWATCH_CACHE to a writable folder", path.display()))?;
    file.lock()?;
    Ok(file)
}

pub fn download(what: &str, command: Command) -> Result<()> {
    progress(&format!("fetching {what}"));
    Job { patience: DOWNLOAD_PATIENCE, ..Job::on_host(command) }.run()?.success().map(drop)
}

/// Not `eprintln!`, which the test harness would hold back.
fn progress(message: &str) {
    let _ = io::stderr().write_all(format!("testbed: {message}\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn concurrent_callers_fill_once() {
        let cache = tempfile::tempdir().unwrap();
        let (folder, fills) = (cache.path().join("tool-1.2"), AtomicU32::new(0));
        let fill = || {
            fills.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(50));
            Ok(fs::create_dir(&folder)?)
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| fill_once(&folder, fill).unwrap());
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn a_half_made_folder_is_made_again() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join("tool");
        let interrupted = fill_once(&folder, || {
            fs::create_dir_all(folder.join("half"))?;
            anyhow::bail!("the network went away")
        });
        assert!(interrupted.is_err());
        fill_once(&folder, || Ok(fs::create_dir_all(folder.join("whole"))?)).unwrap();
        assert!(folder.join("whole").exists() && !folder.join("half").exists());
    }
}
