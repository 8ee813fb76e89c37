//! Whatever a source writes, wherever its chunks end, the reader shows it again.

use std::path::Path;

use hetscope_trace::definition::*;
use hetscope_trace::event::Outcome;
use hetscope_trace::manifest::Manifest;
use hetscope_trace::write::{PackWriter, TrackWriter};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::encodings::{notes, points};
use crate::seen::{self, Event, STEM};
use crate::{seeded, word};

/// `what` chooses among the things that a source can do.
#[derive(Clone, Debug)]
struct Step {
    what: usize,
    site: u32,
    gap: u64,
    duration: u64,
    arguments: Vec<u64>,
}

fn step() -> impl Strategy<Value = Step> {
    // Around the limits of a short head's fields.
    let time = || prop_oneof![0..100_u64, (1_u64 << 20) - 1..=1 << 20, (1_u64 << 24) - 1..=1 << 24];
    let site = prop_oneof![1..4_u32, 65_535..65_538_u32];
    (0..20_usize, site, time(), time(), vec(word(), 0..=8)).prop_map(
        |(what, site, gap, duration, arguments)| Step { what, site, gap, duration, arguments },
    )
}

/// Writes the steps, and returns the events that they should give.
fn write_track(pack: &mut PackWriter, id: TrackId, steps: &[Step]) -> Vec<Event> {
    let (mut track, mut events, mut now) = (TrackWriter::new(id, 0), Vec::new(), 0);
    // Each open call's site, start and time in other calls.
    let mut open: Vec<(u32, u64, u64)> = Vec::new();
    let closing = Step { what: 4, site: 0, gap: 1, duration: 0, arguments: Vec::new() };
    for step in steps.iter().chain(std::iter::repeat_n(&closing, steps.len())) {
        let &Step { what, site, duration, ref arguments, .. } = step;
        let start = now + step.gap;
        let end = start + duration;
        // A call's site, start, total time, time in other calls, and count if it is of polls.
        let mut ended = None;
        match what {
            0 | 1 => {
                track.call(SiteId(site), start, end, arguments);
                ended = Some((site, start, duration, 0, None));
            }
            2 | 3 => {
                track.begin(SiteId(site), end, &[]);
                open.push((site, end, 0));
            }
            4 | 5 => {
                track.end(end, arguments);
                ended =
                    open.pop().map(|(site, start, inner)| (site, start, end - start, inner, None));
            }
            6 => {
                track.polls(SiteId(site), start, end, 7, duration / 2);
                ended = Some((site, start, duration / 2, 0, Some(7)));
            }
            7..13 => {
                let note = notes(b"some/path", [start, end, duration, site.into()])[what % 4];
                track.note(note);
                events.push(Event::Note(format!("{note:?}")));
            }
            13..18 => {
                let point = points(site, duration)[what - 13];
                track.point(end, point);
                events.push(Event::Point(end, point));
            }
            _ => track.flush(pack).unwrap(),
        }
        if let Some((site, start, total, inner, polls)) = ended {
            let (span, self_ns, depth) = ([start, end], total - inner, open.len() as u32);
            let (count, outcome) = polls.map_or((1, Outcome::Returned), |n| (n, Outcome::Polled));
            events.push(Event::Call { site, span, self_ns, count, depth, outcome });
            events.extend(polls.is_none().then(|| Event::Arguments(arguments.clone())));
            open.last_mut().into_iter().for_each(|(_, _, inner)| *inner += total);
        }
        now = end;
        track.flush_if_full(pack).unwrap();
    }
    track.flush(pack).unwrap();
    events
}

const KINDS: [TrackKind; 3] = [
    TrackKind::Thread { tid: 5, handle: 6 },
    TrackKind::Queue { device: 1, queue: 2 },
    TrackKind::Other,
];

fn write(folder: &Path, tracks: &[Vec<Step>]) -> Vec<Vec<Event>> {
    Manifest::new().write(folder).unwrap();
    let mut pack = PackWriter::create(&folder.join(STEM).with_extension("pack")).unwrap();
    pack.define(&Definition::Process(ProcessInfo::default())).unwrap();
    let write = |((id, kind), steps): ((u32, TrackKind), &Vec<Step>)| {
        let id = TrackId(id);
        pack.define(&Definition::Track(Track { id, kind, name: b"name".into() })).unwrap();
        write_track(&mut pack, id, steps)
    };
    let events = (1..).zip(KINDS).zip(tracks).map(write).collect();
    pack.finish().unwrap();
    events
}

fn reads_back(tracks: &[Vec<Step>]) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let expected = write(folder.path(), tracks);
    let (trace, seen) = seen::read(folder.path());
    assert_eq!((trace.warnings, seen.damage), (vec![], vec![]));
    assert_eq!(seen.tracks[..expected.len()], expected);
    assert!(seen.times.is_sorted());
    let process = &trace.processes[0];
    assert!(process.definitions.tracks.values().map(|t| t.kind).eq(KINDS[..tracks.len()].to_vec()));
    process.tracks[0].chunks.len()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn tracks_read_back_merged_in_time(tracks in vec(vec(step(), 0..80), 1..=3)) {
        reads_back(&tracks);
    }
}

#[test]
fn a_long_track_is_split_into_chunks() {
    let step =
        |n: u64| Step { what: n as usize % 18, site: 1, gap: n, duration: 9, arguments: vec![n] };
    assert!(reads_back(&[(0..60_000).map(step).collect()]) > 3);
}
