//! What `doctor` has found, as JSON and as text.

use std::fmt::Display;

use anyhow::Result;
use plegwatch_answers::terminal::{Page, Style};
use plegwatch_engine::{Kind, Need, ProbeGroup, Source};
use serde::Serialize;

use crate::sources::kubelet::Plan;

const ESSENTIAL: [Source; 3] = [Source::Kernel, Source::Kubelet, Source::Runtime];

#[derive(Default, Serialize)]
pub struct Diagnosis {
    /// Present where a file was checked, and no node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<KubeletFile>,
    sources: Vec<SourceCheck>,
    probe_groups: Vec<GroupCheck>,
    detectors: Vec<DetectorCheck>,
    pub notes: Vec<String>,
    /// Where in the kubelet's file each probe would go.
    probe_offsets: Vec<u64>,
    #[serde(skip)]
    has_limits: bool,
}

#[derive(Serialize)]
pub struct KubeletFile {
    pub version: Option<String>,
    pub go: String,
    pub cpu: &'static str,
}

#[derive(Serialize)]
struct SourceCheck {
    source: Source,
    ok: bool,
    detail: String,
}

#[derive(Serialize)]
struct GroupCheck {
    group: ProbeGroup,
    ok: bool,
    detail: String,
}

#[derive(Serialize)]
struct DetectorCheck {
    kind: Kind,
    enabled: bool,
    /// The sources and the probe groups that it would be without.
    lacks: Vec<String>,
}

impl Diagnosis {
    pub fn note(&mut self, source: Source, outcome: Result<impl Display>) {
        let detail = outcome.as_ref().map_or_else(|error| format!("{error:#}"), ToString::to_string);
        self.sources.push(SourceCheck { source, ok: outcome.is_ok(), detail });
    }

    pub fn take_plan(&mut self, plan: &Plan) {
        let on = plan.groups.iter().map(|(group, probes)| {
            let detail = match probes.len() {
                0 => "read from memory, with no probe".to_owned(),
                1 => "1 site".to_owned(),
                count => format!("{count} sites"),
            };
            GroupCheck { group: *group, ok: true, detail }
        });
        let off =
            plan.unsupported.iter().map(|(group, why)| GroupCheck { group: *group, ok: false, detail: why.clone() });
        self.probe_groups = on.chain(off).collect();
        self.probe_groups.sort_by_key(|check| ProbeGroup::ALL.iter().position(|group| *group == check.group));
        self.probe_offsets = plan.probes().map(|probe| probe.site.get()).collect();
        self.has_limits = !plan.limits.is_empty();
        self.notes.extend(plan.limits.iter().map(|limit| format!("On this kubelet, {limit}")));
        if plan.dialect.events_only_request_relists {
            self.notes
                .push("Its Evented PLEG only requests relists, so its PLEG is always shown as generic".to_owned());
        }
    }

    /// A source that was not tried is taken to work.
    pub fn judge_detectors(&mut self) {
        let lack = |need: &Need| match *need {
            _ if self.sources.iter().any(|check| check.source == need.source() && !check.ok) => {
                Some(format!("{} source", need.source()))
            }
            Need::Probes(group) if self.is_off(group) => Some(format!("{group} probes")),
            _ => None,
        };
        let check = |kind: &Kind| {
            let mut lacks: Vec<_> =
                kind.detector().needs.iter().chain(kind.detector().also_uses).filter_map(lack).collect();
            lacks.sort();
            lacks.dedup();
            DetectorCheck { kind: *kind, enabled: lacks.is_empty(), lacks }
        };
        self.detectors = Kind::ALL.iter().map(check).collect();
    }

    /// A file is checked before an upgrade, which should lose nothing. A node is fit if its layers can be compared.
    pub fn is_fit(&self) -> bool {
        if self.file.is_some() {
            return self.probe_groups.iter().all(|check| check.ok) && !self.has_limits;
        }
        self.sources.iter().all(|check| check.ok || !ESSENTIAL.contains(&check.source))
            && !self.is_off(ProbeGroup::Cache)
    }

    fn is_off(&self, group: ProbeGroup) -> bool {
        self.probe_groups.iter().any(|check| check.group == group && !check.ok)
    }

    pub fn page(&self) -> Page {
        let mut page = Page::for_stdout();
        let mut row = |name: &str, ok, is_essential, detail: &str| {
            let (style, word) = match (ok, is_essential) {
                (true, _) => (Style::Good, "ok"),
                (false, true) => (Style::Bad, "FAILED"),
                (false, false) => (Style::Warning, "off"),
            };
            page.paragraph(&format!("{name:13} {word:7}"), style, detail);
        };
        for SourceCheck { source, ok, detail } in &self.sources {
            row(source.as_str(), *ok, ESSENTIAL.contains(source), detail);
            let groups = self.probe_groups.iter().filter(|check| self.file.is_some() || !check.ok);
            for GroupCheck { group, ok, detail } in groups.filter(|_| *source == Source::Kubelet) {
                row(&format!("  {group}"), *ok, *group == ProbeGroup::Cache, detail);
            }
        }
        page.end_line();
        let (working, blind): (Vec<_>, Vec<_>) = self.detectors.iter().partition(|check| check.enabled);
        let working = working.iter().map(|check| check.kind.to_string());
        let blind = blind.iter().map(|check| format!("{} (no {})", check.kind, check.lacks.join(", no ")));
        for (label, style, kinds) in [
            ("Will work:     ", Style::Good, working.collect::<Vec<_>>()),
            ("Will be blind: ", Style::Warning, blind.collect()),
        ] {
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
