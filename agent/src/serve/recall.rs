//! Before a question about a pod is answered, the engine is given that pod again if it was set aside.

use std::time::Duration;

use plegwatch_engine::Source;
use plegwatch_wire::Request;
use tokio::{sync::oneshot, time};

use crate::state::{Agent, Recall};

const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(5);

pub async fn recall(agent: &Agent, request: &Request) {
    let (namespace, name) = match request {
        Request::Pods { namespace, like } => (namespace.clone(), like.clone()),
        Request::Explain { pod: Some(pod) } | Request::Timeline { pod: Some(pod), .. } => {
            (Some(pod.namespace.clone()), pod.name.clone())
        }
        Request::Bundle { pods, .. } if let [pod, ..] = &pods[..] => (Some(pod.namespace.clone()), pod.name.clone()),
        _ => return,
    };
    let is_up = agent.node.lock().sources.get(&Source::Api).is_some_and(|source| source.up);
    let (found, answer) = oneshot::channel();
    let wait = async {
        agent.recall.get().filter(|_| is_up)?.try_send(Recall { namespace, name, found }).ok()?;
        let uid = answer.await.ok()?;
        while !agent.engine.lock().current_pods().iter().any(|pod| pod.uid == uid && pod.present) {
            agent.hurry.notify_one();
            time::sleep(POLL).await;
        }
        Some(())
    };
    _ = time::timeout(PATIENCE, wait).await;
}
