//! Jobs that hang.

use hetscope_analysis::report::Report;
use hetscope_trace::role::Role;
use tempfile::TempDir;

use crate::model::{Job, MS, WORLD};
use crate::{analysed, line};

const ANY: u64 = u64::MAX;

fn killed(size: usize, after_ms: u64, play: impl FnOnce(&mut Job)) -> Report {
    let folder = TempDir::new().unwrap();
    let mut job = Job::new(folder.path(), size);
    play(&mut job);
    job.kill(after_ms * MS);
    analysed(&folder)
}

fn receives(job: &mut Job, rank: usize, from: u64, tag: u64) {
    job.hang(rank, "MPI_Recv", Role::RECEIVE, 10, &[WORLD, from, tag]);
}

fn reduces(job: &mut Job, rank: usize) {
    job.hang(rank, "MPI_Allreduce", Role::ALL_TO_ALL, 20, &[WORLD]);
}

fn circle(report: &Report) -> Vec<u32> {
    report.stuck.as_ref().unwrap().deadlock.iter().map(|link| link.who.rank.unwrap()).collect()
}

#[test]
fn ranks_that_are_alike_are_grouped_and_the_circle_named() {
    let report = killed(100, 5000, |job| {
        (0..100)
            .for_each(|rank| if rank == 7 { receives(job, 7, 3, 0) } else { reduces(job, rank) })
    });
    let groups = &report.stuck.as_ref().unwrap().groups;
    let summary: Vec<_> = groups
        .iter()
        .map(|g| (line(&g.location), g.threads.len(), g.waits_for[0].rank.unwrap()))
        .collect();
    assert_eq!(summary, [(10, 1, 3), (20, 99, 7)]);
    assert_eq!(
        report.verdict.unwrap(),
        "Deadlock: rank 7 waits in MPI_Recv at app.c:10 for rank 3, which waits in MPI_Allreduce at app.c:20 for rank 7."
    );
}

#[test]
fn a_long_circle_is_found() {
    let report = killed(300, 5000, |job| {
        (0..300).for_each(|rank| receives(job, rank, (rank as u64 + 1) % 300, 0))
    });
    assert_eq!(circle(&report), Vec::from_iter(0..300));
}

#[test]
fn waiting_for_a_rank_that_computes_is_no_deadlock() {
    let report = killed(3, 5000, |job| {
        receives(job, 0, 1, 0);
        receives(job, 1, ANY, ANY);
    });
    assert_eq!((circle(&report), &report.verdict), (vec![], &None));
    assert!(
        report
            .stuck
            .unwrap()
            .groups
            .iter()
            .any(|group| !group.is_inside && group.threads[0].rank == Some(2))
    );
}

#[test]
fn wildcards_deadlock_when_nobody_can_send() {
    assert_eq!(
        circle(&killed(2, 5000, |job| (0..2).for_each(|rank| receives(job, rank, ANY, ANY)))),
        [0, 1]
    );
}

#[test]
fn a_transfer_under_way_is_no_deadlock_but_a_wrong_tag_is() {
    for (tag, expected) in [(4, vec![]), (5, vec![0, 1])] {
        let report = killed(2, 5000, |job| {
            job.hang(0, "MPI_Send", Role::SEND, 9, &[WORLD, 1, 4]);
            receives(job, 1, 0, tag);
        });
        assert_eq!(circle(&report), expected);
    }
}

#[test]
fn calls_caught_in_passing_are_no_deadlock() {
    assert_eq!(
        circle(&killed(2, 20, |job| (0..2).for_each(|rank| receives(
            job,
            rank,
            1 - rank as u64,
            0
        )))),
        [0; 0]
    );
}

#[test]
fn a_wait_wants_its_posted_receives() {
    let report = killed(2, 5000, |job| {
        for rank in 0..2 {
            job.post(rank, 1 - rank, 0, false, 5);
            job.hang(rank, "MPI_Wait", Role::REQUESTS, 6, &[0x1000, 1]);
        }
    });
    assert_eq!(circle(&report), [0, 1]);
}

#[test]
fn a_wait_for_any_request_ends_if_one_sender_can_go_on() {
    for (is_any, expected) in [(1, vec![]), (0, vec![0, 1])] {
        let report = killed(3, 5000, |job| {
            [1, 2].into_iter().for_each(|from| job.post(0, from, 0, false, 5));
            job.hang(0, "MPI_Wait…", Role::REQUESTS, 6, &[0x1000, 2, 0, is_any]);
            receives(job, 1, 0, 0);
        });
        assert_eq!(circle(&report), expected);
    }
}

#[test]
fn different_collectives_deadlock() {
    let report = killed(2, 5000, |job| {
        reduces(job, 0);
        job.hang(1, "MPI_Barrier", Role::ALL_TO_ALL, 21, &[WORLD]);
    });
    assert_eq!(circle(&report), [0, 1]);
    assert_eq!(circle(&killed(2, 5000, |job| (0..2).for_each(|rank| reduces(job, rank)))), [0; 0]);
}

#[test]
fn a_rank_that_exits_under_its_call_waited_for_one_that_has_ended() {
    let folder = TempDir::new().unwrap();
    let mut job = Job::new(folder.path(), 2);
    receives(&mut job, 0, 1, 0);
    job.work(0, 5000 * MS);
    job.exit();
    assert_eq!(
        analysed(&folder).verdict.unwrap(),
        "Deadlock: rank 0 waits in MPI_Recv at app.c:10 for rank 1, which has ended."
    );
}
