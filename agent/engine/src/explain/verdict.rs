//! What to make of it: the first finding, or else the layer that is furthest behind, or else what is out of view.

use super::Verdict;
use crate::{
    Engine,
    finding::Finding,
    names::Layer,
    time::{Instant, Span},
    world::container::Container,
};

impl Engine {
    pub(super) fn verdict(&self, findings: &[Finding], containers: &[&Container], now: Instant) -> Verdict {
        if let Some(root) = findings.first() {
            return Verdict {
                healthy: Some(false),
                summary: root.summary.clone(),
                next_step: Some(root.next_step.clone()),
            };
        }
        let first_behind = |container: &&'_ Container| {
            let behind = |layer| Some((container.belief(layer).behind_since?, layer, container.id));
            Layer::BELIEVERS.into_iter().find_map(behind)
        };
        let oldest = containers.iter().filter_map(first_behind).min();
        if let Some((since, layer, container)) =
            oldest.and_then(|(since, layer, id)| Some((since, layer, self.world.containers.get(&id)?)))
        {
            let obstacle = container.scene.obstacle().filter(|_| layer == Layer::Runtime);
            let why = obstacle.as_ref().map_or(String::new(), |obstacle| format!(": {}", obstacle.what));
            let wait =
                format!("Ask again: a finding opens once a layer has been behind for {}.", Span(self.cx.stale_after));
            return Verdict {
                healthy: None,
                summary: format!(
                    "the {layer} layer is {} behind the kernel on {}{why}",
                    Span(now - since),
                    self.world.about(container).text()
                ),
                next_step: Some(obstacle.map_or(wait, |obstacle| obstacle.next_step)),
            };
        }
        let unknown = |layer: &&Layer| {
            let unheard = |container: &&Container| {
                **layer != Layer::Kernel && container.life.is_running() && container.belief(**layer).state.is_none()
            };
            !self.is_up(layer.source()) || containers.iter().any(unheard)
        };
        match Layer::ALL.iter().filter(unknown).map(|layer| layer.as_str()).collect::<Vec<_>>()[..] {
            [] => Verdict {
                healthy: Some(true),
                summary: "every layer agrees with the kernel".to_owned(),
                next_step: None,
            },
            ref layers => Verdict {
                healthy: None,
                summary: format!("nothing is known to be wrong, but not every layer is in view: {}", layers.join(", ")),
                next_step: Some(
                    "A new agent needs about 100 s to overhear the whole cache. Its log says why a source is down."
                        .to_owned(),
                ),
            },
        }
    }
}
