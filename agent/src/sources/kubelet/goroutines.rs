//! What the kubelet's goroutines are doing, read from outside.

use std::ops::Range;

use goelf::{GoBinary, Goroutine, GoroutineLayout, Memory as _, NoStack, StackReader};
use plegwatch_engine::{Method, PodUid, ProbeGroup, VolumeOperation};

use super::{
    Plan,
    code::{GRPC_SEND, RELIST, RUNTIME_CLIENT, STREAMED_LISTINGS, WORKER_LOOP},
    reader::KubeletMemory,
    requests::{self, Requests},
    volumes,
};

/// The options take three words of the stack, and the context and the method's name two slots each.
const REQUEST_WORD: u64 = 7;
const MAX_UID_BYTES: usize = 64;
/// gRPC's own frames take more, and most goroutines that rest take less.
const SHALLOWEST_CALL_BYTES: u64 = 1024;

pub trait Goroutines {
    /// Frees all but the names of the places where goroutines have been seen.
    fn rest(&mut self) {}
    fn list(&mut self) -> Option<Vec<Goroutine>>;
    fn at(&self, address: u64) -> Option<Goroutine>;
    fn was_started_by(&mut self, goroutine: &Goroutine, functions: &[impl AsRef<str>]) -> bool;
    /// The innermost first.
    fn frames(&mut self, goroutine: &Goroutine) -> Result<Vec<String>, NoStack>;
    /// The pod whose worker it is.
    fn pod(&mut self, goroutine: &Goroutine) -> Option<PodUid>;
    fn work(&mut self, goroutine: &Goroutine) -> Result<Work, NoStack>;
    /// A cheap test, which a goroutine that has been waiting in a sampled call since it was listed always passes.
    fn may_be_in_sampled_call(&self, goroutine: &Goroutine) -> bool;
    /// For one that mounts or unmounts a volume, with the pod that it is for.
    fn volume_operation(&mut self, goroutine: &Goroutine) -> Option<(PodUid, VolumeOperation)>;
}

/// What the probes would have noted of a goroutine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub is_relisting: bool,
    pub call: Option<FoundCall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FoundCall {
    /// An index of [`Method::ALL`].
    pub method: u64,
    /// Zero, where nothing can be read, unless it is proven.
    pub request: u64,
    /// In the table of calls.
    pub key: u64,
}

#[derive(Clone)]
pub struct StackLayout {
    pub goroutines: GoroutineLayout,
    /// Which word of the arguments of a worker's loop starts its pod's UID.
    pub worker_uid: u64,
}

pub struct KubeletGoroutines {
    reader: StackReader<GoBinary, KubeletMemory>,
    worker_uid: u64,
    /// Work counts only where a probe will see it end.
    requests: Option<Requests>,
    sampled_code: Vec<Range<u64>>,
    has_relist_probes: bool,
}

impl KubeletGoroutines {
    /// `None` if this kubelet's stacks cannot be read.
    pub fn new(binary: GoBinary, memory: KubeletMemory, plan: &Plan) -> Option<Self> {
        let layout = plan.stacks.clone().filter(|_| plan.has(ProbeGroup::Stacks))?;
        let requests = plan.has(ProbeGroup::Calls).then_some(plan.layout.requests);
        let sampled = requests.iter().flatten().filter(|request| request.is_sampled != 0);
        let code = sampled.flat_map(|request| [request.made_by, request.streamed_by]).map(|[start, end]| start..end);
        Some(Self {
            reader: StackReader::new(binary, memory, layout.goroutines, plan.layout.load_bias),
            worker_uid: layout.worker_uid,
            sampled_code: code.filter(|code| !code.is_empty()).collect(),
            requests,
            has_relist_probes: plan.has(ProbeGroup::Relists),
        })
    }
}

impl Goroutines for KubeletGoroutines {
    fn rest(&mut self) {
        self.reader.functions.empty_caches();
    }

    fn list(&mut self) -> Option<Vec<Goroutine>> {
        self.reader.goroutines()
    }

    fn at(&self, address: u64) -> Option<Goroutine> {
        self.reader.goroutine_at(address)
    }

    fn was_started_by(&mut self, goroutine: &Goroutine, functions: &[impl AsRef<str>]) -> bool {
        let creator = self.reader.creator(goroutine);
        creator.is_some_and(|creator| functions.iter().any(|function| function.as_ref() == &*creator))
    }

    fn frames(&mut self, goroutine: &Goroutine) -> Result<Vec<String>, NoStack> {
        Ok(self.reader.trace(goroutine)?.functions().map(str::to_owned).collect())
    }

    /// The loop needs the UID in every turn, so its slot is always filled.
    fn pod(&mut self, goroutine: &Goroutine) -> Option<PodUid> {
        let trace = self.reader.trace(goroutine).ok()?;
        let uid = [trace.argument(WORKER_LOOP, self.worker_uid)?, trace.argument(WORKER_LOOP, self.worker_uid + 1)?];
        requests::pod_uid(&self.reader.memory.string(uid, MAX_UID_BYTES)?)
    }

    fn volume_operation(&mut self, goroutine: &Goroutine) -> Option<(PodUid, VolumeOperation)> {
        let trace = self.reader.glimpse(goroutine).ok()?;
        let (pod, volume) = volumes::subject(&self.reader.memory, trace.word_pairs())?;
        Some((pod, VolumeOperation { volume, frames: trace.functions().map(str::to_owned).collect() }))
    }

    fn may_be_in_sampled_call(&self, goroutine: &Goroutine) -> bool {
        goroutine.depth_bytes >= SHALLOWEST_CALL_BYTES
            && self.reader.may_be_in(goroutine, |word| self.sampled_code.iter().any(|code| code.contains(&word)))
    }

    /// The client's frame names the method. The request is proven by having that method's type.
    fn work(&mut self, goroutine: &Goroutine) -> Result<Work, NoStack> {
        let trace = self.reader.trace(goroutine)?;
        let probed = |method: usize| self.requests.as_ref()?.get(method).filter(|request| request.is_tracked());
        let call = || {
            let name = trace.functions().find_map(|function| function.strip_prefix(RUNTIME_CLIENT))?;
            let method = Method::ALL.iter().position(|method| method.as_str() == name)?;
            let is_proven = trace.argument(GRPC_SEND, REQUEST_WORD) == Some(probed(method)?.type_address);
            let request = trace.argument(GRPC_SEND, REQUEST_WORD + 1).filter(|_| is_proven);
            Some(FoundCall {
                method: method as u64,
                request: request.unwrap_or(0),
                key: probed(method)?.key(goroutine.address),
            })
        };
        let streamed = || {
            let (listing, _) =
                STREAMED_LISTINGS.iter().find(|(_, name)| trace.functions().any(|each| each == *name))?;
            let method = Method::ALL.iter().position(|method| method == listing)?;
            let found = FoundCall { method: method as u64, request: 0, key: probed(method)?.key(goroutine.address) };
            (probed(method)?.streamed_by != [0; 2]).then_some(found)
        };
        let is_relisting = self.has_relist_probes && trace.functions().any(|function| function == RELIST);
        Ok(Work { is_relisting, call: call().or_else(streamed) })
    }
}
