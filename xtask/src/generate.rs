//! The checked-in files that code writes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::folders::{self, File};
use crate::{deploy, manual};

/// Each one's files are written before the next runs, so a later one may read them.
const GENERATORS: &[fn() -> Result<Vec<File>>] = &[manual::pages, dashboards, deploy::chart, deploy::manifest];

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a checked-in file is out of date
    #[arg(long)]
    check: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if options.check { check() } else { update() }
}

pub fn check() -> Result<()> {
    let mut outdated = Vec::new();
    for generator in GENERATORS {
        outdated
            .extend(generator()?.iter().filter(|file| !is_current(file)).map(|(path, _)| path.display().to_string()));
    }
    ensure!(
        outdated.is_empty(),
        "out of date: {}. Run `cargo xtask generate` and commit the result",
        outdated.join(", ")
    );
    Ok(())
}

fn update() -> Result<()> {
    for generator in GENERATORS {
        for (path, text) in generator()?.into_iter().filter(|file| !is_current(file)) {
            let target = folders::workspace().join(&path);
            fs::create_dir_all(target.with_file_name(""))
                .and_then(|()| fs::write(&target, text))
                .with_context(|| format!("cannot write {}", target.display()))?;
            eprintln!("wrote {}", path.display());
        }
    }
    Ok(())
}

fn is_current((path, text): &File) -> bool {
    fs::read_to_string(folders::workspace().join(path)).is_ok_and(|checked_in| checked_in == *text)
}

fn dashboards() -> Result<Vec<File>> {
    Ok(plegwatch_dashboards::files()
        .into_iter()
        .map(|(name, text)| (Path::new("dashboards").join(name), text))
        .collect())
}
