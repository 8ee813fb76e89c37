//! Comparisons of runs.

use hetscope_analysis::diff::compare;
use hetscope_analysis::report::Report;
use hetscope_trace::definition::*;
use hetscope_trace::manifest::Manifest;
use hetscope_trace::role::Role;
use hetscope_trace::write::{PackWriter, TrackWriter};
use tempfile::TempDir;

use crate::model::{MS, WORLD};
use crate::{analysed, line, report_of};

/// Rank 1 waits `late_ms` at `first_line`, and 5 ms two lines on.
fn run(late_ms: u64, first_line: u32) -> Report {
    report_of(2, |job| {
        for (ms, line) in [(late_ms, first_line), (5, first_line + 2)] {
            job.work(0, ms * MS);
            job.allreduce(WORLD, line);
        }
    })
}

#[test]
fn sites_pair_up_after_their_lines_have_moved() {
    let diff = compare(&[run(100, 10)], &[run(130, 12)]);
    assert_eq!((diff.duration.change_ns, diff.duration.within_noise), (30 * MS as i64, None));
    assert_eq!(
        (&*diff.functions[0].name, diff.functions[0].change.change_ns),
        ("MPI_Allreduce", 30 * MS as i64)
    );
    let changed: Vec<_> = diff.sites.iter().filter(|row| row.change.change_ns != 0).collect();
    assert_eq!((changed.len(), line(changed[0].location.as_ref().unwrap())), (1, 12));
}

#[test]
fn several_runs_tell_noise_from_change() {
    let side = |times: [u64; 3]| times.map(|ms| run(ms, 10));
    let before = side([90, 100, 110]);
    assert_eq!(compare(&before, &side([95, 105, 115])).duration.within_noise, Some(true));
    assert_eq!(compare(&before, &side([140, 150, 160])).duration.within_noise, Some(false));
}

/// A process whose device runs one kernel three times.
fn with_kernel(ns: u64) -> Report {
    let folder = TempDir::new().unwrap();
    Manifest::new().write(folder.path()).unwrap();
    let mut pack = PackWriter::create(&folder.path().join("gpu-1-0000000000000000.pack")).unwrap();
    let kernel = Function {
        id: SiteId(1),
        name: "saxpy".into(),
        api: "gpu".into(),
        role: Role::PLAIN,
        arguments: "".into(),
    };
    let queue =
        Track { id: TrackId(1), kind: TrackKind::Queue { device: 0, queue: 0 }, name: b"".into() };
    for definition in [
        Definition::Process(ProcessInfo::default()),
        Definition::Function(kernel),
        Definition::Track(queue),
    ] {
        pack.define(&definition).unwrap();
    }
    let mut track = TrackWriter::new(TrackId(1), 0);
    (0..3).for_each(|nth| track.call(SiteId(1), nth * MS, nth * MS + ns, &[]));
    track.flush(&mut pack).unwrap();
    pack.finish().unwrap();
    analysed(&folder)
}

#[test]
fn kernels_are_compared_apart_from_functions() {
    let diff = compare(&[with_kernel(500)], &[with_kernel(200)]);
    let row = &diff.kernels[0];
    assert_eq!(
        (&*row.name, row.after_calls, row.change.change_ns, diff.functions.len()),
        ("saxpy", 3, -900, 0)
    );
}
