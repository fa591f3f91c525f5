//! When the agent says that the API and the runtime learned of each start and exit, against a watcher and a poller.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rustix::time::{ClockId, clock_gettime};
use serde_json::Value;
use testbed::cri::Message;
use testbed::cri::fields::{ONLY_FIELD, container};
use testbed::{Agent, Node, churn};

use super::{Report, median};

const LENGTH: Duration = Duration::from_secs(90);
const BETWEEN_POLLS: Duration = Duration::from_millis(20);
const FEWEST_SAMPLES: usize = 40;

/// When a container's ID was first seen to have made a transition, on the monotonic clock.
type Sightings = BTreeMap<(String, &'static str), Duration>;

pub fn measure(node: &Node, agent: &Agent, churning_pods: usize, report: &mut Report) -> Result<()> {
    let began = now();
    let ((api, runtime), _) = churn::during(node, churning_pods, || {
        thread::scope(|scope| {
            let watcher = scope.spawn(|| watch_api(node));
            let runtime = poll_runtime(node)?;
            Ok((watcher.join().map_err(|_| anyhow!("the watcher panicked"))??, runtime))
        })
    })?;
    let steps: Vec<Value> = serde_json::from_str(&agent.command(&["timeline", "--json"])?.success()?)?;
    for (layer, seen, limit) in [("api", api, 50.0), ("runtime", runtime, 100.0)] {
        let error = |((id, transition), seen): (&(String, &str), &Duration)| {
            let said = |layer: &str| {
                let is_it = |step: &&Value| {
                    step["layer"] == layer && step["container_id"] == **id && step["transition"] == *transition
                };
                steps.iter().find(is_it)?["monotonic_ns"].as_u64().map(Duration::from_nanos)
            };
            // What was there before is seen at once, and says nothing of lag.
            said("kernel").filter(|truth| *truth > began + Duration::from_secs(1))?;
            Some(said(layer)?.abs_diff(*seen).as_secs_f64() * 1e3)
        };
        let mut errors: Vec<_> = seen.iter().filter_map(error).collect();
        ensure!(errors.len() >= FEWEST_SAMPLES, "only {} of {} {layer} sightings compare", errors.len(), seen.len());
        errors.sort_by(f64::total_cmp);
        let detail = format!("The p99 of {} is {:.0} ms", errors.len(), errors[errors.len() * 99 / 100]);
        report.at_most(&format!("median error of the {layer} lag"), median(&errors), limit, "ms", &detail);
    }
    Ok(())
}

fn now() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

fn watch_api(node: &Node) -> Result<Sightings> {
    let mut seen = Sightings::new();
    for line in node.watch_pods(LENGTH)? {
        let (at, change) = (now(), serde_json::from_str::<Value>(&line?)?);
        for status in change["object"]["status"]["containerStatuses"].as_array().into_iter().flatten() {
            let Some((_, id)) = status["containerID"].as_str().and_then(|id| id.split_once("://")) else { continue };
            for (state, transition) in [("running", "start"), ("terminated", "exit")] {
                if status["state"][state].is_object() {
                    seen.entry((id.to_owned(), transition)).or_insert(at);
                }
            }
        }
    }
    Ok(seen)
}

fn poll_runtime(node: &Node) -> Result<Sightings> {
    let (mut seen, ends) = (Sightings::new(), now() + LENGTH);
    while now() < ends {
        let (listing, at) = (node.cri_call("ListContainers", &Message::default())?, now());
        for listed in listing.messages(ONLY_FIELD)? {
            let transition = match listed.integer(container::STATE) {
                1 => "start",
                2 => "exit",
                _ => continue,
            };
            seen.entry((listed.text(container::ID), transition)).or_insert(at);
        }
        thread::sleep(BETWEEN_POLLS);
    }
    Ok(seen)
}
