//! The project's own commands: `cargo xtask --help`.

mod apt;
mod bench;
mod bench_fleet;
mod bench_plugin;
mod check_install;
mod command;
mod demo;
mod deploy;
mod dist;
mod ebpf;
mod failures;
mod folders;
mod fuzz;
mod generate;
mod go;
mod grafana;
mod image;
mod link_order;
mod linker_script;
mod manual;
mod pinned_rust;
mod plugin;
mod rules;
mod soak;
mod suites;
mod supplied;
mod test;
mod trial;
mod trust;
mod vm;

use std::process::ExitCode;

use clap::Parser;

/// The project's own commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure what the agent costs, side by side with the kubelet and bpftrace (needs root and a quiet machine)
    Bench(bench::Options),
    /// Time each rule, and each panel of Fleet and Workloads, on a real Prometheus that holds a generated fleet
    BenchFleet(bench_fleet::Options),
    /// Time `kubectl plegwatch findings -A` over stand-in agents, beside the same requests made bare
    BenchPlugin(bench_plugin::Options),
    /// Install the last commit with `cargo install` and no other tools, and run the demo with it (needs root)
    CheckInstall,
    /// Explain three faults of a current kubelet, and catch three bugs of 1.31, on real nodes (needs root)
    Demo(demo::Options),
    /// Build a release into target/dist: the image for both CPUs, the chart and the plugin, with checksums
    Dist(dist::Options),
    /// Rebuild the checked-in eBPF object with pinned tools
    Ebpf(ebpf::Options),
    /// Fuzz the readers of Go binaries, cgroup paths and recordings with cargo-fuzz
    Fuzz(fuzz::Options),
    /// Write the checked-in files that code generates, such as the dashboards and the rules
    Generate(generate::Options),
    /// Write the container image as an OCI archive, and print its path
    Image(image::Options),
    /// Find the functions that a running agent calls, which a release links side by side (needs root)
    LinkOrder,
    /// Pack `kubectl plegwatch` for a release, with its krew manifest
    Plugin(plugin::Options),
    /// Watch a node for an hour of churn and restarts: no finding, and flat memory (needs root)
    Soak(soak::Options),
    /// Run the linters, the unit tests and the scenarios on real nodes (needs root)
    Test(test::Options),
    /// Run pods that are drawn from a seed on a real node, and check every answer about them (needs root)
    Trial(trial::Options),
    /// Simulate a million container lives that must open no finding, and ten thousand faults that must
    Trust(trust::Options),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        Task::BenchFleet(options) => bench_fleet::run(&options),
        Task::BenchPlugin(options) => bench_plugin::run(&options),
        Task::CheckInstall => check_install::run(),
        Task::Demo(options) => demo::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::Ebpf(options) => ebpf::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Generate(options) => generate::run(&options),
        Task::Image(options) => image::run(&options),
        Task::LinkOrder => link_order::run(),
        Task::Plugin(options) => plugin::run(&options),
        Task::Soak(options) => soak::run(&options),
        Task::Test(options) => test::run(&options),
        Task::Trial(options) => trial::run(&options),
        Task::Trust(options) => trust::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
