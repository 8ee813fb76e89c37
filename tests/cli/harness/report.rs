//! Questions to the output of `report --json`.

use serde_json::Value;

pub struct Report(pub Value);

impl Report {
    pub fn parse(text: &str) -> Report {
        Report(serde_json::from_str(text).unwrap())
    }

    pub fn number(&self, field: &str) -> u64 {
        self.0[field].as_u64().unwrap()
    }

    pub fn rows(&self, table: &str) -> &[Value] {
        self.0[table].as_array().unwrap()
    }

    fn rows_of<'a>(&'a self, table: &str, function: &'a str) -> impl Iterator<Item = &'a Value> {
        self.rows(table).iter().filter(move |row| row["name"] == function)
    }

    pub fn warnings(&self) -> String {
        self.rows("warnings").iter().map(|text| format!("{}\n", text.as_str().unwrap())).collect()
    }

    /// A field of a function's row, or 0 if it has none.
    pub fn of(&self, function: &str, field: &str) -> u64 {
        self.rows_of("functions", function).map(|row| row[field].as_u64().unwrap()).sum()
    }

    pub fn calls(&self, function: &str) -> u64 {
        self.of(function, "calls")
    }

    /// Checks how often each function was called, and that all those calls ended.
    #[track_caller]
    pub fn has_calls(&self, expected: &[(&str, u64)]) {
        for &(name, calls) in expected {
            assert_eq!((self.calls(name), self.of(name, "unfinished")), (calls, 0), "{name}");
        }
    }

    #[track_caller]
    pub fn has_locks(&self, pairs: u64) {
        self.has_calls(&[("pthread_mutex_lock", pairs), ("pthread_mutex_unlock", pairs)]);
    }

    /// Checks every `[from, to, count, bytes]`, and that each message was received.
    #[track_caller]
    pub fn has_messages(&self, expected: &[[u64; 4]]) {
        let fields =
            |row: &Value| ["from", "to", "count", "bytes"].map(|f| row[f].as_u64().unwrap());
        assert_eq!(self.rows("messages").iter().map(fields).collect::<Vec<_>>(), expected);
        assert_eq!(self.number("unmatched_messages"), 0);
    }

    /// A function's sites, without their folders, and the calls from each.
    pub fn sites(&self, function: &str) -> Vec<(String, u64)> {
        let entry = |row: &Value| (short_site(row), row["calls"].as_u64().unwrap());
        let mut sites: Vec<_> = self.rows_of("sites", function).map(entry).collect();
        sites.sort();
        sites
    }

    /// The first finding's kind, and its saving in milliseconds.
    #[track_caller]
    pub fn finding(&self) -> (&str, u64) {
        let first =
            self.rows("findings").first().unwrap_or_else(|| panic!("{}", self.0["verdict"]));
        (first["kind"].as_str().unwrap(), first["saving_ns"].as_u64().unwrap() / 1_000_000)
    }

    /// The lowest and highest value of a counter.
    #[track_caller]
    pub fn counter(&self, name: &str) -> [f64; 2] {
        let row = self.rows_of("counters", name).next().unwrap();
        ["min", "max"].map(|field| row[field].as_f64().unwrap())
    }

    /// Each unfinished call as `function at site`, sorted.
    pub fn unfinished(&self) -> Vec<String> {
        let entry =
            |row: &Value| format!("{} at {}", row["name"].as_str().unwrap(), short_site(row));
        let mut calls: Vec<_> = self.rows("unfinished").iter().map(entry).collect();
        calls.sort();
        calls
    }
}

pub(super) fn short_site(row: &Value) -> String {
    row["site"].as_str().unwrap_or_default().rsplit('/').next().unwrap().into()
}
