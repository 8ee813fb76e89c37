//! The reader neither panics nor hangs, even on nonsense with sound check sums.

use std::fs;

use hetscope_trace::chunk::{ChunkHeader, ChunkKind, Contents, Preamble};
use hetscope_trace::definition::{Definition, TrackId};
use hetscope_trace::manifest::Manifest;
use hetscope_trace::read::Trace;
use hetscope_trace::record::{Head, Kind};
use hetscope_trace::ring::{CONTROL_BYTES, HEADER_BYTES, State};
use proptest::collection::vec;
use proptest::prelude::*;
use zerocopy::IntoBytes;

use crate::encodings::{definitions, encoded};
use crate::seen::{self, STEM, Seen};
use crate::{seeded, word};

fn record() -> impl Strategy<Value = Vec<u64>> {
    let kind = prop_oneof![4 => 0..8_u8, 1 => 16..22_u8, 1 => 32..38_u8];
    (prop::option::weighted(0.8, kind), word(), vec(word(), 0..10)).prop_map(
        |(kind, bits, body)| {
            let head = match kind {
                Some(kind) => Head::long(Kind(kind), bits as u32, body.len()).0,
                None => bits << 4 | body.len() as u64,
            };
            [vec![head], body].concat()
        },
    )
}

fn framed(contents: Contents, payload: &[u8]) -> Vec<u8> {
    [ChunkHeader::new(contents, payload).as_bytes(), payload].concat()
}

fn chunk() -> impl Strategy<Value = Vec<u8>> {
    let events =
        (0..4_u32, word(), vec(record(), 0..20), word()).prop_map(|(track, n, records, end)| {
            let words = records.concat();
            framed(Contents::events(TrackId(track), n as u32, &words, end), words.as_bytes())
        });
    let defined = (word(), definitions()).prop_map(|(n, definitions)| {
        let bytes = encoded(&definitions);
        framed(Contents::definitions(n as u32, bytes.len()), &bytes)
    });
    let other = (0..7_u32, word(), vec(any::<u8>(), 0..50)).prop_map(|(kind, size, bytes)| {
        let contents = Contents::definitions(0, size as usize);
        framed(Contents { kind: ChunkKind(kind), ..contents }, &bytes)
    });
    prop_oneof![4 => events, 2 => defined, 1 => other, 1 => vec(any::<u8>(), 0..50)]
}

fn log() -> impl Strategy<Value = Vec<u8>> {
    vec(chunk(), 0..10)
        .prop_map(|chunks| [Preamble::current().as_bytes(), &chunks.concat()].concat())
}

/// A header and one slot, whose state agrees with its records.
fn ring() -> impl Strategy<Value = Vec<u8>> {
    let parts = (vec(word(), 9), vec(word(), CONTROL_BYTES / 8), vec(record(), 0..9), 0..4_u64);
    parts.prop_map(|(status, mut control, records, track)| {
        const TRACK: usize = 12;
        let add = |state: State, record: &Vec<u64>| {
            state.with_record(record.len(), record.iter().fold(0, |sum, w| w.wrapping_add(sum)))
        };
        (control[0], control[TRACK]) =
            (records.iter().fold(State(control[0]).emptied(), add).0, track);
        let mut bytes = [Preamble::current().as_bytes(), status.as_bytes()].concat();
        bytes.resize(HEADER_BYTES, 0);
        [&bytes, control.as_bytes(), records.concat().as_bytes()].concat()
    })
}

fn read(files: &[(&str, &[u8])]) -> (Trace, Seen) {
    let folder = tempfile::tempdir().unwrap();
    Manifest::new().write(folder.path()).unwrap();
    for (extension, bytes) in files {
        fs::write(folder.path().join(STEM).with_extension(extension), bytes).unwrap();
    }
    let (trace, seen) = seen::read(folder.path());
    for process in trace.sources() {
        assert!(process.start <= process.end);
        let sites = process.definitions.sites.keys();
        assert!(sites.clone().all(|&site| process.definitions.stack(site).1.len() <= sites.len()));
    }
    (trace, seen)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_bytes_give_a_warning_and_no_events(bytes in vec(any::<u8>(), 0..400)) {
        for files in [&[("pack", &bytes[..])][..], &[("monitor", &bytes)], &[("log", &bytes), ("ring", &bytes)]] {
            let (trace, seen) = read(files);
            prop_assert!(seen.times.is_empty() && (files[0].0 != "pack" || !trace.warnings.is_empty()));
        }
    }

    #[test]
    fn any_bytes_give_few_definitions(bodies in vec((0..20_u8, vec(any::<u8>(), 0..30)), 0..9)) {
        let frame = |(kind, rest): &(u8, Vec<u8>)| {
            [&[rest.len() as u8 + 1, 0, 0, 0, *kind], &rest[..]].concat()
        };
        let bytes: Vec<_> = bodies.iter().flat_map(frame).collect();
        prop_assert!(Definition::decode_all(&bytes).count() <= bodies.len());
    }

    #[test]
    fn any_records_give_calls_that_end_after_they_start(log in log(), ring in ring()) {
        for files in [&[("pack", &log[..])][..], &[("monitor", &log)], &[("log", &log), ("ring", &ring)]] {
            for event in read(files).1.tracks.concat() {
                if let seen::Event::Call { span: [start, end], self_ns, .. } = event {
                    prop_assert!(start <= end && self_ns <= end - start);
                }
            }
        }
    }
}
