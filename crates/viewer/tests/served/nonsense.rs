//! Empty, damaged and senseless traces, and senseless questions. Every one gets an answer.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use hetscope_trace::definition::*;
use hetscope_trace::event::{Note, Point};
use hetscope_trace::read::Trace;
use hetscope_viewer::{ViewError, single_file};

use crate::script::{FREE, Script, folder, improvised, site};
use crate::viewer::{Viewer, list, query};

const MAX: u64 = u64::MAX;

/// Mostly small, so that things do match, and now and then extreme.
fn value(dice: &mut Rng) -> u64 {
    match dice.u8(..20) {
        0 => MAX - dice.u64(..3),
        1 => dice.u64(..),
        2..8 => 0,
        _ => dice.u64(..4),
    }
}

/// Asks everything, at the extremes too.
fn tour(folder: &Path) -> Viewer {
    let viewer = Viewer::of(folder);
    let all = |rows: &str| {
        let numbers = (0..list(&viewer.layout[rows]).len()).map(|at| at.to_string());
        format!("{rows}={}", Vec::from_iter(numbers).join(","))
    };
    let (rows, end) = (format!("{}&{}", all("tracks"), all("counters")), viewer.whole().end.max(4));
    for window in [0..MAX, 0..end, 0..1, end / 4..end / 2, 1 << 20..1 << 26, MAX - 1..MAX] {
        let range = query(&window);
        for route in ["answers", "profile", "flames", "matrix"] {
            viewer.page(&format!("{route}?{range}"));
        }
        for width in [1, 700] {
            viewer.page(&format!("tile?{range}&width={width}&{rows}"));
            viewer.page(&format!("heat?{range}&width={width}&rows=2"));
        }
        for track in 0..list(&viewer.layout["tracks"]).len() {
            let at = format!("track={track}&time={}", window.end);
            viewer.page(&format!("call?{at}&near={}", window.start));
            viewer.page(&format!("find?{at}&text=f&backwards={}", track % 2 == 0));
        }
    }
    assert!(
        single_file(&[folder.into()], Default::default(), &()).unwrap().html.len() < 10_000_000
    );
    viewer
}

#[test]
fn an_empty_trace() {
    let folder = folder();
    let viewer = tour(folder.path());
    assert_eq!((viewer.whole(), list(&viewer.layout["tracks"])), (0..0, &[][..]));
    assert_eq!(viewer.client.ask("page/find?text=f").status, 404);

    Script::new(folder.path(), 0, None).exit(0);
    assert_eq!(tour(folder.path()).page("answers")["calls"], 0);
}

#[test]
fn a_folder_that_is_no_trace() {
    let folder = tempfile::TempDir::new().unwrap();
    let opened = hetscope_viewer::Server::new(&[folder.path().into()], Default::default(), Some(0));
    assert!(matches!(opened, Err(ViewError::Trace(_))));
}

#[test]
fn damaged_and_cut_packs() {
    for seed in 0..8 {
        let ((folder, _), dice) = (improvised(seed, 2000, 30), &mut Rng::with_seed(seed));
        let path = Trace::open(folder.path()).unwrap().processes.remove(0).path;
        let mut bytes = fs::read(&path).unwrap();
        for _ in 0..10 {
            let at = dice.usize(16..bytes.len());
            bytes[at] ^= dice.u8(1..);
        }
        if seed % 2 == 0 {
            bytes.truncate(dice.usize(16..bytes.len()));
        }
        fs::write(&path, bytes).unwrap();
        assert!(!list(&tour(folder.path()).page("answers")["warnings"]).is_empty());
    }
}

fn write_senseless(dice: &mut Rng, mut script: Script) {
    let series = Series { id: SeriesId(1), name: "".into(), unit: "".into() };
    let point = ClockPoint { ticks: value(dice), ns: value(dice) };
    for definition in [Definition::Series(series), Definition::Clock(point)] {
        script.pack.define(&definition).unwrap();
    }
    for _ in 0..dice.u8(1..3) {
        let mut now = 0_u64;
        for _ in 0..dice.u32(..300) {
            let (track, site) = (&mut script.track, site(dice.u32(..FREE + 2)));
            let arguments: [u64; 8] = std::array::from_fn(|_| value(dice));
            let start = match dice.u8(..40) {
                0 => value(dice),
                _ => now.saturating_add(dice.u64(..1 << 20)),
            };
            now = if dice.u8(..40) == 0 { value(dice) } else { start.saturating_add(1 << 19) };
            let (series, level) = (SeriesId(dice.u32(..3)), f64::from_bits(dice.u64(..)));
            match dice.u8(..20) {
                0 | 1 => track.begin(site, start, &arguments),
                2 | 3 => track.end(now, &arguments),
                4 => track.polls(site, start, now, value(dice), value(dice)),
                5 => track.note(Note::Started { request: value(dice) }),
                6 => track.point(now, Point::Counter { series, value: level }),
                7 | 8 => script.flush(),
                _ => track.call(site, start, now, &arguments),
            }
        }
        match dice.bool() {
            true => script.switch_thread(),
            false => script.switch(TrackKind::Queue { device: 0, queue: 0 }),
        }
    }
    script.exit(value(dice));
}

#[test]
fn senseless_events() {
    for seed in 0..30 {
        let (folder, dice) = (folder(), &mut Rng::with_seed(seed));
        for number in 0..2 {
            let size = dice.bool().then_some(2);
            write_senseless(dice, Script::new(folder.path(), number, size));
        }
        println!("seed {seed}");
        tour(folder.path());
    }
}

#[test]
fn senseless_questions() {
    let (folder, _) = improvised(1, 500, 20);
    let client = Viewer::of(folder.path()).client;
    let too_many = format!("tile?width=9&tracks={}", "0,".repeat(513));
    for (route, status) in [
        ("tile", 400),
        ("tile?width=0", 400),
        ("tile?width=16385", 400),
        ("tile?width=9&tracks=3", 400),
        ("tile?width=9&tracks=0,,1", 400),
        ("tile?width=9&counters=0", 400),
        (&too_many, 400),
        ("heat?width=9&from=5&to=5", 400),
        ("profile?from=9&to=1", 400),
        ("profile?from=-1", 400),
        ("flames?to=18446744073709551616", 400),
        ("matrix?from=1.5", 400),
        ("call?depth=65536", 400),
        ("call?track=3", 404),
        ("find?backwards=perhaps", 400),
        ("layout?trace=1", 404),
        ("source", 404),
        ("diff", 404),
        ("nothing", 404),
    ] {
        assert_eq!(client.ask(&format!("page/{route}")).status, status, "{route}");
    }

    let dice = &mut Rng::with_seed(1);
    let fields =
        ["from", "to", "width", "rows", "tracks", "track", "time", "depth", "near", "text"];
    for route in ["tile", "heat", "call", "find", "profile"].repeat(100) {
        let mut pairs = Vec::from_iter(fields.map(|field| format!("{field}={}", value(dice))));
        pairs.retain(|_| dice.u8(..3) > 0);
        let route = format!("page/{route}?{}", pairs.join("&"));
        let reply = client.ask(&route);
        assert!([200, 400, 404].contains(&reply.status), "{route}: {reply:?}");
    }
}
