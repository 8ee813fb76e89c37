//! Streams of numbers that go to a temporary file, so that memory does not grow with a trace.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Each stream that is being written or read holds one block.
const BLOCK_BYTES: usize = 16 << 10;
/// The size of a number that can be changed later.
const FIXED_BYTES: usize = 5;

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
    last: Vec<u8>,
}

/// Where a number is that can be changed.
#[derive(Clone, Copy)]
pub struct Mark {
    block: u32,
    offset: u32,
}

fn fixed(value: u32) -> [u8; FIXED_BYTES] {
    std::array::from_fn(|at| {
        (value >> (7 * at)) as u8 & 0x7f | if at + 1 < FIXED_BYTES { 0x80 } else { 0 }
    })
}

impl Stream {
    #[inline(always)]
    pub fn put(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.last.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.last.push(value as u8);
    }

    /// Puts two numbers that [`Stream::change`] can replace.
    pub fn put_changeable(&mut self, values: [u32; 2]) -> Mark {
        let mark = Mark { block: self.blocks.len() as u32, offset: self.last.len() as u32 };
        self.last.extend_from_slice(values.map(fixed).as_flattened());
        mark
    }

    pub fn change(&mut self, spool: &Spool, mark: Mark, values: [u32; 2]) {
        let bytes = values.map(fixed);
        match self.blocks.get(mark.block as usize) {
            Some(&(start, _)) => {
                spool.with_file(|file| {
                    file.write_all_at(bytes.as_flattened(), start + u64::from(mark.offset))
                });
            }
            None => self.last[mark.offset as usize..][..2 * FIXED_BYTES]
                .copy_from_slice(bytes.as_flattened()),
        }
    }

    /// Call it between records, which never span blocks.
    #[inline(always)]
    pub fn end_record(&mut self, spool: &Spool) {
        if self.last.len() >= BLOCK_BYTES {
            self.spill(spool);
        }
    }

    #[cold]
    fn spill(&mut self, spool: &Spool) {
        let start = spool.end.fetch_add(self.last.len() as u64, Relaxed);
        spool.with_file(|file| file.write_all_at(&self.last, start));
        self.blocks.push((start, self.last.len() as u32));
        self.last.clear();
    }

    pub fn shrink(&mut self) {
        self.last.shrink_to_fit();
    }

    /// Returns false past the last block.
    pub fn load(&self, spool: &Spool, index: usize, block: &mut Block) -> bool {
        block.at = 0;
        match self.blocks.get(index) {
            Some(&(start, size)) => {
                block.bytes.resize(size as usize, 0);
                if !spool.with_file(|file| file.read_exact_at(&mut block.bytes, start)) {
                    block.bytes.clear();
                }
            }
            None if index == self.blocks.len() => block.bytes.clone_from(&self.last),
            None => block.bytes = Vec::new(),
        }
        index <= self.blocks.len()
    }

    /// The records of a stream that has `N` numbers in each, last first.
    pub fn backwards<const N: usize>(&self, spool: &Spool) -> impl Iterator<Item = [u64; N]> {
        let mut block = Block::default();
        (0..=self.blocks.len()).rev().flat_map(move |index| {
            self.load(spool, index, &mut block);
            let mut records = Vec::new();
            while !block.is_done() {
                records.push(std::array::from_fn(|_| block.take()));
            }
            records.into_iter().rev()
        })
    }
}

#[derive(Default)]
pub struct Block {
    bytes: Vec<u8>,
    at: usize,
}

impl Block {
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    #[inline(always)]
    pub fn take(&mut self) -> u64 {
        let (mut value, mut shift) = (0, 0);
        while let Some(&byte) = self.bytes.get(self.at) {
            self.at += 1;
            value |= u64::from(byte & 0x7f).wrapping_shl(shift);
            if byte < 0x80 {
                break;
            }
            shift += 7;
        }
        value
    }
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
                stream.put(bits >> (shift % 64));
                marks.push(stream.put_changeable([u32::MAX, 0]));
                stream.end_record(&spool);
            }
            for (mark, (.., later)) in marks.into_iter().zip(&records) {
                stream.change(&spool, mark, *later);
            }
            let expected = records.iter().rev().map(|&(bits, shift, [a, b])| [bits >> (shift % 64), a.into(), b.into()]);
            prop_assert!(stream.backwards::<3>(&spool).eq(expected));
        }
    }
}
