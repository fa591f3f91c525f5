//! Where the kubelet's calls to the runtime hold their subjects, their timeouts and their errors.

use anyhow::{Result, ensure};
use goelf::FileOffset;
use plegwatch_engine::{Method, Verb};
use plegwatch_records::kubelet::RequestLayout;

use super::{CRI, Planner, Probe, field, is_read_error};
use crate::sources::kubelet::{code::*, requests::is_about_pod};

const GRPC_STATUS: &str = "google.golang.org/grpc/internal/status";
/// In the result of a method of the client, the error follows the reply.
const ERROR_WORD: u8 = 1;

impl Planner<'_> {
    /// A steady node makes dozens of listings, status calls and execs a second. With `has_stacks`, only a call that
    /// begins a stage is probed throughout. Of the others only a failure traps, and the slow ones are found in the stacks.
    pub(super) fn calls(&mut self, has_stacks: bool) -> Result<Vec<Probe>> {
        let mut probes = Vec::new();
        for (index, method) in Method::ALL.iter().enumerate() {
            let unary = self.unary(*method, index, has_stacks && !method.is_lifecycle());
            let Some(unary) = self.or_without(&format!("{method} calls"), unary)? else { continue };
            probes.extend(unary);
            let streamed = self.streamed(*method, index);
            probes.extend(self.or_without(&format!("streamed {method} calls"), streamed)?.into_iter().flatten());
        }
        ensure!(self.layout.requests.iter().any(RequestLayout::is_tracked), "none of its CRI requests is recognised");
        // Calls are worth following without their errors' words. No type lies at the last address.
        (self.layout.status_error_type, self.layout.status_error_message) =
            self.status_error().unwrap_or((u64::MAX, 0));
        Ok(probes)
    }

    /// One method that has changed leaves the others on.
    fn or_without<T>(&mut self, what: &str, attempt: Result<T>) -> Result<Option<T>> {
        match attempt {
            Err(error) if !is_read_error(&error) => {
                self.limits.push(format!("{what} are not seen: {error:#}"));
                Ok(None)
            }
            attempt => attempt.map(Some),
        }
    }

    fn unary(&mut self, method: Method, index: usize, is_sampled: bool) -> Result<Vec<Probe>> {
        let (name, request) = (client_method(method), self.request(method)?);
        ensure!(
            self.function(&name)?.argument_bytes == 56,
            "it takes other arguments than a context, a request and options"
        );
        let sites = self.sites(&name)?;
        let (ends, error_word) = match sites.after_indirect_calls[..] {
            _ if is_sampled => (sites.returns_with(ERROR_WORD), ERROR_WORD),
            // Each probe takes 60 ms to remove, and one where gRPC has returned serves for both of the method's returns.
            [invoked] => (vec![invoked], 0),
            _ => (sites.returns.clone(), ERROR_WORD),
        };
        let (made_by, error_word) = (self.addresses(&name)?, error_word.into());
        self.layout.requests[index] = RequestLayout { made_by, error_word, is_sampled: is_sampled.into(), ..request };
        Ok(call_probes(ends, (!is_sampled).then_some(sites.entry)))
    }

    /// At run time.
    fn addresses(&self, name: &str) -> Result<[u64; 2]> {
        let code = &self.function(name)?.addresses;
        Ok([code.start, code.end].map(|at| at.0.wrapping_add(self.layout.load_bias)))
    }

    /// Empty where this kubelet has no streamed form of the method.
    fn streamed(&mut self, method: Method, index: usize) -> Result<Vec<Probe>> {
        let Some((_, name)) = STREAMED_LISTINGS.iter().find(|(listing, _)| *listing == method) else {
            return Ok(Vec::new());
        };
        let (request, item) = match method {
            Method::ListPodSandbox => ("StreamPodSandboxesRequest", "PodSandbox"),
            _ => ("StreamContainersRequest", "Container"),
        };
        if !self.functions.contains_key(*name) && self.binary.struct_layout(CRI, request).is_err() {
            return Ok(Vec::new());
        }
        // No table has its results, but the interface's method passes them on as they are.
        let signature = format!("{method}(context.Context, *v1.{item}Filter) ([]*v1.{item}, error)");
        self.require_methods("k8s.io/cri-api/pkg/apis", "RuntimeService", &[&signature])?;
        let function = self.function(name)?;
        ensure!(function.argument_bytes == 32, "{name} takes other arguments than a context and a filter");
        let sites = self.sites(name)?;
        self.layout.requests[index].streamed_by = self.addresses(name)?;
        Ok(match self.layout.requests[index].is_sampled {
            0 => call_probes(sites.returns, Some(sites.entry)),
            _ => call_probes(sites.returns_with(RequestLayout::STREAMED_ERROR_WORD), None),
        })
    }

    fn request(&mut self, method: Method) -> Result<RequestLayout> {
        let request = format!("{method}Request");
        let mut layout = RequestLayout {
            type_address: self.pointer_type(CRI, &request)?,
            path: [RequestLayout::ABSENT; 2],
            subject: RequestLayout::ABSENT,
            timeout: RequestLayout::ABSENT,
            name_path: [RequestLayout::ABSENT; 2],
            name: RequestLayout::ABSENT,
            is_lifecycle: method.is_lifecycle().into(),
            has_safe_error: (!matches!(method, Method::ExecSync | Method::PullImage)).into(),
            ..bytemuck::zeroed()
        };
        let mut offset =
            |structure: &str, name, type_name| field(&self.binary.struct_layout(CRI, structure)?, name, type_name);
        if is_about_pod(method) {
            let config = if method == Method::RunPodSandbox { "Config" } else { "SandboxConfig" };
            layout.path = [
                offset(&request, config, "*v1.PodSandboxConfig")?,
                offset("PodSandboxConfig", "Metadata", "*v1.PodSandboxMetadata")?,
            ];
            layout.subject = offset("PodSandboxMetadata", "Uid", "string")?;
        } else if method.verb() != Verb::List {
            let id = if request.contains("PodSandbox") { "PodSandboxId" } else { "ContainerId" };
            layout.subject = offset(&request, id, "string")?;
        }
        if method == Method::CreateContainer {
            layout.name_path = [
                offset(&request, "Config", "*v1.ContainerConfig")?,
                offset("ContainerConfig", "Metadata", "*v1.ContainerMetadata")?,
            ];
            layout.name = offset("ContainerMetadata", "Name", "string")?;
        }
        if matches!(method, Method::StopContainer | Method::ExecSync) {
            layout.timeout = offset(&request, "Timeout", "int64")?;
        }
        Ok(layout)
    }

    /// The type of gRPC's errors, and the offset of the message in the innermost of their three structs.
    fn status_error(&mut self) -> Result<(u64, u64)> {
        for wrapper in ["Error", "Status"] {
            let inner = field(&self.binary.struct_layout(GRPC_STATUS, wrapper)?, "s", "*status.Status")?;
            ensure!(inner == 0, "gRPC's {wrapper} has changed");
        }
        let status = self.binary.struct_layout("google.golang.org/genproto/googleapis/rpc/status", "Status")?;
        Ok((self.pointer_type(GRPC_STATUS, "Error")?, field(&status, "Message", "string")?))
    }

    fn pointer_type(&mut self, package: &str, name: &str) -> Result<u64> {
        Ok(self.binary.struct_pointer_type(package, name)?.0.wrapping_add(self.layout.load_bias))
    }
}

fn call_probes(ends: Vec<FileOffset>, entry: Option<FileOffset>) -> Vec<Probe> {
    let ends = ends.into_iter().map(|site| Probe { program: "grpc_call_return", site });
    ends.chain(entry.map(|site| Probe { program: "grpc_call", site })).collect()
}
