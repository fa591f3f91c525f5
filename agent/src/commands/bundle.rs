//! `plegwatch bundle`

use std::{
    fs::OpenOptions,
    io::{self, Write as _},
    os::unix::fs::OpenOptionsExt as _,
    path::Path,
    process::ExitCode,
};

use anyhow::{Context as _, Result};
use plegwatch_recording::Replay;
use serde_json::json;

use crate::{
    cli::BundleOptions,
    control,
    terminal::{Page, Style, print_json},
};

pub fn run(options: &BundleOptions) -> Result<ExitCode> {
    let bundle = control::bundle(&options.control.socket)?;
    if options.file.as_deref() == Some(Path::new("-")) {
        io::stdout().write_all(&bundle)?;
        return Ok(ExitCode::SUCCESS);
    }
    let replay = Replay::without_timelines(&bundle[..]).context("the agent's bundle does not replay")?;
    let (from, to) = replay.period();
    let path = options.file.clone().unwrap_or_else(|| {
        let keep = |text: &str| text.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect::<String>();
        format!("plegwatch-{}-{:.17}.pwr", keep(&replay.node.name), keep(&to.to_string())).into()
    });
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
    file.and_then(|mut file| file.write_all(&bundle))
        .with_context(|| format!("cannot write {} (name another file, or - for standard output)", path.display()))?;

    let (observations, findings) = (replay.observations, replay.findings().len());
    if options.output.json {
        let (from, to, path) = (from.to_string(), to.to_string(), path.to_string_lossy());
        print_json(
            &json!({ "path": path, "bytes": bundle.len(), "from": from, "to": to, "observations": observations, "findings": findings }),
        )?;
    } else {
        let mut page = Page::for_stdout();
        page.put(Style::Strong, path.display())
            .put(Style::Plain, format!(": {observations} observations and {findings} findings, from {from} to {to}"));
        page.end_line().put(Style::Faint, "Read it anywhere with `plegwatch replay`.").end_line().print()?;
    }
    Ok(ExitCode::SUCCESS)
}
