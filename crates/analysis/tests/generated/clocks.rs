//! Hosts whose clocks differ in offset and drift.

use hetscope_analysis::Filter;
use hetscope_analysis::report::Report;
use tempfile::TempDir;

use crate::model::{Host, Job, MS, WORLD};
use crate::{analysed, filtered, ms};

/// An hour ahead and fast, and seconds behind and slow.
const HOSTS: [Host; 3] = [
    Host { number: 0, offset_ns: 0, drift_ppm: 0.0 },
    Host { number: 1, offset_ns: 3_600_000_000_000, drift_ppm: 80.0 },
    Host { number: 2, offset_ns: -2_500_000_000, drift_ppm: -150.0 },
];

/// Ten seconds, in which rank 1 is always late.
fn written(hosts: &[Host], is_killed: bool, meet: impl Fn(&mut Job)) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut job = Job::on_hosts(folder.path(), hosts);
    for _ in 0..500 {
        (0..hosts.len()).for_each(|rank| job.work(rank, if rank == 1 { 20 * MS } else { 5 * MS }));
        meet(&mut job);
    }
    if is_killed {
        job.kill(MS)
    } else {
        _ = job.finish()
    }
    folder
}

/// A message each way between neighbours in a line, and then again once they are in step.
fn exchanges(job: &mut Job) {
    for (from, to) in [(1, 0), (1, 2), (0, 1), (2, 1), (1, 0), (1, 2)] {
        job.send(from, to, 0, 5);
        job.receive(to, from, 0, 6);
    }
}

#[track_caller]
fn is_aligned(report: &Report, hosts: &[Host]) {
    assert_eq!((&report.warnings[..], report.reversed_messages), (&[][..], 0));
    assert_eq!(report.clocks.len(), hosts.len());
    for (found, host) in report.clocks.iter().zip(hosts) {
        assert!(found.offset_ns.abs_diff(host.offset_ns) < 10_000, "{found:?}");
        assert!((found.drift_ppm - host.drift_ppm).abs() < 1.0, "{found:?}");
    }
    let waited = |rank| {
        report
            .waits
            .iter()
            .filter(|w| w.who.rank == Some(rank) && w.cause_rank == Some(1))
            .map(|w| w.wait_ns)
            .sum()
    };
    assert!(
        [0, 2].into_iter().all(|rank| ms(waited(rank)).abs_diff(7500) <= 10),
        "{:#?}",
        report.waits
    );
    assert!(ms(report.findings[0].saving_ns).abs_diff(5000) <= 20, "{:#?}", report.findings);
    assert!(ms(report.duration_ns).abs_diff(10_000) <= 20);
}

#[test]
fn messages_align_clocks_even_in_a_killed_job() {
    for is_killed in [false, true] {
        is_aligned(&analysed(&written(&HOSTS, is_killed, exchanges)), &HOSTS);
    }
}

#[test]
fn collectives_alone_align_clocks() {
    let twice = |job: &mut Job| [5, 6].into_iter().for_each(|line| job.allreduce(WORLD, line));
    is_aligned(&analysed(&written(&HOSTS, true, twice)), &HOSTS);
}

#[test]
fn clocks_that_agree_are_left_alone() {
    let hosts = HOSTS.map(|host| Host { number: host.number, ..Host::default() });
    let report = analysed(&written(&hosts, false, |job| job.allreduce(WORLD, 5)));
    is_aligned(&report, &hosts);
}

#[test]
fn messages_that_go_one_way_never_arrive_before_they_are_sent() {
    let one_way = |job: &mut Job| {
        for to in [0, 2] {
            job.send(1, to, 0, 5);
            job.receive(to, 1, 0, 6);
        }
    };
    let report = analysed(&written(&HOSTS, true, one_way));
    assert_eq!((&report.warnings[..], report.reversed_messages), (&[][..], 0));
}

#[test]
fn a_time_window_is_the_same_on_every_host() {
    let folder = written(&HOSTS, false, |job| job.allreduce(WORLD, 5));
    let report =
        filtered(&folder, &Filter { window: Some(1003 * MS..2003 * MS), ..Filter::default() });
    assert_eq!(Vec::from_iter(report.processes.iter().map(|process| process.calls)), [50, 50, 50]);
}
