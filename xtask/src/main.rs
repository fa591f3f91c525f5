//! The project's own commands: `cargo xtask --help`.

mod command;
mod ebpf;
mod folders;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// The project's own commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild the checked-in eBPF object with pinned tools
    Ebpf(ebpf::Options),
    /// Run the linters, the unit tests and the scenarios on real nodes (needs root)
    Test(test::Options),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Ebpf(options) => ebpf::run(&options),
        Task::Test(options) => test::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
