//! `plegwatch doctor`: tries each source as `run` would, but puts no probe on the kubelet.

use std::{fmt::Display, path::Path, process::ExitCode};

use anyhow::{Context as _, Result, anyhow, ensure};
use plegwatch_engine::{Engine, Event, Instant, Kind, KubeletEvent, Observation, ProbeGroup, Source};
use serde::Serialize;

use crate::{
    bpf::{Bpf, Loader},
    cli::{DoctorOptions, NodeOptions, Sizes},
    sources::{
        api,
        kernel::{self, Layout},
        kubelet::{self, Finder, Plan, Process},
        podresources,
        runtime::{Runtime, runtime_refusal},
    },
    terminal::{Page, Style, print_json},
};

/// Without one of these, the exit code is 1.
const ESSENTIAL: [Source; 3] = [Source::Kernel, Source::Kubelet, Source::Runtime];

#[derive(Default, Serialize)]
struct Diagnosis {
    sources: Vec<SourceCheck>,
    detectors: Vec<DetectorCheck>,
    notes: Vec<String>,
    /// Where in the kubelet's file each probe would go.
    probe_offsets: Vec<u64>,
    #[serde(skip)]
    probes: Vec<ProbeGroup>,
}

#[derive(Serialize)]
struct SourceCheck {
    source: Source,
    ok: bool,
    detail: String,
}

#[derive(Serialize)]
struct DetectorCheck {
    kind: Kind,
    enabled: bool,
}

pub fn run(options: &DoctorOptions) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let diagnosis = runtime.block_on(Diagnosis::of(&options.node));
    if options.output.is_json() { print_json(&diagnosis) } else { diagnosis.page().print() }?;
    let fit = diagnosis.sources.iter().all(|check| check.ok || !ESSENTIAL.contains(&check.source));
    Ok(if fit { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Diagnosis {
    async fn of(options: &NodeOptions) -> Self {
        let mut diagnosis = Self::default();
        let process = Finder::new(options.kubelet_binary.clone()).find();
        let host = process.as_ref().map(Process::host).unwrap_or_default();
        let layout = Layout::discover(options);
        let loaded = Loader::new()
            .and_then(|loader| Bpf::load(loader, layout.as_ref().ok().map(Layout::globals), Sizes::DEFAULT));
        let bpf = || loaded.as_ref().map(|(bpf, _ring)| bpf).map_err(|error| anyhow!("{error:#}"));

        diagnosis.note(Source::Kernel, layout.and_then(|layout| kernel::attach(bpf()?).map(|()| layout)));
        let kubelet =
            bpf().and_then(|bpf| diagnosis.examine_kubelet(process.as_ref().with_context(kubelet::not_found)?, bpf));
        diagnosis.note(Source::Kubelet, kubelet);

        let runtime = Runtime::connect(&host, options.cri_socket.as_deref()).await;
        let refusal = runtime.as_ref().ok().and_then(|runtime| runtime_refusal(&runtime.name, &runtime.version));
        diagnosis.notes.extend(refusal.map(|reason| format!("--cri-events would be refused: {reason}")));
        diagnosis.note(Source::Runtime, runtime);

        diagnosis.note(Source::Api, api::examine(options, &host).await);
        let socket = podresources::reach(&host, options.pod_resources_socket.as_deref()).await;
        diagnosis.note(Source::PodResources, socket.map(|socket| socket.display().to_string()));
        diagnosis.ask_engine();
        diagnosis
    }

    fn examine_kubelet(&mut self, process: &Process, bpf: &Bpf) -> Result<String> {
        self.notes.extend(process.settings.problems.iter().cloned());
        let mut code = process.code().with_context(|| format!("cannot probe {}", process.describe("")))?;
        let name = process.describe(&code.version().unwrap_or_default());
        let plan = Plan::make(&mut code, process).with_context(|| format!("cannot probe {name}"))?;
        let has_uprobes = Path::new("/sys/bus/event_source/devices/uprobe").exists();
        ensure!(has_uprobes, "this kernel has no uprobes: it needs CONFIG_UPROBE_EVENTS");
        plan.probes().try_for_each(|probe| bpf.load_uprobe(probe.program))?;
        self.notes.extend(
            plan.unsupported.iter().map(|(group, reason)| format!("The {group} probes would stay off: {reason}")),
        );
        self.probe_offsets = plan.probes().map(|probe| probe.site.get()).collect();
        self.probes = plan.groups.iter().map(|(group, _)| *group).collect();
        Ok(format!("{} probe sites proven in {name}", plan.probes().count()))
    }

    fn note(&mut self, source: Source, outcome: Result<impl Display>) {
        let detail = outcome.as_ref().map_or_else(|error| format!("{error:#}"), ToString::to_string);
        self.sources.push(SourceCheck { source, ok: outcome.is_ok(), detail });
    }

    /// Only the engine knows what each detector needs.
    fn ask_engine(&mut self) {
        let mut engine = Engine::default();
        let attached = Event::Kubelet(KubeletEvent::Attached { probes: self.probes.clone(), evented_gate: None });
        for event in self.sources.iter().filter(|check| check.ok).map(|check| Event::Up(check.source)).chain([attached])
        {
            engine.observe(&Observation { at: Instant::default(), event });
        }
        self.detectors =
            Kind::ALL.iter().map(|kind| DetectorCheck { kind: *kind, enabled: engine.supports(*kind) }).collect();
    }

    fn page(&self) -> Page {
        let mut page = Page::for_stdout();
        for SourceCheck { source, ok, detail } in &self.sources {
            let (style, word) = match (ok, ESSENTIAL.contains(source)) {
                (true, _) => (Style::Good, "ok"),
                (false, true) => (Style::Bad, "FAILED"),
                (false, false) => (Style::Warning, "off"),
            };
            page.paragraph(&format!("{source:13} {word:7}"), style, detail);
        }
        page.end_line();
        for (label, style, enabled) in
            [("Will work:     ", Style::Good, true), ("Will be blind: ", Style::Warning, false)]
        {
            let kinds: Vec<_> = self
                .detectors
                .iter()
                .filter(|check| check.enabled == enabled)
                .map(|check| check.kind.as_str())
                .collect();
            if !kinds.is_empty() {
                page.paragraph(label, style, &kinds.join(", "));
            }
        }
        for note in &self.notes {
            page.paragraph("Note:          ", Style::Plain, note);
        }
        page
    }
}
