//! Counter tracks.

use fastrand::Rng;
use hetscope_trace::definition::{Definition, Series, SeriesId, TrackKind};
use hetscope_trace::event::Point;
use serde_json::{from_value, json};

use crate::script::{Script, folder, some_window};
use crate::viewer::Viewer;

/// The time, and the lowest, highest and last value.
type Reading = (u64, f64, f64, f64);

/// The first counter is read often, and the second in few of the chunks.
fn written() -> (tempfile::TempDir, [Vec<(u64, f64)>; 2]) {
    let (folder, dice) = (folder(), &mut Rng::with_seed(1));
    let (mut script, mut values) = (Script::new(folder.path(), 0, None), [vec![], vec![]]);
    script.switch(TrackKind::Other);
    for (id, name, unit) in [(1, "power", "W"), (2, "heap", "B")] {
        let series = Series { id: SeriesId(id), name: name.into(), unit: unit.into() };
        script.pack.define(&Definition::Series(series)).unwrap();
    }
    for turn in 0..20_000 {
        let (time, counter) = (1000 * turn + dice.u64(..1000), usize::from(turn % 3000 == 5));
        let (series, value) = (SeriesId(1 + counter as u32), f64::from(dice.i32(-9999..9999)));
        script.track.point(time, Point::Counter { series, value });
        values[counter].push((time, value));
        if turn % 100 == 0 {
            script.flush();
        }
    }
    script.exit(20_000_000);
    (folder, values)
}

#[test]
fn a_screen_has_its_extremes_and_the_value_that_it_begins_with() {
    let (folder, values) = written();
    let (viewer, dice) = (Viewer::of(folder.path()), &mut Rng::with_seed(2));
    let expected = json!([
        {"process": 0, "name": "power", "unit": "W", "is_sensor": false},
        {"process": 0, "name": "heap", "unit": "B", "is_sensor": false},
    ]);
    assert_eq!(viewer.layout["counters"], expected);
    assert_eq!(viewer.layout["tracks"][1]["lanes"], 0);

    for _ in 0..150 {
        let (window, width) = (some_window(dice, &viewer.whole()), 200);
        let (tile, pixel) =
            (viewer.tile(&window, width, "counters=0,1"), (window.end - window.start) / width);
        for (counter, values) in values.iter().enumerate() {
            let found: Vec<Reading> =
                from_value(tile["counters"][counter]["readings"].clone()).unwrap();
            let what = format!("counter {counter} in {window:?}: {found:?}");
            assert!(found.len() as u64 <= 2 * width + 4, "{what}");
            assert!(found.is_sorted_by_key(|reading| reading.0), "{what}");
            let first = values.partition_point(|&(time, _)| time < window.start).saturating_sub(1);
            for &(time, value) in values[first..].iter().filter(|&&(time, _)| time < window.end) {
                let covers = |&(at, low, high, _): &Reading| {
                    at.abs_diff(time) <= 5 * pixel && (low..=high).contains(&value)
                };
                assert!(found.iter().any(covers), "no {value} at {time} for {what}");
            }
            let is_true = |&(at, .., last): &Reading| {
                let first = values.partition_point(|&(time, _)| time + pixel < at);
                let mut near = values[first..].iter().take_while(|v| v.0 <= at + 5 * pixel);
                near.any(|&(_, value)| value == last)
            };
            assert!(found.iter().all(is_true), "{what}");
        }
    }
}
