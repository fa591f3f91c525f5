//! A workload together with the ReplicaSets or Jobs that it owns. Owners tie them to each other, and to the pods.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use http::StatusCode;
use serde::Deserialize;

use super::{
    api::{Api, Listing, Rejection, is_name},
    controller::{Controller, Trouble},
    pod::{Metadata, Owner, Standing},
    workload::{Kind, Workload},
};

/// A namespace, a kind and a name.
pub type Key = (String, Kind, String);

pub struct Family {
    pub head: Controller,
    /// The oldest first.
    pub children: Vec<Controller>,
    /// The latest Event for each member that could not make something, by its UID.
    refusals: BTreeMap<String, Event>,
    /// A DaemonSet's status does not have it.
    newest_hash: Option<String>,
}

/// Reads workloads, and keeps a sentence for each thing that it could not read.
pub struct Reader<'a> {
    api: &'a Api,
    namespace: Option<&'a str>,
    pub unread: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    involved_object: Involved,
    message: String,
    last_timestamp: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Involved {
    kind: String,
    namespace: String,
    name: String,
    uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Revision {
    metadata: Metadata,
    revision: i64,
}

pub fn key(namespace: &str, owner: &Owner) -> Option<Key> {
    Some((namespace.into(), Kind::named(&owner.kind)?, owner.name.clone()))
}

fn key_of(controller: &Controller) -> Key {
    (controller.metadata.namespace.clone(), controller.kind, controller.metadata.name.clone())
}

impl Family {
    fn new(head: Controller, mut children: Vec<Controller>) -> Self {
        children.sort_by(|one, other| one.metadata.creation_timestamp.cmp(&other.metadata.creation_timestamp));
        Self { head, children, refusals: BTreeMap::new(), newest_hash: None }
    }

    fn members(&self) -> impl Iterator<Item = &Controller> {
        [&self.head].into_iter().chain(&self.children)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.members().map(key_of)
    }

    pub fn owner_of(&self, pod: &Standing) -> Option<&Controller> {
        self.members().find(|member| member.is(pod.owner.as_ref()))
    }

    /// The name of the revision that it rolls out.
    pub fn new_revision(&self) -> Option<&str> {
        let is_new =
            |child: &&Controller| child.metadata.annotations.revision == self.head.metadata.annotations.revision;
        match self.head.kind {
            Kind::Deployment => self.children.iter().rfind(is_new).map(|child| &*child.metadata.name),
            _ => self.head.status.update_revision.as_deref().or(self.newest_hash.as_deref()),
        }
    }

    pub fn revision_of<'a>(&self, pod: &'a Standing) -> Option<&'a str> {
        if self.head.kind == Kind::Deployment { Some(&pod.owner.as_ref()?.name) } else { pod.revision.as_deref() }
    }

    /// Itself and, of a CronJob's Jobs, those that run and the last that finished.
    pub fn current(&self) -> impl Iterator<Item = &Controller> {
        let jobs = if self.head.kind == Kind::CronJob { &self.children[..] } else { &[] };
        let last = jobs.iter().rfind(|job| job.has_finished());
        [&self.head].into_iter().chain(jobs.iter().rev().filter(|job| !job.has_finished())).chain(last)
    }

    /// Whether a pod has ended and been made good since, so that it says nothing of the workload now.
    pub fn has_replaced(&self, pod: &Standing) -> bool {
        let is_past = |owner: &Controller| match owner.kind {
            // Its earlier tries count while they are fresh.
            Kind::Job if !owner.has_finished() => !owner.lacks_pods() && !pod.has_changed,
            Kind::Job => owner.is_complete() || self.current().all(|current| !std::ptr::eq(current, owner)),
            _ => !self.head.lacks_pods(),
        };
        pod.has_ended && self.owner_of(pod).is_some_and(is_past)
    }

    /// An Event outlasts its cause by an hour, so it counts only if nothing has been made since.
    pub fn trouble(&self, pods: &[&Standing]) -> Option<Trouble> {
        let refused = |member: &Controller| {
            let event = self.refusals.get(&member.metadata.uid).filter(|_| member.may_be_refused())?;
            let own = pods.iter().filter(|pod| member.is(pod.owner.as_ref()));
            let jobs = self.children.iter().filter(|_| member.kind == Kind::CronJob);
            let made = own.map(|pod| &pod.created).chain(jobs.map(|job| &job.metadata.creation_timestamp));
            let last_made = made.chain([&member.status.last_schedule_time]).max()?;
            // These times are in whole seconds. Within the same one, only pods that are still missing show which came last.
            let is_latest = if member.lacks_pods() {
                event.last_timestamp >= *last_made
            } else {
                event.last_timestamp > *last_made
            };
            is_latest.then(|| member.says("FailedCreate", &event.message))
        };
        self.current().find_map(|member| member.trouble().or_else(|| refused(member)))
    }
}

impl<'a> Reader<'a> {
    pub fn new(api: &'a Api, namespace: Option<&'a str>) -> Self {
        Self { api, namespace, unread: Vec::new() }
    }

    /// `None` if it does not exist.
    pub async fn get(&self, namespace: &str, Workload { kind, name }: &Workload) -> Result<Option<Controller>> {
        match self.api.get::<Controller>(&kind.path(namespace, name)).await {
            Err(error) if Rejection::has_code(&error, StatusCode::NOT_FOUND) => Ok(None),
            found => Ok(Some(found?.of_kind(*kind))),
        }
    }

    /// `owners` are those of the pods that have its labels.
    pub async fn family(&mut self, head: Controller, owners: &BTreeSet<Key>) -> Result<Family> {
        let Some(kind) = head.kind.child() else { return Ok(Family::new(head, Vec::new())) };
        let labels = if kind == Kind::ReplicaSet { head.selector()? } else { String::new() };
        let mut children = self.list(kind, &labels, owners).await?;
        children.retain(|child| head.is(child.metadata.controller()));
        Ok(Family::new(head, children))
    }

    /// Every workload. `owners` are those of every pod.
    pub async fn families(&mut self, mut owners: BTreeSet<Key>) -> Result<Vec<Family>> {
        let refusals = self.refusals().await;
        owners.extend(refusals.values().filter_map(|Event { involved_object: it, .. }| {
            Some((it.namespace.clone(), Kind::named(&it.kind)?, it.name.clone()))
        }));
        let owner = |it: &Controller| key(&it.metadata.namespace, it.metadata.controller()?);
        let mut all = BTreeMap::new();
        for kind in [Kind::ReplicaSet, Kind::Job, Kind::Deployment, Kind::CronJob, Kind::StatefulSet, Kind::DaemonSet] {
            for controller in self.list(kind, "", &owners).await? {
                owners.extend(owner(&controller));
                all.insert(key_of(&controller), controller);
            }
        }
        // They are too rare to be worth a right of their own, and one that is in trouble has pods or Events.
        all.extend(self.each(Kind::ReplicationController, &owners).await?.into_iter().map(|it| (key_of(&it), it)));

        let heads: BTreeSet<_> = all.keys().filter(|key| key.1.child().is_some()).cloned().collect();
        let mut children = BTreeMap::<_, Vec<_>>::new();
        for (_, child) in all.extract_if(.., |_, it| owner(it).is_some_and(|owner| heads.contains(&owner))) {
            children.entry(owner(&child)).or_default().push(child);
        }
        let family = |(key, head)| Family::new(head, children.remove(&Some(key)).unwrap_or_default());
        let mut families: Vec<_> = all.into_iter().map(family).collect();
        for family in &mut families {
            self.complete(family, &refusals).await;
        }
        Ok(families)
    }

    /// Adds what it takes to judge a family, beyond what tells its pods.
    pub async fn look_closer(&mut self, family: &mut Family) {
        let refusals =
            if family.current().any(Controller::may_be_refused) { self.refusals().await } else { BTreeMap::new() };
        self.complete(family, &refusals).await;
    }

    async fn complete(&mut self, family: &mut Family, refusals: &BTreeMap<String, Event>) {
        let own = family.members().filter_map(|member| refusals.get_key_value(&member.metadata.uid));
        family.refusals = own.map(|(uid, event)| (uid.clone(), event.clone())).collect();
        if family.head.is_updating() {
            family.newest_hash = self.newest_hash(&family.head).await;
        }
    }

    async fn newest_hash(&mut self, head: &Controller) -> Option<String> {
        let (labels, namespace, mut newest) = (&head.selector().ok()?, Some(&*head.metadata.namespace), None);
        let listing =
            Listing { group: Some("apps"), resource: "controllerrevisions", namespace, labels, ..Listing::default() };
        let add = |Revision { metadata, revision }| {
            if head.is(metadata.controller()) {
                newest = newest.take().max(Some((revision, metadata.labels.get("controller-revision-hash").cloned())));
            }
        };
        let listed = self.api.list(listing, add).await;
        self.note(listing, listed);
        newest?.1
    }

    async fn refusals(&mut self) -> BTreeMap<String, Event> {
        let listing = Listing {
            resource: "events",
            namespace: self.namespace,
            fields: "reason=FailedCreate",
            ..Listing::default()
        };
        let mut latest = BTreeMap::<String, Event>::new();
        let add = |event: Event| {
            if latest.get(&event.involved_object.uid).is_none_or(|known| known.last_timestamp <= event.last_timestamp) {
                latest.insert(event.involved_object.uid.clone(), event);
            }
        };
        let listed = self.api.list(listing, add).await;
        self.note(listing, listed);
        latest
    }

    /// Without the right to list them, those that are `known` can still be read.
    async fn list(&mut self, kind: Kind, labels: &str, known: &BTreeSet<Key>) -> Result<Vec<Controller>> {
        let (listing, mut found) = (Listing { labels, ..kind.listing(self.namespace) }, Vec::new());
        match self.api.list(listing, |it: Controller| found.push(it.of_kind(kind))).await {
            Err(error) if Rejection::has_code(&error, StatusCode::FORBIDDEN) => {
                self.note(listing, Err(error));
                self.each(kind, known).await
            }
            listed => listed.map(|()| found).with_context(|| format!("cannot list the {}", listing.resource)),
        }
    }

    async fn each(&mut self, kind: Kind, known: &BTreeSet<Key>) -> Result<Vec<Controller>> {
        let mut found = Vec::new();
        for (namespace, _, name) in known.iter().filter(|key| key.1 == kind && is_name(&key.0) && is_name(&key.2)) {
            let workload = Workload { kind, name: name.clone() };
            match self.get(namespace, &workload).await {
                Err(error) if Rejection::has_code(&error, StatusCode::FORBIDDEN) => {
                    self.note(kind.listing(None), Err(error));
                    break;
                }
                got => found.extend(got.with_context(|| format!("cannot read {workload}"))?),
            }
        }
        Ok(found)
    }

    fn note(&mut self, Listing { resource, .. }: Listing<'_>, listed: Result<()>) {
        let Err(error) = listed else { return };
        let sentence = if Rejection::has_code(&error, StatusCode::FORBIDDEN) {
            format!("you may not list {resource}")
        } else {
            format!("the {resource} cannot be listed: {error}")
        };
        if !self.unread.contains(&sentence) {
            self.unread.push(sentence);
        }
    }
}
