//! Moves bytes between rows and each space. A narrow value is in the low bits, with zeros above.

use zerocopy::IntoBytes;

use super::Access;
use crate::memory::View;
use crate::wave::{Row, lanes};
use crate::{Region, Usage};

/// Calls `each` with a lane, the number of a word, and the word's address and bytes. It is compiled
/// apart for whole words, whose copies then have a fixed size.
#[inline(always)]
fn each_word(
    access: &Access,
    mut each: impl FnMut(usize, usize, u64, usize) -> Option<()>,
) -> Result<(), usize> {
    let words = access.bytes as usize / 4;
    for lane in lanes(if words == 0 { access.mask } else { 0 }) {
        match access.bytes {
            1 => each(lane, 0, access.address(lane), 1),
            _ => each(lane, 0, access.address(lane), 2),
        }
        .ok_or(lane)?;
    }
    for word in 0..words {
        for (first, mask) in [(0, access.mask as u32), (32, (access.mask >> 32) as u32)] {
            if mask == u32::MAX {
                for lane in first..first + 32 {
                    each(lane, word, access.address(lane).wrapping_add(4 * word as u64), 4)
                        .ok_or(lane)?;
                }
            } else {
                for lane in lanes(u64::from(mask) << first) {
                    each(lane, word, access.address(lane).wrapping_add(4 * word as u64), 4)
                        .ok_or(lane)?;
                }
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn read_words(
    access: &Access,
    rows: &mut [Row],
    mut read: impl FnMut(usize, u64, &mut [u8]) -> Option<()>,
) -> Result<(), usize> {
    each_word(
        access,
        #[inline(always)]
        |lane, word, address, bytes| {
            let mut value = [0; 4];
            read(lane, address, &mut value[..bytes])?;
            rows[word][lane] = u32::from_le_bytes(value);
            Some(())
        },
    )
}

#[inline(always)]
fn write_words(
    access: &Access,
    rows: &[Row],
    mut write: impl FnMut(usize, u64, &[u8]) -> Option<()>,
) -> Result<(), usize> {
    each_word(
        access,
        #[inline(always)]
        |lane, word, address, bytes| write(lane, address, &rows[word][lane].to_le_bytes()[..bytes]),
    )
}

/// The region that holds all lanes' bytes, if one does.
#[inline(always)]
fn holding<'a>(view: &'a mut View, access: &Access, span: [u32; 2]) -> Option<&'a Region> {
    let end = access.base.checked_add(u64::from(span[1]) + u64::from(access.bytes))?;
    view.region(access.base + u64::from(span[0])).filter(|it| end <= it.range().end)
}

/// An error is the first lane whose memory is missing.
#[inline(always)]
pub fn read_global(
    access: &Access,
    span: [u32; 2],
    view: &mut View,
    rows: &mut [Row],
) -> Result<(), usize> {
    if let Some(region) = holding(view, access, span) {
        return read_words(
            access,
            rows,
            #[inline(always)]
            |_, address, bytes| region.read(address, bytes),
        );
    }
    read_words(access, rows, |_, address, bytes| {
        let whole = view.region(address)?.read(address, bytes);
        whole.or_else(|| (view.memory.read(address, bytes) == bytes.len()).then_some(()))
    })
}

#[inline(always)]
pub fn write_global(
    access: &Access,
    span: [u32; 2],
    view: &mut View,
    rows: &[Row],
) -> Result<(), usize> {
    let is_writable = |it: &&Region| it.usage != Usage::ReadOnly;
    if let Some(region) = holding(view, access, span).filter(is_writable) {
        return write_words(
            access,
            rows,
            #[inline(always)]
            |_, address, bytes| region.write(address, bytes),
        );
    }
    write_words(access, rows, |_, address, bytes| {
        let mut write =
            |at: u64, bytes: &[u8]| view.region(at).filter(is_writable)?.write(at, bytes);
        write(address, bytes).or_else(|| {
            (0..)
                .zip(bytes)
                .try_for_each(|(index, &byte)| write(address.wrapping_add(index), &[byte]))
        })
    })
}

/// All of the addresses are in bounds, here and below.
#[inline(always)]
pub fn read_lds(access: &Access, lds: &[u8], rows: &mut [Row]) {
    // Most of a tiled kernel's time goes here.
    let is_aligned =
        (access.offsets.iter().fold(access.bytes, |all, offset| all | offset)) % 4 == 0;
    if is_aligned && [u64::MAX, u32::MAX.into()].contains(&access.mask) {
        for (word, row) in rows.iter_mut().enumerate() {
            let words = &lds.as_chunks::<4>().0[word..];
            let halves =
                row.as_chunks_mut::<32>().0.iter_mut().zip(access.offsets.as_chunks::<32>().0);
            for (values, offsets) in halves.take(access.mask.count_ones() as usize / 32) {
                for (value, &offset) in values.iter_mut().zip(offsets) {
                    *value = u32::from_le_bytes(words[offset as usize / 4]);
                }
            }
        }
        return;
    }
    _ = read_words(
        access,
        rows,
        #[inline(always)]
        |_, address, bytes| {
            lds.get(address as usize..)?.get(..bytes.len()).map(|it| bytes.copy_from_slice(it))
        },
    );
}

#[inline(always)]
pub fn write_lds(access: &Access, lds: &mut [u8], rows: &[Row]) {
    _ = write_words(
        access,
        rows,
        #[inline(always)]
        |_, address, bytes| {
            lds.get_mut(address as usize..)?
                .get_mut(..bytes.len())
                .map(|it| it.copy_from_slice(bytes))
        },
    );
}

/// Where a byte of a lane's private memory is in its wave's scratch.
#[inline(always)]
fn interleaved(address: u64, lane: usize, wave_size: u32) -> usize {
    (address as usize / 4 * wave_size as usize + lane) * 4 + address as usize % 4
}

/// Whether all lanes move the same whole words, which then lie in rows as registers do.
#[inline(always)]
fn is_in_rows(access: &Access, [lowest, highest]: [u32; 2]) -> bool {
    lowest == highest && lowest % 4 == 0 && access.bytes >= 4
}

#[inline(always)]
pub fn read_private(
    access: &Access,
    span: [u32; 2],
    scratch: &[u8],
    wave_size: u32,
    rows: &mut [Row],
) {
    if is_in_rows(access, span) {
        let stored = scratch[interleaved(span[0].into(), 0, wave_size)..]
            .chunks_exact(4 * wave_size as usize);
        for (row, bytes) in rows.iter_mut().zip(stored).take(access.bytes as usize / 4) {
            let mut all = Row::ZERO;
            all.0.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
            row.merge(&all, access.mask, u32::MAX);
        }
        return;
    }
    _ = read_words(
        access,
        rows,
        #[inline(always)]
        |lane, address, bytes| {
            match address as usize % 4 + bytes.len() {
                ..=4 => bytes.copy_from_slice(
                    &scratch[interleaved(address, lane, wave_size)..][..bytes.len()],
                ),
                _ => (address..)
                    .zip(bytes)
                    .for_each(|(at, byte)| *byte = scratch[interleaved(at, lane, wave_size)]),
            }
            Some(())
        },
    );
}

#[inline(always)]
pub fn write_private(
    access: &Access,
    span: [u32; 2],
    scratch: &mut [u8],
    wave_size: u32,
    rows: &[Row],
) {
    if is_in_rows(access, span) {
        let stored = scratch[interleaved(span[0].into(), 0, wave_size)..]
            .chunks_exact_mut(4 * wave_size as usize);
        for (row, bytes) in rows.iter().zip(stored).take(access.bytes as usize / 4) {
            let mut all = Row::ZERO;
            all.0.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
            all.merge(row, access.mask, u32::MAX);
            bytes.copy_from_slice(&all.0.as_bytes()[..bytes.len()]);
        }
        return;
    }
    _ = write_words(
        access,
        rows,
        #[inline(always)]
        |lane, address, bytes| {
            match address as usize % 4 + bytes.len() {
                ..=4 => scratch[interleaved(address, lane, wave_size)..][..bytes.len()]
                    .copy_from_slice(bytes),
                _ => (address..)
                    .zip(bytes)
                    .for_each(|(at, byte)| scratch[interleaved(at, lane, wave_size)] = *byte),
            }
            Some(())
        },
    );
}
