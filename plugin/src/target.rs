//! What a command is about, as it was typed.

use plegwatch_answers::arguments::Wanted;

use crate::{
    cli::Options,
    cluster::{
        api::is_name,
        workload::{Kind, Workload},
    },
    outcome::Stop,
};

pub enum Target {
    /// Nothing was named, so it is the namespace or the cluster.
    Everything,
    Node(String),
    Pod(Wanted),
    Workload(Workload),
    Labelled(String),
}

impl Target {
    pub fn parse(words: &[String], options: &Options) -> Result<Self, Stop> {
        let labels = options.selector.as_deref().map(str::trim).filter(|labels| !labels.is_empty());
        let words: Vec<_> = words.iter().map(|word| word.trim().to_lowercase()).collect();
        let target = match (&words[..], labels) {
            ([], None) => Ok(Self::Everything),
            ([], Some(labels)) => Ok(Self::Labelled(labels.to_owned())),
            ([kind], Some(labels)) if is_pod(kind) => Ok(Self::Labelled(labels.to_owned())),
            (_, Some(_)) => Err("give a name or -l, not both".into()),
            ([word], None) => {
                let typed = word.split_once('/').and_then(|(kind, name)| Self::typed(kind, name, options));
                typed.unwrap_or_else(|| Self::pod(word, options))
            }
            ([kind, name], None) => Self::typed(kind, name, options).unwrap_or_else(|| Err(ONLY_ONE.into())),
            _ => Err(ONLY_ONE.into()),
        };
        target.map_err(Stop::Usage)
    }

    /// For the commands that cannot be about a whole namespace.
    pub fn required(self) -> Result<Self, Stop> {
        let advice =
            "name a pod, node/NAME or deploy/NAME, or give -l. `kubectl plegwatch findings -A` says where to look";
        if matches!(self, Self::Everything) { Err(Stop::Usage(advice.into())) } else { Ok(self) }
    }

    /// `None` if `kind` is none, and so may be a namespace.
    fn typed(kind: &str, name: &str, options: &Options) -> Option<Result<Self, String>> {
        if is_pod(kind) {
            return Some(Self::pod(&format!("pod/{name}"), options));
        }
        let target = if is_node(kind) {
            Self::Node(name.into())
        } else {
            Self::Workload(Workload { kind: Kind::named(kind)?, name: name.into() })
        };
        Some(if is_name(name) { Ok(target) } else { Err(format!("`{name:.80}` cannot be the name of a {kind}")) })
    }

    fn pod(text: &str, options: &Options) -> Result<Self, String> {
        let namespace = namespace(options.namespace.as_deref())?.filter(|_| !options.all_namespaces);
        let wanted = text.parse::<Wanted>()?.within(namespace.as_deref())?;
        self::namespace(wanted.namespace.as_deref())?;
        Ok(Self::Pod(wanted))
    }
}

const ONLY_ONE: &str = "name one pod, node or workload. For several pods, give -l or deploy/NAME";

/// An empty one is none, as for kubectl.
pub fn namespace(text: Option<&str>) -> Result<Option<String>, String> {
    match text.map(|text| text.trim().to_lowercase()).filter(|name| !name.is_empty()) {
        Some(name) if !is_name(&name) => Err(format!("`{name:.80}` cannot be the name of a namespace")),
        name => Ok(name),
    }
}

pub fn is_node(kind: &str) -> bool {
    matches!(kind, "node" | "nodes" | "no")
}

fn is_pod(kind: &str) -> bool {
    matches!(kind, "pod" | "pods" | "po")
}
