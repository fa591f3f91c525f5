//! Made-up names for other people's pods and containers. Their messages go, since those name images and Secrets.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    finding::Finding,
    names::PodName,
    observation::*,
    world::{ends::RecentEnds, spans::Spans},
};

const NAMESPACE: &str = "hidden";

pub struct Disguise {
    spared: Vec<PodName>,
    pods: BTreeMap<PodName, usize>,
    containers: BTreeMap<String, usize>,
}

impl Disguise {
    pub fn sparing(pods: &[PodName]) -> Self {
        Self { spared: pods.to_vec(), pods: BTreeMap::new(), containers: BTreeMap::new() }
    }

    pub fn spares(&self, pod: &PodName) -> bool {
        self.spared.contains(pod)
    }

    pub fn pod(&mut self, pod: &mut PodName) {
        if !self.spares(pod) {
            *pod = PodName { namespace: NAMESPACE.to_owned(), name: format!("pod-{}", number(&mut self.pods, pod)) };
        }
    }

    pub fn container(&mut self, name: &mut String) {
        *name = format!("container-{}", number(&mut self.containers, name));
    }

    pub fn api_pod(&mut self, pod: &mut ApiPod) {
        self.pod(&mut pod.name);
        pod.summary.message.clear();
        let names = pod.containers.iter_mut().map(|run| &mut run.name);
        names.chain(pod.invented_ends.iter_mut().map(|(name, _)| name)).for_each(|name| self.container(name));
        let Some(details) = &mut pod.details else { return };
        details.workload = None;
        details.finalizers.fill(NAMESPACE.to_owned());
        details.gates.iter_mut().for_each(|(name, _)| NAMESPACE.clone_into(name));
        if let Some(spec) = &mut details.spec {
            spec.host_paths.clear();
            spec.bidirectional_paths.clear();
            spec.containers.iter_mut().for_each(|container| self.container(&mut container.name));
        }
        for container in &mut details.containers {
            self.container(&mut container.name);
            container.waiting.iter_mut().for_each(|(_, message)| *message = None);
        }
    }

    pub fn entry(&mut self, entry: &mut Entry) {
        if let Entry::Status { name, containers } = entry {
            name.iter_mut().for_each(|name| self.pod(name));
            containers.iter_mut().for_each(|container| self.container(&mut container.name));
        }
    }

    pub fn runtime_answer(&mut self, answer: &mut RuntimeAnswer) {
        if let RuntimeAnswer::Container { pod: Some(pod), .. } | RuntimeAnswer::Sandbox { pod: Some(pod), .. } = answer
        {
            self.pod(pod);
        }
        if let RuntimeAnswer::Container { status, .. } = answer {
            self.container(&mut status.name);
        }
    }

    pub fn event(&mut self, event: &mut RaisedEvent) {
        event.container.iter_mut().for_each(|name| self.container(name));
        event.message = None;
    }

    /// A subject's own, which name the pods whose pulls it has waited for.
    pub fn spans(&mut self, spans: &mut Spans) {
        let closed = spans.closed.iter_mut().map(|span| (&mut span.waiting_for, &mut span.queued));
        for (waiting_for, queued) in closed.chain([(&mut spans.waiting_for, &mut spans.queued)]) {
            waiting_for.iter_mut().for_each(|text| self.text(text, None));
            queued.iter_mut().for_each(|(_, pod)| self.pod(pod));
        }
    }

    /// A subject's own, which name whoever had what it was short of.
    pub fn ends(&mut self, ends: &mut RecentEnds) {
        ends.0.iter_mut().for_each(|end| self.shortages(&mut end.diagnosis.short_of));
    }

    pub fn shortages(&mut self, shortages: &mut [Shortage]) {
        shortages.iter_mut().flat_map(|shortage| &mut shortage.held_by).for_each(|holder| self.holder(holder));
    }

    pub fn holder(&mut self, holder: &mut Holder) {
        holder.name.iter_mut().for_each(|name| self.pod(name));
    }

    /// A finding that is stored is already in words. The engine writes it anew if the fault lasts.
    pub fn finding(&mut self, finding: &mut Finding) {
        let owner = finding.pod_name().filter(|pod| !self.spares(pod));
        let container = finding.container.clone().filter(|_| owner.is_some());
        let mut texts = vec![&mut finding.summary, &mut finding.next_step];
        finding.evidence.values_mut().for_each(|value| strings(value, &mut texts));
        let mut made_up = container.clone();
        made_up.iter_mut().for_each(|name| self.container(name));
        for text in texts {
            self.text(text, owner.as_ref());
            if let Some((real, made_up)) = container.as_ref().zip(made_up.as_ref()) {
                *text = with_words(text, |_, word| (word == real).then(|| made_up.clone()));
            }
        }
        if let Some(mut pod) = owner {
            self.pod(&mut pod);
            finding.workload = None;
            (finding.namespace, finding.pod, finding.container) = (Some(pod.namespace), Some(pod.name), made_up);
        }
    }

    /// Any pod that it names as the engine does, and the parts of its `owner`'s name wherever they stand.
    pub fn text(&mut self, text: &mut String, owner: Option<&PodName>) {
        let whole = text.clone();
        *text = with_words(&whole, |before, word| {
            let (namespace, name) = word.split_once('/').filter(|_| before == "pod" || word == whole)?;
            let mut pod = PodName { namespace: namespace.to_owned(), name: name.to_owned() };
            (!namespace.is_empty() && !namespace.contains('.') && !name.contains('/')).then(|| {
                self.pod(&mut pod);
                pod.to_string()
            })
        });
        let Some(real) = owner else { return };
        let mut made_up = real.clone();
        self.pod(&mut made_up);
        *text = with_words(text, |_, word| {
            let part = |part| match part {
                _ if self.spared.iter().any(|pod| pod.to_string() == word) => part,
                _ if part == real.name => made_up.name.as_str(),
                _ if part == real.namespace => NAMESPACE,
                _ => part,
            };
            Some(word.split('/').map(part).collect::<Vec<_>>().join("/"))
        });
    }
}

fn number<T: Ord + Clone>(numbers: &mut BTreeMap<T, usize>, name: &T) -> usize {
    let next = numbers.len() + 1;
    *numbers.entry(name.clone()).or_insert(next)
}

fn strings<'a>(value: &'a mut Value, found: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) => found.push(text),
        Value::Array(values) => values.iter_mut().for_each(|value| strings(value, found)),
        Value::Object(members) => members.values_mut().for_each(|value| strings(value, found)),
        _ => {}
    }
}

/// A word is made of what a pod's full name is made of. `replace` is also given the word before.
fn with_words(text: &str, mut replace: impl FnMut(&str, &str) -> Option<String>) -> String {
    let ends_a_word = |c: char| !c.is_ascii_alphanumeric() && !"-./".contains(c);
    let (mut new, mut before) = (String::new(), "");
    for piece in text.split_inclusive(ends_a_word) {
        let word = piece.trim_end_matches(|c| ends_a_word(c) || c == '.');
        new.extend([replace(before, word).as_deref().unwrap_or(word), &piece[word.len()..]]);
        before = word;
    }
    new
}
