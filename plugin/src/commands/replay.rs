//! `kubectl plegwatch replay`

use anyhow::Result;
use plegwatch_answers::{
    arguments::Wanted,
    replay::{self, Question},
};

use crate::{
    cli::{Options, Replay},
    outcome::{Outcome, Stop},
    target,
};

pub fn run(options: &Options, replay: &Replay) -> Result<Outcome> {
    let namespace = target::namespace(options.namespace.as_deref()).map_err(Stop::Usage)?;
    let within =
        |pod: &Option<Wanted>| pod.clone().map(|pod| pod.within(namespace.as_deref())).transpose().map_err(Stop::Usage);
    let question = match (&replay.timeline, &replay.explain) {
        (Some(pod), _) => Question::Timeline(within(pod)?),
        (_, Some(pod)) => Question::Explain(within(pod)?),
        _ if replay.view.brief || replay.view.html.is_some() => Question::Timeline(None),
        _ => Question::Findings,
    };
    replay::run(&replay.file, &question, &replay.view.with(options))?;
    Ok(Outcome::Fine)
}
