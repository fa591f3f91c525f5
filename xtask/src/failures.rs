//! A failed scenario prints its node's logs, which bury the error. So the errors are said once more at the very end.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::command;

const LINES_OF_AN_ERROR: usize = 8;

/// Runs a test suite with its output on the terminal.
pub fn run_suite(suite: &mut Command) -> Result<()> {
    let mut child = suite.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("cannot start cargo")?;
    let mut printed = String::new();
    for line in BufReader::new(child.stdout.take().context("cargo has no output")?).split(b'\n') {
        let line = format!("{}\n", String::from_utf8_lossy(&line?));
        print!("{line}");
        printed += &line;
    }
    let status = child.wait()?;
    ensure!(status.success(), "`{}` failed ({status}){}", command::show(suite), errors_in(&printed));
    Ok(())
}

/// Each failed test's name, with the beginning of its error.
fn errors_in(printed: &str) -> String {
    let mut errors = String::new();
    let mut lines = printed.lines();
    while let Some(line) = lines.next() {
        if let Some(test) = line.strip_prefix("---- ").and_then(|line| line.strip_suffix(" stdout ----")) {
            errors += &format!("\n{test}");
        } else if line.starts_with("Error: ") || (line.starts_with("thread '") && line.contains(" panicked at ")) {
            let rest = lines.by_ref().take_while(|line| !line.is_empty() && *line != "stack backtrace:");
            errors.extend([line].into_iter().chain(rest).take(LINES_OF_AN_ERROR).map(|line| format!("\n    {line}")));
        }
    }
    errors
}

#[test]
fn errors_and_panics_are_found_among_the_logs() {
    let printed = "test one ... FAILED\n---- one stdout ----\n---- the end of the log of kubelet ----\nnoise\n\
                   Error: expected #1, and got\n  #2\n\nStack backtrace:\n   0: main\n\n---- two stdout ----\n\n\
                   thread 'two' (7) panicked at two.rs:1:1:\nnot so\nstack backtrace:\n   0: main\n";
    assert_eq!(
        errors_in(printed),
        "\none\n    Error: expected #1, and got\n      #2\ntwo\n    thread 'two' (7) panicked at two.rs:1:1:\n    not so"
    );
}
