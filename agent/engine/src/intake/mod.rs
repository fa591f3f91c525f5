//! Turns each observation into facts and beliefs, then has whatever it touched reviewed.

mod api;
mod kernel;
mod kubelet;
mod runtime;

use crate::{
    Engine,
    detectors::{clock_step, relist_stalled::Relists},
    ledger::Subject,
    names::{Layer, Source},
    observation::{Event, Observation},
    pleg::PlegWatch,
    time::Instant,
};

impl Engine {
    pub(crate) fn take_in(&mut self, observation: &Observation) {
        let at = observation.at;
        match &observation.event {
            Event::Clock(wall) => {
                clock_step::clock_read(*wall, at, &mut self.clock_stepped_at, &mut self.cx);
                self.review(Subject::Node(Layer::Kernel));
            }
            Event::NodeNamed(_) => {}
            Event::Late { until } => {
                [Source::Runtime, Source::Api].into_iter().for_each(|source| self.gap(source, *until))
            }
            Event::Up(source) => self.source_up(*source, at),
            Event::Down(source) => self.source_down(*source),
            Event::Gap(source) => self.gap(*source, at),
            Event::Kernel(event) => self.take_in_kernel(event, at),
            Event::Kubelet(event) => self.take_in_kubelet(event, at),
            Event::Runtime(event) => self.take_in_runtime(event, at),
            Event::Api(event) => self.take_in_api(event, at),
            Event::PodResources { asked, holdings } => {
                self.pod_resources.answered(*asked, holdings, at);
                self.review_pods();
            }
        }
    }

    fn source_up(&mut self, source: Source, at: Instant) {
        self.cx.sight.up(source, at);
        self.review_everything();
    }

    fn source_down(&mut self, source: Source) {
        self.cx.sight.down(source);
        if source == Source::Kubelet {
            self.pleg = PlegWatch::default();
            self.relists = Relists::default();
            self.calls.abandon();
            self.units.reset(Layer::Cache, "the kubelet stopped", &mut self.cx);
        }
        self.lose_track(source);
    }

    fn gap(&mut self, source: Source, at: Instant) {
        if self.cx.sight.is_up(source) {
            self.cx.sight.up(source, at);
        }
        // The API's watch resumes where it stopped, so a gap there delays news and loses none.
        if source != Source::Api {
            self.lose_track(source);
        }
    }

    /// The cache and the API are only overheard, so after a gap their beliefs are unknown. The runtime can be asked.
    fn lose_track(&mut self, source: Source) {
        for layer in [Layer::Cache, Layer::Api].into_iter().filter(|layer| layer.source() == source) {
            for container in self.world.containers.values_mut() {
                container.belief_mut(layer).state = None;
            }
        }
        if source == Source::Kubelet {
            for pod in self.world.pods.values_mut() {
                pod.forget_kubelet();
            }
        }
        self.review_everything();
    }

    fn review_pods(&mut self) {
        for uid in self.world.pods.keys().cloned().collect::<Vec<_>>() {
            self.review(Subject::Pod(uid));
        }
    }

    fn review_everything(&mut self) {
        for uid in self.world.pods.keys().cloned().collect::<Vec<_>>() {
            self.review_family(&uid);
        }
        self.review_calls();
        self.review(Subject::Node(Layer::Cache));
    }
}
