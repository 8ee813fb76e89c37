//! Questions about devices' work, and the rules that every recording of it must keep.

use std::collections::HashMap;

use hetscope_trace::Warning;
use hetscope_trace::definition::TrackKind;
use hetscope_trace::event::Call;
use hetscope_trace::read::{Process, Trace, Visitor};
use hetscope_trace::role::Role;
use serde_json::Value;

use super::report::short_site;
use super::{Report, Sandbox};

impl Report {
    #[track_caller]
    pub fn kernel(&self, name: &str) -> &Value {
        let found = self.rows("kernels").iter().find(|row| row["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {}", self.0["kernels"]))
    }

    /// The count and bytes of the transfers with this name.
    pub fn moved(&self, name: &str) -> [u64; 2] {
        let rows = || self.rows("transfers").iter().filter(|row| row["name"] == name);
        ["count", "bytes"].map(|field| rows().map(|row| row[field].as_u64().unwrap()).sum())
    }

    /// A table's rows as `name at site: fields`, sorted.
    pub fn lines(&self, table: &str, fields: &[&str]) -> Vec<String> {
        let line = |row: &Value| {
            let values: Vec<_> = fields.iter().map(|&field| row[field].to_string()).collect();
            let values = values.join(" ").replace('"', "");
            format!("{} at {}: {values}", row["name"].as_str().unwrap(), short_site(row))
        };
        let mut lines: Vec<_> = self.rows(table).iter().map(line).collect();
        lines.sort();
        lines
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub role: Role,
    pub track: usize,
    pub kind: TrackKind,
    pub start: u64,
    pub end: u64,
    pub depth: u32,
    pub launch: u64,
}

struct Events<'a>(&'a Process, Vec<Event>);

impl Visitor for Events<'_> {
    fn call(&mut self, track: usize, call: &Call) {
        let definitions = &self.0.definitions;
        let function = definitions.stack(call.site).0.unwrap();
        let kind = definitions.tracks[&self.0.tracks[track].id].kind;
        let (name, role) = (function.name.to_string(), function.role);
        let (&Call { start, end, depth, .. }, launch) =
            (call, call.argument(usize::from(role == Role::LAUNCH)));
        self.1.push(Event { name, role, track, kind, start, end, depth, launch });
    }

    fn damage(&mut self, warning: Warning) {
        panic!("{warning}");
    }
}

impl Sandbox {
    /// The calls and activities in the trace `t` of the first process that has a device.
    pub fn device_events(&self) -> Vec<Event> {
        let trace = Trace::open(&self.path("t")).unwrap();
        let process = trace.processes.iter().find(|it| !it.definitions.devices.is_empty()).unwrap();
        let mut events = Events(process, Vec::new());
        process.visit(&mut events);
        events.1
    }

    /// Checks that each activity follows its launch and its track's last one, and ends within
    /// `slack_ns` of the launching thread's next call of `wait`. Returns the highest queue number.
    #[track_caller]
    pub fn has_causal_order(&self, wait: &str, slack_ns: u64) -> u64 {
        let events = self.device_events();
        let launches = events.iter().filter(|event| event.role == Role::LAUNCH);
        let launches: HashMap<_, _> = launches.map(|event| (event.launch, event)).collect();
        let waits: Vec<_> = events.iter().filter(|event| event.name == wait).collect();
        let (mut ends, mut highest) = (HashMap::new(), None);
        for work in &events {
            let TrackKind::Queue { queue, .. } = work.kind else { continue };
            let launch = launches[&work.launch];
            assert!(work.start + slack_ns >= launch.start, "{work:?} is before {launch:?}");
            assert!(ends.insert(work.track, work.end).is_none_or(|end| end <= work.start));
            let next = waits.iter().find(|it| it.track == launch.track && it.start >= launch.end);
            assert!(next.is_none_or(|it| work.end <= it.end + slack_ns), "{work:?} after {next:?}");
            highest = highest.max(Some(queue));
        }
        highest.unwrap()
    }
}
