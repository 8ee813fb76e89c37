//! Sound monitors with senseless contents: circular stacks and sensors, and any weights and values.

use std::path::Path;

use fastrand::Rng;
use hetscope_analysis::sites::Sites;
use hetscope_analysis::{Filter, cpu};
use hetscope_trace::definition::*;
use hetscope_trace::event::Point;
use hetscope_trace::manifest::Manifest;
use hetscope_trace::read::Trace;
use hetscope_trace::write::{PackWriter, TrackWriter};
use tempfile::TempDir;

use crate::nonsense::{value, write_process};

const EVENTS: [&str; 4] = [CPU_TIME, "cycles", "instructions", ""];
const MODULES: [&[u8]; 5] =
    [b"/no/app", b"/no/libhetscope-agent.so", b"/no/libc.so.6", KERNEL_MODULE, b""];
const READINGS: [f64; 7] = [0.0, 12.5, -3.0, f64::MAX, f64::MIN_POSITIVE, f64::INFINITY, f64::NAN];

fn pick<T: Copy>(dice: &mut Rng, all: &[T]) -> T {
    all[dice.usize(..all.len())]
}

fn definition(dice: &mut Rng) -> Definition<'static> {
    let (id, other) = (dice.u32(..5), dice.u32(..5));
    let place = Place { module: ModuleId(other), address: dice.u64(..3) };
    match dice.u8(..12) {
        0 => Definition::Sampling(Sampling {
            rate_hz: value(dice) as u32,
            is_by_timer: dice.bool(),
            has_kernel: dice.bool(),
        }),
        1 => Definition::Module(Module {
            id: ModuleId(id),
            path: pick(dice, &MODULES).into(),
            build_id: b"".into(),
        }),
        2 => {
            let frame = |_| SourceFrame {
                function: dice.bool().then(|| pick(dice, &["f", "", "g(", "[hetscope]"]).into()),
                file: dice.bool().then(|| "a.c".into()),
                line: dice.bool().then(|| value(dice) as u32),
            };
            Definition::Names(Names { place, frames: (0..id).map(frame).collect() })
        }
        3 | 4 => Definition::Sampled(Sampled {
            id: SampledId(id),
            pid: other,
            tid: other + dice.u32(..2),
            alive: value(dice),
            ..Sampled::default()
        }),
        5 => Definition::Count(Count {
            thread: SampledId(id),
            track: TrackId(other),
            counted: value(dice),
            sampled: value(dice),
        }),
        6 | 7 => Definition::Series(Series {
            id: SeriesId(id),
            name: pick(dice, &["a", "b", "c", ""]).into(),
            unit: pick(dice, &["W", "W", ""]).into(),
        }),
        8 => Definition::Part(Part { series: SeriesId(id), whole: SeriesId(other) }),
        _ => Definition::Stack(Stack {
            id: StackId(dice.u32(..9)),
            caller: StackId(dice.u32(..9)),
            place,
        }),
    }
}

fn write_monitor(dice: &mut Rng, path: &Path, is_wild: bool) {
    let mut pack = PackWriter::create(path).unwrap();
    let unix_offset_ns = if is_wild { value(dice) as i64 } else { 0 };
    let info = ProcessInfo { clock_domain: dice.u64(..3), unix_offset_ns, ..Default::default() };
    if dice.u8(..10) > 0 {
        pack.define(&Definition::Process(info)).unwrap();
    }
    (0..dice.u32(..120)).for_each(|_| pack.define(&definition(dice)).unwrap());
    for id in (1..5).map(TrackId) {
        let kind = pick(dice, &[TrackKind::Samples, TrackKind::Samples, TrackKind::Other]);
        let name = pick(dice, &EVENTS).as_bytes().into();
        pack.define(&Definition::Track(Track { id, kind, name })).unwrap();
        let (mut track, mut now) = (TrackWriter::new(id, 0), 0_u64);
        for _ in 0..dice.u32(..300) {
            let is_leap = is_wild && dice.u8(..50) == 0;
            now = if is_leap { value(dice) } else { now.saturating_add(dice.u64(..9_000_000)) };
            let (thread, stack) = (SampledId(dice.u32(..5)), StackId(dice.u32(..10)));
            let (series, reading) = (SeriesId(dice.u32(..5)), pick(dice, &READINGS));
            match dice.u8(..41) {
                0..20 => track.point(now, Point::Sample { thread, stack, weight: value(dice) }),
                20..40 => track.point(now, Point::Counter { series, value: reading }),
                _ => track.flush(&mut pack).unwrap(),
            }
        }
        track.flush(&mut pack).unwrap();
    }
    pack.finish().unwrap();
}

#[test]
fn nothing_panics_and_every_number_is_one() {
    let mut sampled = 0;
    for seed in 0..300 {
        let (mut dice, folder) = (Rng::with_seed(seed), TempDir::new().unwrap());
        Manifest::new().write(folder.path()).unwrap();
        let path = |pid: u32, end| folder.path().join(format!("any-{pid}-{pid:016x}.{end}"));
        let is_wild = seed % 2 == 1;
        (0..dice.u32(..4))
            .for_each(|pid| _ = write_process(&mut dice, &path(pid, "pack"), pid, is_wild));
        (4..6).for_each(|pid| write_monitor(&mut dice, &path(pid, "monitor"), is_wild));

        for window in [None, Some(1 << 20..1 << 28)] {
            let filter = Filter { window, ..Filter::default() };
            let report = crate::filtered(&folder, &filter);
            let functions = report.cpu.iter().flat_map(|cpu| &cpu.functions);
            assert!(functions.clone().all(|row| row.self_ns <= row.total_ns), "seed {seed}");
            let ratios = functions.flat_map(|row| row.counts.ratios.values().copied());
            let energy = report.energy.iter().flat_map(|row| [row.joules, row.mean_watts]);
            let sensors = report.sensors.iter().flat_map(|row| [row.mean, row.min, row.max]);
            assert!(ratios.chain(energy).chain(sensors).all(f64::is_finite), "seed {seed}");
            sampled += u32::from(report.samples > 0 && !report.energy.is_empty());

            let mut trace = Trace::open(folder.path()).unwrap();
            let samples = Sites::name(&mut trace).samples;
            for event in 0..samples.events.len() {
                cpu::folded(&trace, &samples, event, &filter);
            }
        }
    }
    assert!(sampled > 100, "only {sampled} reports had samples and energy");
}

#[test]
fn a_chain_of_very_many_frames_is_cut() {
    let folder = TempDir::new().unwrap();
    Manifest::new().write(folder.path()).unwrap();
    let mut pack =
        PackWriter::create(&folder.path().join("any-1-0000000000000001.monitor")).unwrap();
    let (id, thread, place) = (TrackId(1), SampledId(1), Place { module: ModuleId(0), address: 0 });
    let frame = |n| Definition::Stack(Stack { id: StackId(n), caller: StackId(n - 1), place });
    let others = [
        Definition::Track(Track { id, kind: TrackKind::Samples, name: CPU_TIME.as_bytes().into() }),
        Definition::Sampled(Sampled { id: thread, ..Sampled::default() }),
    ];
    (1..=200_000).map(frame).chain(others).for_each(|it| pack.define(&it).unwrap());
    let mut track = TrackWriter::new(id, 0);
    track.point(0, Point::Sample { thread, stack: StackId(200_000), weight: 7 });
    track.flush(&mut pack).and_then(|()| pack.finish()).unwrap();
    let functions = crate::analysed(&folder).cpu.unwrap().functions;
    assert_eq!(Vec::from_iter(functions.iter().map(|it| (it.self_ns, it.total_ns))), [(7, 7)]);
}
