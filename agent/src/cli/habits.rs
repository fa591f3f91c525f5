//! What manifests and other Kubernetes programs have taught people to expect of every flag.

use std::env;

use clap::{Arg, ArgAction, Command, builder::BoolishValueParser};

pub fn apply(command: Command) -> Command {
    command.mut_subcommands(|command| command.mut_args(|flag| unset_if_empty(with_optional_value(flag))))
}

/// `--cri-events=true`. The sign is needed, or a switch would take the argument after it.
fn with_optional_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let flag = flag.action(ArgAction::Set).value_parser(BoolishValueParser::new()).value_name("BOOL");
    let flag = flag.num_args(0..=1).require_equals(true).default_value("false").default_missing_value("true");
    flag.hide_default_value(true).hide_possible_values(true)
}

/// A template leaves a variable empty where it has no value for it.
fn unset_if_empty(flag: Arg) -> Arg {
    let value = flag.get_env().and_then(env::var_os);
    if value.is_some_and(|value| value.as_encoded_bytes().trim_ascii().is_empty()) { flag.env(None) } else { flag }
}
