//! `plegwatch timeline`. It replays a bundle, so a live timeline and a replayed one cannot differ.

use std::{fs, path::Path, process::ExitCode};

use anyhow::{Context as _, Result, bail};
use plegwatch_engine::{Layer, PodName, timeline::Step};
use plegwatch_recording::Replay;

use super::{span, swimlanes};
use crate::{
    cli::TimelineOptions,
    control,
    terminal::{Page, Style, print_json},
};

const PODS_SUGGESTED: usize = 8;

const LEGEND: &str = "LAYER is who says so; cache is the kubelet. KERNEL is how long after the kernel that layer learned of a \
                      start or an exit, and HOP how long after the layer before it. --brief leaves out the routine rows.";

pub fn run(options: &TimelineOptions) -> Result<ExitCode> {
    let replay =
        Replay::of(&control::bundle(&options.control.socket)?[..]).context("the agent's history does not replay")?;
    show(&replay, &options.pod, options.brief, options.html.as_deref(), options.output.json)
}

pub fn show(replay: &Replay, pod: &PodName, brief: bool, html: Option<&Path>, json: bool) -> Result<ExitCode> {
    let (from, _) = replay.period();
    let known = replay.timelines.pods();
    if !known.contains(pod) {
        let mut names: Vec<_> = known.into_iter().collect();
        names.sort_by_key(|other| !other.name.contains(&pod.name));
        let names: Vec<_> = names.iter().take(PODS_SUGGESTED).map(ToString::to_string).collect();
        bail!(
            "pod {pod} has not been on this node since {from}. Among those that have: {}",
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        );
    }
    let mut steps = replay.timelines.of(pod);
    steps.retain(|step| !(brief && step.routine));
    match html {
        Some(path) if path == Path::new("-") => {
            std::io::Write::write_all(&mut std::io::stdout(), swimlanes::page(replay, pod, &steps).as_bytes())?
        }
        Some(path) => {
            fs::write(path, swimlanes::page(replay, pod, &steps))
                .with_context(|| format!("cannot write {}", path.display()))?;
            eprintln!("wrote {}", path.display());
        }
        None if !json => {
            let mut page = Page::for_stdout();
            page.put(Style::Strong, format!("Pod {pod}"))
                .put(Style::Faint, format!("  history since {from}"))
                .end_line()
                .end_line();
            let titles = ["TIME (UTC)", "LAYER", "CONTAINER", "KERNEL", "HOP", "EVENT"]
                .map(|title| (Style::Faint, title.to_owned()));
            let rows: Vec<_> = [titles.to_vec()].into_iter().chain(steps.iter().map(row)).collect();
            if steps.is_empty() {
                page.paragraph("  ", Style::Plain, "Nothing has happened to it since then.")
            } else {
                page.table("  ", &rows).end_line().paragraph("  ", Style::Faint, LEGEND)
            }
            .print()?;
        }
        None => {}
    }
    if json {
        print_json(&steps)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn time_of_day(step: &Step) -> &str {
    step.time.split_once('T').map_or(&step.time, |(_, time)| time.trim_end_matches('Z'))
}

/// Its name, and enough of its ID to tell one run from the next.
pub(super) fn container(step: &Step) -> String {
    let id = step.container_id.map(|id| format!("{:.6}", id.to_string()));
    step.container.iter().chain(&id).map(String::as_str).collect::<Vec<_>>().join(" ")
}

fn row(step: &Step) -> Vec<(Style, String)> {
    let delay =
        |seconds: Option<f64>| (Style::Warning, seconds.map_or(String::new(), |seconds| format!("+{}", span(seconds))));
    let style = match (step.trouble, step.layer, step.transition) {
        (true, ..) => Style::Bad,
        (false, Layer::Kernel, Some(_)) => Style::Strong,
        _ => Style::Plain,
    };
    vec![
        (Style::Faint, time_of_day(step).to_owned()),
        (Style::Plain, step.layer.to_string()),
        (Style::Plain, container(step)),
        delay(step.after_kernel_seconds),
        delay(step.after_previous_layer_seconds),
        (style, step.event.clone()),
    ]
}
