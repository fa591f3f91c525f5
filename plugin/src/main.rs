//! `kubectl plegwatch` asks the agents of a cluster what is wrong, with nothing but a kubeconfig.

mod ask;
mod cli;
mod client;
mod cluster;
mod commands;
mod connection;
mod failed;
mod gap;
mod kubeconfig;
mod locate;
mod outcome;
mod report;
mod selection;
mod session;
mod target;
mod words;

use std::{env, io, process::ExitCode};

use anyhow::Result;
use clap::Parser as _;
use plegwatch_answers::terminal::{plain, print_json};

use crate::{
    cli::{Cli, Command},
    commands::{exits, explain, starts},
    failed::Failed,
    outcome::Outcome,
    report::Report as _,
};

/// What a shell reports for a program that SIGPIPE ends. Not 0, since `findings | head` may have had findings.
const BROKEN_PIPE: u8 = 141;

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && failed::asks_for_json(env::args_os()) {
            _ = print_json(&Failed::from(&error));
        }
        error.exit()
    });
    let error = match run(&cli) {
        Ok(outcome) => return outcome.code().into(),
        Err(error) => error,
    };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return BROKEN_PIPE.into();
    }
    let failed = Failed::from(&error);
    if cli.options.wants_json() {
        _ = print_json(&failed);
    }
    eprintln!("error: {}", plain(&failed.error.message));
    failed.error.exit_code.into()
}

fn run(Cli { command, options }: &Cli) -> Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Explain(subject) => explain::run(options, subject).await?.print(options),
            Command::Findings { subject, all } => commands::findings::run(options, subject, *all).await,
            Command::Exits { subject, when, summary: true, .. } => {
                exits::summary(options, subject, when).await?.print(options)
            }
            Command::Exits { subject, when, tail, .. } => {
                exits::list(options, subject, when, *tail).await?.print(options)
            }
            Command::Starts { subject, when } => starts::run(options, subject, when).await?.print(options),
            Command::Timeline { subject, since, view } => {
                commands::history::timeline(options, subject, *since, view).await
            }
            Command::Bundle { subject, since, file } => {
                commands::history::bundle(options, subject, *since, file.as_deref()).await
            }
            Command::Status(nodes) => commands::status::run(options, nodes).await,
            Command::Replay(replay) => commands::replay::run(options, replay),
            Command::Schema => commands::schema::run(),
            Command::Completion { shell } => commands::completion::script(*shell),
            Command::Complete { words } => commands::completion::candidates(words).await,
        }
    });
    // Or it would wait for a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}
