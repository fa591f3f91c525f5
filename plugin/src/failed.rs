//! An error, as `-o json` prints it.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::Serialize;

use crate::outcome::Stop;

#[derive(Serialize, JsonSchema)]
pub struct Failed {
    pub error: Problem,
}

#[derive(Serialize, JsonSchema)]
pub struct Problem {
    kind: Kind,
    pub message: String,
    pub exit_code: u8,
}

/// These words are public.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErrorKind")]
enum Kind {
    CouldNotAsk,
    Usage,
    Unknown,
}

impl From<&anyhow::Error> for Failed {
    fn from(error: &anyhow::Error) -> Self {
        let stop = error.downcast_ref::<Stop>();
        let kind = match stop {
            None => Kind::CouldNotAsk,
            Some(Stop::Usage(_)) => Kind::Usage,
            Some(Stop::Unknown(_)) => Kind::Unknown,
        };
        Self { error: Problem { kind, message: format!("{error:#}"), exit_code: stop.map_or(1, Stop::code) } }
    }
}

impl From<&clap::Error> for Failed {
    fn from(error: &clap::Error) -> Self {
        let text = error.to_string();
        let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
        let words: Vec<_> = lines.flat_map(str::split_whitespace).skip_while(|word| *word == "error:").collect();
        Self::from(&anyhow::Error::from(Stop::Usage(words.join(" "))))
    }
}

/// For a command line that does not parse. The parser stops at the first mistake, and the flag may come after it.
pub fn asks_for_json(arguments: impl Iterator<Item = OsString>) -> bool {
    let words: Vec<_> =
        arguments.map(|word| word.to_string_lossy().to_lowercase()).take_while(|word| word != "--").collect();
    words.iter().any(|word| matches!(&**word, "--json" | "-ojson" | "-o=json" | "--output=json"))
        || words.array_windows().any(|[flag, value]| matches!(&**flag, "-o" | "--output") && value == "json")
}
