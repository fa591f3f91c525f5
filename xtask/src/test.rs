//! Every check, the quickest first.

use std::env;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::failures::run_suite;
use crate::suites::{cargo, step, suite_command, workspace};
use crate::{apt, command, ebpf, generate, go, grafana, image, rules, supplied, vm};

/// It fills a node by itself, and compares answers with the API's of the same moment, so it gets the machine alone.
const TRIAL: &str = "trial::every_answer";

#[derive(clap::Args)]
pub struct Options {
    /// Also run the matrix of kubelet and runtime versions and the tests of harm, and read programs from each Go release
    #[arg(long)]
    full: bool,
    /// Run nothing but the test under other kernels, in QEMU. A filter then picks machines, such as `5.10` or `systemd`
    #[arg(long, conflicts_with = "full")]
    vm: bool,
    /// On those machines, run nothing but the scenarios whose names contain this, each on a boot of its own
    #[arg(long, requires = "vm", value_name = "NAME")]
    scenario: Vec<String>,
    /// Run nothing but scenarios on the binaries in PLEGWATCH_TEST_CRIO and PLEGWATCH_TEST_KUBELET. A filter then picks
    /// passes, such as `crun` or `containerd`
    #[arg(long, conflicts_with_all = ["full", "vm"])]
    supplied: bool,
    /// Run only the scenarios whose names contain this, and no other check
    filter: Option<String>,
}

pub fn run(options: &Options) -> Result<()> {
    if options.vm {
        return vm::run(options.filter.as_deref(), &options.scenario);
    }
    if options.supplied {
        return supplied::run(options.filter.as_deref(), || {
            step("preflight", testbed::preflight::check).and_then(|()| build())
        });
    }
    let started = Instant::now();
    step("preflight", testbed::preflight::check)?;
    if options.filter.is_none() {
        check_sources()?;
        step("unit tests", || command::run(&mut workspace("test")))?;
        step("the chart", || command::run(&mut suite_command("chart")))?;
        step("the page in Chromium", check_page)?;
    }
    build()?;
    step("image", image::for_scenarios)?;

    let suites: &[&str] = if options.full { &["scenarios", "matrix", "harm"] } else { &["scenarios"] };
    if let Some(filter) = &options.filter {
        require_match(suites, filter)?;
    }
    for suite in suites {
        let skipped = options.filter.is_none().then_some(["--skip", TRIAL]).into_iter().flatten();
        step(suite, || run_suite(suite_command(suite).args(&options.filter).args(skipped)))?;
    }
    if options.filter.is_none() {
        step("the trial", || run_suite(suite_command("scenarios").arg(TRIAL)))?;
    }
    if options.full && options.filter.is_none() {
        step("Go toolchains", check_go_toolchains)?;
    }
    eprintln!("all passed in {:.1} s", started.elapsed().as_secs_f64());
    Ok(())
}

/// With the test targets, the agent is linked against the dependencies that the tests use.
fn build() -> Result<()> {
    step("build", || command::run(workspace("build").arg("--all-targets")))
}

fn check_page() -> Result<()> {
    if env::var_os("CHROMIUM").is_none() {
        apt::install_missing(&[("chromium", "/usr/bin/chromium")])?;
    }
    command::run(&mut suite_command("page"))
}

fn check_go_toolchains() -> Result<()> {
    // Go links externally through a C compiler, and the test does so for both CPUs.
    image::cross_compiler(testbed::Cpu::Arm64)?;
    command::run(&mut suite_command("toolchains"))
}

fn check_sources() -> Result<()> {
    step("rustfmt", || command::run(cargo().args(["fmt", "--all", "--check"])).context("run `cargo fmt --all`"))?;
    step("generated files", generate::check)?;
    step("Prometheus rules", rules::check)?;
    step("Grafana models", grafana::check)?;
    step("gofmt and go vet", go::lint)?;
    step("clippy", || {
        // `--all-targets` leaves out the suites, because they have `test = false`.
        ["--all-targets", "--test=*"].into_iter().try_for_each(|targets| {
            command::run(workspace("clippy").args([
                targets,
                "--features=plegwatch-fuzz/targets",
                "--",
                "-D",
                "warnings",
            ]))
        })
    })?;
    let tools = step("eBPF tools", ebpf::Tools::install)?;
    step("eBPF clippy", || ebpf::clippy(&tools))?;
    step("eBPF object", || ebpf::check(&tools))
}

/// The test harness calls it a success when a filter matches nothing.
fn require_match(suites: &[&str], filter: &str) -> Result<()> {
    let mut listing = String::new();
    for suite in suites {
        listing += &command::output(suite_command(suite).args(["--list", "--format=terse"]))?;
        listing.push('\n');
    }
    let names: Vec<_> = listing.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    ensure!(
        names.iter().any(|name| name.contains(filter)),
        "no scenario's name contains `{filter}`. There are:\n  {}",
        names.join("\n  ")
    );
    Ok(())
}
