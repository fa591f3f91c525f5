//! Throttling, waits for a CPU and refaults. The kernel only counts up, so each is the change since an earlier look.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use plegwatch_engine::{Bytes, Instant, Lack, MilliCpus, Pid, Resource, Shortage, Usage, Whose};

use super::{
    holders::Measure,
    party::{Party, Thread, levels},
};
use crate::{
    clock,
    sources::{
        kernel::Tracker,
        procfs::{ProcessId, Stat, figure},
    },
};

/// A change is measured over at least this long, once there is a reading so old.
const WINDOW: Duration = Duration::from_secs(5);
/// A reading that is older says little of the symptom at hand.
const KEPT_FOR: Duration = Duration::from_secs(180);
const FIRST_WINDOW: Duration = Duration::from_secs(1);

/// Less is not worth a search for who had it.
const LEAST_WAIT: Duration = Duration::from_millis(500);
const LEAST_FAULTS: u64 = 20;
/// Even on a CPU without ticks, a running thread's time is brought up to date each second.
const SURELY_COUNTED: Duration = Duration::from_millis(1500);

/// By the party's leader, the oldest first.
pub type Baselines = BTreeMap<ProcessId, VecDeque<Counters>>;

#[derive(Clone, Default)]
pub struct Counters {
    at: Instant,
    /// Of each cgroup that has a CPU limit, the nearest first.
    quotas: Vec<Quota>,
    /// `None` here and below where the kernel does not count it.
    turns: Option<Turns>,
    /// The threads that want a CPU, with their turns so far.
    runnable: BTreeMap<Pid, Turns>,
    /// For how long a container has run, and something in it has waited to. Unlike `turns`, they cover threads that have ended.
    usage: Option<Duration>,
    pressure: Option<Duration>,
    major_faults: u64,
    refaults: Option<u64>,
    connections: Option<u64>,
}

#[derive(Clone)]
struct Quota {
    cgroup: String,
    limit: MilliCpus,
    period: Duration,
    periods: u64,
    throttled: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Turns {
    ran: Duration,
    waited: Duration,
    count: u64,
}

impl Tracker {
    /// A stall has no failed probe before it, from whose look to measure.
    pub(super) fn take_first_counts(&self, daemons: impl Iterator<Item = Stat>) {
        let is_uncounted = |daemon: &Stat| {
            let last = self.earlier.counters.lock().get(&daemon.id()).and_then(|readings| Some(readings.back()?.at));
            last.is_none_or(|last| clock::now() - last >= KEPT_FOR - WINDOW)
        };
        let uncounted: Vec<_> = daemons.filter(is_uncounted).map(|daemon| self.party_of_daemon(daemon)).collect();
        uncounted.iter().for_each(|party| _ = self.advance(party, &self.count(party)));
        if !uncounted.is_empty() {
            std::thread::sleep(FIRST_WINDOW);
        }
    }

    /// With it comes for how long no connection has come in.
    pub(super) fn change_in_counters(&self, party: &Party) -> (Usage, Duration) {
        let now = self.count(party);
        let before = self.advance(party, &now);
        let uncounted = [
            (Resource::Cpu, now.turns.is_none() && now.pressure.is_none()),
            (Resource::Memory, now.refaults.is_none()),
        ];
        let unknown =
            uncounted.into_iter().filter_map(|(resource, is_missing)| is_missing.then_some(resource)).collect();
        let unvisited = before.as_ref().filter(|it| it.connections.is_some() && it.connections == now.connections);
        let unvisited_for = unvisited.map_or(Duration::ZERO, |before| now.at - before.at);
        let change = before.map(|before| now.since(&before)).or_else(|| self.since_start(party, now));
        let shortages = change
            .into_iter()
            .flat_map(|(change, over)| [self.short_of_cpu(party, &change, over), self.thrashing(party, &change, over)]);
        (Usage { shortages: shortages.flatten().collect(), unknown, ..Usage::default() }, unvisited_for)
    }

    /// Keeps a reading, and returns the one to measure it against.
    fn advance(&self, party: &Party, now: &Counters) -> Option<Counters> {
        let mut baselines = self.earlier.counters.lock();
        baselines.retain(|_, readings| {
            readings.retain(|reading| now.at - reading.at < KEPT_FOR);
            !readings.is_empty()
        });
        let readings = baselines.entry(party.leader.id()).or_default();
        while readings.get(1).is_some_and(|next| now.at - next.at >= WINDOW) {
            readings.pop_front();
        }
        let before = readings.front().cloned();
        if readings.back().is_none_or(|last| now.at - last.at >= FIRST_WINDOW) {
            readings.push_back(now.clone());
        }
        before
    }

    /// A young container's own cgroup has counted from zero. Its waits for a CPU are mostly those of its start.
    fn since_start(&self, party: &Party, mut now: Counters) -> Option<(Counters, Duration)> {
        let age = self.procfs.uptime().ok()?.saturating_sub(party.leader.started.since_boot());
        now.quotas.retain(|quota| quota.cgroup == party.cgroup("cpu"));
        (party.pod.is_some() && age < KEPT_FOR)
            .then_some((Counters { turns: None, usage: None, pressure: None, ..now }, age))
    }

    fn count(&self, party: &Party) -> Counters {
        let quota = |cgroup: &str| {
            let ((limit, period), stat) = (self.cgroups.cpu_limit(cgroup)?, self.cgroups.file(cgroup, "cpu.stat")?);
            let (periods, throttled) = (figure(&stat, "nr_periods ")?, figure(&stat, "nr_throttled ")?);
            Some(Quota { cgroup: cgroup.to_owned(), limit, period, periods, throttled })
        };
        let pressure = || {
            let text = self.cgroups.file(party.cgroup(""), "cpu.pressure")?;
            text.lines().next()?.rsplit_once("total=")?.1.parse().ok().map(Duration::from_micros)
        };
        let usage = || {
            let v1 = || self.cgroups.figure(party.cgroup("cpuacct"), "cpuacct.usage", "").map(Duration::from_nanos);
            self.cgroups.figure(party.cgroup("cpu"), "cpu.stat", "usage_usec ").map(Duration::from_micros).or_else(v1)
        };
        let memory = self.cgroups.file(party.cgroup("memory"), "memory.stat").unwrap_or_default();
        // Cgroup v1 has each figure twice, and the second takes in the cgroups below.
        let total =
            |key: &str| figure(&memory, &format!("total_{key} ")).or_else(|| figure(&memory, &format!("{key} ")));
        let (turns, runnable) = self.turns(party);
        Counters {
            at: clock::now(),
            quotas: levels(party.cgroup("cpu")).filter_map(quota).collect(),
            turns,
            runnable,
            // A daemon may share its cgroup, as containerd does with its shims.
            usage: party.pod.as_ref().and_then(|_| usage()),
            pressure: party.pod.as_ref().and_then(|_| pressure()),
            major_faults: party.pod.as_ref().and_then(|_| total("pgmajfault")).unwrap_or(party.leader.major_faults),
            refaults: total("workingset_refault_file")
                .map(|file| file.saturating_add(total("workingset_refault_anon").unwrap_or(0))),
            connections: party
                .pod
                .as_ref()
                .and_then(|_| super::listeners::connections_taken(&self.procfs, party.leader.pid)),
        }
    }

    fn turns(&self, party: &Party) -> (Option<Turns>, BTreeMap<Pid, Turns>) {
        let mut runnable = BTreeMap::new();
        let of_thread = |&Thread { process, id, state }: &Thread| {
            let text = self.procfs.text(process, format_args!("task/{id}/schedstat")).ok()??;
            let mut numbers = text.split_whitespace().map(|word| word.parse().ok());
            let (ran, waited, count) = (numbers.next()??, numbers.next()??, numbers.next()??);
            let turns = Turns { ran: Duration::from_nanos(ran), waited: Duration::from_nanos(waited), count };
            if state == 'R' {
                runnable.insert(id, turns);
            }
            Some(turns)
        };
        let add = |a: Turns, b: Turns| Turns {
            ran: a.ran + b.ran,
            waited: a.waited + b.waited,
            count: a.count.saturating_add(b.count),
        };
        let sum = party.threads.iter().filter_map(of_thread).reduce(add).filter(|sum| sum.count > 0);
        (sum, runnable)
    }

    /// To be throttled is also to wait for a CPU, so only the nearer cause is given.
    fn short_of_cpu(&self, party: &Party, change: &Counters, over: Duration) -> Option<Shortage> {
        let is_binding = |quota: &&Quota| quota.throttled > 0 && quota.throttled >= quota.periods / 2;
        let quotas = change.quotas_as_felt();
        let binding = quotas.iter().find(is_binding);
        let whose = binding.map_or(Whose::Node, |quota| self.whose(&quota.cgroup));
        let is_own = |quota: &&Quota| whose == Whose::Pod || quota.cgroup == party.cgroup("cpu");
        if let Some(&Quota { limit, period, periods, throttled, .. }) = binding.filter(is_own) {
            return Some(Shortage::new(Lack::Throttled { limit, periods, throttled, period, over }, whose));
        }
        let Turns { ran, waited, count } = change.turns.unwrap_or_default();
        let (ran, waited) =
            (ran.max(change.usage.unwrap_or_default()), waited.max(change.pressure.unwrap_or_default()));
        if waited <= ran && ran >= over * 3 / 4 && over >= FIRST_WINDOW {
            let used = MilliCpus((ran.as_micros() / over.as_millis()).try_into().ok()?);
            return Some(Shortage::new(Lack::Busy { used }, Whose::Container));
        }
        let lack = Lack::CpuWait { ran, waited, turns: count, over, limit: binding.map(|quota| quota.limit) };
        let mut shortage = (waited > ran && waited >= LEAST_WAIT).then(|| Shortage::new(lack, whose))?;
        // The search reads every process twice, and the daemons of any busy node wait a little.
        if party.pod.is_some() || shortage.explains_a_stall() {
            shortage.held_by = self.rival(Measure::Cpu, binding.map_or("", |quota| &quota.cgroup), party);
        }
        Some(shortage)
    }

    fn thrashing(&self, party: &Party, change: &Counters, over: Duration) -> Option<Shortage> {
        let (major_faults, refaults) = (change.major_faults, change.refaults?);
        if major_faults.min(refaults) < LEAST_FAULTS {
            return None;
        }
        let full = |cgroup| {
            let high = self.cgroups.figure(cgroup, "memory.high", "").map(Bytes);
            let limit = self.cgroups.memory_limit(cgroup).into_iter().chain(high).min_by_key(|limit| limit.0)?;
            let used = ["memory.current", "memory.usage_in_bytes"]
                .iter()
                .find_map(|file| self.cgroups.figure(cgroup, file, ""))?;
            (used >= limit.0 - limit.0 / 8).then_some((cgroup, Some(limit)))
        };
        let machine = || self.memory_left().filter(|(free, all)| free.0 < all.0 / 10).map(|_| ("", None));
        let (cgroup, limit) = levels(party.cgroup("memory")).find_map(full).or_else(machine)?;
        let (lack, whose) = (Lack::Refaults { major_faults, refaults, over, limit }, self.whose(cgroup));
        let is_shared = !matches!(whose, Whose::Container | Whose::Pod);
        Some(Shortage { lack, whose, held_by: is_shared.then(|| self.rival(Measure::Memory, cgroup, party)).flatten() })
    }
}

impl Counters {
    /// A pod's only container has the same limit as the pod, and the kernel counts a period at whichever stops it first.
    fn quotas_as_felt(&self) -> Vec<Quota> {
        let mut quotas = self.quotas.clone();
        if let [own, above, ..] = &mut quotas[..]
            && own.limit == above.limit
            && (1..above.throttled).contains(&own.throttled)
        {
            (own.periods, own.throttled) = (above.periods, above.throttled);
        }
        quotas
    }

    /// A thread that has ended takes its share of `turns` along, so those may come out too small.
    fn since(&self, before: &Self) -> (Self, Duration) {
        let quota = |now: &Quota| {
            let before = before.quotas.iter().find(|before| before.cgroup == now.cgroup)?;
            let (periods, throttled) =
                (now.periods.saturating_sub(before.periods), now.throttled.saturating_sub(before.throttled));
            Some(Quota { periods, throttled, ..now.clone() })
        };
        // The kernel counts a wait only when it ends. A thread that has wanted a CPU all along and got none is still in one.
        let over = self.at - before.at;
        let passed_over = self.runnable.iter().filter(|(thread, turns)| before.runnable.get(thread) == Some(turns));
        let still_waiting: Duration = passed_over.filter(|_| over >= SURELY_COUNTED).map(|_| over).sum();
        let change = Self {
            quotas: self.quotas.iter().filter_map(quota).collect(),
            turns: self.turns.zip(before.turns).map(|(now, before)| Turns {
                ran: now.ran.saturating_sub(before.ran),
                waited: now.waited.saturating_sub(before.waited) + still_waiting,
                count: now.count.saturating_sub(before.count),
            }),
            usage: self.usage.zip(before.usage).map(|(now, before)| now.saturating_sub(before)),
            pressure: self.pressure.zip(before.pressure).map(|(now, before)| now.saturating_sub(before)),
            major_faults: self.major_faults.saturating_sub(before.major_faults),
            refaults: self.refaults.zip(before.refaults).map(|(now, before)| now.saturating_sub(before)),
            ..Self::default()
        };
        (change, over)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_that_is_the_pods_too_has_the_periods_that_were_counted_there() {
        let felt = |own, pods_limit| {
            let quota = |limit, throttled| Quota {
                cgroup: String::new(),
                limit: MilliCpus(limit),
                period: Duration::ZERO,
                periods: 20,
                throttled,
            };
            Counters { quotas: vec![quota(50, own), quota(pods_limit, 20)], ..Counters::default() }.quotas_as_felt()[0]
                .throttled
        };
        assert_eq!(felt(7, 50), 20);
        assert_eq!(felt(7, 100), 7, "another container has a part in the pod's limit");
        assert_eq!(felt(0, 50), 0, "it has never come to its own");
    }

    #[test]
    fn a_wait_that_has_not_ended_counts_only_for_a_thread_that_wanted_a_cpu_throughout() {
        let reading = |seconds, ran, is_runnable: bool| {
            let turns = Turns { ran: Duration::from_millis(ran), waited: Duration::ZERO, count: 1 };
            let runnable = is_runnable.then_some((Pid(7), turns)).into_iter().collect();
            let at = Instant::default() + Duration::from_secs(seconds);
            Counters { at, turns: Some(turns), runnable, ..Counters::default() }
        };
        let waited = |before, now: Counters| now.since(&before).0.turns.unwrap().waited.as_secs();
        assert_eq!(waited(reading(0, 5, true), reading(2, 5, true)), 2);
        assert_eq!(waited(reading(0, 5, true), reading(2, 2005, true)), 0, "it ran");
        assert_eq!(waited(reading(0, 5, false), reading(2, 5, true)), 0, "it has only just woken");
        assert_eq!(waited(reading(0, 5, true), reading(1, 5, true)), 0, "it may run on a CPU without ticks");
    }
}
