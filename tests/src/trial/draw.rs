//! Drawing a script. It depends on nothing but the seed and the pod's number.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

use super::script::{
    Container, DELAY, Deletion, EVERY_RUN, End, Handler, How, Probe, ProbeFailure, Role, Script, SlowStart, SlowStop,
    Trouble, When,
};
use crate::RestartPolicy;

const FIRST_PORT: u16 = 8100;

pub struct Dice(Rng);

impl Dice {
    /// Each `stream` of a seed is independent of the others.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(Rng::with_seed(Rng::with_seed(Rng::with_seed(seed).u64(..) ^ stream).u64(..)))
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.0.u32(..chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    pub fn seconds(&mut self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.0.u64(range.start * 1000..range.end * 1000))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.0.shuffle(items);
    }

    fn sometimes<T: Copy>(&mut self, chances: u32, choices: &[T]) -> Option<T> {
        self.one_in(chances).then(|| self.pick(choices))
    }
}

pub fn script(seed: u64, number: u32) -> Script {
    let dice = &mut Dice::new(seed, number.into());
    let policy =
        dice.pick(&[RestartPolicy::Always, RestartPolicy::Always, RestartPolicy::OnFailure, RestartPolicy::Never]);
    let is_job = !matches!(policy, RestartPolicy::Always) && !dice.one_in(3);

    let mut roles: Vec<_> =
        (0..dice.pick(&[0, 0, 0, 0, 1, 1, 2])).map(|_| dice.pick(&[Role::Init, Role::Sidecar])).collect();
    roles.extend(vec![Role::App; dice.pick(&[1, 1, 1, 1, 1, 2, 2, 3])]);
    let trouble = (dice.0.u32(..5) < 3).then(|| trouble(dice, &roles, is_job));
    let mut containers: Vec<_> =
        (0..).zip(&roles).map(|(index, role)| container(dice, number, index, *role, is_job)).collect();
    // Two delays at once would leave it open which stage has the time.
    let last = containers.len() - 1;
    for app in containers[..last].iter_mut().filter(|container| container.role == Role::App) {
        app.slow_start.take_if(|slow| matches!(slow, SlowStart::Probe(_)));
    }
    if !is_job {
        let ways = [SlowStop::ExecHook, SlowStop::HttpHook, SlowStop::SlowExit, SlowStop::IgnoresSigterm];
        containers[last].slow_stop = dice.sometimes(2, &ways);
    }
    if let Some(subject) = trouble.and_then(Trouble::container).map(|index| &mut containers[index]) {
        (subject.slow_start, subject.slow_stop, subject.code_after_sigterm) = (None, None, 143);
        subject.passing_probe.take_if(|_| !matches!(trouble, Some(Trouble::Ends { end, .. }) if end.is_own_doing()));
    }
    let deletion = match dice.one_in(6) {
        true => {
            Deletion { when: When::AfterCreation(dice.seconds(0..12)), how: dice.pick(&[How::Graceful, How::Forced]) }
        }
        false => Deletion {
            when: When::AfterSettling(dice.seconds(0..12)),
            how: dice.pick(&[How::Graceful, How::Graceful, How::Graceful, How::Forced, How::HeldByFinalizer]),
        },
    };
    Script {
        number,
        policy,
        containers,
        trouble,
        is_job,
        has_late_volume: trouble.is_none() && dice.one_in(6),
        has_late_gate: trouble.is_none() && !is_job && dice.one_in(5),
        has_namesake: dice.one_in(10),
        deletion,
    }
}

fn container(dice: &mut Dice, pod: u32, index: u16, role: Role, is_job: bool) -> Container {
    let finishes_after = match role {
        Role::Init => Some(dice.pick(&[Duration::ZERO, DELAY])),
        Role::App if is_job => Some(dice.seconds(0..6)),
        _ => None,
    };
    let slow_starts: &[_] = match role {
        Role::Sidecar => &[SlowStart::Probe(Probe::Startup), SlowStart::Probe(Probe::Startup), SlowStart::ExecHook],
        _ => &[
            SlowStart::ExecHook,
            SlowStart::SleepHook,
            SlowStart::Probe(Probe::Readiness),
            SlowStart::Probe(Probe::Startup),
        ],
    };
    let slow_start = dice.sometimes(2, slow_starts).filter(|_| finishes_after.is_none());
    let handler = dice.pick(&[Handler::Http, Handler::Http, Handler::Tcp, Handler::Tcp, Handler::Exec]);
    let probe = dice.sometimes(3, &[Probe::Startup, Probe::Liveness, Probe::Readiness]);
    Container {
        name: format!("{role:?}{index}-p{pod}").to_lowercase(),
        role,
        port: FIRST_PORT + index,
        finishes_after,
        slow_start,
        slow_stop: None,
        passing_probe: probe.filter(|_| finishes_after.is_none() && slow_start.is_none()).map(|probe| (probe, handler)),
        code_after_sigterm: dice.pick(&[0, 143]),
    }
}

fn trouble(dice: &mut Dice, roles: &[Role], is_job: bool) -> Trouble {
    loop {
        let container = dice.0.usize(..roles.len());
        let (role, after) = (roles[container], dice.seconds(0..5));
        let refused = ProbeFailure::Refused(dice.pick(&[Handler::Http, Handler::Tcp]));
        let plain = dice.pick(&[ProbeFailure::NotFound, ProbeFailure::Timeout, refused, ProbeFailure::Command]);
        let rarer = [ProbeFailure::Throttled, ProbeFailure::NotFoundWhileThrottled, ProbeFailure::LoopbackOnly];
        let failure = dice.sometimes(3, &rarer).unwrap_or(plain);
        let (code, runs) = (dice.pick(&[1, 2, 3, 7, 42, 70]), dice.pick(&[1, if is_job { 1 } else { 2 }, EVERY_RUN]));
        let ends = |end| Trouble::Ends { container, end, runs };
        let (has_probes, serves) = (role != Role::Init, role != Role::Init && !is_job);
        let (trouble, fits) = match dice.0.u32(..22) {
            0 => (ends(End::OutOfDescriptors { after }), true),
            1..4 => (ends(End::Exit { code, after }), true),
            4 => (ends(End::Segfault { after }), true),
            // The runtime listens for OOM events only once the start has returned.
            5..7 => (ends(End::Oom { after: after + Duration::from_secs(2) }), true),
            7 => (ends(End::Killed), true),
            8..11 => (ends(End::Liveness(failure)), has_probes),
            11 => (ends(End::Startup(failure)), has_probes),
            12 => (ends(End::PostStart), has_probes),
            13 => (Trouble::Ends { container, end: End::NoSuchCommand, runs: EVERY_RUN }, true),
            14..17 => (Trouble::Unready { container, failure }, serves),
            17 => (Trouble::Flaps { container }, serves),
            18 => (Trouble::UnmetGate, serves),
            19 => (dice.pick(&[Trouble::NoImage { container }, Trouble::NoSecret { container }]), true),
            20 => (Trouble::NoConfigMap, true),
            _ => (Trouble::TooBig, true),
        };
        // A job ends when its apps do, whatever its sidecar is going through.
        if fits && !(is_job && role == Role::Sidecar) {
            return trouble;
        }
    }
}
