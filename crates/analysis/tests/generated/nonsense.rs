//! Sound files with senseless events: any roles, arguments, times and clocks.

use fastrand::Rng;
use hetscope_analysis::Filter;
use hetscope_trace::definition::*;
use hetscope_trace::event::{Note, Point};
use hetscope_trace::manifest::Manifest;
use hetscope_trace::role::Role;
use hetscope_trace::write::{PackWriter, TrackWriter};
use tempfile::TempDir;

const ROLES: u32 = 60;

/// Mostly small, so that things do match, and now and then extreme.
pub fn value(dice: &mut Rng) -> u64 {
    match dice.u8(..40) {
        0 => u64::MAX - dice.u64(..3),
        1 => dice.u64(..),
        2..20 => 0,
        _ => dice.u64(..4),
    }
}

/// Returns the number of calls.
pub fn write_process(dice: &mut Rng, path: &std::path::Path, pid: u32, is_wild: bool) -> u64 {
    let mut pack = PackWriter::create(path).unwrap();
    let info = ProcessInfo {
        pid,
        parent_pid: dice.u32(..4),
        clock_domain: dice.u64(..2),
        ..ProcessInfo::default()
    };
    let ending = [Ending::Exited, Ending::Killed][dice.usize(..2)];
    let runs =
        vec![RankRun { first: dice.i32(-1..2), stride: dice.i32(0..2), count: dice.u32(..5) }];
    let place = Place { module: ModuleId(1), address: 1 };
    let mut definitions = vec![
        Definition::Process(info),
        Definition::Clock(ClockPoint { ticks: 0, ns: if is_wild { value(dice) } else { 0 } }),
        Definition::End(End { ending, seen_unix_ns: dice.u64(..1 << 32), ..End::default() }),
        Definition::Communicator(Communicator { id: CommId(1), key: dice.u64(..2) }),
        Definition::Members(Members { comm: CommId(1), remote: false, runs: runs.into() }),
    ];
    if dice.u8(..4) > 0 {
        let rank = if is_wild { value(dice) as u32 } else { pid };
        definitions.push(Definition::Rank(Rank {
            rank,
            size: if is_wild { value(dice) as u32 } else { 3 },
            job: 0,
        }));
    }
    for role in 0..ROLES {
        let (id, api) =
            (SiteId(1 + role), if (32..48).contains(&role) { "mpi" } else { "pthread" });
        let name = format!("f{role}").into();
        definitions.push(Definition::Function(Function {
            id,
            name,
            api: api.into(),
            role: Role(role as u8),
            arguments: "".into(),
        }));
        definitions.push(Definition::Site(Site { id: SiteId(100 + role), callee: id, place }));
    }
    definitions.iter().for_each(|definition| pack.define(definition).unwrap());

    let mut calls = 0;
    for id in (1..=dice.u32(1..4)).map(TrackId) {
        let is_queue = dice.u8(..4) == 0;
        let kind = match is_queue {
            true => TrackKind::Queue { device: dice.u32(..2), queue: 0 },
            false => TrackKind::Thread { tid: pid + id.0 - 1, handle: dice.u64(..4) },
        };
        pack.define(&Definition::Track(Track { id, kind, name: b"".into() })).unwrap();
        let (mut track, mut now) = (TrackWriter::new(id, 0), 0_u64);
        for _ in 0..dice.u32(..400) {
            let site = SiteId(100 + dice.u32(if is_queue { 54 } else { 0 }..ROLES));
            let mut arguments: [u64; 8] = std::array::from_fn(|_| value(dice));
            arguments[0] = arguments[0].max(dice.u64(..2));
            let start = if is_wild && dice.u8(..50) == 0 {
                value(dice)
            } else {
                now.saturating_add(dice.u64(..3_000_000))
            };
            now = start.saturating_add(dice.u64(..3_000_000));
            let (request, peer, tag) = (value(dice), value(dice) as i64, value(dice) as i64);
            let made = match dice.u8(..30) {
                0 => (track.begin(site, start, &arguments), 1).1,
                1 => (track.end(now, &arguments), 0).1,
                2 => (track.polls(site, start, now, 5, value(dice)), 5).1,
                3..7 => (track.note(Note::Completed { request, peer, tag, bytes: 0 }), 0).1,
                7 => (track.note(Note::Started { request }), 0).1,
                8 => (track.note(Note::Cancelled { request }), 0).1,
                9 => (track.note(Note::Text(b"file")), 0).1,
                10 if dice.u8(..10) == 0 => (track.point(now, Point::ThreadEnd), 0).1,
                _ => (track.call(site, start, now, &arguments), 1).1,
            };
            calls += if is_queue { 0 } else { made };
        }
        track.flush(&mut pack).unwrap();
    }
    pack.finish().unwrap();
    calls
}

#[test]
fn every_call_is_counted_and_nothing_panics() {
    for seed in 0..400 {
        let (mut dice, folder) = (Rng::with_seed(seed), TempDir::new().unwrap());
        Manifest::new().write(folder.path()).unwrap();
        let path = |pid: u32| folder.path().join(format!("any-{pid}-{pid:016x}.pack"));
        let calls: u64 =
            (0..3).map(|pid| write_process(&mut dice, &path(pid), pid, seed % 2 == 1)).sum();
        let report = crate::analysed(&folder);
        assert_eq!(report.calls, calls, "seed {seed}");
        let some = crate::filtered(
            &folder,
            &Filter { window: Some(1 << 20..1 << 28), ..Filter::default() },
        );
        assert!(some.calls <= calls, "seed {seed}");
        hetscope_analysis::diff::compare(&[report], &[some]);
    }
}
