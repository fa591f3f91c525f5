//! A pod's or a node's events on one clock, as text, JSON or a page.

use std::{
    fs,
    io::{self, Write as _},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result};
use plegwatch_engine::Layer;
use plegwatch_wire::{Answer, Step, Timeline};

use crate::{
    reach,
    steps::{container, time_of_day},
    swimlanes,
    terminal::{Page, Style, print_json, span},
};

const LEGEND: &str = "LAYER is who says so; cache is the kubelet. KERNEL is how long after the kernel that layer learned of a \
                      start or an exit, and HOP how long after the layer before it. --brief leaves out the routine rows.";

#[derive(Clone, Debug, Default)]
pub struct View {
    /// Leaves out the routine steps.
    pub brief: bool,
    /// `-` is standard output.
    pub html: Option<PathBuf>,
    pub json: bool,
}

pub fn show(mut timeline: Answer<Timeline>, view: &View) -> Result<()> {
    timeline.answer.steps.retain(|step| !(view.brief && step.routine));
    match &view.html {
        Some(path) if path == Path::new("-") => io::stdout().write_all(swimlanes::page(&timeline).as_bytes())?,
        Some(path) => {
            fs::write(path, swimlanes::page(&timeline)).with_context(|| {
                format!("cannot write {} (name another file, or - for standard output)", path.display())
            })?;
            eprintln!("wrote {}", path.display());
        }
        None if !view.json => {
            let mut page = Page::for_stdout();
            describe(&mut page, &timeline);
            page.print()?;
        }
        None => {}
    }
    if view.json {
        reach::warn_of_cut(&timeline.reach);
        print_json(&timeline.answer.steps)?;
    }
    Ok(())
}

pub fn describe(page: &mut Page, Answer { answer: timeline, reach, node, .. }: &Answer<Timeline>) {
    page.put(Style::Strong, timeline.pod.as_ref().map_or_else(|| format!("Node {node}"), |pod| format!("Pod {pod}")));
    if let Some(since) = &reach.since {
        page.put(Style::Faint, format!("  history since {since}"));
    }
    reach::describe_cut(page.end_line(), reach);
    page.end_line();
    if timeline.steps.is_empty() {
        page.paragraph("  ", Style::Plain, "Nothing has happened to it since then.");
        return;
    }
    let titles = ["TIME (UTC)", "LAYER", "CONTAINER", "KERNEL", "HOP", "EVENT"];
    let mut rows = vec![titles.map(|title| (Style::Faint, title.to_owned())).to_vec()];
    let mut today = reach.since.as_deref().map(day);
    for step in &timeline.steps {
        if today.replace(day(&step.time)) != Some(day(&step.time)) {
            rows.push(vec![(Style::Strong, day(&step.time).to_owned())]);
        }
        rows.push(row(timeline, step));
    }
    page.table("  ", &rows).end_line().paragraph("  ", Style::Faint, LEGEND);
}

fn day(time: &str) -> &str {
    time.split_once('T').map_or(time, |(day, _)| day)
}

fn row(timeline: &Timeline, step: &Step) -> Vec<(Style, String)> {
    let delay =
        |seconds: Option<f64>| (Style::Warning, seconds.map_or(String::new(), |seconds| format!("+{}", span(seconds))));
    let is_news = step.layer == Layer::Kernel.as_str() && step.transition.is_some();
    let style = match (step.trouble, is_news) {
        (true, _) => Style::Bad,
        (false, true) => Style::Strong,
        (false, false) => Style::Plain,
    };
    vec![
        (Style::Faint, time_of_day(step).to_owned()),
        (Style::Plain, step.layer.clone()),
        (Style::Plain, container(timeline, step)),
        delay(step.after_kernel_seconds),
        delay(step.after_previous_layer_seconds),
        (style, step.event.clone()),
    ]
}
