//! `kubectl plegwatch completion`
//!
//! From 1.26, kubectl completes a plugin's words by running `kubectl_complete-NAME` with them. That prints a candidate
//! on each line, and then a directive of Cobra's.
//! <https://github.com/kubernetes/sample-cli-plugin#shell-completion>

use std::{
    io::{self, Write as _},
    time::Duration,
};

use anyhow::Result;
use clap::{Arg, CommandFactory as _, Parser as _};
use plegwatch_answers::terminal::{Page, Style};

use crate::{
    cli::{Cli, Options, Shell},
    cluster::api::{Listing, Row},
    kubeconfig,
    outcome::Outcome,
    session::Session,
};

const FOR_KUBECTL: &str = "#!/bin/sh\nexec kubectl-plegwatch complete-for-kubectl -- \"$@\"\n";
const OFFER_FILES: &str = ":0";
const OFFER_NO_FILES: &str = ":4";
/// The shell stands still meanwhile.
const DEADLINE: Duration = Duration::from_secs(5);

pub fn script(shell: Shell) -> Result<Outcome> {
    // Into memory first, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    let mut generate = |shell| clap_complete::generate(shell, &mut Cli::command(), "kubectl-plegwatch", &mut script);
    match shell {
        Shell::Bash => generate(clap_complete::Shell::Bash),
        Shell::Zsh => generate(clap_complete::Shell::Zsh),
        Shell::Fish => generate(clap_complete::Shell::Fish),
        Shell::Powershell => generate(clap_complete::Shell::PowerShell),
        Shell::Kubectl => script.extend(FOR_KUBECTL.bytes()),
    }
    io::stdout().write_all(&script)?;
    Ok(Outcome::Fine)
}

/// The last word is the one being typed.
pub async fn candidates(words: &[String]) -> Result<Outcome> {
    let (typed, before) = words.split_last().map_or(("", words), |(typed, before)| (typed, before));
    let found = tokio::time::timeout(DEADLINE, offer(before, typed)).await;
    // A cluster that cannot be reached leaves nothing to offer.
    let found = found.ok().and_then(Result::ok).unwrap_or(Some(Vec::new()));
    let mut page = Page::new(false);
    for candidate in found.iter().flatten().filter(|candidate| candidate.starts_with(typed)) {
        page.put(Style::Plain, candidate).end_line();
    }
    page.put(Style::Plain, if found.is_some() { OFFER_NO_FILES } else { OFFER_FILES }).end_line().print()?;
    Ok(Outcome::Fine)
}

/// `None` where a file is wanted.
async fn offer(before: &[String], typed: &str) -> Result<Option<Vec<String>>> {
    let mut root = Cli::command();
    root.build();
    let command = before.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let mut arguments = command.get_arguments().filter(|argument| !argument.is_hide_set());
    let spellings =
        |flag: &Arg| [flag.get_long().map(|it| format!("--{it}")), flag.get_short().map(|it| format!("-{it}"))];
    let awaits_value = |flag: &&Arg| {
        flag.get_num_args().is_some_and(|values| values.min_values() > 0)
            && spellings(flag).iter().flatten().any(|spelling| Some(spelling) == before.last())
    };
    let values = |argument: &Arg| argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();

    if let Some(flag) = command.get_arguments().find(awaits_value) {
        let options = options_in(&before[..before.len() - 1])?;
        return Ok(Some(match flag.get_id().as_str() {
            "kubeconfig" | "file" | "certificate_authority" | "client_certificate" | "client_key" => return Ok(None),
            "context" => kubeconfig::contexts(&options.connection)?,
            "namespace" | "agent_namespace" => names(&options, "namespaces", "").await?,
            "node" => names(&options, "nodes", "").await?,
            _ => values(flag),
        }));
    }
    Ok(Some(match command.get_name() {
        _ if typed.starts_with('-') => arguments.filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect(),
        _ if command.has_subcommands() => {
            command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name().to_owned()).collect()
        }
        "replay" => return Ok(None),
        "completion" => arguments.find(|argument| argument.is_positional()).map(values).unwrap_or_default(),
        _ if typed.starts_with("node/") => names(&options_in(before)?, "nodes", "node/").await?,
        "status" => names(&options_in(before)?, "nodes", "").await?,
        _ => names(&options_in(before)?, "pods", if typed.starts_with("pod/") { "pod/" } else { "" }).await?,
    }))
}

/// The command may not have been typed yet.
fn options_in(words: &[String]) -> Result<Options> {
    let line = || ["kubectl-plegwatch"].into_iter().chain(words.iter().map(String::as_str));
    Ok(Cli::try_parse_from(line()).or_else(|_| Cli::try_parse_from(line().chain(["status"])))?.options)
}

async fn names(options: &Options, resource: &str, prefix: &str) -> Result<Vec<String>> {
    let session = Session::open(options).await?;
    let namespace = session.namespace.as_deref().filter(|_| resource == "pods");
    let mut names = Vec::new();
    let add = |row: Row| names.push(format!("{prefix}{}", row.cell(0)));
    session.api.list(Listing { resource, namespace, as_table: true, ..Listing::default() }, add).await?;
    Ok(names)
}
