//! The Trace Event format, as any tool writes it.

use proptest::prelude::*;
use proptest::sample::Index;

use crate::sandbox::{Row, Sandbox, gzip, import, survives};

const EVENTS: &str = r#"
    {"ph": "E", "pid": 1, "tid": 1, "ts": 9},
    {"ph": "X", "name": "in\u00e9\"r", "pid": 1, "tid": 1, "ts": 2.001, "dur": 1e0},
    {"ph": "B", "name": "outer", "pid": 1, "tid": 1, "ts": 0, "args": {"a": [{"b": "}"}, {}]}},
    {"ph": "B", "name": "open", "pid": 1, "tid": "worker", "ts": 5},
    {"ph": "i", "name": "here", "pid": 1, "tid": 1, "ts": 4},
    {"ph": "C", "name": "cats", "pid": 1, "ts": 3, "args": {"tabby": 2.5, "value": 7}},
    {"ph": "s", "name": "arrow", "id": 1, "pid": 1, "tid": 1, "ts": 3},
    {"ph": "b", "name": "request", "id": "0x1", "pid": 1, "tid": 1, "ts": 6},
    {"ph": "e", "name": "request", "id": "0x1", "pid": 1, "tid": 2, "ts": 12},
    {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "main"}}"#;

fn range(name: &str, start: u64, ns: u64) -> String {
    format!(r#"{{"ph":"X","name":"{name}","pid":1,"tid":1,"ts":{start}e-3,"dur":{ns}e-3}}"#)
}

#[test]
fn every_wrapping_gives_the_same_trace() {
    let object = format!(r#"{{"before": {{"x": "]\""}}, "traceEvents": [{EVENTS}], "after": 1}}"#);
    let wide = "\u{feff}".encode_utf16().chain(object.encode_utf16()).flat_map(u16::to_le_bytes);
    let (left, right) = object.as_bytes().split_at(100);
    for bytes in [
        format!("[{EVENTS}]").into_bytes(),
        format!("[{EVENTS},\n").into_bytes(),
        format!("\u{feff}{object}").replace('\n', "\r\n").into_bytes(),
        format!(r#"{{"long": "{}", {}"#, "x".repeat(5 << 20), &object[1..]).into_bytes(),
        wide.collect(),
        [gzip(left), gzip(right)].concat(),
    ] {
        let found = import(bytes);
        let expected =
            "outer 0-9000/0, iné\"r 2001-3001/1, open 5000-12000/0, request 6000-12000/0";
        assert_eq!((&*found.outline(), &*found.warnings), (expected, ""));
        assert_eq!(found.points, ["3000 cats tabby=2.5", "3000 cats=7", "4000 here"]);
        let tracks = found.trace.processes[0].definitions.tracks.values();
        let names: Vec<_> = tracks.map(|it| str::from_utf8(&it.name).unwrap()).collect();
        assert_eq!(names[..2], ["main", "worker"]);
        assert_eq!(found.trace.manifest.imported_from.as_deref(), Some("Chrome"));
    }
}

#[test]
fn what_is_skipped_is_counted_and_named() {
    let deep = format!(r#"{{"args": {}{}}}"#, "[".repeat(600), "]".repeat(600));
    let found = import(format!(
        r#"[{{"ph": "P", "ts": 1}}, {{"ph": "P", "ts": 2}}, {{"ph": "X", "ts": 1, "dur": -1}},
            {{"ph": "X", "ts": 1e30, "dur": 1}}, {{"ph": "X", "name": "a "quote"", "ts": 1}},
            {deep}, {{"ph": "E", "ts": 1}}, {}]"#,
        range("sound", 0, 5)
    ));
    assert_eq!(found.outline(), "sound 0-5/0");
    found.warns(
        "skipped 7 records: 2 of phase `P`, 2 that are not valid JSON, 2 without a valid time, \
         1 that begin or end a range and have no partner",
    );
}

#[test]
fn other_files_and_those_past_the_limits_are_named() {
    let sandbox = Sandbox::new();
    for text in ["", "hello", "[1, 2]", r#"{"a": 1}"#, "a,b\n1,2\n", &"[".repeat(1 << 20)] {
        sandbox.write("file", text).refuses("file", "PyTorch JSON (also with gzip), Nsight");
    }
    sandbox.write("file", r#"{"traceEvents": []}"#).refuses("file", "holds no calls");
    sandbox
        .write("file", "NVIDIA Tegra Profiler Report 1")
        .refuses("file", "nsys export --type sqlite");
    sandbox.refuses("/dev/null", "save the trace to a file");

    let start = format!(r#"{{"traceEvents": [{}"#, range("a", 0, 1));
    import(format!(r#"{start}, {{"name": "{}"#, "x".repeat(40 << 20))).warns("over 32 MiB at byte");
    import(format!(r#"{start}], "x": {}"#, "[".repeat(600))).warns("deeper than 512");
    import(format!(r#"{start}, {{"a" 1}}]}}"#)).warns("is damaged at byte");
    import(format!("{start}]}} and more")).warns("is damaged at byte");
}

#[test]
fn a_misfit_from_rounding_is_mended_and_a_worse_one_moves_aside() {
    let ranges = [
        range("a", 0, 10_000),
        range("b", 5000, 5500),
        range("c", 10_200, 9800),
        range("d", 15_000, 9000),
    ];
    let found = import(format!("[{}]", ranges.join(",")));
    assert_eq!(found.outline(), "a 0-10200/0, b 5000-10200/1, c 10200-20000/0, d 15000-24000/0");
    assert_ne!(found.row("c").track, found.row("d").track);
}

/// It takes several windows and runs on disk, and its text misleads the guesses of where events start.
#[test]
fn a_large_file_in_any_order_loses_nothing() {
    const COUNT: u64 = 270_000;
    let name = |at: u64| if at.is_multiple_of(3) { "}, {" } else { "b" };
    let mut events: Vec<_> = (0..COUNT).map(|at| range(name(at), at * 10, at % 10)).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut events);
    let found = import(format!("[{}]", events.join(",")));
    assert_eq!((found.rows.len() as u64, &*found.warnings), (COUNT, ""));
    let is_right = |(it, at): (&Row, u64)| {
        (&*it.name, it.start, it.end, it.track) == (name(at), at * 10, at * 10 + at % 10, 0)
    };
    assert!(found.rows.iter().zip(0..).all(is_right));
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn any_ranges_nest_and_keep_their_times(times in prop::collection::vec((0..30_u64, 0..15_u64), 0..30)) {
        let mut expected: Vec<_> = times.iter().map(|(start, ns)| (start * 2000, (start + ns) * 2000)).collect();
        expected.push((0, 1));
        let events: Vec<_> = expected.iter().map(|&(start, end)| range("r", start, end - start)).collect();
        let rows = import(format!("[{}]", events.join(","))).rows;
        for (a, b) in rows.iter().flat_map(|a| rows.iter().map(move |b| (a, b))) {
            prop_assert!(!(a.track == b.track && a.start < b.start && b.start < a.end && a.end < b.end));
        }
        let mut found: Vec<_> = rows.iter().map(|row| (row.start, row.end)).collect();
        found.sort();
        expected.sort();
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn a_cut_file_gives_its_whole_events(cut: Index, is_packed: bool) {
        let events: Vec<_> = (0..400).map(|at| range("r", at * 10, 7)).collect();
        let text = format!(r#"{{"traceEvents": [{}]}}"#, events.join(","));
        let bytes = if is_packed { gzip(text.as_bytes()) } else { text.into_bytes() };
        let kept = &bytes[..500 + cut.index(bytes.len() - 500)];
        let found = import(kept);
        found.warns("is cut short");
        prop_assert!(found.rows.iter().zip(0..).all(|(row, at)| (row.start, row.end) == (at * 10, at * 10 + 7)));
        let ends = kept.iter().filter(|&&byte| byte == b'}').count();
        prop_assert!(is_packed || found.rows.len() == ends);
    }

    #[test]
    fn damage_does_no_harm(changes in prop::collection::vec((any::<Index>(), prop::sample::select(b"{}[]\",:\\9e-\xff".to_vec())), 1..5)) {
        survives(format!("[{EVENTS}]").into_bytes(), &changes);
        survives(crate::pytorch::step().into_bytes(), &changes);
        survives(gzip(crate::pytorch::step().as_bytes()), &changes);
    }

    #[test]
    fn extreme_times_do_no_harm(times in prop::collection::vec((any::<i64>(), any::<i64>()), 1..6), base: u64) {
        let event = |(start, ns): &(i64, i64)| format!(r#"{{"ph":"X","ts":{start}e-3,"dur":{ns}e-3}}"#);
        let events = Vec::from_iter(times.iter().map(event)).join(",");
        survives(format!(r#"{{"traceEvents":[{events}],"baseTimeNanoseconds":{}}}"#, base >> 2).into_bytes(), &[]);
    }
}
