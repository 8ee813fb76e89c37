//! The lanes of CPU samples, and the pages that add samples and readings up.

use std::ops::Range;

use fastrand::Rng;
use hetscope_trace::definition::*;
use hetscope_trace::event::Point;
use hetscope_trace::write::{PackWriter, TrackWriter};
use serde_json::{Value, from_value, json};

use crate::script::{Script, folder, some_window};
use crate::viewer::{Viewer, list, number, query};

const PERIOD: u64 = 1000;
/// Each thread is in one function for so many samples, then in the next, and then sleeps.
const PHASE: u64 = 5000;
/// By phase. The second is in the C library, where the user's call names it.
const NAMES: [&str; 2] = ["solve", "qsort"];

fn phase(time: u64) -> usize {
    (time / PERIOD / PHASE % 3) as usize
}

/// The traced thread 1000 and the untraced process 7 are sampled, and a sensor says 10 W and then 30.
fn written(phases: u64) -> tempfile::TempDir {
    let (folder, end) = (folder(), phases * PHASE * PERIOD);
    let mut script = Script::new(folder.path(), 0, None);
    script.call(1, 10, &[]);
    script.exit(end);

    let path = folder.path().join("s-1-0000000000000001.monitor");
    let mut pack = PackWriter::create_growing(&path).unwrap();
    let mut define = |definition| pack.define(&definition).unwrap();
    define(Definition::Process(ProcessInfo::default()));
    define(Definition::End(End { ending: Ending::Exited, ..End::default() }));
    for (id, pid) in [(SampledId(1), 1000), (SampledId(2), 7)] {
        let executable = b"/app".into();
        define(Definition::Sampled(Sampled {
            id,
            pid,
            tid: pid,
            executable,
            ..Sampled::default()
        }));
    }
    for (id, path) in [(1, "/app"), (2, "/libc.so.6")] {
        let (id, path) = (ModuleId(id), path.as_bytes().into());
        define(Definition::Module(Module { id, path, build_id: b"".into() }));
    }
    for (id, caller, module, name) in
        [(1, 0, 1, "main"), (2, 1, 1, "solve"), (3, 1, 2, "qsort"), (4, 3, 2, "merge")]
    {
        let place = Place { module: ModuleId(module), address: id.into() };
        define(Definition::Stack(Stack { id: StackId(id), caller: StackId(caller), place }));
        let frame =
            SourceFrame { function: Some(name.into()), file: Some("app.c".into()), line: Some(id) };
        define(Definition::Names(Names { place, frames: vec![frame].into() }));
    }
    for (id, kind) in [(TrackId(1), TrackKind::Samples), (TrackId(2), TrackKind::Other)] {
        define(Definition::Track(Track { id, kind, name: CPU_TIME.as_bytes().into() }));
    }
    let series = SeriesId(1);
    define(Definition::Series(Series { id: series, name: "package".into(), unit: "W".into() }));

    let [mut samples, mut readings] = [1, 2].map(|id| TrackWriter::new(TrackId(id), 0));
    for time in (0..end).step_by(PERIOD as usize).filter(|&time| phase(time) < 2) {
        for thread in [SampledId(1), SampledId(2)] {
            let stack = StackId([2, 4][phase(time)]);
            samples.point(time, Point::Sample { thread, stack, weight: PERIOD });
        }
        samples.flush_if_full(&mut pack).unwrap();
    }
    for (time, value) in [(0, 10.0), (end / 2, 30.0), (end, f64::NAN)] {
        readings.point(time, Point::Counter { series, value });
    }
    [samples, readings].iter_mut().for_each(|track| track.flush(&mut pack).unwrap());
    pack.finish().unwrap();
    folder
}

#[test]
fn a_lane_shows_each_phase_at_every_zoom() {
    // The longer run is too much to decode for a screen.
    for phases in [6, 60] {
        let folder = written(phases);
        let (viewer, dice) = (Viewer::of(folder.path()), &mut Rng::with_seed(1));
        let expected = json!([
            {"process": 0, "track": 0, "name": "main thread", "is_helper": false},
            {"process": 2, "track": null, "name": "main thread", "is_helper": false},
        ]);
        assert_eq!(viewer.layout["lanes"], expected);
        assert_eq!(viewer.layout["processes"][2]["name"], "app 7");

        let some: Vec<Range<u64>> = (0..60).map(|_| some_window(dice, &viewer.whole())).collect();
        for window in some.into_iter().chain([viewer.whole()]) {
            let tile = &viewer.tile(&window, 500, "lanes=1")["samples"];
            let runs = list(&tile["lanes"]).first().map_or(json!([]), |lane| lane["runs"].clone());
            let runs: Vec<[u64; 4]> = from_value(runs).unwrap();
            assert!(runs.len() <= 1100 && runs.is_sorted(), "{window:?}");
            let slack = 4 * (window.end - window.start) / 500 + 2 * PERIOD;
            for time in (0..50).map(|_| dice.u64(window.clone()) / PERIOD * PERIOD) {
                let is_clear = phase(time.saturating_sub(slack)) == phase(time + slack);
                if is_clear && window.contains(&time) && time + slack < viewer.whole().end {
                    let run = runs.iter().find(|[start, end, ..]| (*start..=*end).contains(&time));
                    let name =
                        run.and_then(|run| tile["stacks"][run[3].to_string()]["name"].as_str());
                    assert_eq!(name, NAMES.get(phase(time)).copied(), "at {time} in {window:?}");
                }
            }
        }
    }
}

#[test]
fn a_range_restricts_functions_flames_and_energy() {
    let folder = written(6);
    let (viewer, phase_ns) = (Viewer::of(folder.path()), PHASE * PERIOD);
    let range = query(&(phase_ns / 2..4 * phase_ns));
    let times = |rows: &Value, field: &str| -> Vec<(String, u64)> {
        let row = |row: &Value| {
            (from_value(row["name"].clone()).unwrap(), number(&row[field]) / phase_ns)
        };
        list(rows).iter().map(row).collect()
    };
    let named =
        |rows: &[(&str, u64)]| Vec::from_iter(rows.iter().map(|&(name, n)| (name.to_owned(), n)));

    let cpu = viewer.page(&format!("cpu?{range}"));
    let own = [("solve", 3), ("merge", 2), ("main", 0), ("qsort", 0)];
    assert_eq!(times(&cpu["functions"], "self_ns"), named(&own));
    assert_eq!(times(&cpu["lines"], "self_ns"), named(&[("solve", 3), ("main", 2)]));
    let flame = &viewer.page(&format!("flames?{range}"))["sampled"][0];
    let frames = [("all", 5), ("main", 5), ("solve", 3), ("qsort", 2), ("merge", 2)];
    assert_eq!(times(flame, "total_ns"), named(&frames));

    let joules = viewer.page(&format!("power?{range}"))["energy"][0]["joules"].as_f64().unwrap();
    assert!((joules - (2.5 * 10.0 + 30.0) * phase_ns as f64 / 1e9).abs() < 1e-9, "{joules}");
    let readings = &viewer.tile(&viewer.whole(), 500, "counters=0")["counters"][0]["readings"];
    let values: Vec<_> = list(readings).iter().map(|reading| reading[3].as_f64()).collect();
    assert_eq!(values, [Some(10.0), Some(30.0), None]);
}
