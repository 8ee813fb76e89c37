//! A temporary file for what grows with a trace, so that memory does not.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zerocopy::{FromBytes, IntoBytes};

/// Each stream that is being written or read holds one block.
const BLOCK_BYTES: usize = 16 << 10;
const MAX_NUMBER_BYTES: usize = 10;

/// It is created when the first block is full, and has no name.
#[derive(Default)]
pub struct Spool {
    file: OnceLock<Option<File>>,
    end: AtomicU64,
    error: OnceLock<io::Error>,
}

/// Where a block is.
#[derive(Clone, Copy)]
pub struct Extent {
    start: u64,
    bytes: usize,
}

impl Spool {
    /// The first failure, after which blocks are read as empty.
    pub fn error(&self) -> Option<&io::Error> {
        self.error.get()
    }

    pub(crate) fn fail(&self, error: io::Error) {
        let _ = self.error.set(error);
    }

    fn with_file(&self, work: impl FnOnce(&File) -> io::Result<()>) -> bool {
        let fail = |error| self.fail(error);
        let file = self.file.get_or_init(|| tempfile::tempfile().map_err(fail).ok());
        self.error().is_none() && file.as_ref().is_some_and(|file| work(file).map_err(fail).is_ok())
    }

    pub fn append(&self, block: &[u8]) -> Extent {
        let start = self.end.fetch_add(block.len() as u64, Relaxed);
        self.with_file(|file| file.write_all_at(block, start));
        Extent { start, bytes: block.len() }
    }

    pub fn change(&self, block: Extent, offset: usize, bytes: &[u8]) {
        self.with_file(|file| file.write_all_at(bytes, block.start + offset as u64));
    }

    pub fn read<T: FromBytes + IntoBytes + Copy>(&self, extent: Extent, block: &mut Vec<T>) {
        block.resize(extent.bytes / size_of::<T>(), T::new_zeroed());
        if !self.with_file(|file| file.read_exact_at(block.as_mut_bytes(), extent.start)) {
            block.clear();
        }
    }
}

/// Records of a few numbers each.
#[derive(Default)]
pub struct Stream {
    blocks: Vec<Extent>,
    last: Vec<u8>,
}

impl Stream {
    #[inline]
    pub fn put<const N: usize>(&mut self, spool: &Spool, record: [u64; N]) {
        self.last.reserve(N * MAX_NUMBER_BYTES);
        for mut value in record {
            while value >= 0x80 {
                self.last.push(value as u8 | 0x80);
                value >>= 7;
            }
            self.last.push(value as u8);
        }
        if self.last.len() + N * MAX_NUMBER_BYTES > BLOCK_BYTES {
            self.blocks.push(spool.append(&self.last));
            self.last.clear();
        }
    }

    /// The block that the next record goes into.
    pub fn block(&self) -> usize {
        self.blocks.len()
    }

    pub fn records<const N: usize>(&self, spool: &Spool, index: usize) -> Vec<[u64; N]> {
        let mut block = Vec::new();
        let mut bytes = match self.blocks.get(index) {
            Some(&extent) => {
                spool.read(extent, &mut block);
                block.iter()
            }
            None => self.last.iter(),
        };
        let mut records = Vec::with_capacity(bytes.len() / N);
        while bytes.len() > 0 {
            records.push(std::array::from_fn(|_| take(&mut bytes)));
        }
        records
    }

    pub fn forwards<const N: usize>(&self, spool: &Spool) -> impl Iterator<Item = [u64; N]> {
        (0..=self.blocks.len()).flat_map(|index| self.records(spool, index))
    }

    pub fn backwards<const N: usize>(&self, spool: &Spool) -> impl Iterator<Item = [u64; N]> {
        (0..=self.blocks.len()).rev().flat_map(|index| self.records(spool, index).into_iter().rev())
    }
}

#[inline(always)]
fn take(bytes: &mut std::slice::Iter<u8>) -> u64 {
    let (mut value, mut shift) = (0, 0);
    for &byte in bytes {
        value |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    value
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
        fn records_come_back_in_either_order(seeds in vec(any::<[u64; 3]>(), 0..4000)) {
            let (spool, mut stream) = (Spool::default(), Stream::default());
            let records = seeds.iter().map(|seed| seed.map(|bits| bits >> (bits % 64)));
            records.clone().for_each(|record| stream.put(&spool, record));
            prop_assert!(stream.forwards::<3>(&spool).eq(records.clone()));
            prop_assert!(stream.backwards::<3>(&spool).eq(records.rev()));
        }
    }
}
