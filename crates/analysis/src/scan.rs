//! One pass over one process's events, which feeds every collector.

use std::collections::BTreeSet;
use std::sync::Mutex;

use hetscope_trace::Warning;
use hetscope_trace::definition::TrackKind;
use hetscope_trace::event::{Call, Note, Outcome, Point};
use hetscope_trace::read::{Process, Visitor};

use crate::Progress;
use crate::messages::{Messages, Traffic};
use crate::profile::Profile;
use crate::report::{ProcessRow, UnfinishedCall};
use crate::sites::{SiteIndex, Sites};

/// The sums over all processes. Each process adds its own and frees them as it ends.
#[derive(Default)]
pub struct Totals {
    pub profile: Profile,
    pub traffic: Traffic,
    pub samples: u64,
    pub damage: BTreeSet<Warning>,
}

struct Scan<'a> {
    process: &'a Process,
    sites: &'a Sites,
    indices: &'a [SiteIndex],
    progress: Progress<'a>,
    profile: Profile,
    messages: Option<Messages<'a>>,
    unfinished: Vec<UnfinishedCall>,
    samples: u64,
    damage: Vec<Warning>,
}

impl Visitor for Scan<'_> {
    #[inline(always)]
    fn call(&mut self, track: usize, call: &Call) {
        let site = self.indices.get(call.site.0 as usize).copied().unwrap_or_default();
        self.profile.add(site, call);
        if let Some(messages) = &mut self.messages {
            messages.call(self.sites[site].role, call);
        }
        if call.outcome == Outcome::Unfinished {
            self.note_unfinished(track, site, call);
        }
    }

    fn note(&mut self, _: usize, note: Note) {
        if let Some(messages) = &mut self.messages {
            messages.note(note);
        }
    }

    fn point(&mut self, _: usize, _: u64, point: Point) {
        self.samples += u64::from(matches!(point, Point::Sample { .. }));
    }

    fn damage(&mut self, warning: Warning) {
        self.damage.push(warning);
    }

    fn progress(&mut self, bytes: u64) {
        (self.progress)(bytes);
    }
}

impl Scan<'_> {
    #[cold]
    fn note_unfinished(&mut self, track: usize, site: SiteIndex, call: &Call) {
        let definitions = &self.process.definitions;
        self.unfinished.push(UnfinishedCall {
            rank: definitions.rank.map(|rank| rank.rank),
            pid: definitions.info.as_ref().map_or(0, |info| info.pid),
            thread: self.process.thread_id(track).unwrap_or(0),
            name: self.sites[site].name.clone(),
            location: self.sites[site].location.clone(),
            start_ns: call.start,
            duration_ns: call.total_ns,
        });
    }
}

pub fn process(
    process: &Process,
    sites: &Sites,
    index: usize,
    totals: &Mutex<Totals>,
    progress: Progress,
) -> (ProcessRow, Vec<UnfinishedCall>) {
    let definitions = &process.definitions;
    let mut scan = Scan {
        process,
        sites,
        indices: sites.of_process(index),
        progress,
        profile: Profile::new(sites),
        messages: definitions.rank.map(|_| Messages::new(definitions)),
        unfinished: Vec::new(),
        samples: 0,
        damage: Vec::new(),
    };
    process.visit(&mut scan);

    if let Ok(mut totals) = totals.lock() {
        totals.profile.merge(&scan.profile);
        totals.traffic.merge(scan.messages.map(|messages| messages.traffic).unwrap_or_default());
        totals.samples += scan.samples;
        totals.damage.extend(scan.damage);
    }
    let info = definitions.info.clone().unwrap_or_default();
    let functions = scan.profile.functions(sites);
    let sum = |field: fn(&crate::report::Times) -> u64| {
        functions.iter().fold(0, |sum, row| field(&row.times).saturating_add(sum))
    };
    let is_thread = |kind| matches!(kind, TrackKind::Thread { .. });
    let row = ProcessRow {
        rank: definitions.rank.map(|rank| rank.rank),
        pid: info.pid,
        host: String::from_utf8_lossy(&info.host).into(),
        program: String::from_utf8_lossy(&info.executable).into(),
        threads: definitions.tracks.values().filter(|track| is_thread(track.kind)).count(),
        ending: definitions.end.ending,
        start_ns: process.start,
        duration_ns: process.end - process.start,
        calls: sum(|times| times.calls),
        traced_ns: sum(|times| times.self_ns),
        functions,
    };
    (row, scan.unfinished)
}
