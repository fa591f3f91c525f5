//! How the engine's state goes into a snapshot or to the agent's next run, and comes back.

use std::time::Duration;

use super::Engine;
use crate::{
    finding::{Finding, FindingId},
    names::{Pid, PodUid},
    observation::Part,
    output::{Change, Output},
    runner::{
        Runner,
        ledger::{Key, Onset, Open},
    },
    snapshot::{self, Inheritance, OpenFinding, Pasts, Snapshot, Stored},
    time::{Instant, WallTime},
};

impl Engine {
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.world, &self.runner.ledger)
    }

    pub fn restore(snapshot: Snapshot) -> Self {
        let (mut world, ledger) = snapshot.into_parts();
        for (id, container) in world.containers.iter_mut() {
            container.id = *id;
            world.pods.get_or_insert_with(container.pod.clone(), Default::default).containers.insert(*id);
        }
        let mut engine = Self { world, runner: Runner::new(ledger), ..Self::default() };
        engine.intake().touch_everything();
        engine.touched.extend(engine.runner.ledger.open.keys().map(|(subject, _)| subject.clone()));
        engine.review_touched();
        engine
    }

    pub fn inheritance(&self) -> Inheritance {
        let ledger = &self.runner.ledger;
        Inheritance {
            opened: ledger.opened,
            open: ledger.open.iter().map(|open| self.to_pass_on(open)).collect(),
            pods: None,
        }
    }

    pub fn pasts(&self) -> Pasts {
        Pasts::of(&self.world)
    }

    /// Those of the latest look at the pod, which may have been an earlier run's.
    pub fn shims_seen(&self, uid: &PodUid) -> Vec<Pid> {
        let threads = self.world.pod_inspection(uid, Instant::default()).into_iter().flat_map(|seen| &seen.threads);
        threads.filter(|threads| threads.part == Part::Shim).filter_map(|threads| threads.process.pid).collect()
    }

    pub fn open_finding(&self, id: FindingId) -> Option<OpenFinding> {
        self.runner.ledger.open.iter().find(|(_, open)| open.finding.id == id).map(|open| self.to_pass_on(open))
    }

    fn to_pass_on(&self, ((subject, _), open): (&Key, &Open)) -> OpenFinding {
        OpenFinding {
            finding: open.finding.clone(),
            subject: subject.store(),
            since: self.date(open.onset.since),
            cause_began_by: self.date(open.onset.cause_began_by),
            revision: open.revision,
        }
    }

    /// A slow disk may bring it after this engine has found faults by itself. Those keep their numbers.
    pub(crate) fn inherit(&mut self, inheritance: &Inheritance) {
        let (now, boot) = (self.now(), self.date(Instant::default()));
        let instant = |time: WallTime| {
            let nanos = u64::try_from(time.as_nanos() - boot.as_nanos()).unwrap_or_default();
            now.min(Instant::default() + Duration::from_nanos(nanos))
        };
        let ledger = &mut self.runner.ledger;
        let own = ledger.opened;
        let moved = |FindingId(id)| FindingId(id.saturating_add(own));
        ledger.opened = own.saturating_add(inheritance.opened);
        for OpenFinding { finding, subject, since, cause_began_by, revision } in inheritance.open.iter().cloned() {
            let (subject, opened_at) = (snapshot::subject_of(subject, finding.kind), finding.opened_at.clone());
            let finding = Finding { id: moved(finding.id), caused_by: finding.caused_by.map(moved), ..finding };
            let onset = Onset { since: instant(since), cause_began_by: instant(cause_began_by) };
            let inherited = Open { inherited: Some(now), ..Open::new(finding, onset, revision, now) };
            let open = ledger.open.entry((subject.clone(), inherited.finding.kind)).or_insert(inherited);
            open.finding.opened_at = opened_at.min(open.finding.opened_at.clone());
            self.outputs.push(Output::Finding(Change::Updated, Box::new(open.finding.clone())));
            self.touched.push_back(subject);
        }
    }
}
