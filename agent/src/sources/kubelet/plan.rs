//! Decides, from the kubelet's own file, where probes may go and what they will find there.
//!
//! A probe whose function, signature or struct is not recognised stays off, with its group and no other.

mod calls;
mod explanations;

use std::{collections::HashMap, io};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use goelf::{Arch, FileOffset, Function, GoBinary, ProbeSites, StructLayout};
use plegwatch_engine::{ProbeGroup, State};
use plegwatch_records::kubelet::{KubeletLayout, Registers};

use super::{code::*, decode::Dialect, goroutines::StackLayout};

const CONTAINER: &str = "k8s.io/kubernetes/pkg/kubelet/container";
const CRI: &str = "k8s.io/cri-api/pkg/apis/runtime/v1";

/// Older ones predate the PLEG that the engine models, though some of their signatures would fit.
const OLDEST_MINOR: u32 = 27;

const SET_ARGUMENTS: &str = "Set(types.UID, *container.PodStatus, error, time.Time)";
const CACHE_SIGNATURES: [&str; 2] =
    ["GetNewerThan(types.UID, time.Time) (*container.PodStatus, error)", "Delete(types.UID) ()"];

/// The values of `container.State`.
const STATES: [(&str, State); 4] =
    [("created", State::Created), ("running", State::Running), ("exited", State::Exited), ("unknown", State::Unknown)];

pub struct Probe {
    pub program: &'static str,
    pub site: FileOffset,
}

pub struct Plan {
    pub layout: KubeletLayout,
    pub dialect: Dialect,
    pub stacks: Option<StackLayout>,
    /// In the order of attachment.
    pub groups: Vec<(ProbeGroup, Vec<Probe>)>,
    pub unsupported: Vec<(ProbeGroup, String)>,
    /// What a group that is on will miss.
    pub limits: Vec<String>,
}

impl Plan {
    /// Fails if it is no kubelet, is too old, or nothing of it is recognised. `memory` says whether that can be read.
    pub fn make(code: &mut Code, load_bias: u64, memory: Result<()>) -> Result<Self> {
        ensure!(code.is_kubelet(), "its code is not that of a supported kubelet: it has none of a kubelet's functions");
        let minor = code.version().and_then(|version| version.split('.').nth(1)?.parse().ok());
        ensure!(
            minor.is_none_or(|minor: u32| minor >= OLDEST_MINOR),
            "it is older than 1.{OLDEST_MINOR}, the oldest that is probed"
        );
        let Code { binary, functions } = code;
        let layout = KubeletLayout { registers: registers(binary.arch()), load_bias, ..bytemuck::zeroed() };
        let mut planner = Planner { functions, binary, layout, dialect: Dialect::default(), limits: Vec::new() };
        let cache = planner.cache();
        // A sync begins with its worker's read of the cache.
        let syncs = if cache.is_ok() { planner.syncs() } else { Err(anyhow!("they rest on the cache probes")) };
        let stacks = memory.and_then(|()| planner.stacks());
        let stack_layout = stacks.as_ref().ok().cloned();
        // Events go on before the cache, or the first writes from them would pass for a relist's.
        let attempts = [
            (ProbeGroup::CriEvents, planner.events()),
            (ProbeGroup::Syncs, syncs),
            (ProbeGroup::Cache, cache),
            (ProbeGroup::Relists, planner.relists()),
            (ProbeGroup::Reconciles, planner.reconciles()),
            (ProbeGroup::Calls, planner.calls(stacks.is_ok())),
            (ProbeGroup::PodEvents, planner.reasons()),
            (ProbeGroup::Stacks, stacks.map(|_| Vec::new())),
            (ProbeGroup::Heartbeat, planner.heartbeat()),
        ];
        let Planner { layout, dialect, limits, .. } = planner;
        let mut plan =
            Self { layout, dialect, stacks: stack_layout, groups: Vec::new(), unsupported: Vec::new(), limits };
        for (group, attempt) in attempts {
            match attempt {
                Ok(probes) => plan.groups.push((group, probes)),
                Err(error) if is_read_error(&error) => return Err(error),
                Err(error) => plan.unsupported.push((group, format!("{error:#}"))),
            }
        }
        if let ([], [(_, reason), ..]) = (&plan.groups[..], &plan.unsupported[..]) {
            bail!("its code is not that of a supported kubelet: {reason}");
        }
        Ok(plan)
    }

    pub fn has(&self, group: ProbeGroup) -> bool {
        self.groups.iter().any(|(planned, _)| *planned == group)
    }

    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.groups.iter().flat_map(|(_, probes)| probes)
    }
}

/// It says nothing of the kubelet, so another try may succeed.
pub fn is_read_error(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<io::Error>())
}

/// Go's register ABI, as offsets into the kernel's `pt_regs`.
fn registers(arch: Arch) -> Registers {
    match arch {
        // RAX, RBX, RCX, RDI, RSI, R8 to R11; R14; RSP; RIP.
        Arch::Amd64 => Registers {
            arguments: [80, 40, 88, 112, 104, 72, 64, 56, 48],
            goroutine: 8,
            stack_pointer: 152,
            instruction_pointer: 128,
        },
        // X0 to X8; X28; SP; PC.
        Arch::Arm64 => Registers {
            arguments: [0, 8, 16, 24, 32, 40, 48, 56, 64],
            goroutine: 224,
            stack_pointer: 248,
            instruction_pointer: 256,
        },
    }
}

struct Planner<'a> {
    binary: &'a mut GoBinary,
    functions: &'a HashMap<String, Function>,
    layout: KubeletLayout,
    dialect: Dialect,
    limits: Vec<String>,
}

impl Planner<'_> {
    fn cache(&mut self) -> Result<Vec<Probe>> {
        self.require_methods(CONTAINER, "Cache", &CACHE_SIGNATURES)?;
        // Only the Evented PLEG's writes could be refused, so the result came with them, and goes with them.
        if let Err(unknown) = self.require_methods(CONTAINER, "Cache", &[&format!("{SET_ARGUMENTS} (bool)")]) {
            self.require_methods(CONTAINER, "Cache", &[&format!("{SET_ARGUMENTS} ()")]).map_err(|_| unknown)?;
            self.dialect.accepts_every_write = true;
        }
        self.find_states()?;
        let time = self.binary.struct_layout("time", "Time")?;
        ensure!(field(&time, "wall", "uint64")? == 0 && field(&time, "ext", "int64")? == 8, "time.Time has changed");
        let pod = self.binary.struct_layout(CONTAINER, "PodStatus")?;
        let status = self.binary.struct_layout(CONTAINER, "Status")?;
        let id = self.binary.struct_layout(CONTAINER, "ContainerID")?;
        self.layout = KubeletLayout {
            pod_status_name: field(&pod, "Name", "string")?,
            pod_status_namespace: field(&pod, "Namespace", "string")?,
            pod_status_containers: field(&pod, "ContainerStatuses", "[]*container.Status")?,
            status_id: field(&status, "ID", "container.ContainerID")? + field(&id, "ID", "string")?,
            status_name: field(&status, "Name", "string")?,
            status_state: field(&status, "State", "container.State")?,
            status_created_at: field(&status, "CreatedAt", "time.Time")?,
            status_started_at: field(&status, "StartedAt", "time.Time")?,
            status_finished_at: field(&status, "FinishedAt", "time.Time")?,
            ..self.layout
        };
        self.probes(&[
            (SET, "cache_set", Some("cache_set_return")),
            (GET, "cache_get", Some("cache_get_return")),
            (DELETE, "cache_delete", None),
        ])
    }

    fn find_states(&mut self) -> Result<()> {
        let found = self.binary.find_constants(&STATES.map(|(text, _)| text))?;
        let holds = |state| found.iter().any(|(_, index)| *index == state);
        ensure!((0..STATES.len()).all(holds), "its constants lack the states of a container");
        let states = found.into_iter().map(|(at, index)| ([at.0, STATES[index].0.len() as u64], STATES[index].1));
        self.dialect.states = states.collect();
        Ok(())
    }

    fn events(&mut self) -> Result<Vec<Probe>> {
        let pleg = self.binary.struct_layout("k8s.io/kubernetes/pkg/kubelet/pleg", "EventedPLEG")?;
        self.dialect.events_only_request_relists =
            !pleg.fields.iter().any(|field| field.type_name == "container.Cache");
        ensure!(self.function(EVENT)?.argument_bytes == 16, "{EVENT} takes other arguments than an event");
        let event = self.binary.struct_layout(CRI, "ContainerEventResponse")?;
        self.layout.event_container_id = field(&event, "ContainerId", "string")?;
        self.layout.event_type = field(&event, "ContainerEventType", "v1.ContainerEventType")?;
        self.layout.event_created_at = field(&event, "CreatedAt", "int64")?;
        self.probes(&[(EVENT, "cri_event", None)])
    }

    fn relists(&mut self) -> Result<Vec<Probe>> {
        // `UpdateTime` first: a relist whose `UpdateTime` was missed would pass for a failure.
        self.probes(&[(UPDATE_TIME, "cache_update_time", None), (RELIST, "relist", Some("relist_return"))])
    }

    fn syncs(&mut self) -> Result<Vec<Probe>> {
        // After the UID come a bool and an error, and nothing.
        self.layout.sync_ended_uid = self.uid_register(COMPLETE_WORK, 24)?;
        ensure!(
            self.uid_register(COMPLETE_TERMINATED, 0)? == self.layout.sync_ended_uid,
            "{COMPLETE_TERMINATED} has changed"
        );
        self.probes(&[(COMPLETE_WORK, "sync_ended", None), (COMPLETE_TERMINATED, "sync_ended", None)])
    }

    fn reconciles(&mut self) -> Result<Vec<Probe>> {
        let status = self.binary.struct_layout("k8s.io/api/core/v1", "PodStatus")?;
        let versioned = self.binary.struct_layout("k8s.io/kubernetes/pkg/kubelet/status", "versionedPodStatus")?;
        // It needs the UID after a call of its own, so it saves that in its slot, which follows the status.
        self.layout.needs_reconcile_uid = 8 + status.size + 8 * self.uid_register(NEEDS_RECONCILE, status.size)?;
        let sites = self.sites(NEEDS_RECONCILE)?;
        ensure!(sites.returns.len() > 1, "{NEEDS_RECONCILE} leaves its work to another function");
        self.layout.sync_pod_uid = self.uid_register(SYNC_STATUS, versioned.size)?;
        // Too large for registers, the status is passed on the stack, after the slot of the return address.
        self.layout.sync_pod_version = 8 + field(&versioned, "version", "uint64")?;
        let mut probes: Vec<_> =
            sites.returns_with(0).into_iter().map(|site| Probe { program: "reconcile_return", site }).collect();
        probes.extend(self.probes(&[(SYNC_STATUS, "sync_pod", None)])?);
        Ok(probes)
    }

    fn require_methods(&mut self, package: &str, interface: &str, wanted: &[&str]) -> Result<()> {
        let signature =
            |m: goelf::Method| format!("{}({}) ({})", m.name, m.parameters.join(", "), m.results.join(", "));
        let found: Vec<_> = self.binary.interface_methods(package, interface)?.into_iter().map(signature).collect();
        match wanted.iter().find(|wanted| !found.iter().any(|found| found == *wanted)) {
            Some(missing) => bail!("it has no method {missing}"),
            None => Ok(()),
        }
    }

    /// Where a method has its pod UID, given the size of what follows it. Newer kubelets put a context or a logger first.
    fn uid_register(&self, name: &str, bytes_after: u64) -> Result<u64> {
        const RECEIVER_AND_UID: u64 = 24;
        let bytes = u64::from(self.function(name)?.argument_bytes);
        match bytes.checked_sub(RECEIVER_AND_UID + bytes_after) {
            Some(before @ (0 | 16 | 24)) => Ok(1 + before / 8),
            _ => bail!("{name} takes {bytes} bytes of arguments, which fits no known signature"),
        }
    }

    fn function(&self, name: &str) -> Result<&Function> {
        self.functions.get(name).with_context(|| format!("it has no function {name}"))
    }

    fn sites(&mut self, name: &str) -> Result<ProbeSites> {
        Ok(self.binary.probe_sites(&self.function(name)?.clone())?)
    }

    /// Takes each function with the programs for its entry and its returns. Go survives no uretprobe, so each `RET`
    /// gets a probe, and gets it before the entry does, so that no call is begun whose end would be missed.
    fn probes(&mut self, wanted: &[(&str, &'static str, Option<&'static str>)]) -> Result<Vec<Probe>> {
        let mut probes = Vec::new();
        for (name, on_entry, on_return) in wanted {
            let sites = self.sites(name)?;
            if let Some(program) = on_return {
                probes.extend(sites.returns.iter().map(|site| Probe { program, site: *site }));
            }
            probes.push(Probe { program: on_entry, site: sites.entry });
        }
        Ok(probes)
    }
}

fn field(layout: &StructLayout, name: &str, type_name: &str) -> Result<u64> {
    let found = layout.field(name).filter(|field| field.type_name == type_name);
    found.map(|field| field.offset).with_context(|| format!("it has no field {name} of type {type_name}"))
}
