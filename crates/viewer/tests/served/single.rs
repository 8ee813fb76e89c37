//! The file that `--html` writes.

use std::path::Path;

use fastrand::Rng;
use hetscope_trace::manifest::Manifest;
use hetscope_viewer::{SingleFile, single_file};
use serde_json::Value;

use crate::script::{Script, folder, improvised};
use crate::tiles::shows;
use crate::viewer::{list, number, slices};

/// The file, and the answers within it.
fn written(folder: &Path) -> (SingleFile, Value) {
    let file = single_file(&[folder.into()], Default::default(), &()).unwrap();
    let (_, rest) = file.html.split_once("id=\"data\">").unwrap();
    let data = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    (file, data)
}

#[test]
fn a_small_trace_is_exact() {
    let (folder, tracks) = improvised(1, 3000, 30);
    let (file, data) = written(folder.path());
    assert_eq!((file.resolution_ns, file.tracks_left_out, file.has_source), (1, 0, false));
    for (track, calls) in tracks.iter().enumerate() {
        let found = slices(&data["traces"][0]["layout"], &data["tiles"][0]["tracks"][track]);
        let mut found =
            Vec::from_iter(found.into_iter().map(|s| (s.start, s.depth, s.end, s.name)));
        found.sort();
        assert_eq!(
            found,
            Vec::from_iter(calls.iter().map(|c| (c.start, c.depth, c.end, c.name())))
        );
    }
}

#[test]
fn a_large_trace_fits_at_the_resolution_that_it_states() {
    let (folder, dice, mut first) = (folder(), &mut Rng::with_seed(2), Vec::new());
    for rank in (0..128).rev() {
        let mut script = Script::new(folder.path(), rank, Some(128));
        script.improvise(dice, 8000, 2000);
        let end = script.now;
        first = script.exit(end).remove(0);
    }
    let (file, data) = written(folder.path());
    assert!(file.html.len() < 10_000_000 && file.resolution_ns > 1);
    let (tile, layout) = (&data["tiles"][0], &data["traces"][0]["layout"]);
    assert_eq!(
        (number(&tile["quantum_ns"]), list(&tile["tracks"]).len()),
        (file.resolution_ns, 128)
    );
    let track = list(&tile["tracks"]).iter().find(|track| track["track"] == 0).unwrap();
    shows(&slices(layout, track), &first, &(0..number(&layout["duration_ns"])), file.resolution_ns);
}

#[test]
fn it_says_how_many_tracks_it_leaves_out() {
    let folder = folder();
    let mut script = Script::new(folder.path(), 0, None);
    for _ in 1..300 {
        script.switch_thread();
        script.call(1, 1000, &[]);
    }
    script.exit(1000);
    let (file, data) = written(folder.path());
    assert_eq!(file.tracks_left_out + list(&data["tiles"][0]["tracks"]).len(), 300);
    assert!(file.tracks_left_out > 0);
}

#[test]
fn names_stay_text() {
    let (folder, word) = (folder(), "</script><!--<script>alert(1)</script>");
    Manifest { command: vec![word.into()], ..Manifest::new() }.write(folder.path()).unwrap();
    let (file, data) = written(folder.path());
    assert_eq!(data["traces"][0]["layout"]["command"][0], word);
    assert!(!file.html.contains("<script>alert") && file.html.contains("connect-src 'none'"));
}
