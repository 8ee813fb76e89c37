//! Made-up files in perf's pipe form, for what this machine's perf cannot record.

use hetscope_import::{Cache, ImportError};
use hetscope_trace::Warning;
use hetscope_trace::event::{Call, Point};
use hetscope_trace::read::{Trace, Visitor};

fn record(kind: u32, flags: u16, words: &[u64]) -> Vec<u8> {
    let header = u64::from(kind) | u64::from(flags) << 32 | (8 * words.len() as u64 + 8) << 48;
    [header].iter().chain(words).flat_map(|it| it.to_le_bytes()).collect()
}

/// Cycles at 1 kHz on a CPU of 2 GHz, with chains, from two CPUs whose records are out of order.
fn cycles() -> Vec<u8> {
    const IP_TID_TIME_CHAIN_PERIOD: u64 = 0x127;
    const USER: u64 = -512_i64 as u64;
    let mut file = [&b"PERFILE2"[..], &16_u64.to_le_bytes()].concat();
    file.extend(record(64, 0, &[64 << 32, 0, 1000, IP_TID_TIME_CHAIN_PERIOD, 0, 1 << 10, 0, 0, 1]));
    file.extend(record(1, 2, &[7 << 32 | 7, 0x1000, 0x1000, 0, u64::from_le_bytes(*b"/no/app\0")]));
    for round in 0..10 {
        for (thread, nth) in
            [7, 8].into_iter().flat_map(|it| (0..5).map(move |nth| (it, round * 5 + nth)))
        {
            file.extend(record(
                9,
                2,
                &[
                    0x1100,
                    thread << 32 | 7,
                    5_000 + nth * 1_000_000,
                    2_000_000,
                    3,
                    USER,
                    0x1100,
                    0x1200,
                ],
            ));
        }
        file.extend(record(68, 0, &[]));
    }
    file
}

#[derive(Default)]
struct Samples(Vec<(u64, u64)>);

impl Visitor for Samples {
    fn call(&mut self, _: usize, _: &Call) {}

    fn point(&mut self, _: usize, time: u64, point: Point) {
        if let Point::Sample { weight, .. } = point {
            self.0.push((time, weight));
        }
    }

    fn damage(&mut self, warning: Warning) {
        panic!("{warning}");
    }
}

fn import(bytes: &[u8]) -> Result<(Vec<(u64, u64)>, String), ImportError> {
    let (folder, mut samples) = (tempfile::tempdir().unwrap(), Samples::default());
    std::fs::write(folder.path().join("perf.data"), bytes).unwrap();
    let opened = hetscope_import::open(
        &folder.path().join("perf.data"),
        &Cache::at(&folder.path().join("cache")),
        &(),
    )?;
    let trace = Trace::open(&opened.folder).unwrap();
    trace.monitors[0].visit(&mut samples);
    Ok((samples.0, trace.warnings.iter().map(ToString::to_string).collect()))
}

#[test]
fn cycles_stand_in_for_time() {
    let (samples, warnings) = import(&cycles()).unwrap();
    assert_eq!(samples, Vec::from_iter((0..100).map(|at| (at / 2 * 1_000_000, 1_000_000))));
    assert!(
        warnings.contains("at 2.00 GHz") && warnings.contains("the code of app has no names"),
        "{warnings}"
    );
}

#[test]
fn damage_gives_samples_or_an_error() {
    let (mut dice, mut opened) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..600 {
        let mut bytes = cycles();
        for _ in 0..dice.u8(1..6) {
            let at = dice.usize(8..if round % 2 == 0 { 200 } else { bytes.len() });
            bytes[at] = dice.choice([0, 1, 0xff, dice.clone().u8(..)]).unwrap();
        }
        match import(&bytes) {
            Ok(_) => opened += 1,
            Err(error) => assert!(matches!(error, ImportError::NoSamples { .. }), "{error}"),
        }
    }
    assert!(opened > 300, "{opened}");
}
