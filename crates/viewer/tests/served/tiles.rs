//! The calls on a screen, at any zoom.

use std::fs;
use std::ops::Range;

use fastrand::Rng;
use hetscope_trace::chunk::ChunkHeader;
use hetscope_trace::read::Trace;
use zerocopy::FromBytes;

use crate::script::{Call, Script, folder, improvised, some_window};
use crate::viewer::{Slice, Viewer, list, number};

/// Calls of over two pixels stand alone, and the merged ones add up.
#[track_caller]
pub fn shows(slices: &[Slice], calls: &[Call], window: &Range<u64>, pixel: u64) {
    let clip = |time: u64| time.clamp(window.start, window.end);
    let is_near = |a: u64, b: u64| clip(a).abs_diff(clip(b)) <= pixel / 64;
    for depth in 0..6 {
        let slices: Vec<_> = slices.iter().filter(|slice| slice.depth == depth).collect();
        let calls: Vec<_> = calls.iter().filter(|call| call.depth == depth).collect();
        let what = format!("at depth {depth} in {window:?} with pixels of {pixel}");
        assert!(slices.is_sorted_by(|a, b| a.end <= b.start), "{what}");
        let pixels = (window.end - window.start) / pixel;
        assert!(slices.len() as u64 <= 2 * pixels + 12, "{} slices {what}", slices.len());

        for call in calls.iter().filter(|call| call.within(window) > 2 * pixel + pixel / 16) {
            let middle = clip(call.start).midpoint(clip(call.end));
            let slice = slices.get(slices.partition_point(|slice| slice.end <= middle));
            let is_same = |s: &&&Slice| {
                (is_near(s.start, call.start) && is_near(s.end, call.end))
                    && (&s.name, s.calls) == (&call.name(), call.count)
                    && s.percent.abs_diff(100 * call.busy_ns / (call.end - call.start)) <= 2
            };
            assert!(slice.filter(is_same).is_some(), "{slice:?} for {call:?} {what}");
        }

        // A merged slice on the edge brings calls from just beyond it.
        let sums = |is_counted: &dyn Fn(&Call) -> bool| {
            let counted = calls.iter().filter(|call| is_counted(call));
            counted.fold((0, 0), |sum, call| (sum.0 + call.count, sum.1 + call.busy_ns))
        };
        let (blur, margin) = (pixel / 64, 6 * pixel);
        let least = sums(&|c| c.start >= window.start + blur && c.end + blur <= window.end);
        let most = sums(&|c| c.end + margin >= window.start && c.start <= window.end + margin);
        let count: u64 = slices.iter().map(|slice| slice.calls).sum();
        assert!((least.0..=most.0).contains(&count), "{count}, {least:?}, {most:?} {what}");
        let busy: u64 = slices.iter().map(|s| (s.end - s.start) * s.percent).sum::<u64>() / 100;
        let slack = slices.iter().map(|s| s.end - s.start).sum::<u64>() / 50 + pixel;
        assert!(busy + slack >= least.1 && busy <= most.1 + slack, "{busy}, {least:?} {what}");
    }
}

#[test]
fn any_window_at_any_zoom() {
    for (seed, per_chunk) in [(1, 3), (2, 30), (3, 300), (4, 3000)] {
        let (folder, tracks) = improvised(seed, 8000, per_chunk);
        let (viewer, dice) = (Viewer::of(folder.path()), &mut Rng::with_seed(seed));
        for _ in 0..60 {
            let window = some_window(dice, &viewer.whole());
            let width = dice.choice([7, 100, 1000]).unwrap();
            let pixel = ((window.end - window.start) / width).max(1);
            for (track, calls) in tracks.iter().enumerate() {
                shows(&viewer.slices(track, &window, width), calls, &window, pixel);
            }
        }
    }
}

#[test]
fn the_whole_run_has_every_call_once() {
    let (folder, tracks) = improvised(5, 20_000, 50);
    let viewer = Viewer::of(folder.path());
    for width in [1, 30, 1000, 16_384] {
        for (track, calls) in tracks.iter().enumerate() {
            let slices = viewer.slices(track, &viewer.whole(), width);
            let count: u64 = slices.iter().map(|slice| slice.calls).sum();
            assert_eq!(count, calls.iter().map(|call| call.count).sum::<u64>(), "{width}");
            shows(&slices, calls, &viewer.whole(), viewer.whole().end / width);
        }
    }
}

#[test]
fn the_layout_names_tracks_and_counts_their_lanes() {
    let (folder, tracks) = improvised(6, 2000, 50);
    let viewer = Viewer::of(folder.path());
    let entries = list(&viewer.layout["tracks"]);
    let names = Vec::from_iter(entries.iter().map(|track| track["name"].as_str().unwrap()));
    assert_eq!(names, ["main thread", "thread 1001", "GPU 2, queue 5"]);
    for (entry, calls) in entries.iter().zip(&tracks) {
        assert_eq!(Some(number(&entry["lanes"])), calls.iter().map(|call| call.depth + 1).max());
    }
    assert_eq!(viewer.layout["units"], serde_json::json!([0, 1]));
}

#[test]
fn calls_that_are_nested_too_deeply_are_left_out() {
    let folder = folder();
    let mut script = Script::new(folder.path(), 0, None);
    for _ in 0..70 {
        script.begin(1, &[]);
        script.now += 100;
    }
    script.exit(10_000);
    let viewer = Viewer::of(folder.path());
    assert_eq!(viewer.layout["tracks"][0]["lanes"], 64);
    assert_eq!(viewer.slices(0, &viewer.whole(), 1000).len(), 64);
}

#[test]
fn two_calls_are_not_joined_across_a_damaged_chunk() {
    let folder = folder();
    let mut script = Script::new(folder.path(), 0, None);
    script.begin(1, &[]);
    script.call(3, 1000, &[]);
    script.flush();
    script.call(3, 1000, &[]);
    script.end(&[]);
    script.now += 1000;
    script.begin(2, &[]);
    script.call(3, 1000, &[]);
    script.flush();
    script.call(3, 1000, &[]);
    script.end(&[]);
    script.exit(5000);

    // The byte before the last chunk's header is the middle chunk's last.
    let process = Trace::open(folder.path()).unwrap().processes.remove(0);
    let mut bytes = fs::read(&process.path).unwrap();
    let is_header = |bytes: &[u8]| {
        let header = ChunkHeader::read_from_prefix(bytes);
        header.is_ok_and(|(header, _)| header.contents == process.tracks[0].chunks[2].contents)
    };
    let header = (0..bytes.len()).find(|&at| is_header(&bytes[at..])).unwrap();
    bytes[header - 1] ^= 0xff;
    fs::write(&process.path, bytes).unwrap();

    let viewer = Viewer::of(folder.path());
    let slices = viewer.slices(0, &viewer.whole(), 5000);
    let outer = slices.iter().filter(|slice| slice.depth == 0);
    let outer = Vec::from_iter(outer.map(|slice| (slice.name.as_str(), slice.start, slice.end)));
    assert_eq!(outer, [("f1", 0, 1000), ("f2", 3000, 5000)]);
}
