//! A pod's part of the history gives the verdict that the whole gives, and names no other pod. Every incident of a few
//! pods is held to that as it ends.

use plegwatch_engine::*;

use crate::node::{Node, STALE_AFTER};

const FEW_PODS: usize = 40;
const PODS_CHECKED: usize = 2;
const FEW_OBSERVATIONS: usize = 5000;

impl Drop for Node {
    fn drop(&mut self) {
        let pods: Vec<_> = self.engine.known_pods().into_iter().map(|known| known.name).collect();
        if std::thread::panicking() || pods.len() > FEW_PODS || self.delivered.len() > FEW_OBSERVATIONS {
            return;
        }
        for (pod, start) in
            pods.iter().rev().take(PODS_CHECKED).flat_map(|pod| [(pod, 0), (pod, self.delivered.len() * 3 / 4)])
        {
            let (whole, part, text) = self.select(pod, start);
            let verdict =
                |engine: &Engine| engine.explain_pod(pod, self.now).map(|it| (it.verdict.healthy, it.verdict.summary));
            let (mut expected, found) = (verdict(&whole), verdict(&part));
            let others = || pods.iter().filter(|other| *other != pod);
            if let Some((expected, found)) = expected.as_mut().zip(found.as_ref()) {
                let is_name = |word: &&str| word.contains('/') || *word == "app" || word.starts_with("container-");
                let unnamed = |text: &str| text.split(' ').filter(|word| !is_name(word)).collect::<Vec<_>>().join(" ");
                if found.1.contains("hidden/pod-") && unnamed(&expected.1) == unnamed(&found.1) {
                    expected.1.clone_from(&found.1);
                }
            }
            assert_eq!(found, expected, "of {pod}, from observation {start}");
            for other in others() {
                let marks = [serde_json::to_string(other).unwrap(), format!("{other} "), format!("{other}\"")];
                let leak = marks.iter().find(|mark| text.contains(*mark));
                assert_eq!(leak, None, "{other} is in the history of {pod}");
            }
        }
    }
}

impl Node {
    /// The engine of the whole history, that of the pod's part from an observation on, and that part as text.
    fn select(&self, pod: &PodName, start: usize) -> (Engine, Engine, String) {
        let (mut selection, mut whole) = (Selection::of(std::slice::from_ref(pod)), Engine::new(STALE_AFTER));
        for (count, (arrival, observation)) in self.delivered.iter().enumerate() {
            whole.advance(*arrival);
            selection.note(&observation.event, &whole);
            whole.observe(observation);
            let has_news = whole.take_outputs().iter().any(|output| matches!(output, Output::Finding(..)));
            if count == start || (count > start && has_news) {
                selection.survey(&whole);
            }
        }
        whole.advance(self.now);
        selection.survey(&whole);

        let (mut whole, mut part, mut text) = (Engine::new(STALE_AFTER), Engine::default(), String::new());
        for (count, (arrival, observation)) in self.delivered.iter().enumerate() {
            if count == start {
                text = serde_json::to_string(&selection.snapshot(&whole, "")).unwrap();
                part = Engine::restore(serde_json::from_str(&text).unwrap());
            }
            whole.advance(*arrival);
            whole.observe(observation);
            let mut observation = observation.clone();
            if count >= start && selection.narrow(&mut observation.event, &whole) {
                text.extend(["\n", &serde_json::to_string(&observation).unwrap()]);
                part.advance(*arrival);
                part.observe(&observation);
            }
        }
        whole.advance(self.now);
        part.advance(self.now);
        (whole, part, text)
    }
}
