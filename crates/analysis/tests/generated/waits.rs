//! Wait states, the critical path, efficiencies and filters.

use hetscope_analysis::report::{Report, WaitKind::*};
use hetscope_analysis::{Filter, Pattern};
use hetscope_trace::role::Role;

use crate::model::{Job, MS, WORLD};
use crate::{analysed, filtered, line, ms, played, report_of};

/// The kind, rank, line, cause and milliseconds of each wait of a millisecond or more.
fn waits(report: &Report) -> Vec<(hetscope_analysis::report::WaitKind, u32, u32, u32, u64)> {
    let long = report.waits.iter().filter(|wait| wait.wait_ns >= MS && line(&wait.location) != 999);
    let mut rows: Vec<_> = long
        .map(|wait| {
            (
                wait.kind,
                wait.who.rank.unwrap(),
                line(&wait.location),
                wait.cause_rank.unwrap(),
                ms(wait.wait_ns),
            )
        })
        .collect();
    rows.sort_by_key(|&(_, rank, line, cause, _)| (rank, line, cause));
    rows
}

fn arrivals(job: &mut Job) {
    [20, 0, 50, 30].into_iter().enumerate().for_each(|(rank, time)| job.work(rank, time * MS));
}

#[test]
fn each_kind_of_collective_waits_only_for_those_it_needs() {
    let of = |name, role| {
        waits(&report_of(4, |job| {
            arrivals(job);
            job.meet(name, role, WORLD, 5);
        }))
    };
    assert_eq!(of("MPI_Bcast", Role::ONE_TO_ALL), [(Collective, 1, 5, 0, 20)]);
    assert_eq!(of("MPI_Reduce", Role::ALL_TO_ONE), [(Collective, 0, 5, 2, 30)]);
    assert_eq!(
        of("MPI_Scan", Role::PREFIX),
        [(Collective, 1, 5, 0, 20), (Collective, 3, 5, 2, 20)]
    );
    assert_eq!(
        of("MPI_Barrier", Role::ALL_TO_ALL),
        [(Collective, 0, 5, 2, 30), (Collective, 1, 5, 2, 50), (Collective, 3, 5, 2, 20)]
    );
}

#[test]
fn receives_match_in_the_order_of_posting() {
    for is_wildcard in [false, true] {
        let report = report_of(2, |job| {
            job.post(0, 1, 3, is_wildcard, 5);
            job.post(0, 1, 3, false, 5);
            for time in [10, 30] {
                job.work(1, time * MS);
                job.send(1, 0, 3, 6);
            }
            job.wait_in_reverse(0, 7);
        });
        // The first wait is for the second message.
        assert_eq!(waits(&report), [(LateSender, 0, 7, 1, 40)]);
    }
}

#[test]
fn many_open_messages_match_by_tag_in_any_order() {
    let report = report_of(2, |job| {
        (0..60).for_each(|tag| job.send(1, 0, tag % 30, 5));
        job.work(1, 50 * MS);
        job.send(1, 0, 3, 6);
        (0..60).rev().for_each(|tag| job.receive(0, 1, tag % 30, 7));
        job.receive(0, 1, 3, 8);
    });
    assert_eq!(waits(&report), [(LateSender, 0, 8, 1, 50)]);
}

#[test]
fn a_wildcard_is_settled_however_long_ago_it_was_posted() {
    let report = report_of(3, |job| {
        job.post(0, 2, 9, true, 5);
        for _ in 0..20_000 {
            job.send(0, 1, 0, 6);
            job.receive(1, 0, 0, 7);
        }
        job.work(2, 100 * MS);
        job.send(2, 0, 9, 8);
        job.wait_all(0, 9);
    });
    assert_eq!(waits(&report), [(LateSender, 0, 9, 2, 80)]);
}

/// Rank 0 is slow, and each later rank passes on what it gets.
fn chain(job: &mut Job) {
    job.work(0, 100 * MS);
    job.send(0, 1, 0, 10);
    for (rank, line) in [(1, 20), (2, 30)] {
        job.receive(rank, rank - 1, 0, line);
        job.work(rank, 10 * MS);
        job.send(rank, rank + 1, 0, line + 1);
    }
    job.receive(3, 2, 0, 40);
    job.work(3, 5 * MS);
}

#[test]
fn a_chain_of_waiting_leads_back_to_its_origin() {
    let report = report_of(4, chain);
    assert_eq!(
        waits(&report),
        [(LateSender, 1, 20, 0, 100), (LateSender, 2, 30, 1, 110), (LateSender, 3, 40, 2, 120)]
    );
    let last = report.waits.iter().find(|wait| line(&wait.location) == 40).unwrap();
    assert_eq!(
        (last.cause_site.as_deref(), last.origin_site.as_deref()),
        (Some("app.c:31"), Some("app.c:10"))
    );
}

#[test]
fn the_critical_path_follows_the_chain() {
    let report = report_of(4, chain);
    let path = report.critical_path.unwrap();
    assert_eq!(path.length_ns, report.duration_ns);
    let mut ranks: Vec<_> =
        path.threads.iter().map(|row| (row.who.rank.unwrap(), ms(row.ns))).collect();
    ranks.sort();
    assert_eq!(ranks, [(0, 100), (1, 10), (2, 10), (3, 5)]);
    assert_eq!((&*path.functions[0].name, ms(path.functions[0].ns)), ("(own code)", 125));
    assert_eq!(
        (path.sites[0].before.as_deref(), line(&path.sites[0].location)),
        (Some("MPI_Send"), 10)
    );
}

#[test]
fn efficiencies_are_the_pop_models() {
    let efficiency = report_of(4, chain).efficiency.unwrap();
    let close = |got: f64, want: f64| assert!((got - want).abs() < 0.001, "{got} is not {want}");
    close(efficiency.load_balance, 31.25 / 100.0);
    close(efficiency.communication, 100.0 / 125.0);
    close(efficiency.parallel, 0.25);
}

#[test]
fn filters_select_ranks_times_and_names() {
    let (folder, _) = played(4, chain);
    let of = |filter| filtered(&folder, &filter);

    let ranks = of(Filter { ranks: vec![2..=3], ..Filter::default() });
    assert_eq!(waits(&ranks), [(LateSender, 2, 30, 1, 110), (LateSender, 3, 40, 2, 120)]);
    assert_eq!((ranks.calls, ranks.processes.len(), ranks.messages.len()), (7, 2, 2));
    assert_eq!(of(Filter { threads: vec![103..=103], ..Filter::default() }).calls, 3);

    let window = of(Filter { window: Some(50 * MS..105 * MS), ..Filter::default() });
    assert_eq!(
        waits(&window),
        [(LateSender, 1, 20, 0, 50), (LateSender, 2, 30, 1, 55), (LateSender, 3, 40, 2, 55)]
    );
    assert_eq!(
        (&*window.functions[0].name, ms(window.functions[0].times.total_ns)),
        ("MPI_Recv", 160)
    );
    assert_eq!(window.messages.len(), 1);

    let names = of(Filter { names: vec![Pattern::new("mpi_s*").unwrap()], ..Filter::default() });
    assert_eq!(
        (names.calls, names.functions.len(), names.waits.len(), names.findings.len()),
        (3, 1, 0, 0)
    );
}

#[test]
fn a_missing_rank_is_named_and_the_rest_analysed() {
    let (folder, _) = played(4, |job| {
        for _ in 0..5 {
            job.work(0, 30 * MS);
            for rank in [1, 2] {
                job.send(0, rank, 0, 5);
                job.receive(rank, 0, 0, 6);
            }
            job.allreduce(WORLD, 7);
        }
    });
    std::fs::remove_file(folder.path().join(format!("model-0-102-{:016x}.pack", 2))).unwrap();
    let report = analysed(&folder);
    assert_eq!((&report.missing_ranks[..], report.unmatched_messages), (&[[2, 2]][..], 5));
    assert!(report.warnings.iter().any(|warning| warning.contains("no data for rank 2")));
    assert_eq!(waits(&report)[0], (LateSender, 1, 6, 0, 150));
}

#[test]
fn many_causes_are_summed_past_the_largest() {
    let report = report_of(20, |job| {
        for late in 1..20 {
            job.work(late, late as u64 * MS);
            job.allreduce(WORLD, 5);
        }
    });
    let rows: Vec<_> = report.waits.iter().filter(|wait| wait.who.rank == Some(0)).collect();
    assert_eq!((rows.len(), ms(rows.iter().map(|wait| wait.wait_ns).sum())), (9, 190));
    assert!(
        rows.iter().any(|wait| wait.cause_rank == Some(19))
            && rows.iter().any(|wait| wait.cause_rank.is_none())
    );
}
