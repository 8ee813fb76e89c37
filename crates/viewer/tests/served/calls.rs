//! A call's details, and searching.

use fastrand::Rng;
use hetscope_trace::event::Note;
use serde_json::{Value, json};

use crate::script::{Call, SEND, Script, folder, improvised};
use crate::viewer::{Viewer, number, site_name};

fn details(viewer: &Viewer, track: usize, depth: u64, time: u64, near: u64) -> Value {
    viewer.page(&format!("call?track={track}&depth={depth}&time={time}&near={near}"))
}

#[test]
fn a_call_is_the_same_from_anywhere_within_it() {
    for (seed, per_chunk) in [(1, 2), (2, 40)] {
        let (folder, tracks) = improvised(seed, 600, per_chunk);
        let (viewer, dice) = (Viewer::of(folder.path()), &mut Rng::with_seed(seed));
        for (track, calls) in tracks.iter().enumerate() {
            for call in calls {
                let inner = calls.iter().filter(|other| call.is_parent_of(other));
                let inner: Vec<_> = inner.map(|other| other.busy_ns).collect();
                let self_ns = call.busy_ns - inner.iter().sum::<u64>();
                for time in [call.start, dice.u64(call.start..call.end)] {
                    let found = details(&viewer, track, call.depth, time, 0);
                    let what = format!("{found} for {call:?} at {time}");
                    assert!(!found.is_null(), "{what}");
                    assert_eq!(
                        ["time", "end", "total_ns", "calls"].map(|field| number(&found[field])),
                        [call.start, call.end, call.busy_ns, call.count],
                        "{what}"
                    );
                    assert_eq!(site_name(&viewer.layout, &found["site"]), call.name());
                    assert_eq!(found["outcome"], call.outcome, "{what}");
                    assert_eq!(found["callers"][0]["line"], call.function);
                    let arguments = match call.outcome {
                        "polled" => json!([]),
                        _ => json!([["bytes", call.function.to_string()]]),
                    };
                    assert_eq!(found["arguments"], arguments, "{what}");
                    // It is not known across chunks, where only a call that was begun can reach.
                    let is_unknown = found["self_ns"].is_null() && call.outcome != "polled";
                    assert!(found["self_ns"] == self_ns || is_unknown, "{what}");
                }
            }
        }
    }
}

#[test]
fn a_click_beside_a_call_finds_the_nearest() {
    let folder = folder();
    let mut script = Script::new(folder.path(), 0, None);
    for start in [1000, 2000, 3000] {
        script.now = start;
        script.call(1, 100, &[]);
        script.flush();
    }
    script.exit(9000);
    let viewer = Viewer::of(folder.path());
    let start = |time, near| details(&viewer, 0, 0, time, near)["time"].as_u64();
    assert_eq!(
        [start(2110, 20), start(2990, 20), start(2500, 20), start(2500, 900), start(3110, 20)],
        [Some(2000), Some(3000), None, Some(2000), Some(3000)]
    );
    assert_eq!(details(&viewer, 0, 0, 2050, 0)["self_ns"], 100);
    assert_eq!(details(&viewer, 0, 1, 2050, 9000), Value::Null);
}

#[test]
fn arguments_are_put_into_words() {
    let folder = folder();
    let mut script = Script::new(folder.path(), 0, Some(4));
    script.call(1, 100, &[5]);
    script.track.note(Note::Text(b"<b>\xff"));
    // It hangs, while calls within it fill further chunks.
    script.begin(SEND, &[1, 3, 42, 1 << 40]);
    script.improvise(&mut Rng::with_seed(1), 200, 10);
    let end = script.now;
    script.exit(end);
    let viewer = Viewer::of(folder.path());
    let expected = json!([["path", "<b>\u{fffd}"], ["bytes", "5"]]);
    assert_eq!(details(&viewer, 0, 0, 50, 0)["arguments"], expected);
    let expected = json!([
        ["comm", "1, of 4 ranks"],
        ["peer", "rank 3"],
        ["tag", "42"],
        ["bytes", "1099511627776"],
    ]);
    assert_eq!(details(&viewer, 0, 0, end / 2, 0)["arguments"], expected);
}

/// The time, track and depth.
type Position = [u64; 3];

fn visited(viewer: &Viewer, from: Position, search: &str) -> Vec<Position> {
    let next = |&[time, track, depth]: &Position| {
        let found = viewer.page(&format!("find?time={time}&track={track}&depth={depth}&{search}"));
        (!found.is_null()).then(|| ["time", "track", "depth"].map(|field| number(&found[field])))
    };
    std::iter::successors(next(&from), next).take(5000).collect()
}

#[test]
fn a_search_visits_every_match_once_and_in_order() {
    let (folder, tracks) = improvised(3, 600, 15);
    let viewer = Viewer::of(folder.path());
    let matches = |is_match: &dyn Fn(u64, &Call) -> bool| {
        let all = (0..).zip(&tracks).flat_map(|(at, calls)| calls.iter().map(move |c| (at, c)));
        let all = all.filter(|&(track, call)| is_match(track, call));
        let mut all = Vec::from_iter(all.map(|(track, call)| [call.start, track, call.depth]));
        all.sort();
        all
    };
    for (search, track, expected) in [
        ("text=+F1+", 0, matches(&|_, call| call.function == 1)),
        ("text=app.c:4", 0, matches(&|_, call| call.function == 4)),
        ("text=odd&on_track=true", 1, matches(&|track, c| track == 1 && c.function % 2 == 1)),
        ("text=nothing", 0, Vec::new()),
    ] {
        let from = [0, track, 0];
        let later = Vec::from_iter(expected.iter().copied().filter(|&at| at > from));
        assert_eq!(visited(&viewer, from, search), later, "{search}");
        let mut found = visited(&viewer, [u64::MAX, track, 0], &format!("{search}&backwards=true"));
        found.reverse();
        assert_eq!(found, expected, "{search}");
    }
}
