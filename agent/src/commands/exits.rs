//! `plegwatch exits`

use std::process::ExitCode;

use anyhow::Result;
use plegwatch_engine::explain::{EXITS_KEPT, EXITS_KEPT_OF_ONE_CONTAINER, ExitView};

use super::span;
use crate::{
    cli::ExitsOptions,
    control::{self, Request},
    terminal::{Page, Style, print_json},
};

pub fn run(options: &ExitsOptions) -> Result<ExitCode> {
    let request = Request::Exits { pod: options.pod.clone(), since: options.since };
    let exits: Vec<ExitView> = control::ask(&options.control.socket, &request)?;
    if options.output.json {
        print_json(&exits)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut page = Page::for_stdout();
    let titles = ["AGO", "POD", "CONTAINER", "REASON", "CODE", "IT"].map(|title| (Style::Faint, title.to_owned()));
    if exits.is_empty() {
        page.put(Style::Plain, "No such end is known.").end_line()
    } else {
        page.table("", &[titles.to_vec()].into_iter().chain(exits.iter().map(row)).collect::<Vec<_>>())
    };
    let limits = format!(
        "The agent keeps the ends that it saw since it started: {EXITS_KEPT_OF_ONE_CONTAINER} of each container, and \
         {EXITS_KEPT} in all."
    );
    page.paragraph("", Style::Faint, &limits).print()?;
    Ok(ExitCode::SUCCESS)
}

fn row(ExitView { namespace, pod, pod_uid, death }: &ExitView) -> Vec<(Style, String)> {
    let name = namespace.as_ref().zip(pod.as_ref()).map(|(namespace, pod)| format!("{namespace}/{pod}"));
    vec![
        (Style::Faint, span(death.age_seconds)),
        (Style::Strong, name.unwrap_or_else(|| pod_uid.to_string())),
        (Style::Plain, death.container.clone()),
        (if death.reason.is_ordinary() { Style::Good } else { Style::Bad }, death.reason.to_string()),
        (Style::Plain, death.exit_code.to_string()),
        (Style::Plain, death.description.clone()),
    ]
}
