//! plegwatch finds the containers that Kubernetes is wrong about, and the layer that went wrong first.

mod apiserver;
mod bpf;
mod cli;
mod clock;
mod commands;
mod control;
mod events;
mod evidence;
mod logging;
mod pace;
mod privileges;
mod run;
mod serve;
mod sources;
mod state;
mod worker;

use std::{
    io::{self, Write as _},
    process::ExitCode,
};

use clap::{CommandFactory as _, Parser as _};
use plegwatch_answers::terminal;

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(options) => run::run(*options),
        Command::Findings(options) => commands::findings::run(&options),
        Command::Explain(options) => commands::explain::run(&options),
        Command::Exits(options) => commands::exits::run(&options),
        Command::Timeline(options) => commands::timeline::run(&options),
        Command::Bundle(options) => commands::bundle::run(&options),
        Command::Replay(options) => commands::replay::run(&options),
        Command::Doctor(options) => commands::doctor::run(&options),
        Command::Completions { shell } => completions(shell),
    };
    match outcome {
        Ok(code) => code,
        // As in `plegwatch findings | head`.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("plegwatch: {}", terminal::plain(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // Into memory first, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "plegwatch", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
