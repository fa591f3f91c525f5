//! The commands that ask the running agent.

use std::{io, path::Path};

use anyhow::Result;
use plegwatch_answers::{
    arguments::{NoMatch, Wanted},
    bundle::Target,
    exits, explain, findings, reach,
    starts::Summary,
    terminal::{Page, print_json},
    timeline::{self, View},
};
use plegwatch_wire::{Download, Exit, Findings, Match, PodName, Request};
use serde::de::IgnoredAny;

use crate::{
    cli::{AskOptions, BundleOptions, ExplainOptions, FindingsOptions, PastOptions, TimelineOptions},
    control,
};

pub fn ask(options: &AskOptions) -> Result<()> {
    control::send(&options.control.socket, &options.path, &mut io::stdout())
}

pub fn findings(options: &FindingsOptions) -> Result<()> {
    let mut found = control::ask::<Findings>(&options.control.socket, &Request::Findings { all: options.all })?;
    if let Some(wanted) = &options.scope.namespace {
        // The node's own faults are every namespace's.
        found.answer.findings.retain(|finding| finding.namespace.as_ref().is_none_or(|own| own == wanted));
    }
    if options.output.is_json() {
        reach::warn_of_cut(&found.reach);
        return Ok(print_json(&found.answer.findings)?);
    }
    let mut page = Page::for_stdout();
    findings::list(&mut page, &found.answer, if options.all { "No findings." } else { "No open findings." });
    if options.all {
        reach::describe(&mut page, &found.reach);
    }
    Ok(page.print()?)
}

pub fn explain(options: &ExplainOptions) -> Result<()> {
    let socket = &options.control.socket;
    let pod = find(socket, options.scope.apply(options.pod.as_ref())?.as_ref())?;
    explain::show(&control::ask(socket, &Request::Explain { pod })?, options.output.is_json())
}

pub fn exits(options: &PastOptions) -> Result<()> {
    let socket = &options.control.socket;
    let pod = find(socket, options.scope.apply(options.pod.as_ref())?.as_ref())?;
    let request = Request::Exits { namespace: options.scope.namespace.clone(), pod, since: options.since };
    let ends = control::ask::<Vec<Exit>>(socket, &request)?;
    if options.output.is_json() {
        reach::warn_of_cut(&ends.reach);
        return Ok(print_json(&ends.answer)?);
    }
    let mut page = Page::for_stdout();
    exits::list(&mut page, &ends.answer);
    reach::describe(&mut page, &ends.reach);
    Ok(page.print()?)
}

pub fn starts(options: &PastOptions) -> Result<()> {
    let socket = &options.control.socket;
    let pod = find(socket, options.scope.apply(options.pod.as_ref())?.as_ref())?;
    let starts = control::ask(
        socket,
        &Request::Starts { namespace: options.scope.namespace.clone(), pod, since: options.since },
    )?;
    let summary = Summary::of(starts.answer);
    if options.output.is_json() {
        reach::warn_of_cut(&starts.reach);
        return Ok(print_json(&summary)?);
    }
    let mut page = Page::for_stdout();
    summary.show(&mut page);
    reach::describe(&mut page, &starts.reach);
    Ok(page.print()?)
}

pub fn timeline(options: &TimelineOptions) -> Result<()> {
    let (socket, wanted) = (&options.control.socket, options.scope.apply(options.pod.as_ref())?);
    let ask = |pod| control::ask(socket, &Request::Timeline { pod, since: options.since });
    let steps = match (find(socket, wanted.as_ref()), &wanted) {
        (Ok(pod), _) => ask(pod)?,
        // The history may hold a pod that nothing else remembers.
        (Err(error), Some(wanted)) if error.is::<NoMatch>() => ask(Some(wanted.as_whole_name())).or(Err(error))?,
        (Err(error), _) => return Err(error),
    };
    timeline::show(steps, &View { brief: options.brief, html: options.html.clone(), json: options.output.is_json() })
}

pub fn bundle(options: &BundleOptions) -> Result<()> {
    let socket = &options.control.socket;
    let node = control::ask::<IgnoredAny>(socket, &Request::Status)?.node;
    let pods = find(socket, options.pod.as_ref())?.into_iter().collect();
    let mut target = Target::create(options.file.as_deref(), &node)?;
    let mut download = Download::new(&mut target);
    control::send(socket, &Request::Bundle { pods, since: options.since }.path(), &mut download)?;
    let reach = download.finish()?.reach;
    target.finish(&reach, options.pod.is_none(), options.output.is_json())
}

/// `None` is the node.
fn find(socket: &Path, wanted: Option<&Wanted>) -> Result<Option<PodName>> {
    let Some(wanted) = wanted else { return Ok(None) };
    let request = Request::Pods { namespace: wanted.namespace.clone(), like: wanted.like.clone() };
    Ok(wanted.find_in(&control::ask::<Vec<Match>>(socket, &request)?)?)
}
