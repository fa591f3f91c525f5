//! The writers and the readers together, on real files. A run that is dropped is one that was killed.

use std::{
    fs,
    io::Read as _,
    os::unix::fs::PermissionsExt as _,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use plegwatch_engine::{
    ApiEvent, ApiPod, Event, Finding, Kind, Observation, Output, Phase, PodName, PodSummary, PodUid,
};
use plegwatch_recording::{self as recording, Replay};
use serde_json::{Value, json};

use super::{
    archiver::Archiver,
    recorder::Recorder,
    spool::{Copier, Destination},
};
use crate::{
    archive::{Archive, batches, notes::Note, segment::Part},
    clock,
    state::Agent,
};

const KIB: u64 = 1 << 10;

/// So little that an answer has to come from the disk.
const MEMORY_BYTES: usize = 16 << 10;

struct Run<D> {
    agent: Arc<Agent>,
    copier: Copier<D>,
}

impl Run<Archiver> {
    fn idle_in(folder: &Path, limit: u64) -> Self {
        let agent = Arc::new(Agent::new(Duration::from_secs(60), MEMORY_BYTES));
        let archive = agent.archive.get_or_init(|| Arc::new(Archive { folder: folder.into(), ..Archive::default() }));
        Self::new(&agent, Archiver::new(&agent, archive, limit))
    }

    fn in_folder(folder: &Path, limit: u64) -> Self {
        let mut run = Self::idle_in(folder, limit);
        run.inherit();
        run
    }

    fn inherit(&mut self) {
        assert!(!self.copier.turn(false).unwrap());
        let inheritance = self.agent.archive.get().unwrap().inheritance.lock().take().unwrap();
        self.observe(Event::Inherited(inheritance));
        self.write();
    }

    fn history(&self) -> (String, String) {
        let ((mut history, reach), mut text) = (self.agent.evidence().history(&[], None), String::new());
        history.read_to_string(&mut text).unwrap();
        Replay::of(text.as_bytes()).unwrap();
        (text, reach.cut.unwrap_or_default())
    }

    fn findings(&self) -> Vec<Finding> {
        self.agent.evidence().findings().0
    }

    fn serve(&self, name: &str, phase: Phase) {
        self.observe(Event::Api(ApiEvent::Pod(ApiPod {
            uid: PodUid::new(name),
            mirror_uid: None,
            name: pod(name),
            terminating: false,
            guaranteed: false,
            summary: PodSummary { phase, ..PodSummary::default() },
            containers: Vec::new(),
            invented_ends: Vec::new(),
            details: None,
        })));
    }

    /// Its phases, how many marks had to be replayed for those, and what is said to be missing.
    fn timeline(&self, name: &str) -> (Vec<String>, usize, String) {
        let ((mut history, reach), mut text) = (self.agent.evidence().news_of(&pod(name), None), String::new());
        history.read_to_string(&mut text).unwrap();
        let timelines = Replay::of(text.as_bytes()).unwrap().timelines;
        assert!(timelines.pods().contains(&pod(name)));
        let events = timelines.of(&pod(name)).into_iter().map(|step| step.event);
        (events.filter(|event| event.starts_with("pod ")).collect(), marks(&text).len(), reach.cut.unwrap_or_default())
    }
}

impl Run<Recorder> {
    fn recording_to(file: &Path, limit: u64) -> Self {
        let agent = Arc::new(Agent::new(Duration::from_secs(60), MEMORY_BYTES));
        Self::new(&agent, Recorder::new(&agent, file.into(), limit))
    }
}

impl<D: Destination> Run<D> {
    fn new(agent: &Arc<Agent>, to: D) -> Self {
        let run = Self { agent: Arc::clone(agent), copier: Copier::new(Arc::clone(agent), to) };
        run.observe(Event::Clock(clock::wall()));
        run
    }

    fn observe(&self, event: Event) {
        let (mut engine, observation) = (self.agent.engine.lock(), Observation { at: clock::now(), event });
        self.agent.history.lock().push(&recording::observation(&observation, &engine), &engine);
        engine.observe(&observation);
        for output in engine.take_outputs() {
            if let (Output::Finding(_, finding), Some(archive)) = (output, self.agent.archive.get()) {
                archive.push(Note::Open(engine.open_finding(finding.id).unwrap().into()));
            }
        }
    }

    fn write(&mut self) {
        assert!(self.copier.turn(false).unwrap());
    }

    /// Lines that can be told apart, each of which takes about 100 bytes when compressed.
    fn mark(&self, marks: std::ops::Range<u64>) {
        for mark in marks {
            let noise = (0..24_u64).map(|word| crc32fast::hash(format!("{mark} {word}").as_bytes()).wrapping_pow(3));
            let noise: String = noise.map(|word| format!("{word:08x}")).collect();
            self.observe(Event::PodResources {
                asked: clock::now(),
                holdings: vec![plegwatch_engine::Holding {
                    pod: PodName { namespace: noise, name: format!("mark-{mark}-") },
                    cpus: Vec::new(),
                    memory_bytes: 0,
                }],
            });
        }
    }

    fn mark_and_write(&mut self, marks: std::ops::Range<u64>) {
        for first in marks.step_by(10) {
            self.mark(first..first + 10);
            self.write();
        }
    }

    fn step_the_clock(&self) {
        self.observe(Event::Clock(clock::wall() - Duration::from_secs(3)));
        assert_eq!(self.agent.engine.lock().findings()[0].kind, Kind::ClockStep);
    }
}

fn pod(name: &str) -> PodName {
    PodName { namespace: "shop".to_owned(), name: name.to_owned() }
}

fn marks(recording: &str) -> Vec<u64> {
    let observations = recording.lines().filter(|line| line.contains("{\"observation\""));
    observations.filter_map(|line| line.split_once("mark-")?.1.split_once('-')?.0.parse().ok()).collect()
}

fn files(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.sort();
    files
}

fn size(folder: &Path) -> u64 {
    files(folder).iter().map(|(_, bytes)| bytes.len() as u64).sum()
}

#[test]
fn every_line_of_every_run_comes_back_once_and_the_time_between_runs_is_stated() {
    let folder = tempfile::tempdir().unwrap();
    Run::in_folder(folder.path(), 1024 * KIB).mark_and_write(0..600);
    let mut run = Run::in_folder(folder.path(), 1024 * KIB);
    run.mark_and_write(600..1200);
    run.mark(1200..1205);
    let (history, cut) = run.history();
    assert_eq!(marks(&history), Vec::from_iter(0..1205));
    assert_eq!(history.matches("{\"snapshot\"").count(), 2, "only a run's start needs one");
    assert!(cut.starts_with("Nothing is kept from about ") && !cut.contains("nor"), "{cut}");

    assert!(files(folder.path()).len() > 4, "it never began another segment");
    for (path, _) in files(folder.path()) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_full_folder_drops_its_oldest_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::in_folder(folder.path(), 256 * KIB);
    for first in (0..3000).step_by(100) {
        run.mark_and_write(first..first + 100);
        assert!(size(folder.path()) <= 256 * KIB);
    }
    let (history, cut) = run.history();
    let kept = marks(&history);
    assert!((100..2000).contains(&kept[0]) && kept.iter().copied().eq(kept[0]..3000), "{kept:?}");
    assert!(cut.contains("is gone") && cut.contains("--state-mib"), "{cut}");
}

#[test]
fn a_pods_timeline_is_whole_and_replays_only_the_segments_with_news_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::in_folder(folder.path(), 1024 * KIB);
    run.serve("web", Phase::Pending);
    run.mark_and_write(0..1500);
    run.serve("web", Phase::Running);
    run.mark_and_write(1500..3000);
    let (phases, replayed, cut) = run.timeline("web");
    assert_eq!((phases, cut), (vec!["pod Pending".to_owned(), "pod Running".to_owned()], String::new()));
    let segments = files(folder.path()).len() / 2;
    assert!(segments > 8 && replayed < 3 * 3000 / segments, "{replayed} marks of {segments} segments");

    run.serve("web", Phase::Failed);
    assert_eq!(run.timeline("web").0.last().unwrap(), "pod Failed", "news that is not written yet");
    run.write();
    assert_eq!(run.timeline("web").0.len(), 3);
}

#[test]
fn a_quiet_pod_whose_start_was_dropped_is_told_so_and_a_later_one_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::in_folder(folder.path(), 256 * KIB);
    run.serve("old", Phase::Running);
    run.mark_and_write(0..3000);
    let (phases, replayed, cut) = run.timeline("old");
    assert!(phases.is_empty() && replayed == 0 && cut.contains("is gone"), "{phases:?} {replayed} {cut}");

    run.serve("old", Phase::Failed);
    run.serve("young", Phase::Running);
    run.mark_and_write(3000..3200);
    assert!(run.timeline("old").2.contains("is gone"));
    assert_eq!(run.timeline("young").2, "");
}

#[test]
fn memory_alone_states_its_cut() {
    let run = Run::recording_to(Path::new("unused"), 0);
    let whole = run.agent.evidence().reach();
    assert_eq!(whole.cut, None);
    run.mark(0..400);
    let reach = run.agent.evidence().history(&[], None).1;
    assert!(reach.since > whole.since && reach.cut.unwrap().contains("--state-dir"));
    assert_eq!(run.agent.evidence().history(&[], Some(Duration::ZERO)).1.cut, None);
}

#[test]
fn an_open_finding_is_the_same_after_any_number_of_kills() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::in_folder(folder.path(), 128 * KIB);
    run.step_the_clock();
    run.write();
    let found = run.findings();
    // More than the folder has room for.
    for _ in 0..20 {
        drop(run);
        run = Run::in_folder(folder.path(), 128 * KIB);
        assert_eq!(run.findings(), found);
        assert_eq!(run.agent.engine.lock().findings(), [&found[0]]);
    }
    assert!(!Part::Index.path(folder.path(), 1).exists());
    assert_eq!(Replay::of(run.history().0.as_bytes()).unwrap().findings(), [&found[0]]);
}

#[test]
fn a_kill_at_any_byte_of_a_segments_beginning_is_no_damage_and_loses_nothing_older() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::in_folder(folder.path(), 1024 * KIB);
    run.step_the_clock();
    run.serve("web", Phase::Running);
    run.write();
    drop(run);
    let inherited = || {
        let mut run = Run::idle_in(folder.path(), 1024 * KIB);
        assert!(!run.copier.turn(false).unwrap());
        let archive = run.agent.archive.get().unwrap();
        assert!(archive.segments().iter().all(|segment| !segment.is_damaged));
        archive.inheritance.lock().take().unwrap()
    };
    let expected = inherited();
    assert!(expected.open.len() == 1 && serde_json::to_string(&expected.pods).unwrap().contains("web"));

    let run = Run::idle_in(folder.path(), 1024 * KIB);
    let archive = run.agent.archive.get().unwrap();
    let mut archiver = Archiver::new(&run.agent, archive, 1024 * KIB);
    archiver.open().unwrap();
    run.observe(Event::Inherited(archive.inheritance.lock().take().unwrap()));
    let start = run.agent.history.lock().oldest().clone();
    archiver.begin(&start).unwrap();
    drop(archiver);
    let paths = Part::ALL.map(|part| part.path(folder.path(), 2));
    let [index, history] = paths.each_ref().map(|path| fs::read(path).unwrap());
    fs::remove_file(&paths[1]).unwrap();
    for (path, whole) in paths.iter().zip([&index, &history]) {
        for bytes in 0..=whole.len() {
            fs::write(path, &whole[..bytes]).unwrap();
            let found = inherited();
            assert_eq!((found.open.len(), found.opened, &found.pods), (1, 1, &expected.pods), "{path:?} at {bytes}");
        }
    }
}

#[test]
fn a_second_agent_neither_reads_nor_writes_until_the_first_has_gone() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = Run::in_folder(folder.path(), 1024 * KIB);
    first.mark_and_write(0..10);
    let (before, mut second) = (files(folder.path()), Run::idle_in(folder.path(), 1024 * KIB));
    second.mark(10..20);
    assert_eq!(second.copier.turn(false).unwrap_err().to_string(), "another agent is using it");
    assert_eq!((files(folder.path()), marks(&second.history().0)), (before, Vec::from_iter(10..20)));
    drop(first);
    second.inherit();
    assert_eq!(marks(&second.history().0), Vec::from_iter(0..20));
}

#[test]
fn a_slow_disk_loses_only_what_has_left_memory() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::in_folder(folder.path(), 1024 * KIB);
    run.mark(0..40);
    run.write();
    assert_eq!((marks(&run.history().0), run.history().1), (Vec::from_iter(0..40), String::new()));
    run.mark(40..500);
    run.mark_and_write(500..900);
    let (history, cut) = run.history();
    let kept = marks(&history);
    assert!(kept[40] < 490 && kept.iter().copied().eq((0..40).chain(kept[40]..900)), "{kept:?}");
    assert!(cut.starts_with("Nothing is kept from"), "{cut}");
}

#[test]
fn a_folder_that_is_removed_is_made_again_with_the_open_findings() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("state");
    let mut run = Run::in_folder(&folder, 1024 * KIB);
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);
    fs::remove_dir_all(&folder).unwrap();
    run.step_the_clock();
    run.copier.turn(false).unwrap_err();
    run.write();
    let found = run.findings();
    drop(run);
    assert_eq!(Run::in_folder(&folder, 1024 * KIB).findings(), found);
}

#[test]
fn damage_costs_the_rest_of_one_file_and_is_stated() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.iter_mut().skip(40).take(40).for_each(|byte| *byte ^= 0x55),
        |bytes| bytes.fill(0),
        |bytes| bytes.truncate(20),
    ];
    for (part, damage) in Part::ALL.into_iter().flat_map(|part| damages.map(|damage| (part, damage))) {
        let folder = tempfile::tempdir().unwrap();
        for first in [0, 10, 20] {
            let mut run = Run::in_folder(folder.path(), 1024 * KIB);
            run.mark(first..first + 10);
            run.copier.turn(true).unwrap();
        }
        let path = part.path(folder.path(), 2);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        let (history, cut) = Run::in_folder(folder.path(), 1024 * KIB).history();
        assert_eq!(marks(&history), Vec::from_iter((0..10).chain(20..30)), "{path:?}");
        assert!(cut.contains("damaged"), "{path:?}: {cut}");
    }
}

#[test]
fn the_files_of_a_newer_format_and_of_other_people_are_never_touched() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["history-00000001.v2.zst", "index-00000001.v2.zst", "index-00000007.v2.db", "notes.txt"] {
        fs::write(folder.path().join(name), name).unwrap();
    }
    let before = files(folder.path());
    let mut run = Run::in_folder(folder.path(), 64 * KIB);
    assert!(Part::Index.path(folder.path(), 8).exists());
    run.mark_and_write(0..1000);
    assert!(!Part::Index.path(folder.path(), 8).exists());
    assert!(before.iter().all(|file| files(folder.path()).contains(file)));
}

#[test]
fn a_recording_rotates_by_size_alone_and_its_two_files_join() {
    let folder = tempfile::tempdir().unwrap();
    let (file, previous) = (folder.path().join("node.pwr"), folder.path().join("node.pwr.1"));
    let mut run = Run::recording_to(&file, 128 * KIB);
    run.step_the_clock();
    run.write();
    for first in [0, 10, 20] {
        drop(run);
        run = Run::recording_to(&file, 128 * KIB);
        run.mark_and_write(first..first + 10);
    }
    assert!(!previous.exists());
    let joined = || fs::read_to_string(&previous).unwrap() + &fs::read_to_string(&file).unwrap();
    run.mark_and_write(30..200);
    assert_eq!(marks(&joined()), Vec::from_iter(0..200));
    assert_eq!(Replay::of(joined().as_bytes()).unwrap().findings()[0].kind, Kind::ClockStep);

    for first in (200..900).step_by(10) {
        run.mark_and_write(first..first + 10);
        let kept = marks(&joined());
        assert!(size(folder.path()) <= 128 * KIB && kept.len() > 100 && kept.iter().copied().eq(kept[0]..first + 10));
    }
    for path in [&previous, &file] {
        Replay::of(&fs::read(path).unwrap()[..]).unwrap();
    }
}

#[test]
fn a_recording_has_one_writer_and_never_takes_the_place_of_another_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("node.pwr");
    let refusal = |limit| Run::recording_to(&file, limit).copier.turn(false).unwrap_err().to_string();
    let mut first = Run::recording_to(&file, 64 * KIB);
    first.mark_and_write(0..100);
    let before = files(folder.path());
    assert_eq!((before.len(), refusal(64 * KIB)), (2, "another agent is using it".to_owned()));
    drop(first);
    assert!(refusal(KIB).contains("--record-mib is too small"));
    assert_eq!(files(folder.path()), before);

    fs::write(&file, "notes").unwrap();
    assert!(refusal(64 * KIB).contains("is not a recording"));
    assert_eq!(fs::read(&file).unwrap(), b"notes");
}

/// These files are never written again: they are what format 1 of the state folder is.
#[test]
fn the_frozen_folder_opens_whole() {
    let (folder, mut notes, mut observations) = (tempfile::tempdir().unwrap(), Vec::new(), 0);
    for (path, bytes) in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/state-v1")) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let text = batches::read(Ok(&bytes[..])).flat_map(Result::unwrap).collect::<Vec<_>>();
        let lines = recording::split(&text).map(|line| serde_json::from_slice::<Value>(line).unwrap());
        match name.starts_with("index") {
            true => notes.extend(lines),
            false => observations += lines.filter(|line| line["observation"].is_object()).count() as u64,
        }
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    assert!(notes.iter().all(|note| serde_json::from_value::<Note>(note.clone()).is_ok()));

    let run = Run::in_folder(folder.path(), 1024 * KIB);
    let (evidence, (history, cut)) = (run.agent.evidence(), run.history());
    // This run has added its clock and its inheritance.
    assert_eq!(Replay::of(history.as_bytes()).unwrap().observations, observations + 2);
    assert!(observations > 100 && !cut.contains("damaged"), "{cut}");
    let answers = [("closed", json!(run.findings())), ("exit", json!(evidence.exits(None, None, None).0))];
    for (kind, answers) in answers {
        let stored: Vec<_> = notes.iter().filter_map(|note| note[kind].as_object()).collect();
        assert!(stored.len() >= 2, "{kind}");
        for stored in stored {
            let has_all =
                |answer: &Value| stored.iter().all(|(name, value)| name == "age_seconds" || answer[name] == *value);
            assert!(answers.as_array().unwrap().iter().any(has_all), "{stored:?}");
        }
    }
    assert_eq!(evidence.pods(None, "cra").0[0].pod, "crashed");
    let crashed = PodName { namespace: "default".to_owned(), name: "crashed".to_owned() };
    let steps = Replay::of(history.as_bytes()).unwrap().timelines.of(&crashed);
    assert!(steps.len() > 10);
    assert_eq!(Replay::of(evidence.news_of(&crashed, None).0).unwrap().timelines.of(&crashed), steps);
}
