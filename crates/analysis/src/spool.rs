//! Streams of numbers that go to a temporary file, so that memory does not grow with a trace.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Each stream that is being written or read holds one block.
const BLOCK_BYTES: usize = 16 << 10;
const MAX_NUMBER_BYTES: usize = 10;

/// The file that streams share. It is created when the first block is full, and has no name.
#[derive(Default)]
pub struct Spool {
    file: OnceLock<Option<File>>,
    end: AtomicU64,
    error: OnceLock<io::Error>,
}

impl Spool {
    /// The first failure, after which streams are incomplete.
    pub fn error(&self) -> Option<&io::Error> {
        self.error.get()
    }

    fn with_file(&self, work: impl FnOnce(&File) -> io::Result<()>) -> bool {
        let fail = |error| _ = self.error.set(error);
        let file = self.file.get_or_init(|| tempfile::tempfile().map_err(fail).ok());
        self.error().is_none() && file.as_ref().is_some_and(|file| work(file).map_err(fail).is_ok())
    }
}

#[derive(Default)]
pub struct Stream {
    /// The offset and size of each full block.
    blocks: Vec<(u64, u32)>,
    /// Longer than `used`, so that putting needs one check for room.
    last: Vec<u8>,
    used: usize,
}

/// Where a number is.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    block: u32,
    offset: u32,
}

/// A number in as many bytes as any other, so that it can replace that.
pub fn padded(value: u32) -> [u8; 5] {
    std::array::from_fn(|at| (value >> (7 * at)) as u8 & 0x7f | if at < 4 { 0x80 } else { 0 })
}

impl Stream {
    #[inline(always)]
    fn room(&mut self, bytes: usize) -> &mut [u8] {
        if self.last.len() < self.used + bytes {
            self.grow(bytes);
        }
        &mut self.last[self.used..][..bytes]
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        self.last.resize(self.used + bytes + self.used.min(1024), 0);
    }

    #[inline(always)]
    pub fn put<const N: usize>(&mut self, values: [u64; N]) {
        if values.iter().fold(0, |all, value| all | value) < 0x80 {
            return self.put_bytes(&values.map(|value| value as u8));
        }
        let (room, mut at) = (self.room(N * MAX_NUMBER_BYTES), 0);
        for mut value in values {
            while value >= 0x80 {
                room[at] = value as u8 | 0x80;
                (value, at) = (value >> 7, at + 1);
            }
            room[at] = value as u8;
            at += 1;
        }
        self.used += at;
    }

    #[inline(always)]
    pub fn put_bytes(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.used += bytes.len();
    }

    /// Where the next number will be.
    #[inline(always)]
    pub fn mark(&self) -> Mark {
        Mark { block: self.blocks.len() as u32, offset: self.used as u32 }
    }

    /// The bytes from a mark in the current record on.
    #[inline(always)]
    pub fn since(&mut self, mark: Mark) -> &mut [u8] {
        &mut self.last[mark.offset as usize..self.used]
    }

    pub fn change(&mut self, spool: &Spool, mark: Mark, bytes: &[u8]) {
        match self.blocks.get(mark.block as usize) {
            Some(&(start, _)) => {
                spool.with_file(|file| file.write_all_at(bytes, start + u64::from(mark.offset)));
            }
            None => self.since(mark)[..bytes.len()].copy_from_slice(bytes),
        }
    }

    /// Call it between records, which never span blocks.
    #[inline(always)]
    pub fn end_record(&mut self, spool: &Spool) {
        if self.used >= BLOCK_BYTES {
            self.spill(spool);
        }
    }

    #[cold]
    fn spill(&mut self, spool: &Spool) {
        let block = &self.last[..std::mem::take(&mut self.used)];
        let start = spool.end.fetch_add(block.len() as u64, Relaxed);
        spool.with_file(|file| file.write_all_at(block, start));
        self.blocks.push((start, block.len() as u32));
    }

    pub fn shrink(&mut self) {
        self.last.truncate(self.used);
        self.last.shrink_to_fit();
    }

    /// Returns false past the last block.
    pub fn load(&self, spool: &Spool, index: usize, block: &mut Vec<u8>) -> bool {
        match self.blocks.get(index) {
            Some(&(start, size)) => {
                block.resize(size as usize, 0);
                if !spool.with_file(|file| file.read_exact_at(block, start)) {
                    block.clear();
                }
            }
            None if index == self.blocks.len() => self.last[..self.used].clone_into(block),
            None => block.clear(),
        }
        index <= self.blocks.len()
    }

    /// The records of a stream that has `N` numbers in each, last first.
    pub fn backwards<const N: usize>(&self, spool: &Spool) -> impl Iterator<Item = [u64; N]> {
        let mut block = Vec::new();
        (0..=self.blocks.len()).rev().flat_map(move |index| {
            self.load(spool, index, &mut block);
            let (mut numbers, mut records) = (Numbers(&block), Vec::with_capacity(block.len() / 8));
            while !numbers.0.is_empty() {
                records.push(std::array::from_fn(|_| numbers.take()));
            }
            records.into_iter().rev()
        })
    }
}

/// The unread rest of a block.
#[derive(Clone, Copy)]
pub struct Numbers<'a>(pub &'a [u8]);

impl Numbers<'_> {
    #[inline(always)]
    pub fn take(&mut self) -> u64 {
        let value;
        (value, self.0) = match *self.0 {
            [low @ ..0x80, ref rest @ ..] => (low.into(), rest),
            [low, high @ ..0x80, ref rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(high) << 7, rest)
            }
            [] => return 0,
            _ => long_number(self.0),
        };
        value
    }
}

#[inline(never)]
fn long_number(bytes: &[u8]) -> (u64, &[u8]) {
    let size = bytes.iter().position(|&byte| byte < 0x80).map_or(bytes.len(), |last| last + 1);
    let (number, rest) = bytes.split_at(size);
    (number.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)), rest)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

        #[test]
        fn records_come_back_changed_and_reversed(records in vec(any::<(u64, u8, [u32; 2])>(), 0..4000)) {
            let (spool, mut stream, mut marks) = (Spool::default(), Stream::default(), Vec::new());
            for (bits, shift, _) in &records {
                stream.put([bits >> (shift % 64)]);
                marks.push(stream.mark());
                stream.put_bytes([u32::MAX, 0].map(padded).as_flattened());
                stream.end_record(&spool);
            }
            for (mark, (.., later)) in marks.into_iter().zip(&records) {
                stream.change(&spool, mark, later.map(padded).as_flattened());
            }
            let expected = records.iter().rev().map(|&(bits, shift, [a, b])| [bits >> (shift % 64), a.into(), b.into()]);
            prop_assert!(stream.backwards::<3>(&spool).eq(expected));
        }
    }
}
