//! The profile, flame graphs and message matrix of a range.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use hetscope_analysis::Filter;
use hetscope_trace::event::Note;
use hetscope_trace::read::Trace;
use serde_json::{Value, json, to_value};

use crate::script::{self, Call, Script, folder, improvised, some_window};
use crate::viewer::{Viewer, list, number, query};

fn report(folder: &Path, window: &Range<u64>) -> Value {
    let filter = Filter { window: Some(window.clone()), ..Filter::default() };
    to_value(hetscope_analysis::analyse(&mut Trace::open(folder).unwrap(), &filter, &())).unwrap()
}

fn column(rows: &Value, field: &str) -> BTreeMap<String, Value> {
    let entry = |row: &Value| (row["name"].as_str().unwrap().into(), row[field].clone());
    list(rows).iter().map(entry).collect()
}

/// By function. A run of polls is shared out in proportion.
fn self_times(tracks: &[Vec<Call>], window: &Range<u64>) -> BTreeMap<String, Value> {
    let busy = |call: &Call| call.busy_ns * call.within(window) / (call.end - call.start);
    let mut sums = BTreeMap::<_, u64>::new();
    for calls in tracks {
        for (at, call) in calls.iter().enumerate().filter(|(_, call)| call.within(window) > 0) {
            let inner = calls[at + 1..].iter().take_while(|other| other.depth > call.depth);
            let inner: u64 = inner.filter(|other| call.is_parent_of(other)).map(busy).sum();
            *sums.entry(call.name()).or_default() += busy(call) - inner;
        }
    }
    sums.into_iter().map(|(name, ns)| (name, ns.into())).collect()
}

#[test]
fn a_profile_agrees_with_the_report_and_has_exact_self_times() {
    let (folder, tracks) = improvised(1, 3000, 20);
    let (viewer, dice) = (Viewer::of(folder.path()), &mut Rng::with_seed(1));
    for _ in 0..40 {
        let window = some_window(dice, &viewer.whole());
        let found = viewer.page(&format!("profile?{}", query(&window)));
        let expected = report(folder.path(), &window);
        for table in ["functions", "sites"] {
            for field in ["calls", "total_ns"] {
                assert_eq!(column(&found[table], field), column(&expected[table], field));
            }
            assert_eq!(column(&found[table], "self_ns"), self_times(&tracks[..2], &window));
            // Whether the second thread's f1 ever ends is stated far beyond most ranges.
            let [mut longest, mut expected] =
                [&found, &expected].map(|profile| column(&profile[table], "max_ns"));
            _ = (longest.remove("f1"), expected.remove("f1"));
            assert_eq!(longest, expected, "{window:?}");
        }
        assert_eq!(column(&found["kernels"], "calls"), column(&expected["kernels"], "launches"));
        assert_eq!(column(&found["kernels"], "self_ns"), self_times(&tracks[2..], &window));
    }
    let (found, expected) = (viewer.page("profile"), viewer.client.json("report"));
    assert_eq!(
        [&found["functions"], &found["sites"]],
        [&expected["functions"], &expected["sites"]]
    );
}

#[test]
fn flame_graphs_add_up() {
    let (folder, tracks) = improvised(2, 3000, 20);
    let (viewer, dice) = (Viewer::of(folder.path()), &mut Rng::with_seed(2));
    for window in (0..30).map(|_| some_window(dice, &viewer.whole())).chain([viewer.whole()]) {
        let flames = viewer.page(&format!("flames?{}", query(&window)));
        // The third track is a device's, whose time is no caller's.
        let own = self_times(&tracks[..2], &window);
        let total: u64 = own.values().map(number).sum();
        for tree in ["callers_first", "callees_first"] {
            assert_eq!(flames[tree][0]["total_ns"].as_u64().unwrap_or(0), total, "{window:?}");
            // For each depth, the part of the enclosing box that is still free.
            let mut free = Vec::from_iter(std::iter::once(0..total));
            for frame in list(&flames[tree]) {
                let [depth, start, ns] =
                    ["depth", "offset_ns", "total_ns"].map(|f| number(&frame[f]));
                free.truncate(depth as usize + 1);
                let room = &mut free[depth as usize];
                assert!(start == room.start && start + ns <= room.end, "{frame} in {room:?}");
                room.start += ns;
                free.push(start..start + ns);
            }
        }
        let tops = list(&flames["callees_first"]).iter().filter(|frame| frame["depth"] == 1);
        let mut large = own;
        large.retain(|_, ns| number(ns) >= (total / 2000).max(1));
        assert_eq!(column(&tops.cloned().collect(), "total_ns"), large);
    }
}

#[test]
fn a_matrix_agrees_with_the_report() {
    for has_persistent in [false, true] {
        let (folder, dice) = (folder(), &mut Rng::with_seed(3));
        for rank in 0..4 {
            let mut script = Script::new(folder.path(), rank, Some(4));
            while script.now < 1_000_000 {
                let (request, ns) = (dice.u64(1..4), dice.u64(1..3000));
                let send = [1, dice.u64(..4), 0, dice.u64(..5000)];
                match dice.u8(..if has_persistent { 100 } else { 50 }) {
                    0..30 => script.call(script::SEND, ns, &send),
                    30..35 => script.call(script::SEND, ns, &[&send[..], &[0, 13]].concat()),
                    35..40 => script.flush(),
                    40..50 => {
                        script.begin(script::SEND, &send);
                        script.call(1, ns, &[]);
                        script.flush();
                        script.call(1, ns, &[]);
                        script.end(&send);
                    }
                    50..52 => script.call(script::SEND_INIT, ns, &[&send[..], &[request]].concat()),
                    52 => script.call(script::FREE, ns, &[request]),
                    _ => {
                        script.call(script::START, ns, &[request, 1]);
                        script.track.note(Note::Started { request });
                    }
                }
                script.now += dice.u64(..1000);
            }
            script.exit(1_100_000);
        }
        let viewer = Viewer::of(folder.path());
        for window in (0..40).map(|_| some_window(dice, &viewer.whole())) {
            let matrix = viewer.page(&format!("matrix?{}", query(&window)));
            let mut pairs = list(&matrix["pairs"]).to_vec();
            pairs.sort_by_key(|row| [&row["from"], &row["to"]].map(number));
            assert_eq!(json!(pairs), report(folder.path(), &window)["messages"], "{window:?}");
            for row in pairs {
                let cell = number(&row["from"]) * number(&matrix["side"]) + number(&row["to"]);
                let found = ["counts", "bytes"].map(|grid| &matrix[grid][cell as usize]);
                assert_eq!(found, [&row["count"], &row["bytes"]]);
            }
        }
    }
}

#[test]
fn a_large_matrix_folds() {
    let folder = folder();
    let mut script = Script::new(folder.path(), 0, Some(1000));
    (0..1000).for_each(|peer| script.call(script::SEND, 10, &[1, peer, 0, 3]));
    script.exit(10_000);
    let matrix = Viewer::of(folder.path()).page("matrix");
    assert_eq!(["ranks", "ranks_per_cell", "side"].map(|f| number(&matrix[f])), [1000, 8, 125]);
    assert_eq!(list(&matrix["bytes"])[..125], vec![json!(24); 125]);
    assert_eq!(list(&matrix["counts"]).iter().map(number).sum::<u64>(), 1000);
}
