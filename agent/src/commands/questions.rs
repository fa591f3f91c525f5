//! The commands that ask the running agent.

use std::{io, path::Path};

use anyhow::Result;
use plegwatch_answers::{
    arguments::{NoMatch, Wanted},
    bundle::Target,
    exits, explain, findings, period, reach,
    starts::StartSummary,
    terminal::{Page, print_json},
    timeline::{self, View},
    workloads,
};
use plegwatch_wire::{Download, Exit, ExitTally, Filter, Findings, Match, PodName, Reach, Request, StartTally};
use serde::{Serialize, de::IgnoredAny};

use crate::{
    cli::{AskOptions, BundleOptions, ExitsOptions, ExplainOptions, FindingsOptions, PastOptions, TimelineOptions},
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

pub fn exits(ExitsOptions { summary, past: options }: &ExitsOptions) -> Result<()> {
    let (socket, filter) = (&options.control.socket, filter(options)?);
    if *summary {
        let (scope, request) = (period::phrase(filter.period), Request::ExitTally(filter));
        let tally = control::ask::<ExitTally>(socket, &request)?;
        return show(options, &tally.answer, &tally.reach, |page, tally| {
            exits::summary(page, tally, &scope);
            workloads::unassigned(page, "ends", tally.unassigned, false);
        });
    }
    let Filter { namespace, pod, period, .. } = filter;
    let pod = namespace.clone().zip(pod).map(|(namespace, name)| PodName { namespace, name });
    let mut ends =
        control::ask::<Vec<Exit>>(socket, &Request::Exits { namespace, pod, since: period::ample_duration(period) })?;
    ends.answer.retain(|exit| period::by_the_clock(period, &exit.death.at));
    show(options, &ends.answer, &ends.reach, |page, ends| exits::list(page, ends))
}

pub fn starts(options: &PastOptions) -> Result<()> {
    let filter = filter(options)?;
    let scope = period::phrase(filter.period);
    let tally = control::ask::<StartTally>(&options.control.socket, &Request::StartTally(filter))?;
    show(options, &StartSummary::from(tally.answer), &tally.reach, |page, summary| {
        summary.show(page, &scope);
        workloads::unassigned(page, "starts", summary.unassigned, false);
    })
}

fn filter(options: &PastOptions) -> Result<Filter> {
    let period = options.period()?;
    let pod = find(&options.control.socket, options.scope.apply(options.pod.as_ref())?.as_ref())?;
    let (namespace, pod) = pod.map(|pod| (pod.namespace, pod.name)).unzip();
    Ok(Filter { namespace: namespace.or(options.scope.namespace.clone()), pod, workload: None, period })
}

fn show<T: Serialize>(
    options: &PastOptions,
    answer: &T,
    reach: &Reach,
    describe: impl FnOnce(&mut Page, &T),
) -> Result<()> {
    if options.output.is_json() {
        reach::warn_of_cut(reach);
        return Ok(print_json(answer)?);
    }
    let mut page = Page::for_stdout();
    describe(&mut page, answer);
    reach::describe(&mut page, reach);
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
