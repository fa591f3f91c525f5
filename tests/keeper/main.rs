//! Makes a node's folder, cgroups and namespaces, and removes them when its standard input closes. The kernel closes
//! that pipe however the test ends, so cleaning up does not depend on the test running any code.
//!
//! It uses the standard library alone, because the build script compiles it with a bare `rustc`.

mod cgroups;
mod guest;
mod init;
mod unconfined;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use cgroups::Subtree;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["keep", folder] if unconfined::is_guest_under_systemd() => unconfined::keep(Path::new(folder)),
        ["keep", folder] => keep(Path::new(folder)),
        ["found", folder] => found(Path::new(folder)),
        ["init", folder] => init::run(Path::new(folder)),
        ["join", folder, program, ref arguments @ ..] => join(Path::new(folder), program, arguments),
        _ => Err("usage: keeper keep FOLDER | keeper join FOLDER PROGRAM [ARGUMENT...]".into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("keeper: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Prints one line: the host PID of the node's init, or why there is none.
fn keep(folder: &Path) -> Result<()> {
    let subtree = Subtree::of(folder)?;
    fs::create_dir(folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
    let outcome = subtree.create().and_then(|()| host_node(folder, &subtree));
    let removal = subtree.remove();
    fs::remove_dir_all(folder).map_err(|error| format!("cannot remove {}: {error}", folder.display()))?;
    outcome.and(removal)
}

fn host_node(folder: &Path, subtree: &Subtree) -> Result<()> {
    let (report, reporter) = io::pipe()?;
    // Init inherits the pipe from the test and exits when it closes, which ends every process of the node.
    let mut unshare = Command::new("unshare")
        .args(["--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child"])
        .arg(env::current_exe()?)
        .arg("found")
        .arg(folder)
        .stdout(reporter.try_clone()?)
        .stderr(reporter)
        .spawn()?;
    let mut line = String::new();
    // Failures here only mean that the test or init is gone already, and the cleaning must still happen.
    let _ = BufReader::new(report).read_line(&mut line);
    let _ = writeln!(io::stdout(), "{}", line.trim());
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    subtree.remove()?;
    unshare.wait()?;
    Ok(())
}

/// A cgroup namespace is rooted where its founder stands, so it is made after the others, from inside the subtree.
fn found(folder: &Path) -> Result<()> {
    Subtree::of(folder)?.join_root()?;
    Err(Command::new("unshare").arg("--cgroup").arg(env::current_exe()?).arg("init").arg(folder).exec().into())
}

fn join(folder: &Path, program: &str, arguments: &[&str]) -> Result<()> {
    if !unconfined::is_guest_under_systemd() {
        Subtree::of(folder)?.join_services()?;
    }
    Err(format!("cannot run {program}: {}", Command::new(program).args(arguments).exec()).into())
}
