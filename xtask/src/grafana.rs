//! Checks the dashboards against the models in Grafana's Python SDK, and lints the script that does it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{command, folders};

const REQUIREMENTS: &str = "requirements.txt";

pub fn check() -> Result<()> {
    let scripts = folders::workspace().join("dashboards/schema");
    let environment = testbed::folders::cache().join("grafana-sdk");
    let _lock = lock(&environment)?;
    install(&environment, &scripts.join(REQUIREMENTS))
        .context("cannot install Grafana's SDK, which needs Python 3.11 or later with its venv module")?;

    let python = |arguments: &[&str]| {
        let mut python = Command::new(interpreter(&environment));
        // No caches in the checkout.
        python.arg("-B").env("RUFF_NO_CACHE", "true").env("MYPY_CACHE_DIR", environment.join("mypy-cache"));
        python.args(arguments).current_dir(&scripts);
        python
    };
    command::run(&mut python(&["-m", "ruff", "format", "--check"]))?;
    command::run(&mut python(&["-m", "ruff", "check"]))?;
    command::run(&mut python(&["-m", "mypy", "."]))?;
    let dashboards = plegwatch_dashboards::dashboards().map(|dashboard| Path::new("..").join(dashboard.file_name()));
    command::run(python(&["check.py"]).args(dashboards))?;
    command::run(&mut python(&["-m", "unittest", "test_check"]))
}

/// Keeps one checkout from replacing the packages under another.
fn lock(environment: &Path) -> Result<File> {
    let path = environment.with_extension("lock");
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| File::create(&path))
        .and_then(|file| file.lock().map(|()| file))
        .with_context(|| format!("cannot lock {}: name a writable folder in PLEGWATCH_CACHE", path.display()))
}

fn interpreter(environment: &Path) -> PathBuf {
    environment.join("bin/python")
}

fn install(environment: &Path, requirements: &Path) -> Result<()> {
    let wanted = fs::read(requirements).with_context(|| format!("cannot read {}", requirements.display()))?;
    // Written last, so an interrupted install is repeated.
    let installed = environment.join(REQUIREMENTS);
    if interpreter(environment).exists() && fs::read(&installed).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    eprintln!("installing Grafana's SDK, ruff and mypy in {}", environment.display());
    command::run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(environment))?;
    let mut pip = Command::new(interpreter(environment));
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile", "--requirement"]);
    command::run(pip.arg(requirements))?;
    fs::write(&installed, wanted).with_context(|| format!("cannot write {}", installed.display()))
}
