//! What Perfetto's and Chrome's formats share: tracks of slices, counters, and arrows.
//!
//! Their readers sort by time, so tracks are written one after the other.

use std::hash::BuildHasher;
use std::io;

use hetscope_analysis::Meter;
use hetscope_analysis::ledger::Sent;
use hetscope_analysis::sites::SiteIndex;
use hetscope_tables::Tables;
use hetscope_trace::definition::{Series, SeriesId, TrackKind};
use hetscope_trace::event::Point;
use hetscope_trace::role::{NEIGHBOURS, Role, Stretch};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::stream::{self, Entered, Event, Losses};

/// Ids that are unique in the file, and the real ones wherever those are.
#[derive(Clone, Copy, Default)]
pub struct Track {
    pub pid: u32,
    pub tid: u32,
}

/// One end of an arrow.
#[derive(Clone, Copy)]
pub struct Arrow {
    pub id: u64,
    pub is_head: bool,
}

pub const MESSAGE: &str = "message";

impl Arrow {
    pub fn name(self) -> &'static str {
        if self.is_head { "received" } else { "sent" }
    }
}

pub trait Format {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()>;
    fn track(&mut self, track: Track, name: &str, is_thread: bool) -> io::Result<()>;
    fn enter(&mut self, track: Track, time: u64, site: SiteIndex) -> io::Result<()>;
    fn leave(
        &mut self,
        track: Track,
        time: u64,
        site: SiteIndex,
        call: &Entered,
        arrow: Option<Arrow>,
    ) -> io::Result<()>;
    fn mark(&mut self, track: Track, time: u64, name: &str) -> io::Result<()>;
    fn counter(
        &mut self,
        pid: u32,
        time: u64,
        series: (SeriesId, &Series),
        value: f64,
    ) -> io::Result<()>;
    /// An instant of its own, since Perfetto turns an arrow round if the slice at its head began first.
    fn message(&mut self, track: Track, time: u64, sent: &Sent, arrow: Arrow) -> io::Result<()>;
}

/// Hosts have the same ids, and an `exec` keeps one.
#[derive(Default)]
struct Ids {
    taken: FxHashSet<u32>,
    made: u32,
}

impl Ids {
    fn claim(&mut self, real: Option<u32>) -> u32 {
        /// Above Linux's highest.
        const FIRST_MADE: u32 = 10_000_000;

        real.filter(|&id| (1..FIRST_MADE).contains(&id) && self.taken.insert(id)).unwrap_or_else(
            || {
                self.made += 1;
                FIRST_MADE + self.made
            },
        )
    }
}

/// Returns the ids of each source's tracks.
fn define(tables: &Tables, format: &mut impl Format) -> io::Result<Vec<Vec<Track>>> {
    let (trace, mut ids) = (&tables.trace, Ids::default());
    let pids = Vec::from_iter(
        trace.sources().map(|it| ids.claim(it.definitions.info.as_ref().map(|info| info.pid))),
    );
    let mut all = Vec::new();
    for ((source, process), pid) in trace.sources().enumerate().zip(pids) {
        let mut tracks = vec![Track::default(); process.tracks.len()];
        if crate::tracks(process).next().is_some() {
            format.process(pid, &crate::process_name(process, source >= trace.processes.len()))?;
        }
        for at in crate::tracks(process) {
            let is_thread = matches!(process.kind(at), Some(TrackKind::Thread { .. }));
            let is_main = is_thread && process.main_track() == Some(at);
            tracks[at] =
                Track { pid, tid: if is_main { pid } else { ids.claim(process.thread_id(at)) } };
            format.track(tracks[at], &crate::track_name(process, at), is_thread)?;
        }
        all.push(tracks);
    }
    Ok(all)
}

/// The arrow between a launch and its work. Messages have the low numbers.
fn launch(source: usize, role: Role, call: &Entered) -> Option<Arrow> {
    let is_head = role.is_device_work()
        && (role != Role::GPU_WORK || Stretch(call.arguments[1]) == Stretch::SUBMIT);
    let launch = Some(call.arguments[usize::from(!is_head)])
        .filter(|&it| it != 0 && (is_head || role == Role::LAUNCH))?;
    Some(Arrow { id: FxBuildHasher.hash_one((source, launch)) | 1 << 63, is_head })
}

fn messages(tables: &Tables, ids: &[Vec<Track>], format: &mut impl Format) -> io::Result<()> {
    let (trace, mut id) = (&tables.trace, 0);
    if trace.processes.iter().all(|it| it.definitions.rank.is_none()) {
        return Ok(());
    }
    let (tracks, ledger) = (ids[..trace.processes.len()].concat(), tables.ledger());
    for (from, &sender) in (0..).zip(&tracks) {
        for (sent, arrival) in ledger.messages(from).filter(|it| i64::from(it.0.tag) != NEIGHBOURS)
        {
            let Some((to, end)) = arrival else { continue };
            id += 1;
            format.message(sender, sent.start, &sent, Arrow { id, is_head: false })?;
            // Just within the receiving call.
            format.message(
                tracks[to as usize],
                end.saturating_sub(1).max(sent.start),
                &sent,
                Arrow { id, is_head: true },
            )?;
        }
    }
    ledger.error().map_or(Ok(()), |cause| {
        Err(io::Error::other(format!("cannot use a temporary file: {cause}")))
    })
}

/// Returns sentences on what is left out.
pub fn write(
    tables: &Tables,
    format: &mut impl Format,
    meter: &dyn Meter,
) -> io::Result<Vec<String>> {
    let (Tables { trace, sites, .. }, mut losses) = (tables, Losses::default());
    meter.begin("exporting", stream::work(trace));
    let ids = define(tables, format)?;
    for (source, process) in trace.sources().enumerate() {
        let definitions = &process.definitions;
        for at in crate::tracks(process) {
            let (track, mut launched) = (ids[source][at], 0);
            losses = losses.merge(stream::merge(
                trace,
                sites,
                &[(source, at)],
                meter,
                |_, time, event| match event {
                    Event::Enter(site, _) => format.enter(track, time, site),
                    Event::Leave(site, call) => {
                        // A launch within another has the same number.
                        let arrow = launch(source, sites[site].role, call).filter(|it| {
                            it.is_head || std::mem::replace(&mut launched, it.id) != it.id
                        });
                        format.leave(track, time, site, call, arrow)
                    }
                    Event::Point(Point::Mark { label }) => format.mark(
                        track,
                        time,
                        definitions.labels.get(&label).map_or("", |it| &it.text),
                    ),
                    Event::Point(Point::Counter { series, value }) if value.is_finite() => {
                        definitions.series.get(&series).map_or(Ok(()), |own| {
                            format.counter(track.pid, time, (series, own), value)
                        })
                    }
                    Event::Point(_) | Event::Exchange(_) => Ok(()),
                },
            )?);
        }
    }
    messages(tables, &ids, format)?;
    Ok(losses.sentences())
}
