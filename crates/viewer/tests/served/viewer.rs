//! Starts a server, and reads its answers as the page does.

use std::ops::Range;
use std::path::Path;
use std::thread;

use hetscope_viewer::Server;
use serde_json::Value;

use crate::http::Client;

/// The server has no way to stop, and goes when the tests do.
pub fn start(folders: &[&Path]) -> Client {
    let server =
        Server::new(&Vec::from_iter(folders.iter().map(Into::into)), Default::default(), Some(0))
            .unwrap();
    let client = Client::of(&server.url());
    thread::spawn(|| server.run().unwrap());
    client
}

pub struct Viewer {
    pub client: Client,
    pub layout: Value,
}

#[derive(Debug, PartialEq)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    pub name: String,
    pub depth: u64,
    pub percent: u64,
    pub calls: u64,
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

pub fn query(window: &Range<u64>) -> String {
    format!("from={}&to={}", window.start, window.end)
}

pub fn site_name(layout: &Value, site: &Value) -> String {
    layout["sites"][number(site) as usize]["name"].as_str().unwrap().into()
}

/// Unpacks one track of a tile.
pub fn slices(layout: &Value, track: &Value) -> Vec<Slice> {
    let mut start = 0_u64;
    let slice = |row: &[Value]| {
        start = start.checked_add_signed(row[0].as_i64().unwrap()).unwrap();
        let [length, depth, percent, calls] = [1, 3, 4, 5].map(|at| number(&row[at]));
        Slice {
            start,
            end: start + length,
            name: site_name(layout, &row[2]),
            depth,
            percent,
            calls,
        }
    };
    list(&track["slices"]).chunks(6).map(slice).collect()
}

impl Viewer {
    /// Its index and analysis are done.
    pub fn of(folder: &Path) -> Viewer {
        let client = start(&[folder]);
        client.settle();
        Viewer { layout: client.json("page/layout"), client }
    }

    #[track_caller]
    pub fn page(&self, route: &str) -> Value {
        self.client.json(&format!("page/{route}"))
    }

    pub fn whole(&self) -> Range<u64> {
        0..number(&self.layout["duration_ns"])
    }

    /// `rows` names the tracks and counters.
    pub fn tile(&self, window: &Range<u64>, width: u64, rows: &str) -> Value {
        let tile = self.page(&format!("tile?{}&width={width}&{rows}", query(window)));
        assert_eq!(tile["is_partial"], false);
        tile
    }

    pub fn slices(&self, track: usize, window: &Range<u64>, width: u64) -> Vec<Slice> {
        slices(&self.layout, &self.tile(window, width, &format!("tracks={track}"))["tracks"][0])
    }
}
