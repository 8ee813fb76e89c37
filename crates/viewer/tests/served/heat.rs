//! The heat map.

use fastrand::Rng;

use crate::script::{Call, Script, folder, improvised, some_window};
use crate::viewer::{Viewer, list, number, query};

const NO_DATA: u64 = 255;

fn cells(viewer: &Viewer, question: &str) -> (u64, Vec<u64>) {
    let heat = viewer.page(&format!("heat?{question}"));
    assert_eq!(heat["is_partial"], false);
    (number(&heat["units_per_row"]), list(&heat["cells"]).iter().map(number).collect())
}

#[test]
fn ranks_fold_into_their_mean() {
    // In the first half, rank r is in calls for 10 r percent of the time. Rank 9 then exits.
    let folder = folder();
    for rank in 0..10 {
        let mut script = Script::new(folder.path(), rank, Some(10));
        for turn in 0..1000 {
            script.now = turn * 1000;
            script.call(1, 100 * u64::from(rank), &[]);
            if turn % 100 == 0 {
                script.flush();
            }
        }
        script.switch_thread();
        script.call(2, 1_000_000, &[]);
        script.exit(if rank == 9 { 1_000_000 } else { 2_000_000 });
    }
    let viewer = Viewer::of(folder.path());
    let each = [0, 10, 20, 30, 40, 50, 60, 70, 80, 90];
    for (rows, per_row, means) in [(99, 1, &each[..]), (4, 3, &[10, 40, 70, 90]), (1, 10, &[45])] {
        let found = cells(&viewer, &format!("from=0&to=2000000&width=20&rows={rows}"));
        assert_eq!((found.0, found.1.len()), (per_row, 20 * means.len()));
        for (row, &mean) in found.1.chunks(20).zip(means) {
            assert!(row[..10].iter().all(|cell| cell.abs_diff(mean) <= 3), "{row:?}");
            assert_eq!(row[11..], [if mean == 90 { NO_DATA } else { 0 }; 9]);
        }
    }
}

#[test]
fn cells_follow_the_outermost_calls() {
    let (folder, tracks) = improvised(7, 8000, 100);
    let (viewer, dice) = (Viewer::of(folder.path()), &mut Rng::with_seed(7));
    for _ in 0..60 {
        let window = some_window(dice, &viewer.whole());
        let (_, cells) = cells(&viewer, &format!("{}&width=100&rows=2", query(&window)));
        // The second thread lives to the end, within its unfinished call.
        for (row, calls) in cells.chunks(100).zip(&tracks) {
            let part = |call: &Call| {
                call.within(&window) as f64 * call.busy_ns as f64 / (call.end - call.start) as f64
            };
            let busy: f64 = calls.iter().filter(|call| call.depth == 0).map(part).sum();
            let expected = 100.0 * busy / (window.end - window.start) as f64;
            let mean = row.iter().sum::<u64>() as f64 / 100.0;
            assert!((mean - expected).abs() < 2.0, "{mean} for {expected} in {window:?}");
        }
    }
}
