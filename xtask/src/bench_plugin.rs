//! Times `kubectl plegwatch findings -A` and `exits -A --summary` over stand-in agents on loopback, beside the same requests made bare.

mod bare;
mod fleet;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use plegwatch_standin::Server;

use crate::bench::{Report, median, memory};
use crate::{folders, plugin};
use fleet::{Fleet, Question};

/// The plugin's default.
const PARALLEL: usize = 64;
const RUNS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// The size of the cluster
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u16).range(100..))]
    nodes: u16,
    /// A binary to measure, in place of building the release
    #[arg(long)]
    plugin: Option<PathBuf>,
}

struct Measured {
    seconds: f64,
    bare_seconds: f64,
    peak_mib: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let plugin = options.plugin.clone().map_or_else(plugin::release, Ok)?;
    let mut report = Report::default();
    for question in [Question::Findings, Question::Summary] {
        let usual = Fleet { nodes: options.nodes.into(), has_hanging: true, question, items_each: 2 };
        let title = question.arguments().join(" ");
        println!(
            "{title:<44} {:>8} {:>8} {:>6} {:>8}  (medians of three runs)",
            "plugin s", "bare s", "ratio", "peak MiB"
        );
        let hanging = measure(&plugin, usual)?;
        // The deadline hides the plugin's own cost, so this is the harder comparison.
        let answering = measure(&plugin, Fleet { has_hanging: false, ..usual })?;
        let flooded = measure(&plugin, Fleet { has_hanging: false, items_each: 40, ..usual })?;
        measure(&plugin, Fleet { has_hanging: false, nodes: usual.nodes / 10, ..usual })?;
        report.at_most(
            "time",
            hanging.seconds / hanging.bare_seconds,
            1.25,
            "x",
            "Of the bare requests', with 1 % hanging.",
        );
        report.at_most(
            "memory",
            flooded.peak_mib / answering.peak_mib,
            1.5,
            "x",
            "With 20 times as much on each node.",
        );
    }
    ensure!(report.missed == 0, "{} targets were missed", report.missed);
    Ok(())
}

fn measure(plugin: &Path, fleet: Fleet) -> Result<Measured> {
    let server = fleet.cluster().serve()?;
    let (mut seconds, mut bare_seconds, mut peak_mib) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let (took, peak) = run_plugin(plugin, &server, fleet)?;
        let (requests, began) = (server.take_log(), Instant::now());
        let silent = bare::repeat(server.address, &requests, PARALLEL)?;
        bare_seconds.push(began.elapsed().as_secs_f64());
        ensure!(silent == fleet.hanging().count(), "{silent} bare requests got no answer");
        ensure!(server.take_log().len() == requests.len(), "the bare requests are not the plugin's");
        seconds.push(took.as_secs_f64());
        peak_mib.push(peak);
    }
    let [seconds, bare_seconds, peak_mib] = [seconds, bare_seconds, peak_mib].map(|runs| median(&runs));
    let name = format!("{} nodes, {} hang, {} items each", fleet.nodes, fleet.hanging().count(), fleet.items_each);
    println!("{name:<44} {seconds:>8.2} {bare_seconds:>8.2} {:>6.2} {peak_mib:>8.1}", seconds / bare_seconds);
    Ok(Measured { seconds, bare_seconds, peak_mib })
}

/// Its time, and its peak of resident memory in MiB.
fn run_plugin(plugin: &Path, server: &Server, fleet: Fleet) -> Result<(Duration, f64)> {
    let folder = folders::target().join("bench-plugin");
    let (kubeconfig, answer) = (folder.join("kubeconfig"), folder.join("answer"));
    fs::create_dir_all(&folder)?;
    fs::write(&kubeconfig, server.kubeconfig("default"))?;
    let mut command = Command::new(plugin);
    command.env_clear().env("KUBECONFIG", kubeconfig).args(fleet.question.arguments()).stdout(File::create(&answer)?);

    let (began, mut peak) = (Instant::now(), 0.0);
    let mut child = command.spawn().with_context(|| format!("cannot start {}", plugin.display()))?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // The kernel keeps the peak, but not past the exit.
        peak = memory(child.id(), "VmHWM").unwrap_or(peak);
        thread::sleep(Duration::from_millis(2));
    };
    let took = began.elapsed();
    ensure!(status.code() == Some(fleet.exit_code()), "the plugin ended with {status}");
    fleet.check(&fs::read_to_string(&answer)?).with_context(|| format!("{} is wrong", answer.display()))?;
    Ok((took, peak))
}
