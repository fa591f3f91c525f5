//! What is told and what is held back. The scenario `events` shows the same on a real API server.

use plegwatch_engine::{FindingId, Instant};
use plegwatch_metrics::Format;
use serde_json::{Value, json};

use super::{announcer::Queued, *};

fn finding(id: u64, pod: &str) -> Finding {
    let finding = json!({
        "id": id, "uid": format!("uid-{pod}"), "kind": "stale_runtime", "severity": "critical", "cause": "unknown",
        "layer": "runtime", "node": "node-1", "namespace": "shop", "pod": pod, "pod_uid": pod, "open": true,
        "opened_at": "2026-01-01T00:00:00Z", "summary": "it is stale", "evidence": {}, "next_step": "Run `kill 7`.",
    });
    serde_json::from_value(finding).unwrap()
}

fn closed(mut finding: Finding) -> Finding {
    finding.close("2026-01-01T00:01:00Z".to_owned(), "it caught up");
    finding
}

fn event(finding: &Finding, pod_is_gone: bool) -> Value {
    Notice::of_finding(finding, pod_is_gone).to_event("node-1")
}

struct Bench {
    agent: Arc<Agent>,
    announcer: Announcer,
    queue: mpsc::Receiver<Queued>,
}

impl Bench {
    fn with_queue_of(room: usize) -> Self {
        let (agent, (outbox, queue)) = (Arc::new(Agent::new(Duration::from_secs(60), 1 << 20)), mpsc::channel(room));
        Self { announcer: Announcer::new(Arc::clone(&agent), outbox), agent, queue }
    }

    fn tell(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.announcer.take(News::Finding { finding: Box::new(finding), pod_is_gone: false }, Instant::default());
        }
    }

    fn reasons(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.queue.try_recv().ok()).map(|(_, notice)| notice.reason).collect()
    }

    fn assert_lost(&self, count: u32) {
        let metrics = self.agent.metrics.encode(Format::Prometheus).unwrap();
        let counted = metrics.lines().find_map(|line| line.split_once(r#"{stage="kubernetes_events"} "#));
        assert_eq!(counted.unwrap().1.parse(), Ok(f64::from(count)));
    }
}

#[test]
fn a_root_is_told_again_only_with_news_and_an_effect_never() {
    let (mut bench, root) = (Bench::with_queue_of(EVENT_QUEUE), finding(1, "web"));
    let effect = Finding { caused_by: Some(FindingId(1)), ..finding(2, "db") };
    bench.tell([root.clone(), effect.clone(), Finding { summary: "older".to_owned(), ..root.clone() }]);
    assert_eq!(bench.reasons(), ["StaleRuntime"]);
    bench.tell([Finding { cause: "shim_stopped".to_owned(), ..root.clone() }, closed(effect), closed(root)]);
    assert_eq!(bench.reasons(), ["StaleRuntime", "StaleRuntimeClosed"]);
}

#[test]
fn a_flapping_fault_is_limited_and_its_last_word_is_that_it_is_open() {
    let mut bench = Bench::with_queue_of(EVENT_QUEUE);
    bench.tell((1..=8).flat_map(|id| [finding(id, "web"), closed(finding(id, "web"))]).chain([finding(9, "web")]));
    assert_eq!(bench.reasons(), ["StaleRuntime", "StaleRuntimeClosed"].repeat(5));
    bench.assert_lost(3);
    bench.announcer.offer_held(Instant::default() + Duration::from_secs(300));
    assert_eq!(bench.reasons(), ["StaleRuntime"]);
}

#[test]
fn a_full_queue_holds_an_opening_back_and_drops_a_closing() {
    let mut bench = Bench::with_queue_of(1);
    bench.tell([finding(1, "web"), closed(finding(1, "web")), finding(2, "db")]);
    bench.assert_lost(1);
    assert_eq!(bench.reasons().len(), 1);
    bench.announcer.offer_held(Instant::default());
    assert_eq!(bench.reasons(), ["StaleRuntime"]);
}

#[test]
fn a_pod_that_the_api_lacks_or_cannot_have_is_told_on_the_node() {
    let hostile = event(&finding(1, "../x; reboot"), false);
    assert_eq!(hostile["message"], "it is stale. Run `kill 7`. Run: kubectl plegwatch explain node/node-1");
    for event in [hostile, event(&finding(1, "web"), true)] {
        assert_eq!([&event["involvedObject"]["kind"], &event["metadata"]["namespace"]], ["Node", "default"]);
    }
}

#[test]
fn a_long_message_loses_its_advice_whole_and_keeps_its_command() {
    let pod = "p".repeat(253);
    for summary in ["x".repeat(725), "é\n\u{1b}".repeat(900)] {
        let event = event(&Finding { summary, ..finding(1, &pod) }, false);
        let [message, name] = [&event["message"], &event["metadata"]["name"]].map(|text| text.as_str().unwrap());
        assert!(message.len() <= 1024 && message.ends_with(&format!("explain -n shop {pod}")), "{message}");
        assert!(!message.contains('`') && !message.contains(char::is_control) && name.len() <= 253, "{event}");
    }
}
