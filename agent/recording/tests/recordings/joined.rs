//! `cat` of several recordings loses no finding, and shows none twice.

use plegwatch_engine::{Finding, FindingId};

use crate::{
    DEMO, STALL,
    mid_history::{STALL_CHECKPOINT_LINE, stall_from_its_second_checkpoint},
    written::{Run, findings_of},
};

#[test]
fn the_two_files_of_one_run_give_its_findings_wherever_it_rotated() {
    for run in [DEMO, STALL].map(Run::over) {
        for cut in 1..run.len() {
            let joined = run.file(0, cut) + &run.file(cut, run.len());
            assert_eq!(findings_of(&joined), run.findings, "rotated at observation {cut}");
        }
    }
}

#[test]
fn the_two_files_of_one_run_in_format_1_give_its_findings() {
    let older: String = STALL.split_inclusive('\n').take(STALL_CHECKPOINT_LINE - 1).collect();
    let newer = stall_from_its_second_checkpoint();
    assert!(!findings_of(&older).is_empty());
    assert_eq!(findings_of(&(older + &newer)), findings_of(&newer));
}

#[test]
fn a_finding_that_opened_in_a_lost_stretch_comes_from_the_next_snapshot() {
    for run in [DEMO, STALL].map(Run::over) {
        let joined = run.file(0, run.len() / 2) + &run.file(run.len() - 1, run.len());
        assert!(findings_of(&run.file(0, run.len() / 2)).len() < run.findings.len());
        assert_eq!(findings_of(&joined), run.findings);
    }
}

#[test]
fn a_second_run_is_numbered_on_from_the_first_whose_findings_end_with_it() {
    let stall = Run::over(STALL);
    // An upgrade of the agent leaves a file of each format.
    for second in [STALL.to_owned(), stall.file(0, stall.len())] {
        let (earlier, later) = (findings_of(DEMO), findings_of(&second));
        let joined = findings_of(&format!("{DEMO}{second}"));
        assert_eq!(joined.len(), earlier.len() + later.len());
        let (of_first, of_second) = joined.split_at(earlier.len());

        assert!(earlier.iter().any(|finding| finding.open));
        for (alone, found) in earlier.iter().zip(of_first) {
            let mut expected = alone.clone();
            if alone.open {
                expected.close(found.closed_at.clone().unwrap(), "the agent stopped, or its recording breaks off");
            }
            assert_eq!(*found, expected);
        }

        assert!(later.iter().any(|finding| finding.caused_by.is_some()));
        let moved = |FindingId(id)| FindingId(id + earlier.len() as u64);
        let expected =
            later.into_iter().map(|one| Finding { id: moved(one.id), caused_by: one.caused_by.map(moved), ..one });
        assert_eq!(of_second, Vec::from_iter(expected));
    }
}

#[test]
fn a_file_that_is_given_twice_counts_once() {
    for sample in [DEMO, STALL] {
        assert_eq!(findings_of(&sample.repeat(2)), findings_of(sample));
    }
}
