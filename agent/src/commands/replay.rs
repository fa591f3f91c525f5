//! `plegwatch replay`

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context as _, Result};
use plegwatch_recording::{Error, MAX_RECORDING_BYTES, Replay};

use super::{explain, findings, timeline};
use crate::{
    cli::ReplayOptions,
    control::Explanation,
    terminal::{Page, Style, print_json},
};

pub fn run(options: &ReplayOptions) -> Result<ExitCode> {
    let replay = read(options).with_context(|| format!("cannot replay {}", options.file.display()))?;
    if replay.cut_short {
        eprintln!("plegwatch: the recording was cut short; its last, incomplete line is left out");
    }
    if let Some(pod) = &options.timeline {
        return timeline::show(&replay, pod, options.brief, options.html.as_deref(), options.output.json);
    }
    if let Some(pod) = &options.explain {
        let explanation = Explanation::of(&replay.engine, &replay.node, pod.as_ref(), replay.engine.now());
        return explain::show(&explanation.map_err(anyhow::Error::msg)?, options.output.json);
    }
    let found = replay.findings();
    if options.output.json {
        print_json(&found)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut page = Page::for_stdout();
    let (from, to) = replay.period();
    explain::node_heading(&mut page, &replay.node);
    page.put(Style::Faint, format!("{} observations from {from} to {to}", replay.observations)).end_line().end_line();
    findings::list(&mut page, &found, "No findings.", &replay.engine.blind());
    page.put(Style::Faint, "For one pod, add --timeline NAMESPACE/POD or --explain NAMESPACE/POD.")
        .end_line()
        .print()?;
    Ok(ExitCode::SUCCESS)
}

fn read(options: &ReplayOptions) -> Result<Replay, Error> {
    let recording: Box<dyn BufRead> = if options.file == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        let file = File::open(&options.file)?;
        if file.metadata()?.len() > MAX_RECORDING_BYTES {
            return Err(Error::Oversized);
        }
        Box::new(BufReader::new(file))
    };
    if options.timeline.is_some() { Replay::of(recording) } else { Replay::without_timelines(recording) }
}
