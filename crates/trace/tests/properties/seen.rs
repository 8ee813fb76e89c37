//! Reads a trace's events into plain values.

use std::path::Path;

use hetscope_trace::Warning;
use hetscope_trace::event::{Call, Note, Outcome, Point};
use hetscope_trace::read::{Trace, Visitor};

pub const STEM: &str = "test-host-1-0000000000000001";

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Call {
        site: u32,
        span: [u64; 2],
        self_ns: u64,
        count: u64,
        depth: u32,
        outcome: Outcome,
    },
    Arguments(Vec<u64>),
    /// As `Debug` shows it, since a note borrows its text.
    Note(String),
    Point(u64, Point),
}

#[derive(Default)]
pub struct Seen {
    pub tracks: [Vec<Event>; 4],
    /// When each event ended, in the order shown.
    pub times: Vec<u64>,
    pub damage: Vec<Warning>,
}

impl Visitor for Seen {
    fn call(&mut self, track: usize, call: &Call) {
        let &Call { self_ns, count, depth, outcome, .. } = call;
        let (site, span) = (call.site.0, [call.start, call.end]);
        self.tracks[track].push(Event::Call { site, span, self_ns, count, depth, outcome });
        if outcome == Outcome::Returned {
            self.tracks[track].push(Event::Arguments(call.arguments.into()));
        }
        self.times.push(call.end);
    }

    fn note(&mut self, track: usize, note: Note) {
        self.tracks[track].push(Event::Note(format!("{note:?}")));
    }

    fn point(&mut self, track: usize, time: u64, point: Point) {
        self.tracks[track].push(Event::Point(time, point));
        self.times.push(time);
    }

    fn damage(&mut self, warning: Warning) {
        self.damage.push(warning);
    }
}

pub fn read(folder: &Path) -> (Trace, Seen) {
    let (trace, mut seen) = (Trace::open(folder).unwrap(), Seen::default());
    trace.sources().for_each(|process| process.visit(&mut seen));
    (trace, seen)
}
