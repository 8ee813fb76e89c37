//! Moves bytes between rows and each space. A narrow value is in the low bits, with zeros above.

use zerocopy::IntoBytes;

use super::Access;
use crate::arch::has_step;
use crate::memory::View;
use crate::wave::{Row, lanes};
use crate::{Region, Usage};

/// So many lanes are moved at once if their words are consecutive, or all the same.
const RUN: usize = 8;

/// `read` gets a lane and an address. With `is_linear`, it may be asked for the words of several lanes.
#[inline(always)]
fn read_words(
    access: &Access,
    rows: &mut [Row],
    is_linear: bool,
    mut read: impl FnMut(usize, u64, &mut [u8]) -> Option<()>,
) -> Result<(), usize> {
    let Access { base, offsets, mask, bytes, .. } = *access;
    for lane in lanes(if bytes < 4 { mask } else { 0 }) {
        let mut value = [0; 4];
        match bytes {
            1 => read(lane, access.address(lane), &mut value[..1]),
            _ => read(lane, access.address(lane), &mut value[..2]),
        }
        .ok_or(lane)?;
        rows[0][lane] = u32::from_le_bytes(value);
    }
    for (word, row) in rows.iter_mut().enumerate().take(bytes as usize / 4) {
        let (base, mut left) = (base.wrapping_add(4 * word as u64), mask);
        for (run, (values, offsets)) in
            row.as_chunks_mut::<RUN>().0.iter_mut().zip(offsets.as_chunks().0).enumerate()
        {
            let (address, mut value) = (base.wrapping_add(offsets[0].into()), 0_u32);
            if !is_linear || (mask >> (RUN * run)) as u8 != u8::MAX {
                continue;
            } else if has_step(offsets, 0) && read(0, address, value.as_mut_bytes()).is_some() {
                *values = [value; RUN];
            } else if !has_step(offsets, 4)
                || offsets[0] > offsets[RUN - 1]
                || read(0, address, values.as_mut_bytes()).is_none()
            {
                continue;
            }
            left &= !(0xff << (RUN * run));
        }
        for lane in lanes(left) {
            read(lane, base.wrapping_add(offsets[lane].into()), row[lane].as_mut_bytes())
                .ok_or(lane)?;
        }
    }
    Ok(())
}

/// The same for writing. Of lanes with one address, the last wins.
#[inline(always)]
fn write_words(
    access: &Access,
    rows: &[Row],
    is_linear: bool,
    mut write: impl FnMut(usize, u64, &[u8]) -> Option<()>,
) -> Result<(), usize> {
    let Access { base, offsets, mask, bytes, .. } = *access;
    for lane in lanes(if bytes < 4 { mask } else { 0 }) {
        match bytes {
            1 => write(lane, access.address(lane), &rows[0][lane].as_bytes()[..1]),
            _ => write(lane, access.address(lane), &rows[0][lane].as_bytes()[..2]),
        }
        .ok_or(lane)?;
    }
    for (word, row) in rows.iter().enumerate().take(bytes as usize / 4) {
        let base = base.wrapping_add(4 * word as u64);
        for (run, (values, offsets)) in
            row.as_chunks::<RUN>().0.iter().zip(offsets.as_chunks().0).enumerate()
        {
            let (first, on) = (RUN * run, (mask >> (RUN * run)) as u8);
            let is_run =
                is_linear && on == u8::MAX && has_step(offsets, 4) && offsets[0] < offsets[RUN - 1];
            if !is_run
                || write(first, base.wrapping_add(offsets[0].into()), values.as_bytes()).is_none()
            {
                for index in lanes(on.into()) {
                    write(
                        first + index,
                        base.wrapping_add(offsets[index % RUN].into()),
                        values[index % RUN].as_bytes(),
                    )
                    .ok_or(first + index)?;
                }
            }
        }
    }
    Ok(())
}

/// The region that holds all lanes' bytes, if one does.
#[inline(always)]
fn holding<'a>(view: &'a mut View, access: &Access, span: [u32; 2]) -> Option<&'a Region> {
    let end = access.base.checked_add(u64::from(span[1]) + u64::from(access.bytes))?;
    view.region(access.base + u64::from(span[0])).filter(|it| end <= it.range().end)
}

/// With one system call, where the lanes' bytes are near each other.
#[cold]
fn read_unmapped(
    access: &Access,
    span: [u32; 2],
    region: &Region,
    rows: &mut [Row],
) -> Result<(), usize> {
    const NEAR: u32 = 16 << 10;

    let (first, mut all) = (
        access.base + u64::from(span[0]),
        vec![0; ((span[1] - span[0]).min(NEAR) + access.bytes) as usize],
    );
    if region.read(first, &mut all).is_none() {
        all.clear();
    }
    read_words(access, rows, false, |_, address, bytes| {
        let near = all.get((address - first) as usize..).and_then(|it| it.get(..bytes.len()));
        near.map(|it| bytes.copy_from_slice(it)).or_else(|| region.read(address, bytes))
    })
}

/// With one system call for each stretch of lanes whose bytes adjoin.
#[cold]
fn write_unmapped(access: &Access, region: &Region, rows: &[Row]) -> Result<(), usize> {
    let (all, size) = (Vec::from_iter(lanes(access.mask)), access.bytes as usize);
    all.chunk_by(|&a, &b| access.address(a) + size as u64 == access.address(b)).try_for_each(
        |run| {
            let bytes = run.iter().flat_map(|&lane| {
                rows.iter().flat_map(move |row| row[lane].to_le_bytes()).take(size)
            });
            region.write(access.address(run[0]), &Vec::from_iter(bytes)).ok_or(run[0])
        },
    )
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
        if !region.is_mapped() {
            return read_unmapped(access, span, region, rows);
        }
        return read_words(
            access,
            rows,
            true,
            #[inline(always)]
            |_, address, bytes| region.read_mapped(address, bytes),
        );
    }
    read_words(access, rows, false, |_, address, bytes| {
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
        if !region.is_mapped() {
            return write_unmapped(access, region, rows);
        }
        return write_words(
            access,
            rows,
            true,
            #[inline(always)]
            |_, address, bytes| region.write_mapped(address, bytes),
        );
    }
    write_words(access, rows, false, |_, address, bytes| {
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
    _ = read_words(
        access,
        rows,
        true,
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
        true,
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
        false,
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
        false,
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
