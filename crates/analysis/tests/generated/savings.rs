//! Each predicted saving against the same job played with the fix.

use hetscope_analysis::report::{Finding, Report};
use hetscope_trace::role::Role;

use crate::model::{Job, MS, WORLD};
use crate::{analysed, line, played, report_of};

/// `play` gets each rank's work. Checks the first finding's saving to 3%, and returns it.
#[track_caller]
fn predicts(work: &[u64], fixed: &[u64], play: impl Fn(&mut Job, &[u64])) -> Finding {
    let in_ns = |work: &[u64]| Vec::from_iter(work.iter().map(|ms| ms * MS));
    let (folder, before) = played(work.len(), |job| play(job, &in_ns(work)));
    let (_, after) = played(work.len(), |job| play(job, &in_ns(fixed)));
    let report = analysed(&folder);
    let finding =
        report.findings.first().unwrap_or_else(|| panic!("no finding: {:?}", report.verdict));
    let saved = before - after;
    assert!(
        finding.saving_ns.abs_diff(saved) < saved * 3 / 100,
        "the fix saves {saved} ns: {finding:#?}"
    );
    finding.clone()
}

fn each_works(job: &mut Job, work: &[u64]) {
    work.iter().enumerate().for_each(|(rank, &ns)| job.work(rank, ns));
}

#[test]
fn uneven_work_before_a_collective() {
    let finding = predicts(&[10, 10, 50, 10], &[20; 4], |job, work| {
        for _ in 0..10 {
            each_works(job, work);
            job.allreduce(WORLD, 88);
            each_works(job, &[10 * MS; 4]);
            job.allreduce(WORLD, 90);
        }
    });
    assert_eq!(
        finding.sentence,
        "ranks 0-1, 3 each wait 67% of the run in MPI_Allreduce at app.c:88 for rank 2, which has more work \
         before that call; balancing that work over ranks 0-3 saves 300 ms (50%)"
    );
}

#[test]
fn a_different_rank_is_late_each_turn() {
    predicts(&[40, 10, 10], &[20; 3], |job, work| {
        for turn in 0..12 {
            (0..3).for_each(|rank| job.work(rank, work[(rank + turn) % 3]));
            job.allreduce(WORLD, 5);
        }
    });
}

/// Each stage has its own lines if `lines_apart` is not 0.
fn pipeline(lines_apart: u32) -> impl Fn(&mut Job, &[u64]) {
    move |job, work| {
        for _ in 0..30 {
            for (stage, &ns) in work.iter().enumerate() {
                let line = 10 + lines_apart * stage as u32;
                if stage > 0 {
                    job.receive(stage, stage - 1, 0, line);
                }
                job.work(stage, ns);
                if stage + 1 < work.len() {
                    job.send(stage, stage + 1, 0, line + 1);
                }
            }
        }
    }
}

#[test]
fn a_slow_stage_anywhere_in_a_pipeline() {
    for lines_apart in [0, 10] {
        for slow in 0..4 {
            let mut work = [10; 4];
            work[slow] = 30;
            assert_eq!(
                predicts(&work, &[15; 4], pipeline(lines_apart)).cause_rank,
                Some(slow as u32)
            );
        }
    }
}

#[test]
fn the_uneven_work_is_found_before_an_overlapped_exchange() {
    let finding = predicts(&[10, 10, 10, 40, 10, 10], &[15; 6], |job, work| {
        for _ in 0..20 {
            each_works(job, work);
            for rank in 0..6 {
                job.post(rank, (rank + 5) % 6, 0, false, 20);
                job.start_send(rank, (rank + 1) % 6, 0, 21);
                job.work(rank, 8 * MS);
            }
            (0..6).for_each(|rank| job.wait_all(rank, 22));
            job.allreduce(WORLD, 23);
        }
    });
    assert_eq!((finding.cause_rank, line(&finding.origin)), (Some(3), 20));
}

#[test]
fn even_ranks_send_first_and_odd_ranks_receive_first() {
    for slow in 0..2 {
        let mut work = [10; 4];
        work[slow] = 50;
        let finding = predicts(&work, &[20; 4], |job, work| {
            for _ in 0..20 {
                each_works(job, work);
                for (first, line) in [(0, 10), (1, 20)] {
                    [first, first + 2]
                        .into_iter()
                        .for_each(|rank| job.send(rank, (rank + 1) % 4, 0, line));
                    [first, first + 2]
                        .into_iter()
                        .for_each(|rank| job.receive((rank + 1) % 4, rank, 0, line + 1));
                }
            }
        });
        assert_eq!(finding.cause_rank, Some(slow as u32));
    }
}

#[test]
fn two_serial_parts_on_different_ranks_are_two_findings() {
    let report = report_of(2, |job| {
        for _ in 0..10 {
            job.work(0, 40 * MS);
            job.allreduce(WORLD, 5);
            job.work(1, 30 * MS);
            job.allreduce(WORLD, 6);
        }
    });
    assert_eq!(savings(&report), [(5, 200), (6, 150)]);
}

#[test]
fn a_serial_part_before_a_broadcast() {
    predicts(&[80, 0, 0, 0], &[20; 4], |job, work| {
        each_works(job, work);
        job.meet("MPI_Bcast", Role::ONE_TO_ALL, WORLD, 5);
        each_works(job, &[100 * MS; 4]);
    });
}

#[test]
fn only_the_root_of_a_reduction_waits() {
    predicts(&[10, 20, 50, 40], &[30; 4], |job, work| {
        for _ in 0..10 {
            each_works(job, work);
            job.meet("MPI_Reduce", Role::ALL_TO_ONE, WORLD, 5);
            job.meet("MPI_Bcast", Role::ONE_TO_ALL, WORLD, 6);
        }
    });
}

#[test]
fn uneven_work_that_shows_only_at_the_end() {
    predicts(&[100, 20], &[60, 60], each_works);
}

#[test]
fn more_turns_than_windows() {
    predicts(&[3, 1], &[2, 2], |job, work| {
        for _ in 0..40_000 {
            each_works(job, work);
            job.allreduce(WORLD, 5);
        }
    });
}

fn two_pairs(job: &mut Job, work: &[u64]) {
    let pairs = [job.communicator(&[0, 1]), job.communicator(&[2, 3])];
    for _ in 0..20 {
        each_works(job, work);
        pairs.into_iter().zip([24, 26]).for_each(|(pair, line)| job.allreduce(pair, line));
    }
}

fn savings(report: &Report) -> Vec<(u32, u64)> {
    report
        .findings
        .iter()
        .map(|finding| (line(&finding.location), crate::ms(finding.saving_ns)))
        .collect()
}

#[test]
fn a_fix_saves_only_its_lead_over_the_next_longest_path() {
    predicts(&[60, 20, 50, 2], &[40, 40, 50, 2], two_pairs);
    assert_eq!(
        savings(&report_of(4, |job| two_pairs(job, &[60 * MS, 20 * MS, 50 * MS, 2 * MS]))),
        [(24, 200)]
    );
}

#[test]
fn two_causes_are_ranked_and_added_up() {
    let report = report_of(2, |job| {
        for _ in 0..10 {
            each_works(job, &[30 * MS, 10 * MS]);
            job.allreduce(WORLD, 5);
            each_works(job, &[10 * MS, 50 * MS]);
            job.allreduce(WORLD, 6);
        }
    });
    assert_eq!((savings(&report), crate::ms(report.saving_ns)), (vec![(6, 200), (5, 100)], 300));
}

#[test]
fn equally_long_paths_are_worth_fixing_only_together() {
    let report = report_of(4, |job| two_pairs(job, &[60 * MS, 20 * MS, 20 * MS, 60 * MS]));
    assert_eq!((savings(&report), crate::ms(report.saving_ns)), (vec![(24, 0), (26, 0)], 400));
    assert!(
        report.findings[0]
            .sentence
            .ends_with("saves 400 ms (33%), but only together with the other fixes")
    );
}

#[test]
fn work_done_in_turns_has_nothing_to_balance() {
    for (work, lines_apart) in [([10, 10], 0), ([10, 10], 10), ([15, 5], 10)] {
        let report = report_of(2, |job| {
            for turn in 0..20 {
                let (from, to) = (turn % 2, 1 - turn % 2);
                job.work(from, work[from] * MS);
                job.send(from, to, 0, 5 + lines_apart * from as u32);
                job.receive(to, from, 0, 6 + lines_apart * to as u32);
            }
        });
        assert_eq!(savings(&report), []);
        assert!(report.verdict.unwrap().starts_with("Waiting takes up to"));
    }
}

#[test]
fn a_balanced_run_says_so_despite_jitter() {
    let mut dice = fastrand::Rng::with_seed(1);
    let report = report_of(8, |job| {
        for _ in 0..200 {
            (0..8).for_each(|rank| job.work(rank, dice.u64(9_800_000..10_200_000)));
            job.allreduce(WORLD, 5);
        }
    });
    assert_eq!(savings(&report), []);
    assert!(report.verdict.unwrap().starts_with("The run is balanced"));
}

#[test]
fn a_rank_that_only_answers_takes_its_part_before_it_waits() {
    predicts(&[0, 50], &[25, 25], |job, work| {
        for _ in 0..10 {
            each_works(job, work);
            job.send(1, 0, 0, 5);
            job.receive(0, 1, 0, 6);
            job.work(0, MS / 5);
            job.send(0, 1, 0, 7);
            job.receive(1, 0, 0, 6);
        }
    });
}
