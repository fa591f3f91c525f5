//! Finds the kubeconfig's files and merges them. As for kubectl, an empty value is no value, and only the entries
//! that are used have to make sense.

use std::{
    collections::BTreeMap,
    env, fs,
    io::ErrorKind,
    path::{self, Path, PathBuf},
};

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use serde_saphyr::options::DuplicateKeyPolicy;

/// The settings that name a file. One that is relative starts from the kubeconfig's folder.
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// The first file to have a name decides what it means.
#[derive(Default)]
pub struct Merged {
    pub current_context: Option<String>,
    pub contexts: BTreeMap<String, Entry>,
    pub clusters: BTreeMap<String, Entry>,
    pub users: BTreeMap<String, Entry>,
}

pub struct Entry {
    settings: Map<String, Value>,
    file: PathBuf,
}

#[derive(Default, Deserialize)]
struct File {
    #[serde(rename = "current-context")]
    current_context: Option<String>,
    contexts: Option<Vec<Named>>,
    clusters: Option<Vec<Named>>,
    users: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
    #[serde(rename = "context", alias = "cluster", alias = "user")]
    settings: Option<Map<String, Value>>,
}

/// `None` if no file exists. Only `--kubeconfig` must name one that does.
pub fn read(named: Option<&str>) -> Result<Option<Merged>> {
    let named = named.filter(|path| !path.is_empty());
    let paths: Vec<PathBuf> = match (named, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.into()],
        (None, Some(list)) => env::split_paths(&list).collect(),
        (None, None) => in_home().into_iter().collect(),
    };
    let mut merged: Option<Merged> = None;
    for path in paths {
        match fs::read(&path) {
            Ok(bytes) => merged.get_or_insert_default().add(parse(&bytes, &path)?, &path),
            Err(cause) if cause.kind() == ErrorKind::NotFound && named.is_none() => {}
            Err(cause) => bail!("cannot read {}: {cause}", path.display()),
        }
    }
    Ok(merged)
}

/// Like kubectl, it does not ask the user database, which a static program cannot safely do.
fn in_home() -> Option<PathBuf> {
    let on_drive = || Some([env::var_os("HOMEDRIVE")?, env::var_os("HOMEPATH")?].join("".as_ref()));
    let homes = [env::var_os("HOME"), on_drive(), env::var_os("USERPROFILE")];
    let homes = homes.into_iter().take(if cfg!(windows) { usize::MAX } else { 1 }).flatten();
    homes.map(|home| Path::new(&home).join(".kube").join("config")).find(|path| path.try_exists().unwrap_or(true))
}

/// Of files that were joined with `cat`, kubectl takes the first document, and in that the last of each key.
fn parse(mut bytes: &[u8], path: &Path) -> Result<File> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let first = serde_saphyr::read_with_options(&mut bytes, options).next();
    first.unwrap_or_else(|| Ok(File::default())).map_err(|error| {
        // The parser's own words would quote the file, and so its token.
        let line = error.location().map(|place| format!(" at line {}", place.line())).unwrap_or_default();
        anyhow!("{} is not a valid kubeconfig{line}: `kubectl config view` says why", path.display())
    })
}

impl Merged {
    fn add(&mut self, file: File, path: &Path) {
        self.current_context = self.current_context.take().or(file.current_context.filter(|name| !name.is_empty()));
        for (known, new) in
            [(&mut self.contexts, file.contexts), (&mut self.clusters, file.clusters), (&mut self.users, file.users)]
        {
            for Named { name, settings } in new.into_iter().flatten() {
                let entry = Entry { settings: settings.unwrap_or_default(), file: path.to_owned() };
                known.entry(name.unwrap_or_default()).or_insert(entry);
            }
        }
    }
}

impl Entry {
    /// `what` is such as `user jo`.
    pub fn decode<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        let file = path::absolute(&self.file)?;
        let anchor = |path: &mut String| *path = file.with_file_name("").join(&*path).display().to_string();
        let mut settings = without_empty_values(self.settings.clone());
        for (key, value) in &mut settings {
            match value {
                Value::String(path) if PATHS.contains(&key.as_str()) => anchor(path),
                // Base64 may be wrapped.
                Value::String(data) if key.ends_with("-data") => data.retain(|c| !c.is_whitespace()),
                Value::Object(helper) if key == "exec" => {
                    *helper = without_empty_values(std::mem::take(helper));
                    // A bare name is looked up on the PATH.
                    match helper.get_mut("command") {
                        Some(Value::String(command)) if command.contains(path::is_separator) => anchor(command),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        serde_json::from_value(settings.into())
            .map_err(|_| anyhow!("{what} in {} is not valid: `kubectl version` says why", self.file.display()))
    }
}

fn without_empty_values(mut settings: Map<String, Value>) -> Map<String, Value> {
    settings.retain(|_, value| !value.is_null() && value != "");
    settings
}
