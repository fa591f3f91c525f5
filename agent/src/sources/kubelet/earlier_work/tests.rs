use super::*;
use crate::sources::kubelet::fakes::{Kubelet, Routine, Tables};

const GOROUTINE: u64 = 8;
const NOW: Instant = Instant::from_nanos(5);
const IDLE: Work = Work { is_relisting: false, call: None };
const STUCK: Work = Work { is_relisting: true, call: Some(FoundCall { method: 3, request: 0x40, key: GOROUTINE }) };

/// Of a goroutine in which the looks find this: whether it needs another.
fn is_unsettled(tables: &Tables, work: &[Result<Work, NoStack>]) -> bool {
    let mut kubelet = Kubelet([(GOROUTINE, Routine { work: work.to_vec(), ..Routine::default() })].into());
    let all = kubelet.list().unwrap();
    !enter(&mut kubelet, tables, all, NOW).is_empty()
}

#[test]
fn what_is_stuck_counts_from_when_it_was_found() {
    let tables = Tables::default();
    assert!(!is_unsettled(&tables, &[Ok(STUCK), Ok(STUCK)]));
    let GrpcCall { began_ns, method, request, .. } = tables.call(GOROUTINE).unwrap();
    assert_eq!([began_ns, method, request, tables.relists()[0].1.began_ns], [5, 3, 0x40, 5]);
}

#[test]
fn a_call_that_may_have_returned_meanwhile_leaves_no_entry_and_is_looked_at_again() {
    for second_look in [Ok(IDLE), Err(NoStack::Unknown), Err(NoStack::Ended)] {
        let tables = Tables::default();
        assert!(is_unsettled(&tables, &[Ok(STUCK), second_look]));
        assert!(tables.calls().is_empty() && tables.relists().is_empty());
    }
}

#[test]
fn what_a_probe_has_seen_keeps_its_true_start() {
    let tables = Tables::default();
    tables.add_call(GOROUTINE, GrpcCall { began_ns: 2, method: 3, request: 0x40 });
    tables.add_relist(GOROUTINE, Relist { began_ns: 1, succeeded: 0 });
    assert!(!is_unsettled(&tables, &[Ok(STUCK), Ok(IDLE)]));
    assert_eq!([tables.call(GOROUTINE).unwrap().began_ns, tables.relists()[0].1.began_ns], [2, 1]);
}

#[test]
fn only_a_goroutine_that_could_not_be_read_needs_another_look() {
    let looks = [Ok(IDLE), Err(NoStack::Ended), Err(NoStack::Unknown)];
    assert_eq!(looks.map(|look| is_unsettled(&Tables::default(), &[look])), [false, false, true]);
}
