//! What is written comes back, and nothing that is read makes a reader fail but with an error.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

use std::fmt::Debug;
use std::path::Path;

use hetscope_otf2::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Far below what an anchor may state, so that most files have several chunks.
const CHUNK: usize = 2048;

fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..66_u32)
        .prop_map(|(bits, shift)| if shift == 65 { u64::MAX } else { bits.unbounded_shr(shift) })
}

fn event() -> impl Strategy<Value = Event> {
    (0..6, number(), number(), vec((any::<u8>(), number()), 0..40)).prop_map(
        |(choice, a, b, values)| match choice {
            0 => Event::Enter { region: a as u32 },
            1 => Event::EndSend { request: a },
            2 => Event::EndReceive { peer: a as u32, comm: b as u32, tag: 0, bytes: b, request: a },
            3 => Event::BeginCollective {},
            4 => Event::Fork { paradigm: a as u8, threads: b as u32 },
            _ => Event::Readings { metric: a as u32, values: Readings(values) },
        },
    )
}

fn attribute() -> impl Strategy<Value = Attribute> {
    let kinds = [codes::value::U64, codes::value::I64, codes::value::DOUBLE, codes::value::SOURCE];
    (number(), 0..kinds.len(), number()).prop_map(move |(id, kind, bits)| Attribute {
        id: id as u32,
        kind: kinds[kind],
        bits,
    })
}

fn read_all<R: Record>(path: &Path) -> std::io::Result<Vec<(u64, Vec<Attribute>, R)>> {
    let (mut reader, mut all) = (Reader::open(path, CHUNK)?, Vec::new());
    while let Some(record) = reader.read()? {
        all.push((reader.time, reader.attributes.clone(), record));
    }
    Ok(all)
}

fn comes_back<R: Record + PartialEq + Debug>(records: Vec<R>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::new(file.path().into(), CHUNK);
    records.iter().for_each(|record| writer.put(record).unwrap());
    writer.finish().unwrap();
    assert_eq!(
        Vec::from_iter(read_all::<R>(file.path()).unwrap().into_iter().map(|it| it.2)),
        records
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn events_come_back_and_a_cut_is_noticed(
        events in vec((0..3_u64, vec(attribute(), 0..3), event()), 1..200),
        cut: proptest::sample::Index,
    ) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = Writer::new(file.path().into(), CHUNK);
        events.iter().for_each(|(time, attributes, event)| writer.put_at(*time, attributes, event).unwrap());
        prop_assert_eq!(writer.finish().unwrap(), events.len() as u64);
        prop_assert_eq!(read_all::<Event>(file.path()).unwrap(), events);

        let bytes = std::fs::read(file.path()).unwrap();
        std::fs::write(file.path(), &bytes[..cut.index(bytes.len() - 1)]).unwrap();
        prop_assert!(read_all::<Event>(file.path()).is_err());
    }

    #[test]
    fn definitions_come_back(seeds in vec((vec(number(), 0..100), "[^\0]{0,100}", any::<i64>()), 0..20)) {
        comes_back(Vec::from_iter(seeds.iter().flat_map(|(members, text, _)| [
            Definition::Group { id: 1, name: NONE, old_kind: 0, members: members.clone(), kind: 5, paradigm: 4, flags: 0 },
            Definition::Text { id: 300, text: text.clone() },
            Definition::MetricClass { id: 0, members: Few(members.iter().map(|&it| it as u32).collect()), occurrence: 1, recorder: 2 },
        ])));
        comes_back(Vec::from_iter(seeds.into_iter().flat_map(|(ids, _, offset)| [
            Local::Mapping { kind: 3, map: IdMap(ids.iter().map(|&id| (id, !id)).collect()) },
            Local::ClockOffset { time: Fixed(1), offset, deviation: Fixed(0) },
        ])));
    }

    #[test]
    fn noise_gives_no_more_records_than_it_has_bytes(noise in vec(prop_oneof![0..32_u8, any::<u8>()], 0..300)) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), [&[3, b'B'][..], &[0; 16], &noise].concat()).unwrap();
        let counts = [
            read_all::<Event>(file.path()).map(|all| all.len()),
            read_all::<Definition>(file.path()).map(|all| all.len()),
            read_all::<Local>(file.path()).map(|all| all.len()),
        ];
        prop_assert!(counts.into_iter().flatten().all(|count| count <= noise.len()));
        prop_assert!(Anchor::decode(&[MAGIC, &noise].concat()).is_err());
    }
}

#[test]
fn an_anchor_comes_back() {
    let anchor = Anchor {
        event_chunk_bytes: MIN_CHUNK_BYTES,
        definition_chunk_bytes: MAX_CHUNK_BYTES,
        locations: 3,
        definitions: 9,
        creator: "us".into(),
    };
    assert_eq!(Anchor::decode(&anchor.encode(7)), Ok(anchor));
}
