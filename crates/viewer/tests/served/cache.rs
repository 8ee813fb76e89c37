//! What a large trace keeps for the next start.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hetscope_trace::layout::VIEW_CACHE;
use serde_json::Value;

use crate::http::Client;
use crate::script::{Script, folder, improvised};
use crate::viewer::start;

const CALLS: u64 = 500_000;
const TILE: &str = "page/tile?from=0&to=50000000&width=500&tracks=0";

/// Over 32 MiB of events.
fn write_large(folder: &Path, function: u32) {
    let mut script = Script::new(folder, 0, None);
    for turn in 0..CALLS {
        script.now = turn * 100;
        script.call(function, 1 + turn / 10_000, &[1; 8]);
        if turn % 2000 == 0 {
            script.flush();
        }
    }
    script.exit(CALLS * 100);
}

/// A range is reported on only after the cache is written.
fn wait_until_stored(client: &Client) {
    client.json("report?from=0&to=1");
}

fn answers(folder: &Path) -> [Value; 2] {
    let client = start(&[folder]);
    wait_until_stored(&client);
    ["page/answers", TILE].map(|route| client.json(route))
}

#[test]
fn it_is_used_unless_it_is_damaged_or_stale() {
    let folder = folder();
    let (folder, cache) = (folder.path(), folder.path().join(VIEW_CACHE));
    write_large(folder, 1);
    let expected = answers(folder);
    assert_eq!(expected[0]["calls"], CALLS);
    // Held open, so that no new file can get its number.
    let (stored, bytes) = (fs::File::open(&cache).unwrap(), fs::read(&cache).unwrap());

    let client = start(&[folder]);
    let at_once = ["page/answers", TILE].map(|route| client.ask_once(route).body);
    let [first_page, tile] = at_once.map(|text| serde_json::from_str::<Value>(&text).unwrap());
    // The tile's critical path comes later.
    assert_eq!([&first_page, &tile["tracks"]], [&expected[0], &expected[1]["tracks"]]);
    wait_until_stored(&client);
    assert_eq!(fs::metadata(&cache).unwrap().ino(), stored.metadata().unwrap().ino());

    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 1;
    for damaged in [&flipped, &bytes[..bytes.len() / 2], &[]] {
        fs::write(&cache, damaged).unwrap();
        assert_eq!(answers(folder), expected);
        assert!(fs::read(&cache).unwrap() == bytes);
    }

    write_large(folder, 2);
    let client = start(&[folder]);
    assert_ne!(client.json(TILE), expected[1]);
    wait_until_stored(&client);
    assert!(fs::read(&cache).unwrap() != bytes);
}

#[test]
fn a_small_trace_has_none() {
    let (folder, _) = improvised(1, 100, 10);
    wait_until_stored(&start(&[folder.path()]));
    assert!(!folder.path().join(VIEW_CACHE).exists());
}
