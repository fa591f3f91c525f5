//! Every member of a snapshot. The names here are the file format: a member may be added, and none may be changed.
//!
//! When an engine type changes shape, write its [`Stored`] by hand and keep its form.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::stored::{Form, Stored, as_they_are, choice, record};
use crate::{
    detectors::Kind,
    finding::Finding,
    names::{ContainerId, Layer, Pid, PodName, PodUid, Source, Workload},
    observation::*,
    runner::ledger::{Ledger, Onset, Open},
    subject::{CallKey, NodePart, Subject},
    table::Table,
    time::{CriTime, Instant, Unit, WallClock, WallTime},
    world::{
        Answered, ClockStep, World,
        belief::{Belief, Once},
        calls::{Attempts, Calls},
        container::{Claims, Container, Reply, Role},
        coverage::Coverage,
        daemons::{DaemonEnd, DaemonLife, Daemons, Failures},
        diagnosis::Diagnosis,
        ends::{End, Reason, RecentEnds},
        exits::Exit,
        history::History,
        life::{Life, Moment, OomKill},
        looks::Strain,
        loops::Loops,
        node::{Failing, NodeState, Pulse},
        past::Past,
        pleg::{Pleg, PlegState},
        pod::{CacheHistory, Pod, Regression, Streak},
        probes::PortState,
        progress::{Overwrites, Progress, Refusals, ShimDeath},
        relists::{Relists, SlowAnswers},
        spans::{Span, Spans},
        stacks::Samples,
        stage::Stage,
        starvation::Starving,
        steps::{Cleanups, Step, StepState},
        threads::ThreadSnapshot,
        units::{Claim, Field, Units, WrongUnit},
    },
};

as_they_are!(Instant, WallTime, CriTime, Unit, ContainerId, Pid, PodName, PodUid, Source, Layer, Pleg, Field);
as_they_are!(ApiPod, PodSummary, ReportedEnd, State, Holding, Method, Target, ProbeGroup);
as_they_are!(ExitStatus, SignalSent, Process, Presence, Inspection, MemoryLimit);
as_they_are!(Stack, RaisedEvent, ProbeFailure, StepState, Workload);
as_they_are!(Daemon, DaemonExit, ApiNode, BeatOutcome, FilesSeen);
as_they_are!(Focus, Look, Usage, Shortage, UnheededStop, PortState);
as_they_are!(Finding, Kind, Stage, Reason);

record!(World as WorldForm {
    now: Instant,
    stale_after: Duration,
    node: String,
    clock: WallClock,
    clock_step: Option<ClockStep>,
    coverage: Coverage,
    containers: Table<ContainerId, Container>,
    pods: Table<PodUid, Pod>,
    calls: Calls,
    calls_crowded_at: Option<Instant>,
    last_puller: Option<PodUid>,
    relists: Relists,
    pleg: PlegState,
    loops: Loops,
    daemons: Daemons,
    node_state: NodeState,
    units: Units,
    exits: RecentEnds,
    threads: BTreeMap<Option<ContainerId>, ThreadSnapshot>,
    looks: BTreeMap<Focus, (Answered, Look)>,
    starving: BTreeMap<Daemon, Starving>,
    holdings: Option<(Answered, Vec<Holding>)>,
    runtime: Option<String>,
    proven_handlers: BTreeSet<String>,
    ; last_news, last_uncalled_exit
});

record!(Answered as AnsweredForm { asked: Instant, at: Instant, });
record!(ClockStep as ClockStepForm { at: Instant, from: WallTime, to: WallTime, });
record!(ThreadSnapshot as ThreadsForm { answered: Answered, inspection: Inspection, read_at: Instant, });

record!(Coverage as CoverageForm {
    since: BTreeMap<Source, Instant>,
    down_since: BTreeMap<Source, Instant>,
    outages: VecDeque<(Source, Instant, Instant)>,
    probes: Vec<ProbeGroup>,
    reads_node: bool,
    resumed: Option<Instant>,
});

record!(Container as ContainerForm {
    pod: PodUid,
    role: Role,
    joined_running_pod: bool,
    life: Life,
    runtime: Belief,
    cache: Belief,
    api: Belief,
    claims: Claims,
    kernel_check: Option<Answered>,
    runtime_check: Option<Answered>,
    runtime_reply: Option<Reply>,
    stopping: Option<(Instant, Option<String>)>,
    stop_announced: Option<Instant>,
    stop_called: Option<Instant>,
    unheeded_stop: Option<UnheededStop>,
    strain: Strain,
    started_at: Option<WallTime>,
    start_failure: Option<(Instant, Option<String>)>,
    reported_end: Option<ReportedEnd>,
    synced: Option<Instant>,
    changed: Instant,
    ; id
});

record!(Strain as StrainForm { failures: VecDeque<(Instant, Duration)>, usage: Option<(Instant, Usage)>, });
record!(Starving as StarvingForm {
    since: Instant,
    first_seen: Instant,
    last_late: Instant,
    longest_delay: Duration,
    short_of: Vec<Shortage>,
    has_eased: bool,
});

choice!(Role as RoleForm { Unknown, Sandbox, Named(name: String), });
choice!(Reply as ReplyForm { Answered, TimedOut, Failed, });
choice!(Moment as MomentForm { Witnessed(at: Instant), Found(at: Instant), });
choice!(Once<Instant> as InstantOnce { Empty, Held(at: Instant), Used, });
choice!(Once<CriTime> as ClaimOnce { Empty, Held(time: CriTime), Used, });
choice!(Once<(CriTime, Instant)> as EventOnce { Empty, Held(event: (CriTime, Instant)), Used, });

record!(Life as LifeForm {
    created: Option<Moment>,
    start: Option<Moment>,
    end: Option<Moment>,
    removed: Option<Moment>,
    pid: Option<Pid>,
    exit: Option<ExitStatus>,
    last_signal: Option<SignalSent>,
    init_oom: Option<OomKill>,
    child_oom: Option<OomKill>,
    last_child_oom: Option<OomKill>,
    death_noted: bool,
    presence: Option<Presence>,
    not_found_since: Option<Instant>,
    still_exiting: bool,
    slow_exit_finished: Option<Instant>,
    setup: Once<Instant>,
    teardown: Once<Instant>,
});

record!(OomKill as OomKillForm { at: Instant, victim: Process, limit: Option<MemoryLimit>, });

record!(Belief as BeliefForm {
    state: Option<State>,
    in_doubt_since: Option<Instant>,
    since: Instant,
    as_of: Instant,
    behind_since: Option<Instant>,
    agreed_with: Option<Instant>,
    start: Once<Instant>,
    exit: Once<Instant>,
});

record!(Claims as ClaimsForm {
    created_at: Once<CriTime>,
    started_at: Once<CriTime>,
    finished_at: Once<CriTime>,
    started_event: Once<(CriTime, Instant)>,
    stopped_event: Once<(CriTime, Instant)>,
});

record!(Pod as PodForm {
    name: Option<PodName>,
    workload: Option<Workload>,
    handler: Option<String>,
    cache: CacheHistory,
    read_at: Option<Instant>,
    syncing: bool,
    api: Option<ApiPod>,
    api_check: Option<Answered>,
    reconciles: Option<Streak>,
    regression: Option<Regression>,
    ended: Option<Instant>,
    progress: Progress,
    history: History,
    touched: Instant,
    ; containers, last_news
});

record!(Progress as ProgressForm {
    stage: Stage,
    stage_since: Instant,
    spans: Spans,
    step: Option<Step>,
    last_call_ended: Instant,
    cleanups: Cleanups,
    is_heard_of: bool,
    sync_ended: Instant,
    worker: Samples,
    inspection: Option<ThreadSnapshot>,
    events: VecDeque<(Instant, RaisedEvent)>,
    refusals: Option<Refusals>,
    deleted: Option<Instant>,
    had_shim_alone: bool,
    gone: Option<Instant>,
    shim_deaths: VecDeque<ShimDeath>,
    overwrites: Option<Overwrites>,
});

record!(Span as SpanForm { stage: Stage, began: Instant, waiting_for: Option<String>, queued: Option<(Duration, PodName)>, });
record!(Spans as SpansForm {
    closed: VecDeque<Span>,
    waiting_for: Option<String>,
    queued: Option<(Duration, PodName)>,
    is_whole: bool,
    started: Option<Instant>,
    unwatched: Option<(Instant, Instant)>,
});
record!(Step as StepForm {
    method: Method,
    state: StepState,
    since: Instant,
    container: Option<String>,
    image: Option<String>,
    behind: Option<PodName>,
});
record!(Cleanups as CleanupsForm { count: u32, last: Instant, });
record!(History as HistoryForm {
    ends: RecentEnds,
    counts: BTreeMap<(String, Reason), u32>,
    ready_losses: VecDeque<Instant>,
    was_ready: bool,
    ready_since: Option<Instant>,
});
record!(Past as PastForm {
    name: Option<PodName>,
    workload: Option<Workload>,
    last_seen: Instant,
    stage: Stage,
    stage_since: Instant,
    spans: Spans,
    events: VecDeque<(Instant, RaisedEvent)>,
    refusals: Option<Refusals>,
    deleted: Option<Instant>,
    had_shim_alone: bool,
    remains: Option<ThreadSnapshot>,
    history: History,
    stops: BTreeMap<ContainerId, (Instant, Option<String>)>,
});
record!(Samples as SamplesForm { latest: Answered, stack: Option<(Instant, Stack)>, busy_since: Option<Instant>, moved_on: Instant, });
record!(Loops as LoopsForm { sync: Samples, status: Samples, last_dispatch: Instant, last_taken_on: Instant, unseen: BTreeSet<PodUid>, unpublished: BTreeSet<ContainerId>, });
record!(Refusals as RefusalsForm { method: Method, error: Option<String>, count: u32, first: Instant, last: Instant, });
record!(ShimDeath as ShimDeathForm { at: Instant, container: Option<ContainerId>, shim: Process, status: ExitStatus, last_signal: Option<SignalSent>, });
record!(Overwrites as OverwritesForm { manager: String, count: u32, first: Instant, last: Instant, });
record!(Diagnosis as WhyForm {
    reason: Reason,
    detail: Option<String>,
    killed_after: Option<Duration>,
    unheeded_stop: Option<UnheededStop>,
    probe_failure: Option<ProbeFailure>,
    port_state: Option<PortState>,
    short_of: Vec<Shortage>,
});

record!(CacheHistory as CacheForm {
    last_write: Option<Instant>,
    dated: Option<WallTime>,
    holds_error: bool,
    refused_writes: u64,
    listed: Option<Vec<ContainerId>>,
});

record!(Streak as StreakForm { version: u64, count: u32, first: Instant, last: Instant, });
record!(Regression as RegressionForm { at: Instant, what: String, before: PodSummary, after: PodSummary, });

record!(Attempts as AttemptsForm {
    first: Instant,
    current: Option<Instant>,
    failures: u32,
    failed_attempt: Option<Instant>,
    last_failure: Option<Instant>,
    is_answered: bool,
    grace: Option<Duration>,
    held_up_by: Option<ContainerId>,
    lookup: Option<Answered>,
});

record!(Daemons as DaemonsForm { kubelet: DaemonLife, runtime: DaemonLife, looked: Option<Answered>, in_transition: Option<Instant>, });
record!(DaemonLife as DaemonLifeForm {
    process: Option<Process>,
    unit: Option<String>,
    gone_since: Option<Instant>,
    ends: VecDeque<DaemonEnd>,
    failures: Option<Failures>,
});
record!(DaemonEnd as DaemonEndForm { at: Instant, exit: DaemonExit, back: Option<Instant>, });
record!(Failures as FailuresForm { count: u32, first: Instant, last: Instant, longest_gap: Duration, });
record!(NodeState as NodeStateForm {
    api: Option<ApiNode>,
    unready_since: Option<Instant>,
    excused_at: Instant,
    lease: Pulse,
    status: Pulse,
    files: Option<(Answered, FilesSeen)>,
});
record!(Pulse as PulseForm { last_attempt: Option<Instant>, last_success: Option<Instant>, failing: Option<Failing>, samples: Samples, });
record!(Failing as FailingForm { since: Instant, last: Instant, count: u32, outcome: BeatOutcome, });

record!(Relists as RelistsForm {
    attached: Instant,
    last_success: Option<Instant>,
    last_end: Instant,
    failing_since: Option<Instant>,
    failures: u32,
    failing_call: Option<Method>,
    error: Option<String>,
    under_way_since: Option<Instant>,
    inherited: Option<Instant>,
    slow_answers: SlowAnswers,
});

record!(SlowAnswers as SlowAnswersForm { count: u32, took: Duration, last: Instant, });

record!(PlegState as PlegForm {
    mode: Option<Pleg>,
    gate: Option<bool>,
    was_evented: bool,
    last_tick: Option<Instant>,
    has_written: bool,
    quiet: (Instant, u32),
    tick_waits: Vec<(Instant, Duration)>,
    last_waiting_pod: Option<String>,
});

record!(Units as UnitsForm { wrong: BTreeMap<(Layer, Field), WrongUnit>, revisions: BTreeMap<Layer, u64>, });
record!(Claim as ClaimForm { field: Field, sent: CriTime, truth: Instant, });

record!(WrongUnit as WrongUnitForm {
    claim: Claim,
    sent_in: Unit,
    read_as: Option<Unit>,
    pod: Option<String>,
    last_seen: Instant,
});

record!(End as ExitForm {
    pod_uid: PodUid,
    pod: Option<PodName>,
    workload: Option<Workload>,
    container: String,
    id: ContainerId,
    at: Instant,
    ran: Option<Duration>,
    exit as "death": Exit,
    diagnosis as "why": Diagnosis,
    is_reported: bool,
});

record!(Exit as DeathForm {
    status: ExitStatus,
    last_signal: Option<SignalSent>,
    init_oom: Option<OomKill>,
    child_oom: Option<OomKill>,
});

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerForm {
    open: Vec<((SubjectForm, Kind), OpenForm)>,
    closed: VecDeque<Finding>,
    opened: u64,
}

impl Stored for Ledger {
    type Form = LedgerForm;

    fn store(&self) -> LedgerForm {
        LedgerForm { open: self.open.store(), closed: self.closed.clone(), opened: self.opened }
    }

    fn restore(LedgerForm { open, closed, opened }: LedgerForm) -> Self {
        let open =
            open.into_iter().map(|((subject, kind), open)| ((subject_of(subject, kind), kind), Open::restore(open)));
        Self { open: open.collect(), closed, opened }
    }
}

/// A part of the node is stored as its layer. The kind tells those apart that share one.
pub fn subject_of(stored: SubjectForm, kind: Kind) -> Subject {
    match (Subject::restore(stored), kind) {
        (Subject::Node(NodePart::Pleg), Kind::KubeletStuck) => Subject::Node(NodePart::SyncLoop),
        (Subject::Node(NodePart::Pleg), Kind::DaemonDown | Kind::NodeStarved) => Subject::Node(NodePart::Kubelet),
        (Subject::Node(NodePart::StatusWorker), Kind::NodeNotReady) => Subject::Node(NodePart::Heartbeat),
        (subject, _) => subject,
    }
}

impl Stored for NodePart {
    type Form = Layer;

    fn store(&self) -> Layer {
        self.layer()
    }

    fn restore(layer: Layer) -> Self {
        Self::ALL.into_iter().find(|part| part.layer() == layer).unwrap_or(Self::Clock)
    }
}

choice!(Subject as SubjectForm { Node(part: NodePart), Pod(uid: PodUid), Container(id: ContainerId), Call(key: CallKey), });

#[derive(Serialize, Deserialize)]
pub struct OpenForm {
    finding: Finding,
    since: Instant,
    cause_began_by: Instant,
    revision: u64,
    unknown_since: Option<Instant>,
    unexplained_since: Option<Instant>,
    inherited: Option<Instant>,
    #[serde(default)]
    written: Option<Instant>,
    #[serde(default)]
    contradicted: Option<Instant>,
}

impl Stored for Open {
    type Form = OpenForm;

    fn store(&self) -> OpenForm {
        let Self { ref finding, onset, revision, unknown_since, unexplained_since, inherited, written, contradicted } =
            *self;
        let (finding, Onset { since, cause_began_by }, written) = (finding.clone(), onset, Some(written));
        OpenForm {
            finding,
            since,
            cause_began_by,
            revision,
            unknown_since,
            unexplained_since,
            inherited,
            written,
            contradicted,
        }
    }

    fn restore(form: OpenForm) -> Self {
        let OpenForm {
            finding,
            since,
            cause_began_by,
            revision,
            unknown_since,
            unexplained_since,
            inherited,
            written,
            contradicted,
        } = form;
        let open = Self::new(finding, Onset { since, cause_began_by }, revision, written.unwrap_or(since));
        Self { unknown_since, unexplained_since, inherited, contradicted, ..open }
    }
}

/// What the wall clock read when the monotonic one began.
impl Stored for WallClock {
    type Form = WallTime;

    fn store(&self) -> WallTime {
        self.at(Instant::default())
    }

    fn restore(at_boot: WallTime) -> Self {
        Self::reading(at_boot, Instant::default())
    }
}

impl Stored for Calls {
    type Form = Form<Table<CallKey, Attempts>>;

    fn store(&self) -> Self::Form {
        self.0.store()
    }

    fn restore(form: Self::Form) -> Self {
        Self(Stored::restore(form))
    }
}

impl Stored for RecentEnds {
    type Form = Vec<ExitForm>;

    fn store(&self) -> Self::Form {
        self.0.store()
    }

    fn restore(form: Self::Form) -> Self {
        Self(Stored::restore(form))
    }
}
