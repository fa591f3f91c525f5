//! What a segment's index holds: enough to answer without a replay. These names are the file format, so they may be
//! added to, and never changed.

use std::io::{self, Read};

use plegwatch_engine::{
    ContainerId, Finding, PodName, PodUid, WallTime,
    explain::{ExitView, StartView},
    snapshot::{Inheritance, OpenFinding},
};
use plegwatch_recording::{self as recording, Position};
use serde::{Deserialize, Serialize};

use super::batches;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// The first of each index. An `Open` follows for each `uid` in `open`.
    Begin {
        plegwatch: String,
        run: WallTime,
        position: Position,
        at: WallTime,
        opened: u64,
        open: Vec<String>,
    },
    /// The history has been written up to here.
    Until {
        position: Position,
        at: WallTime,
    },
    /// A finding has opened or changed.
    Open(Box<OpenFinding>),
    Closed(Box<Finding>),
    Exit(Box<ExitView>),
    Start(Box<StartView>),
    /// A pod was there, has had its first news in this segment, has a new container, or has gone.
    Pod {
        name: PodName,
        uid: PodUid,
        containers: Vec<ContainerId>,
        gone_at: Option<String>,
        /// So far, the segment has nothing for its timeline.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        quiet: bool,
    },
}

impl Note {
    pub fn line(&self) -> Vec<u8> {
        // Only a map whose keys are not strings could fail, and no note has one.
        let mut line = serde_json::to_vec(self).unwrap_or_default();
        line.push(b'\n');
        line
    }

    pub fn finding(&self) -> Option<&Finding> {
        match self {
            Self::Open(open) => Some(&open.finding),
            Self::Closed(finding) => Some(finding),
            _ => None,
        }
    }

    /// The namespace and the name of the pod on whose timeline it stands for a step.
    pub fn news_of(&self) -> Option<(&str, &str)> {
        match self {
            Self::Pod { name, quiet: false, .. } => Some((&name.namespace, &name.name)),
            Self::Exit(exit) => exit.namespace.as_deref().zip(exit.pod.as_deref()),
            _ => self.finding().and_then(|finding| finding.namespace.as_deref().zip(finding.pod.as_deref())),
        }
    }

    /// Given each note of an index in turn, it leaves what was open at the end.
    pub fn pass_on(self, inheritance: &mut Inheritance) {
        if let Some(finding) = self.finding() {
            inheritance.opened = inheritance.opened.max(finding.id.0);
            inheritance.open.retain(|earlier| earlier.finding.uid != finding.uid);
        }
        match self {
            Self::Begin { opened, .. } => inheritance.opened = opened,
            Self::Open(open) => inheritance.open.push(*open),
            _ => {}
        }
    }
}

/// The kinds that can be [`Note::news_of`] a pod.
pub const NEWS: [&str; 4] = ["pod", "exit", "open", "closed"];

/// Hands over the notes of these `kinds` whose line has `text` in it, up to the first damage. Parsing is most of the
/// cost, so no other line is parsed. A later release's note is passed over.
pub fn read(index: io::Result<impl Read>, kinds: &[&str], text: &str, mut take: impl FnMut(Note)) -> io::Result<()> {
    let is_wanted = |line: &&[u8]| {
        let name = line.split(|byte| *byte == b'"').nth(1).unwrap_or_default();
        kinds.iter().any(|kind| kind.as_bytes() == name) && str::from_utf8(line).is_ok_and(|line| line.contains(text))
    };
    for batch in batches::read(index) {
        recording::split(&batch?).filter(is_wanted).flat_map(serde_json::from_slice).for_each(&mut take);
    }
    Ok(())
}

/// The time that a finding or an exit gives as RFC 3339.
pub fn time(text: &str) -> Option<WallTime> {
    let time: jiff::Timestamp = text.parse().ok()?;
    Some(WallTime::from_unix(time.as_second(), time.subsec_nanosecond().try_into().ok()?))
}
