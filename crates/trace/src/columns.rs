//! Packs a chunk's records, losslessly, by sorting their fields into columns.
//!
//! Records with the same head but for its times have one *shape*. Each field of a shape is a
//! column of varints: gaps and durations as they are, and body words as the difference from the
//! column's previous value. Within a column values are alike, which is what zstd needs.
//!
//! The payload is three zstd frames, each after its length: the table of shapes with the order of
//! records, the time columns, and the body columns.

use std::io;

use rustc_hash::FxHashMap;

use crate::chunk::MAX_CHUNK_BYTES;
use crate::record::{Head, Records};

/// Higher levels take twice the time for a few percent, since times are mostly noise.
const LEVEL: i32 = 1;
const MAX_VARINT_BYTES: usize = 10;
/// The gap and duration columns, which come first in every shape.
const TIME_COLUMNS: usize = 2;

#[inline(always)]
fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline(always)]
fn take(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let first = *bytes.get(*at)?;
    *at += 1;
    let mut value = u64::from(first & 0x7f);
    if first < 0x80 {
        return Some(value);
    }
    for shift in (7..64).step_by(7) {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[inline(always)]
fn zigzag(difference: u64) -> u64 {
    difference << 1 ^ ((difference as i64) >> 63) as u64
}

#[inline(always)]
fn unzigzag(code: u64) -> u64 {
    code >> 1 ^ (code & 1).wrapping_neg()
}

#[derive(Default)]
struct Column {
    bytes: Vec<u8>,
    previous: u64,
}

/// Keeps its buffers from one chunk to the next.
pub struct Packer {
    zstd: zstd::bulk::Compressor<'static>,
    columns: Vec<Column>,
}

impl Packer {
    pub fn new() -> io::Result<Packer> {
        Ok(Packer { zstd: zstd::bulk::Compressor::new(LEVEL)?, columns: Vec::new() })
    }

    pub fn compress(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        self.zstd.compress(bytes)
    }

    pub fn pack(&mut self, words: &[u64]) -> io::Result<Vec<u8>> {
        // Each shape with its first column, in order of appearance.
        let mut shapes: Vec<(Head, usize)> = Vec::new();
        let mut numbers: FxHashMap<Head, (u64, usize)> = FxHashMap::default();
        let mut order = Vec::with_capacity(words.len());
        let mut used = 0;
        for (head, body) in Records(words) {
            let (number, first) = *numbers.entry(head.untimed()).or_insert_with(|| {
                let first = used;
                used += TIME_COLUMNS + body.len();
                self.columns.resize_with(used.max(self.columns.len()), Column::default);
                for column in &mut self.columns[first..used] {
                    column.bytes.clear();
                    column.previous = 0;
                }
                shapes.push((head.untimed(), first));
                (shapes.len() as u64 - 1, first)
            });
            put(&mut order, number);
            let (times, fields) = self.columns[first..].split_at_mut(TIME_COLUMNS);
            if head.is_short() {
                put(&mut times[0].bytes, head.gap());
                put(&mut times[1].bytes, head.duration());
            }
            for (column, &word) in fields.iter_mut().zip(body) {
                put(&mut column.bytes, zigzag(word.wrapping_sub(column.previous)));
                column.previous = word;
            }
        }

        let [mut table, mut times, mut bodies] = [const { Vec::new() }; 3];
        put(&mut table, shapes.len() as u64);
        for (head, first) in shapes {
            put(&mut table, head.0);
            let columns = &self.columns[first..first + TIME_COLUMNS + head.body_words()];
            for (index, column) in columns.iter().enumerate() {
                put(&mut table, column.bytes.len() as u64);
                let frame = if index < TIME_COLUMNS { &mut times } else { &mut bodies };
                frame.extend_from_slice(&column.bytes);
            }
        }
        table.extend_from_slice(&order);

        let mut payload = Vec::new();
        for frame in [table, times, bodies] {
            let compressed = self.compress(&frame)?;
            put(&mut payload, compressed.len() as u64);
            payload.extend_from_slice(&compressed);
        }
        Ok(payload)
    }
}

/// Keeps its buffers from one chunk to the next.
#[derive(Default)]
pub struct Unpacker {
    zstd: zstd::bulk::Decompressor<'static>,
    frames: [Vec<u8>; 3],
    /// Each with the place in the table of its columns' sizes.
    shapes: Vec<(Head, usize)>,
    /// For each shape, the size of its records and where they start.
    places: Vec<(usize, Vec<u32>)>,
}

fn decompress(
    zstd: &mut zstd::bulk::Decompressor<'static>,
    frame: &[u8],
    limit: usize,
    out: &mut Vec<u8>,
) -> Option<()> {
    let size = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
    out.clear();
    out.reserve(usize::try_from(size).ok().filter(|&size| size <= limit)?);
    zstd.decompress_to_buffer(frame, out).ok().map(drop)
}

impl Unpacker {
    pub fn decompress(&mut self, payload: &[u8]) -> Option<&[u8]> {
        decompress(&mut self.zstd, payload, MAX_CHUNK_BYTES, &mut self.frames[0])?;
        Some(&self.frames[0])
    }

    /// Fills `words`, unless the payload is not exactly that many words packed.
    pub fn unpack(&mut self, payload: &[u8], words: &mut [u64]) -> Option<()> {
        self.unpack_as::<true>(payload, words).map(drop)
    }

    /// The same in half the time, without notes and short calls' arguments. Returns how many
    /// words that leaves.
    pub fn unpack_times(&mut self, payload: &[u8], words: &mut [u64]) -> Option<usize> {
        self.unpack_as::<false>(payload, words)
    }

    fn unpack_as<const IS_WHOLE: bool>(
        &mut self,
        payload: &[u8],
        words: &mut [u64],
    ) -> Option<usize> {
        let limit = 4 * MAX_VARINT_BYTES * (words.len() + 1);
        let mut at = 0;
        for frame in &mut self.frames {
            let size = usize::try_from(take(payload, &mut at)?).ok()?;
            decompress(&mut self.zstd, payload.get(at..)?.get(..size)?, limit, frame)?;
            at += size;
        }
        let [table, times, bodies] = &self.frames;

        let mut at = 0;
        self.shapes.clear();
        for _ in 0..take(table, &mut at)? {
            let head = Head(take(table, &mut at)?);
            self.shapes.push((head, at));
            for _ in 0..TIME_COLUMNS + head.body_words() {
                take(table, &mut at)?;
            }
        }
        self.places.resize_with(self.shapes.len(), Default::default);
        for ((size, places), (head, _)) in self.places.iter_mut().zip(&self.shapes) {
            *size = match head {
                _ if !IS_WHOLE && head.is_short() => 1,
                _ if !IS_WHOLE && head.kind().is_note() => 0,
                _ => 1 + head.body_words(),
            };
            places.clear();
        }
        let (mut used, by_shape) = (0, &mut self.places[..]);
        while at < table.len() && used < words.len() {
            let (size, places) = by_shape.get_mut(take(table, &mut at)? as usize)?;
            places.push(used as u32);
            used += *size;
        }
        let whole = self.shapes.iter().zip(&self.places);
        let whole = whole.map(|((head, _), (_, places))| (1 + head.body_words()) * places.len());
        if (at, whole.sum()) != (table.len(), words.len()) {
            return None;
        }

        // A column at a time, so that its place and last value stay in registers.
        let (mut times, mut bodies) = (&times[..], &bodies[..]);
        for (&(head, mut sizes), &(kept, ref places)) in self.shapes.iter().zip(&self.places) {
            let mut size = || usize::try_from(take(table, &mut sizes)?).ok();
            let (gaps, durations) = (times.split_off(..size()?)?, times.split_off(..size()?)?);
            if head.is_short() {
                let (mut gap_at, mut duration_at) = (0, 0);
                let head = if IS_WHOLE { head } else { Head::short(head.id(), 0, 0, 0) };
                for &place in places {
                    let (gap, duration) =
                        (take(gaps, &mut gap_at)?, take(durations, &mut duration_at)?);
                    words[place as usize] = head.timed(gap, duration).0;
                }
            } else if kept > 0 {
                places.iter().for_each(|&place| words[place as usize] = head.0);
            }
            for field in 1..=head.body_words() {
                let column = bodies.split_off(..size()?)?;
                if field < kept {
                    fill(column, places, words.get_mut(field..)?)?;
                }
            }
        }
        Some(used)
    }
}

/// Decodes a body column into its places.
#[inline(always)]
fn fill(column: &[u8], places: &[u32], words: &mut [u64]) -> Option<()> {
    let mut value = 0_u64;
    let mut put = |words: &mut [u64], place: u32, code: u64| {
        value = value.wrapping_add(unzigzag(code));
        words[place as usize] = value;
    };
    let Some((&first, others)) = places.split_first() else { return Some(()) };
    let mut at = 0;
    put(words, first, take(column, &mut at)?);
    // Most arguments change little or never, and then take a byte each.
    if column.len() - at == others.len() && column[at..].iter().fold(0, |any, code| any | code) == 0
    {
        let constant = words[first as usize];
        others.iter().for_each(|&place| words[place as usize] = constant);
        return Some(());
    }
    if column.len() - at == others.len() {
        for (&place, &code) in others.iter().zip(&column[at..]) {
            put(words, place, code.into());
        }
        return Some(());
    }
    for &place in others {
        put(words, place, take(column, &mut at)?);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::record::Kind;

    fn record() -> impl Strategy<Value = Vec<u64>> {
        let body = vec(prop_oneof![0..4_u64, any::<u64>()], 0..9);
        (any::<bool>(), 0..5_u32, 0..1_u64 << 24, 0..1_u64 << 20, body).prop_map(
            |(short, id, gap, duration, body)| {
                let head = match short {
                    true => Head::short(id, gap, duration, body.len()),
                    false => Head::long(Kind(gap as u8 % 24), id, body.len()),
                };
                [vec![head.0], body].concat()
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn unpacking_gives_back_the_words(chunks in vec(vec(record(), 0..200), 1..4)) {
            let (mut packer, mut unpacker) = (Packer::new().unwrap(), Unpacker::default());
            for records in chunks {
                let words = records.concat();
                let mut again = vec![0; words.len()];
                prop_assert!(unpacker.unpack(&packer.pack(&words).unwrap(), &mut again).is_some());
                prop_assert_eq!(again, words);
            }
        }

        #[test]
        fn times_alone_are_the_words_without_details(records in vec(record(), 0..200)) {
            let mut words = records.concat();
            let payload = Packer::new().unwrap().pack(&words).unwrap();
            let expected = records.into_iter().flat_map(|record| match Head(record[0]) {
                head if head.is_short() => vec![Head::short(head.id(), head.gap(), head.duration(), 0).0],
                head if head.kind().is_note() => Vec::new(),
                _ => record,
            });
            let used = Unpacker::default().unpack_times(&payload, &mut words).unwrap();
            prop_assert_eq!(&words[..used], expected.collect::<Vec<_>>());
        }

        #[test]
        fn a_wrong_size_is_refused(records in vec(record(), 1..50), longer: bool) {
            let words = records.concat();
            let payload = Packer::new().unwrap().pack(&words).unwrap();
            let size = if longer { words.len() + 1 } else { words.len() - 1 };
            prop_assert!(Unpacker::default().unpack(&payload, &mut vec![0; size]).is_none());
        }

        #[test]
        fn nonsense_in_sound_frames_is_refused(frames in vec(vec(any::<u8>(), 0..60), 3)) {
            let mut packer = Packer::new().unwrap();
            let mut payload = Vec::new();
            for frame in frames {
                let compressed = packer.compress(&frame).unwrap();
                put(&mut payload, compressed.len() as u64);
                payload.extend(compressed);
            }
            prop_assert!(Unpacker::default().unpack(&payload, &mut [0; 1000]).is_none());
        }
    }
}
