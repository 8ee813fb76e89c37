//! Single calls: all that is known of one, and the next one that a search finds.

use std::sync::Mutex;

use hetscope_analysis::report::Location;
use hetscope_analysis::{sites, words};
use hetscope_trace::Warning;
use hetscope_trace::definition::{CommId, SiteId};
use hetscope_trace::event::{Call, Note, Outcome};
use hetscope_trace::read::{Definitions, Visitor};
use hetscope_trace::role::{ANY, NOBODY, REAL_SUFFIX, Role, unpack_block};
use rayon::prelude::*;
use serde::Serialize;

use super::Timeline;
use super::launches::Partner;
use super::merge::Slice;
use crate::jobs::lock;

/// Calls are in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Position {
    pub time: u64,
    pub track: usize,
    pub depth: u16,
}

pub struct Search<'a> {
    /// A part of the function's name, its caller or its site, in any letter case.
    pub text: &'a str,
    pub backwards: bool,
    /// Whether it keeps to the track that it starts from.
    pub on_track: bool,
}

#[derive(Serialize)]
pub struct Details {
    #[serde(flatten)]
    position: Position,
    end: u64,
    site: u32,
    /// Less than its length for a run of polls.
    total_ns: u64,
    /// Absent if it spans chunks.
    self_ns: Option<u64>,
    calls: u64,
    outcome: &'static str,
    /// Names and values.
    arguments: Vec<(String, String)>,
    /// Innermost first. Work on a device has those of its launch.
    callers: Vec<Location>,
    partner: Option<Partner>,
    /// Where the layout has a shorter one.
    full_name: Option<String>,
}

struct Found {
    call: Call<'static>,
    arguments: Vec<u64>,
    text: Option<String>,
    completed: usize,
    chunk: usize,
}

/// Keeps the call at one depth that is nearest to a time.
struct Picker {
    at: Position,
    chunk: usize,
    distance: u64,
    best: Option<Found>,
    is_latest: bool,
}

impl Visitor for Picker {
    fn call(&mut self, _: usize, call: &Call) {
        let distance =
            call.start.saturating_sub(self.at.time).max(self.at.time.saturating_sub(call.end));
        // Of calls that touch the time, one that starts there is meant.
        let is_settled = self.best.as_ref().is_some_and(|best| best.call.start == self.at.time);
        self.is_latest =
            call.depth == u32::from(self.at.depth) && distance <= self.distance && !is_settled;
        if self.is_latest {
            let (arguments, call) = (call.arguments.to_vec(), Call { arguments: &[], ..*call });
            self.distance = distance;
            self.best =
                Some(Found { call, arguments, text: None, completed: 0, chunk: self.chunk });
        }
    }

    fn note(&mut self, _: usize, note: Note) {
        match (self.best.as_mut().filter(|_| self.is_latest), note) {
            (Some(best), Note::Text(text)) => {
                best.text = Some(String::from_utf8_lossy(text).into())
            }
            (Some(best), Note::Completed { .. }) => best.completed += 1,
            _ => {}
        }
    }

    fn damage(&mut self, _: Warning) {}
}

fn arguments(definitions: &Definitions, site: SiteId, found: &Found) -> Vec<(String, String)> {
    let (names, role) =
        definitions.stack(site).0.map_or(("", Role::PLAIN), |it| (&it.arguments, it.role));
    let values = found.arguments.iter().copied().chain(std::iter::repeat(0));
    let named: Vec<_> = names.split_terminator(',').zip(values).collect();
    let comm = named.iter().find(|(name, _)| *name == "comm").map(|&(_, id)| CommId(id as u32));
    let peers = comm.and_then(|comm| definitions.peers(comm)).map(|(_, peers)| peers);
    let show = |&(name, value): &(&str, u64)| {
        if let Some(name) = name.strip_suffix(REAL_SUFFIX) {
            return Some((name.into(), format!("{:?}", f64::from_bits(value))));
        }
        let text = match (name, value as i64) {
            (_, number) if role == Role::FUNCTION && i32::try_from(number).is_ok() => {
                number.to_string()
            }
            _ if role == Role::FUNCTION => format!("{value:#x}"),
            ("error" | "request" | "timed" | "any" | "event" | "skipped" | "partitions", 0) => {
                return None;
            }
            ("launch" | "team" | "kind", _) => return None,
            ("grid_y" | "grid_z", _) | ("grid_x" | "block" | "registers" | "shared_bytes", 0) => {
                return None;
            }
            ("grid_x", _) => {
                let sizes = ["grid_x", "grid_y", "grid_z"]
                    .map(|axis| named.iter().find(|it| it.0 == axis).map_or(1, |it| it.1));
                return Some(("grid".into(), words::shape(sizes)));
            }
            ("block", _) => words::shape(unpack_block(value)),
            ("peer" | "source" | "tag" | "source_tag", ANY) => "any".into(),
            ("peer" | "source" | "root", ANY | NOBODY) => "none".into(),
            ("peer" | "source" | "root", member) => {
                match peers.and_then(|p| p.world_rank(member)) {
                    Some(rank) => format!("rank {rank}"),
                    None => member.to_string(),
                }
            }
            ("comm", _) => format!("{value}, of {} ranks", peers?.size()),
            (_, number) if name.ends_with("bytes") || i32::try_from(number).is_ok() => {
                number.to_string()
            }
            _ => format!("{value:#x}"),
        };
        Some((if role == Role::FUNCTION { name.into() } else { name.replace('_', " ") }, text))
    };
    // A run of polls keeps no arguments.
    let is_known = found.call.outcome != Outcome::Polled;
    let text = found.text.clone().map(|text| ("path".into(), text));
    let completed =
        Some(found.completed).filter(|&n| n > 0).map(|n| ("completed".into(), n.to_string()));
    text.into_iter()
        .chain(named.iter().filter(|_| is_known).filter_map(show))
        .chain(completed)
        .collect()
}

impl Timeline<'_> {
    fn pick(&self, at: Position, near: u64, chunks: impl Iterator<Item = usize>) -> Option<Found> {
        let mut picker = Picker { at, chunk: 0, distance: near, best: None, is_latest: false };
        for chunk in chunks {
            picker.chunk = chunk;
            self.visit(at.track, chunk, false, &mut picker);
        }
        picker.best
    }

    /// The call that is nearest to a position, within `near`.
    pub fn call(&self, at: Position, near: u64) -> Option<Details> {
        let (process, track) = self.locate(at.track);
        let (here, count) =
            (self.chunks_in(at.track, &(at.time..at.time)), process.tracks[track].chunks.len());
        // The nearest call may end the chunk before, and a run of polls is stored after the calls
        // that came meanwhile.
        let mut found =
            self.pick(at, near, here.start.saturating_sub(1)..count.min(here.end + 1))?;
        let start = found.call.start;
        let piece = |chunk| {
            let piece = self.pick(Position { time: start, ..at }, 0, [chunk].into_iter());
            piece.filter(|piece| piece.call.start == start)
        };
        let lasts = |chunk| self.index.get(at.track, chunk).is_some_and(|s| s.lasting > at.depth);
        let mut later = (found.chunk + 1..count).filter(|&chunk| !lasts(chunk));
        while found.call.outcome == Outcome::Unknown
            && let Some(end) = later.next().and_then(piece)
        {
            found = end;
        }
        // One that never returned, or kept its first arguments, has them only where it began.
        let is_blank =
            found.arguments.iter().all(|&word| word == 0) && found.call.outcome != Outcome::Polled;
        if (is_blank || !matches!(found.call.outcome, Outcome::Returned | Outcome::Polled))
            && let Some(first) = self.chunks_in(at.track, &(start..start)).find_map(piece)
        {
            found.arguments = first.arguments;
        }
        let is_whole = self.span(at.track, found.chunk).start <= start;
        let is_known = is_whole && found.call.outcome != Outcome::Unknown;
        let self_ns = is_known.then_some(found.call.self_ns);

        let (call, definitions) = (found.call, &process.definitions);
        let indices = self.sites.of_process(self.tracks.all[at.track].0);
        let site = indices.get(call.site.0 as usize).copied().unwrap_or_default();
        let (own, position) = (&self.sites[site], Position { time: start, ..at });
        let partner = self.partner(position, own.role, &found.arguments);
        let launch = partner.filter(|_| own.role != Role::LAUNCH);
        Some(Details {
            position,
            partner,
            full_name: Some(own.name.clone()).filter(|name| *name != own.short_name()),
            end: call.end,
            site: site.0,
            total_ns: call.total_ns,
            self_ns,
            calls: call.count,
            outcome: match call.outcome {
                Outcome::Returned => "returned",
                Outcome::Polled | Outcome::Counted => "polled",
                Outcome::Left => "left",
                Outcome::Unfinished => "unfinished",
                Outcome::Unknown => "unknown",
            },
            arguments: arguments(definitions, call.site, &found),
            callers: sites::callers(definitions, launch.map_or(call.site, |it| it.own_site)),
        })
    }

    /// The start of the nearest matching call after a position, or before it.
    pub fn find(&self, from: Position, search: &Search) -> Option<Position> {
        let text = search.text.trim().to_lowercase();
        let matches = |site: &sites::Site| {
            let (short, Location { caller, site: place, .. }) = (site.short_name(), &site.location);
            let texts = [Some(&site.name), Some(&short), caller.as_ref(), place.as_ref()];
            texts.into_iter().flatten().any(|own| own.to_lowercase().contains(&text))
        };
        let wanted: Vec<_> = self.sites.all().iter().map(matches).collect();
        let is_wanted = |site: u32| wanted.get(site as usize) == Some(&true);
        let is_nearer = |a: Position, b: Position| if search.backwards { a > b } else { a < b };

        let best = Mutex::new(None::<Position>);
        let search_track = |track: usize| {
            let window = if search.backwards { 0..from.time } else { from.time..u64::MAX };
            let mut chunks = self.chunks_in(track, &window);
            while let Some(chunk) =
                if search.backwards { chunks.next_back() } else { chunks.next() }
            {
                let (span, known) = (self.span(track, chunk), *lock(&best));
                let is_beyond =
                    |time| if search.backwards { span.end < time } else { span.start > time };
                if known.is_some_and(|known| is_beyond(known.time)) {
                    break;
                }
                if self
                    .index
                    .get(track, chunk)
                    .is_some_and(|s| !s.sites.iter().copied().any(is_wanted))
                {
                    continue;
                }
                let mut nearest = None;
                self.decode(track, chunk, &mut |slice: Slice| {
                    let at = Position { time: slice.start, track, depth: slice.depth };
                    if is_wanted(slice.site)
                        && is_nearer(from, at)
                        && nearest.is_none_or(|n| is_nearer(at, n))
                    {
                        nearest = Some(at);
                    }
                });
                let mut best = lock(&best);
                if let Some(at) = nearest.filter(|&at| best.is_none_or(|best| is_nearer(at, best)))
                {
                    *best = Some(at);
                }
            }
        };
        let tracks =
            if search.on_track { from.track..from.track + 1 } else { 0..self.tracks.all.len() };
        tracks.into_par_iter().for_each(search_track);
        *lock(&best)
    }
}
