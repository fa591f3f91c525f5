//! A home folder with a kubeconfig, and the plugin run in it.

use std::{fs, path::PathBuf, process::Command};

use plegwatch_standin::{Cluster, Server, schema};
use serde_json::Value;
use tempfile::TempDir;

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-plegwatch");

pub struct Laptop {
    pub server: Server,
    home: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    line: String,
    code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Laptop {
    /// Its context's namespace is `shop`.
    pub fn of(cluster: Cluster) -> Self {
        let laptop = Self { server: cluster.serve().unwrap(), home: TempDir::new().unwrap() };
        fs::create_dir(laptop.path(".kube")).unwrap();
        laptop.write(".kube/config", laptop.server.kubeconfig("shop"));
        laptop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn run(&self, line: &str) -> Ran {
        self.run_with(&[], line)
    }

    /// The words are split at each space, so a last space gives an empty word.
    pub fn run_with(&self, variables: &[(&str, &str)], line: &str) -> Ran {
        self.execute(Command::new(PLUGIN).args(line.split(' ')), variables)
    }

    /// Both streams come back as `out`.
    #[cfg(target_os = "linux")]
    pub fn run_on_a_terminal(&self, line: &str) -> Ran {
        let line = format!("'{PLUGIN}' {line}");
        self.execute(
            Command::new("script").args(["--quiet", "--return", "--command", &line, "screen"]),
            &[("TERM", "xterm")],
        )
    }

    fn execute(&self, command: &mut Command, variables: &[(&str, &str)]) -> Ran {
        command.env_clear().env("HOME", self.home.path()).envs(variables.iter().copied());
        let output = command.current_dir(self.home.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let line = command.get_args().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        Ran { line, code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// The targets of the requests since the last call, of those that have `part` in them.
    pub fn requests(&self, part: &str) -> Vec<String> {
        self.server.take_log().into_iter().map(|it| it.target).filter(|target| target.contains(part)).collect()
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    /// On either stream, however the lines are wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.words().contains(text), "no `{text}` in:\n{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.words().contains(text), "`{text}` in:\n{}{}", self.out, self.err);
        self
    }

    /// It must conform to the schema.
    #[track_caller]
    pub fn json(&self) -> Value {
        let answer =
            serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err));
        assert_eq!(schema::check(&self.line, &answer), Ok(()), "{}", self.out);
        answer
    }

    fn words(&self) -> String {
        self.out.split_whitespace().chain(self.err.split_whitespace()).collect::<Vec<_>>().join(" ")
    }
}

/// One member of each object in a list, sorted.
#[track_caller]
pub fn each(list: &Value, member: &str) -> Vec<String> {
    let mut values: Vec<_> =
        list.as_array().unwrap().iter().map(|it| it[member].as_str().unwrap().to_owned()).collect();
    values.sort();
    values
}
