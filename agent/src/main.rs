//! plegwatch finds the containers that Kubernetes is wrong about, and the layer that went wrong first.

mod apiserver;
mod archive;
mod bpf;
mod cli;
mod clock;
mod commands;
mod conditions;
mod control;
mod disk;
mod events;
mod evidence;
mod logging;
mod memory;
mod privileges;
mod run;
mod serve;
mod sources;
mod state;
mod worker;
mod workloads;

use std::{
    io::{self, Write as _},
    process::ExitCode,
};

use plegwatch_answers::terminal;

use crate::{
    cli::{Cli, Command},
    commands::questions,
};

fn main() -> ExitCode {
    let success = |()| ExitCode::SUCCESS;
    let outcome = match Cli::read().command {
        Command::Run(options) => run::run(*options),
        Command::Findings(options) => questions::findings(&options).map(success),
        Command::Explain(options) => questions::explain(&options).map(success),
        Command::Exits(options) => questions::exits(&options).map(success),
        Command::Starts(options) => questions::starts(&options).map(success),
        Command::Timeline(options) => questions::timeline(&options).map(success),
        Command::Bundle(options) => questions::bundle(&options).map(success),
        Command::Ask(options) => questions::ask(&options).map(success),
        Command::Replay(options) => commands::replay::run(&options).map(success),
        Command::Doctor(options) => commands::doctor::run(&options),
        Command::ClearConditions(options) => conditions::clear_all(&options.into()),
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
    clap_complete::generate(shell, &mut Cli::definition(), "plegwatch", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
