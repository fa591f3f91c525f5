//! plegwatch finds the containers that Kubernetes is wrong about, and the layer that went wrong first.

mod bpf;
mod cli;
mod clock;
mod commands;
mod control;
mod logging;
mod run;
mod serve;
mod sources;
mod terminal;

use std::{io, process::ExitCode};

use clap::Parser as _;

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(options) => run::run(&options),
        Command::Findings(options) => commands::findings::run(&options),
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
