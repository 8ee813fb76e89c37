//! Which file's code is at each address of a process.

use std::collections::BTreeMap;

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

/// By their starts. They do not overlap.
#[derive(Clone, Default)]
pub struct Space(BTreeMap<u64, Stretch>);

impl Space {
    /// The kernel reports no unmapping, so a new mapping takes the place of what was there.
    pub fn map(&mut self, mapped: &Mapped, image: ImageIndex) {
        let &Mapped { start, end, offset, .. } = mapped;
        if start >= end {
            return;
        }
        while let Some((&first, &old)) = self.0.range(..end).next_back()
            && old.end > start
        {
            self.0.remove(&first);
            if old.end > end {
                self.0.insert(end, Stretch { offset: old.offset.wrapping_add(end - first), ..old });
            }
            if first < start {
                self.0.insert(first, Stretch { end: start, ..old });
            }
        }
        self.0.insert(start, Stretch { end, offset, image });
    }

    /// The file, and the offset in it.
    pub fn find(&self, address: u64) -> Option<(ImageIndex, u64)> {
        let (start, stretch) = self.0.range(..=address).next_back()?;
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
