//! `kubectl plegwatch` asks the agents of a cluster what is wrong, with nothing but a kubeconfig.

mod ask;
mod cli;
mod client;
mod cluster;
mod commands;
mod connection;
mod gap;
mod kubeconfig;
mod locate;
mod outcome;
mod selection;
mod session;
mod target;
mod words;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::Parser as _;
use plegwatch_answers::terminal::plain;

use crate::{
    cli::{Cli, Command},
    outcome::{Outcome, Stop},
};

/// What a shell reports for a program that SIGPIPE ends. Not 0, since `findings | head` may have had findings.
const BROKEN_PIPE: u8 = 141;

fn main() -> ExitCode {
    let error = match run(&Cli::parse()) {
        Ok(outcome) => return outcome.code().into(),
        Err(error) => error,
    };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return BROKEN_PIPE.into();
    }
    eprintln!("error: {}", plain(&format!("{error:#}")));
    error.downcast_ref().map_or(1, Stop::code).into()
}

fn run(Cli { command, options }: &Cli) -> Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Explain(subject) => commands::explain::run(options, subject).await,
            Command::Findings { subject, all } => commands::findings::run(options, subject, *all).await,
            Command::Exits { subject, since, tail } => commands::exits::run(options, subject, *since, *tail).await,
            Command::Starts { subject, since } => commands::starts::run(options, subject, *since).await,
            Command::Timeline { subject, since, view } => {
                commands::history::timeline(options, subject, *since, view).await
            }
            Command::Bundle { subject, since, file } => {
                commands::history::bundle(options, subject, *since, file.as_deref()).await
            }
            Command::Status(nodes) => commands::status::run(options, nodes).await,
            Command::Replay(replay) => commands::replay::run(options, replay),
            Command::Completion { shell } => commands::completion::script(*shell),
            Command::Complete { words } => commands::completion::candidates(words).await,
        }
    });
    // Or it would wait for a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}
