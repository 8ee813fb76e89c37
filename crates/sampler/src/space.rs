//! Which file's code is at each address of a process.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::images::ImageIndex;

/// A mapping, as the kernel tells of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapped<'a> {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub inode: u64,
    pub path: &'a [u8],
}

#[derive(Clone, Copy)]
struct Stretch {
    end: u64,
    offset: u64,
    image: ImageIndex,
}

#[derive(Clone, Default)]
pub struct Space {
    /// By their starts. They do not overlap.
    stretches: BTreeMap<u64, Stretch>,
    constants: BTreeMap<u64, u64>,
}

impl Space {
    /// The kernel reports no unmapping, so a new mapping takes the place of what was there.
    pub fn map(&mut self, mapped: &Mapped, image: ImageIndex) {
        let &Mapped { start, end, offset, .. } = mapped;
        if start >= end {
            return;
        }
        while let Some((&first, &old)) = self.stretches.range(..end).next_back()
            && old.end > start
        {
            self.stretches.remove(&first);
            if old.end > end {
                self.stretches
                    .insert(end, Stretch { offset: old.offset.wrapping_add(end - first), ..old });
            }
            if first < start {
                self.stretches.insert(first, Stretch { end: start, ..old });
            }
        }
        self.stretches.insert(start, Stretch { end, offset, image });
    }

    /// A word that is set once and for all. It is kept, since the process may be gone the next time.
    pub fn constant(&mut self, pid: u32, address: u64) -> Option<u64> {
        const MAX_KEPT: usize = 1 << 16;

        if let Some(&word) = self.constants.get(&address) {
            return Some(word);
        }
        let mut bytes = [0; 8];
        File::open(format!("/proc/{pid}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
        let word = Some(u64::from_ne_bytes(bytes)).filter(|&word| word != 0)?;
        self.constants.extend((self.constants.len() < MAX_KEPT).then_some((address, word)));
        Some(word)
    }

    /// The file, and the offset in it.
    pub fn find(&self, address: u64) -> Option<(ImageIndex, u64)> {
        let (start, stretch) = self.stretches.range(..=address).next_back()?;
        (address < stretch.end)
            .then(|| (stretch.image, stretch.offset.wrapping_add(address - start)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_last_mapping_of_an_address_counts(
            mappings in proptest::collection::vec((0..64_u64, 0..64_u64, 0..1000_u64), 0..20),
        ) {
            let (mut space, mut expected) = (Space::default(), [None; 64]);
            for (image, (start, end, offset)) in mappings.into_iter().enumerate() {
                space.map(&Mapped { start, end, offset, inode: 0, path: b"" }, image);
                (start..end).for_each(|at| expected[at as usize] = Some((image, offset + at - start)));
            }
            prop_assert_eq!(Vec::from_iter((0..64).map(|at| space.find(at))), expected);
        }
    }
}
