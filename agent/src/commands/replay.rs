//! `plegwatch replay`

use anyhow::Result;
use plegwatch_answers::{
    replay::{self, Question},
    timeline::View,
};

use crate::cli::ReplayOptions;

pub fn run(options: &ReplayOptions) -> Result<()> {
    let question = match (&options.timeline, &options.explain) {
        (Some(pod), _) => Question::Timeline(options.scope.apply(pod.as_ref())?),
        (_, Some(pod)) => Question::Explain(options.scope.apply(pod.as_ref())?),
        _ => Question::Findings,
    };
    let view = View { brief: options.brief, html: options.html.clone(), json: options.output.is_json() };
    replay::run(&options.file, &question, &view)
}
