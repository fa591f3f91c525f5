//! The kinds of object that stand for a set of pods.

use std::fmt;

use super::api::Listing;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    Job,
    CronJob,
    ReplicationController,
    Service,
}

struct Names {
    kind: Kind,
    /// As the API spells it.
    spelled: &'static str,
    resource: &'static str,
    short: &'static str,
    group: Option<&'static str>,
}

const fn names(kind: Kind, [spelled, resource, short]: [&'static str; 3], group: Option<&'static str>) -> Names {
    Names { kind, spelled, resource, short, group }
}

/// In the order of [`Kind`].
const NAMES: [Names; 8] = [
    names(Kind::Deployment, ["Deployment", "deployments", "deploy"], Some("apps")),
    names(Kind::StatefulSet, ["StatefulSet", "statefulsets", "sts"], Some("apps")),
    names(Kind::DaemonSet, ["DaemonSet", "daemonsets", "ds"], Some("apps")),
    names(Kind::ReplicaSet, ["ReplicaSet", "replicasets", "rs"], Some("apps")),
    names(Kind::Job, ["Job", "jobs", "job"], Some("batch")),
    names(Kind::CronJob, ["CronJob", "cronjobs", "cj"], Some("batch")),
    names(Kind::ReplicationController, ["ReplicationController", "replicationcontrollers", "rc"], None),
    names(Kind::Service, ["Service", "services", "svc"], None),
];

impl Kind {
    /// By its singular, plural or short name, with or without its group, as in `deployment.apps`.
    pub fn named(text: &str) -> Option<Self> {
        let (name, group) = text.split_once('.').map_or((text, None), |(name, group)| (name, Some(group)));
        let fits = |it: &&Names| {
            [it.short, it.resource, it.spelled].iter().any(|own| own.eq_ignore_ascii_case(name))
                && group.is_none_or(|group| group.trim_start_matches("v1.") == it.group.unwrap_or_default())
        };
        NAMES.iter().find(fits).map(|it| it.kind)
    }

    pub fn as_str(self) -> &'static str {
        NAMES[self as usize].spelled
    }

    /// What its controller makes in place of pods.
    pub fn child(self) -> Option<Self> {
        match self {
            Self::Deployment => Some(Self::ReplicaSet),
            Self::CronJob => Some(Self::Job),
            _ => None,
        }
    }

    pub fn listing(self, namespace: Option<&str>) -> Listing<'_> {
        let Names { group, resource, .. } = NAMES[self as usize];
        Listing { group, resource, namespace, ..Listing::default() }
    }

    pub fn path(self, namespace: &str, name: &str) -> String {
        let Names { group, resource, .. } = NAMES[self as usize];
        let root = group.map_or("api".into(), |group| format!("apis/{group}"));
        format!("/{root}/v1/namespaces/{namespace}/{resource}/{name}")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: Kind,
    pub name: String,
}

impl Workload {
    pub fn on_the_wire(&self) -> plegwatch_wire::Workload {
        plegwatch_wire::Workload { kind: self.kind.as_str().into(), name: self.name.clone(), through: None }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.on_the_wire().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_its_own_names() {
        for Names { kind, spelled, resource, short, .. } in NAMES {
            assert_eq!((kind.as_str(), [resource, short].map(Kind::named)), (spelled, [Some(kind); 2]));
        }
    }
}
