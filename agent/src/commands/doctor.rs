//! `plegwatch doctor`: tries each source as `run` would, or reads a kubelet's file. It puts no probe on the kubelet.

mod diagnosis;
mod file;

use std::{env, path::Path, process::ExitCode};

use anyhow::{Context as _, Result, anyhow, ensure};
use plegwatch_answers::terminal::print_json;
use plegwatch_engine::Source;

use self::diagnosis::Diagnosis;
use crate::{
    bpf::{Bpf, Loader},
    cli::{DoctorOptions, NodeOptions, Sizes},
    sources::{
        api,
        kernel::{self, Layout},
        kubelet::{Finder, Plan, Process},
        podresources,
        runtime::{Runtime, runtime_refusal},
    },
};

pub fn run(options: &DoctorOptions) -> Result<ExitCode> {
    let finder = Finder::new(options.node.kubelet_binary.clone());
    // An agent's own variable names a path of the host's, which its container lacks even while the kubelet is down.
    let is_the_agents = |path: &Path| env::var_os("PLEGWATCH_KUBELET_BINARY").is_some_and(|set| set == path);
    let is_file = |path: &&Path| !finder.has_candidates() && (path.exists() || !is_the_agents(path));
    let diagnosis = match options.node.kubelet_binary.as_deref().filter(is_file) {
        Some(path) => file::examine(path).with_context(|| format!("cannot check {}", path.display()))?,
        None => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(examine_node(&options.node, finder))
        }
    };
    if options.output.is_json() { print_json(&diagnosis) } else { diagnosis.page().print() }?;
    Ok(if diagnosis.is_fit() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn examine_node(options: &NodeOptions, mut finder: Finder) -> Diagnosis {
    let mut diagnosis = Diagnosis::default();
    let process = finder.find();
    let host = process.as_ref().map(Process::host).unwrap_or_default();
    let layout = Layout::discover(options);
    let loaded =
        Loader::new().and_then(|loader| Bpf::load(loader, layout.as_ref().ok().map(Layout::globals), Sizes::DEFAULT));
    let bpf = || loaded.as_ref().map(|(bpf, _ring)| bpf).map_err(|error| anyhow!("{error:#}"));

    diagnosis.note(Source::Kernel, layout.and_then(|layout| kernel::attach(bpf()?).map(|()| layout)));
    let kubelet = bpf()
        .and_then(|bpf| examine_kubelet(&mut diagnosis, process.as_ref().with_context(|| finder.why_none())?, bpf));
    diagnosis.note(Source::Kubelet, kubelet);

    let runtime = Runtime::connect(&host, options.cri_socket.as_deref()).await;
    let refusal = runtime.as_ref().ok().and_then(|runtime| runtime_refusal(&runtime.name, &runtime.version));
    diagnosis.notes.extend(refusal.map(|reason| format!("--cri-events would be refused: {reason}")));
    diagnosis.note(Source::Runtime, runtime);

    diagnosis.note(Source::Api, api::examine(options, &host).await);
    let socket = podresources::reach(&host, options.pod_resources_socket.as_deref()).await;
    diagnosis.note(Source::PodResources, socket.map(|socket| socket.display().to_string()));
    diagnosis.judge_detectors();
    diagnosis
}

fn examine_kubelet(diagnosis: &mut Diagnosis, process: &Process, bpf: &Bpf) -> Result<String> {
    diagnosis.notes.extend(process.settings.problems.iter().cloned());
    let mut code = process.code().with_context(|| format!("cannot probe {}", process.describe("")))?;
    let name = process.describe(&code.version().unwrap_or_default());
    let load_bias = process.load_bias(&code)?;
    let plan = Plan::make(&mut code, load_bias, Ok(())).with_context(|| format!("cannot probe {name}"))?;
    let has_uprobes = Path::new("/sys/bus/event_source/devices/uprobe").exists();
    ensure!(has_uprobes, "this kernel has no uprobes: it needs CONFIG_UPROBE_EVENTS");
    plan.probes().try_for_each(|probe| bpf.load_uprobe(probe.program))?;
    if !process.is_proven {
        diagnosis.notes.push(format!("{name} serves no podresources socket: it is starting, or is not the node's"));
    }
    diagnosis.take_plan(&plan);
    Ok(format!("{} probe sites proven in {name}", plan.probes().count()))
}
