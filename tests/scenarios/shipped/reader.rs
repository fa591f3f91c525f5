//! Someone on call, who has a laptop and the chart's reader roles, and no other right.

use anyhow::{Context, Error, Result, ensure};
use plegwatch_standin::schema;
use serde_json::Value;
use testbed::{Laptop, Node, wait};

use super::release::NAMESPACE;

/// Exit codes of the plugin.
pub const FINE: i32 = 0;
pub const COULD_NOT_ASK: i32 = 1;
pub const TROUBLE: i32 = 3;
pub const UNKNOWN: i32 = 4;

const USER: &str = "sre";
const ROLE: &str = "plegwatch-reader";

pub struct Reader {
    laptop: Laptop,
}

impl Reader {
    /// With whatever rights the cluster has given them.
    pub fn at(control_plane: &Node) -> Result<Self> {
        Ok(Self { laptop: Laptop::of(USER, control_plane)? })
    }

    /// Until each of the two roles is bound, the plugin must refuse, and say how to bind it.
    pub fn admit(control_plane: &Node) -> Result<Self> {
        let reader = Self::at(control_plane)?;
        for kind in ["clusterrole", "role"] {
            // The API server's authoriser learns of a binding a moment after it is made.
            wait::until(&format!("advice on the {kind}"), || {
                let advice = [&format!("create {kind}binding ")[..], &format!("--{kind} {ROLE}")];
                reader.expect("kubectl plegwatch findings -A", COULD_NOT_ASK, &advice)
            })?;
            let binding = format!("create {kind}binding {USER} --{kind}={ROLE} --user={USER} {NAMESPACE}");
            control_plane.kubectl(&binding.split(' ').collect::<Vec<_>>())?;
        }
        wait::until("an answer", || reader.expect("kubectl plegwatch findings -A", FINE, &["No open findings"]))?;
        Ok(reader)
    }

    /// Fails unless the line exits with `code` and says all of `phrases`, wherever its lines are wrapped.
    pub fn expect(&self, line: &str, code: i32, phrases: &[&str]) -> Result<String> {
        let output = self.laptop.shell(line)?;
        let printed = output.stdout + &output.stderr;
        ensure!(output.status.code() == Some(code), "`{line}` ended with {}, not {code}:\n{printed}", output.status);
        let unwrapped = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        let missing: Vec<_> = phrases.iter().filter(|phrase| !unwrapped.contains(**phrase)).collect();
        ensure!(missing.is_empty(), "`{line}` does not say {missing:?}:\n{printed}");
        Ok(printed)
    }

    /// The plugin's answer must conform to its schema.
    pub fn json(&self, line: &str) -> Result<Value> {
        let output = self.laptop.shell(&format!("{line} -o json"))?;
        let answer = serde_json::from_str(&output.stdout).with_context(|| format!("{output:?}"))?;
        if line.starts_with("kubectl plegwatch ") {
            schema::check(line, &answer).map_err(Error::msg).context(output.stdout)?;
        }
        Ok(answer)
    }
}

/// The command that a page's text gives between backticks.
pub fn command_in(text: &str) -> Result<&str> {
    let command = text.split('`').find(|part| part.starts_with("kubectl plegwatch "));
    command.with_context(|| format!("there is no command in: {text}"))
}
