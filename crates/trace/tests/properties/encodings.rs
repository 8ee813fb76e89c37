//! Each value decodes to what was encoded.

use hetscope_trace::definition::*;
use hetscope_trace::event::{Act, MAX_TEXT_BYTES, Message, Note, Point};
use hetscope_trace::read::Definitions;
use hetscope_trace::record::{Head, Kind};
use hetscope_trace::role::Role;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{seeded, word};

pub fn notes(text: &[u8], [a, b, c, d]: [u64; 4]) -> [Note<'_>; 5] {
    let acts = [Act::Send, Act::Receive, Act::PrepareSend, Act::PrepareReceive, Act::Arrive];
    let (act, comm) = (acts[d as usize % acts.len()], c as u32);
    [
        Note::Message(Message { act, request: a, comm, peer: b as i64, tag: c as i64, bytes: d }),
        Note::Completed { request: a, peer: b as i64, tag: c as i64, bytes: d },
        Note::Cancelled { request: a },
        Note::Started { request: b },
        Note::Text(text),
    ]
}

pub fn points(id: u32, value: u64) -> [Point; 6] {
    [
        Point::ThreadEnd,
        Point::Sample { thread: SampledId(id), stack: StackId(!id), weight: value },
        Point::Counter { series: SeriesId(id), value: value as i64 as f64 / 8.0 },
        Point::Frame { surface: value },
        Point::Mark { label: LabelId(id) },
        Point::Recording { is_on: id.is_multiple_of(2) },
    ]
}

/// One of each kind.
pub fn definitions() -> impl Strategy<Value = Vec<Definition<'static>>> {
    ([word(), word(), word(), word()], ".{0,8}", vec(any::<u8>(), 0..8)).prop_map(
        |([a, b, c, d], text, bytes)| {
            let (id, other) = (a as u32, b as u32);
            let (name, text, bytes) =
                (Some(text.clone()), || text.clone().into(), || bytes.clone().into());
            let place = Place { module: ModuleId(id), address: c };
            let kinds = [
                TrackKind::Thread { tid: other, handle: c },
                TrackKind::Handler { tid: other },
                TrackKind::Queue { device: other, queue: c },
                TrackKind::Other,
                TrackKind::Samples,
            ];
            let endings = [Ending::Killed, Ending::Exited, Ending::Replaced, Ending::Running];
            let frame = SourceFrame { function: name, file: None, line: Some(other) };
            let run = RankRun { first: c as i32, stride: d as i32, count: other };
            vec![
                Definition::Process(ProcessInfo {
                    pid: id,
                    parent_pid: other,
                    host: bytes(),
                    executable: bytes(),
                    arguments: bytes(),
                    clock_domain: b,
                    started: c,
                    unix_offset_ns: d as i64,
                }),
                Definition::Clock(ClockPoint { ticks: a, ns: b }),
                Definition::Track(Track {
                    id: TrackId(id),
                    kind: kinds[d as usize % kinds.len()],
                    name: bytes(),
                }),
                Definition::Module(Module { id: ModuleId(id), path: bytes(), build_id: bytes() }),
                Definition::Function(Function {
                    id: SiteId(other),
                    name: text(),
                    api: text(),
                    role: Role(d as u8),
                    arguments: text(),
                }),
                Definition::Site(Site { id: SiteId(id), callee: SiteId(other), place }),
                Definition::Names(Names { place, frames: vec![frame].into() }),
                Definition::Rank(Rank { rank: id, size: other, job: c }),
                Definition::Communicator(Communicator { id: CommId(id), key: b }),
                Definition::Members(Members {
                    comm: CommId(id),
                    remote: d % 2 == 0,
                    runs: vec![run].into(),
                }),
                Definition::Series(Series { id: SeriesId(id), name: text(), unit: text() }),
                Definition::Label(Label { id: LabelId(id), text: text() }),
                Definition::End(End {
                    ending: endings[c as usize % 4],
                    ticks: a,
                    seen_unix_ns: b,
                    lost: d,
                    error: c as i32,
                }),
                Definition::Notice(text()),
                Definition::Sampling(Sampling {
                    rate_hz: id,
                    is_by_timer: c % 2 == 0,
                    has_kernel: d % 2 == 0,
                }),
                Definition::Sampled(Sampled {
                    id: SampledId(id),
                    pid: other,
                    tid: c as u32,
                    alive: d,
                    executable: bytes(),
                    name: bytes(),
                }),
                Definition::Stack(Stack { id: StackId(id), caller: StackId(other), place }),
                Definition::Count(Count {
                    thread: SampledId(id),
                    track: TrackId(other),
                    counted: c,
                    sampled: d,
                }),
                Definition::Part(Part { series: SeriesId(id), whole: SeriesId(other) }),
                Definition::Shortest(a),
            ]
        },
    )
}

pub fn encoded(definitions: &[Definition]) -> Vec<u8> {
    let encode = |definition: &Definition| {
        let mut room = [0; 256];
        let size = definition.encode(&mut room).unwrap();
        assert_eq!(definition.encode(&mut vec![0; size - 1]), None);
        room[..size].to_vec()
    };
    definitions.iter().flat_map(encode).collect()
}

fn gathered(definitions: impl IntoIterator<Item = Definition<'static>>) -> Definitions {
    let mut all = Definitions::default();
    definitions.into_iter().for_each(|definition| all.add(definition));
    all
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn definitions_decode_past_an_unknown_one(given in definitions()) {
        let bytes = [vec![2, 0, 0, 0, 127, 9], encoded(&given)].concat();
        prop_assert_eq!(Definition::decode_all(&bytes).collect::<Vec<_>>(), given);
    }

    #[test]
    fn cut_definitions_give_those_that_are_whole(given in definitions(), at: prop::sample::Index) {
        let bytes = encoded(&given);
        let whole: Vec<_> = Definition::decode_all(&bytes[..at.index(bytes.len())]).collect();
        prop_assert!(whole.len() < given.len() && given.starts_with(&whole));
    }

    #[test]
    fn packing_keeps_all_definitions(given in vec(definitions(), 1..4)) {
        let all = gathered(given.concat());
        prop_assert_eq!(gathered(Definition::decode_all(&encoded(&all.all()))), all);
    }

    #[test]
    fn notes_decode(text in vec(any::<u8>(), 0..40), words in [word(), word(), word(), word()]) {
        for note in notes(&text, words) {
            let (head, word) = note.encode();
            let body: Vec<_> = (0..head.body_words()).map(word).collect();
            prop_assert_eq!(Note::decode(head, &body), Some(note));
        }
    }

    #[test]
    fn points_decode(id: u32, time in word(), value in word()) {
        for point in points(id, value) {
            let (head, [first, second]) = point.encode();
            prop_assert_eq!(Point::decode(head, &[time, first, second][..head.body_words()]), Some((time, point)));
        }
    }

    #[test]
    fn heads_keep_their_fields(id: u32, gap in 0..1_u64 << 24, size in 0..1_u64 << 20, kind: u8) {
        let (site, count) = (id >> 16, usize::from(kind % 9));
        let short = Head::short(site, gap, size, count);
        prop_assert_eq!((short.id(), short.gap(), short.duration()), (site, gap, size));
        prop_assert_eq!((short.is_short(), short.body_words()), (true, count));
        let long = Head::long(Kind(kind), id, size as usize);
        prop_assert_eq!((long.id(), long.kind(), long.body_words()), (id, Kind(kind), size as usize));
    }

    #[test]
    fn runs_give_back_the_ranks(ranks in vec(prop_oneof![-1..4, any::<i32>()], 0..40)) {
        let (comm, runs) = (CommId(1), RankRun::compress(&ranks).into());
        let all = gathered([
            Definition::Communicator(Communicator { id: comm, key: 0 }),
            Definition::Members(Members { comm, remote: false, runs }),
        ]);
        let (_, group) = all.peers(comm).unwrap();
        for member in -1..=ranks.len() as i64 {
            let expected = ranks.get(member as usize).and_then(|&rank| u32::try_from(rank).ok());
            prop_assert_eq!(group.world_rank(member), expected);
        }
    }

    #[test]
    fn regular_ranks_take_one_run(first in 0..1000, stride in -9..9, count in 1..200) {
        let ranks: Vec<i32> = (0..count).map(|index| first + stride * index).collect();
        prop_assert_eq!(RankRun::compress(&ranks).len(), 1);
    }
}

#[test]
fn long_text_is_cut() {
    let text = [b'a'; MAX_TEXT_BYTES + 9];
    let (head, word) = Note::Text(&text).encode();
    let body: Vec<_> = (0..head.body_words()).map(word).collect();
    assert_eq!(Note::decode(head, &body), Some(Note::Text(&text[..MAX_TEXT_BYTES])));
}
