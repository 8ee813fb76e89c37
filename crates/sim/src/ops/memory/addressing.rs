//! The addresses of global, flat, scratch and buffer instructions.

use hetscope_isa::Family;

use super::is_coherent;
use super::transfer::{Masks, Transfer, only};
use crate::Space;
use crate::arch::vectorised;
use crate::ops::{Action, Decoded, LDS_APERTURE, PRIVATE_APERTURE, Scalar, action};
use crate::stop::Pause;
use crate::wave::{FLAT_SCRATCH, LANES, Row, Wave, lanes};

type Addresses = [u64; LANES];

/// The address in a lane's private memory of a place in the scratch that starts a row of words.
fn private(wave: &Wave, address: u64) -> Result<u32, Pause> {
    let offset = address.wrapping_sub(wave.scratch_address) as i32;
    match offset & (4 * wave.size as i32 - 1) {
        0 => Ok((offset >> wave.size.ilog2()) as u32),
        _ => Err(Pause::Refuse("with a scratch address that is not the wave's own")),
    }
}

/// Sums a scalar, an offset, and a vector of 32 or 64 bits.
struct Sum {
    base: Scalar,
    offset: i64,
    vector: Option<usize>,
    is_wide: bool,
    /// Without a vector, the distance from lane to lane.
    stride: u64,
}

impl Sum {
    #[inline(always)]
    fn get(&self, wave: &Wave, addresses: &mut Addresses) {
        let base = self.base.get(wave).wrapping_add_signed(self.offset);
        let Some(first) = self.vector else {
            return (0..)
                .zip(addresses)
                .for_each(|(lane, address)| *address = base.wrapping_add(lane * self.stride));
        };
        let (low, high) = (
            &wave.vectors[first],
            if self.is_wide { &wave.vectors[first + 1] } else { &Row::ZERO },
        );
        for ((address, &low), &high) in addresses.iter_mut().zip(low.iter()).zip(high.iter()) {
            *address = base.wrapping_add(u64::from(low) | u64::from(high) << 32);
        }
    }
}

/// Sorts flat addresses into their spaces.
#[inline(always)]
fn sort(wave: &Wave, addresses: &mut Addresses, offset: i64) -> Result<Masks, Pause> {
    let exec = wave.exec();
    // The aperture is chosen before the instruction's offset is added.
    let within = |aperture: u32| {
        let all = addresses.iter().enumerate();
        exec & all.fold(0, |mask, (lane, it)| {
            mask | u64::from(it.wrapping_sub(offset as u64) >> 32 == u64::from(aperture)) << lane
        })
    };
    let (lds, scratch) = (within(LDS_APERTURE), within(PRIVATE_APERTURE));
    let base = if scratch == 0 { 0 } else { private(wave, wave.pair(FLAT_SCRATCH))? };
    lanes(lds).for_each(|lane| addresses[lane] &= u64::from(u32::MAX));
    lanes(scratch)
        .for_each(|lane| addresses[lane] = base.wrapping_add(addresses[lane] as u32).into());
    Ok([(Space::Global, exec & !lds & !scratch), (Space::Lds, lds), (Space::Private, scratch)])
}

/// A buffer's descriptor.
pub struct Buffer {
    pub base: u64,
    pub stride: u32,
    pub records: u32,
    is_swizzled: bool,
    adds_lane: bool,
    swizzled_lanes: u32,
    /// On RDNA, which of four checks applies.
    check: u32,
}

impl Buffer {
    #[inline(always)]
    pub fn at(wave: &Wave, first: u8) -> Buffer {
        let (address, last) = (wave.pair(first), wave.scalar(first.wrapping_add(3)));
        Buffer {
            base: address & ((1 << 48) - 1),
            stride: (address >> 48) as u32 & 0x3fff,
            records: wave.scalar(first.wrapping_add(2)),
            is_swizzled: address >> 63 == 1,
            adds_lane: last >> 23 & 1 == 1,
            swizzled_lanes: 8 << (last >> 21 & 3),
            check: last >> 28 & 3,
        }
    }
}

struct Buffered {
    descriptor: u8,
    scalar_offset: Scalar,
    offset: u32,
    index: Option<usize>,
    vector_offset: Option<usize>,
    is_rdna: bool,
}

impl Buffered {
    /// Writes the addresses of the bytes from `skipped` on, and leaves out the lanes beyond the buffer.
    #[inline(always)]
    fn get(
        &self,
        wave: &Wave,
        addresses: &mut Addresses,
        skipped: u32,
        bytes: u32,
    ) -> Result<Masks, Pause> {
        let (buffer, exec, first) =
            (Buffer::at(wave, self.descriptor), wave.exec(), self.offset + skipped);
        let scalar_offset = self.scalar_offset.get(wave);
        let [indices, offsets] = [self.index, self.vector_offset]
            .map(|row| row.map_or(&Row::ZERO, |row| &wave.vectors[row]));
        if buffer.is_swizzled {
            if !buffer.adds_lane || buffer.swizzled_lanes != wave.size || self.index.is_some() {
                return Err(Pause::Refuse("with a swizzled buffer other than the scratch"));
            }
            let base = private(wave, buffer.base + scalar_offset)?.wrapping_add(first);
            addresses
                .iter_mut()
                .zip(offsets.iter())
                .for_each(|(address, offset)| *address = base.wrapping_add(*offset).into());
            return Ok(only(Space::Private, exec));
        }
        let (stride, records, mut mask) = (u64::from(buffer.stride), u64::from(buffer.records), 0);
        // The scalar offset counts toward no check.
        let is_raw = if self.is_rdna {
            buffer.check == 3
        } else {
            stride == 0 || (self.index.is_none() && !buffer.adds_lane)
        };
        for lane in lanes(exec) {
            let index = u64::from(indices[lane].wrapping_add(if buffer.adds_lane {
                lane as u32
            } else {
                0
            }));
            let offset = u64::from(offsets[lane].wrapping_add(first));
            let is_inside = match buffer.check {
                _ if is_raw => offset + u64::from(bytes) <= records,
                0 if self.is_rdna => index < records && offset + u64::from(bytes) <= stride,
                2 if self.is_rdna => records > 0,
                _ => index < records,
            };
            addresses[lane] = buffer.base + scalar_offset + index * stride + offset;
            mask |= u64::from(is_inside) << lane;
        }
        Ok(only(Space::Global, mask))
    }
}

fn buffered(it: &Decoded, transfer: Transfer, is_ordered: bool) -> Option<Action> {
    let (has_index, has_offset) = (it.says("idxen"), it.says("offen"));
    let buffered = Buffered {
        descriptor: it.destination("srsrc")?,
        scalar_offset: it.scalar("soffset", false)?,
        offset: it.field("offset") as u32,
        index: it.vector("vaddr").filter(|_| has_index),
        vector_offset: it
            .vector("vaddr")
            .filter(|_| has_offset)
            .map(|first| first + usize::from(has_index)),
        is_rdna: it.family() > Family::Gfx9,
    };
    let words = transfer.by_words();
    action(move |context| {
        let locate = |wave: &Wave, addresses: &mut Addresses, skipped, bytes| {
            vectorised(
                wave,
                addresses,
                #[inline(always)]
                |wave, addresses| buffered.get(wave, addresses, skipped, bytes),
            )
        };
        let mut addresses = [0; LANES];
        let masks = locate(context.wave, &mut addresses, 0, transfer.bytes())?;
        if is_ordered && !context.has_turn && masks[0].0 == Space::Global {
            return Err(Pause::Turn);
        }
        if masks[0].1 == context.wave.exec() || words.is_empty() {
            return transfer.run(context, &addresses, masks);
        }
        // At the buffer's end, each word counts by itself.
        let part = |word: usize| {
            Ok((locate(context.wave, &mut addresses, 4 * word as u32, 4)?, addresses))
        };
        let parts = (0..words.len()).map(part).collect::<Result<Vec<_>, Pause>>()?;
        words
            .iter()
            .zip(parts)
            .try_for_each(|(word, (masks, addresses))| word.run(context, &addresses, masks))
    })
}

pub fn build(it: &Decoded) -> Option<Action> {
    let (kind, name) = it.name.split_once('_')?;
    let transfer = Transfer::named(name, it)?;
    let is_ordered = matches!(transfer, Transfer::Atomic { .. }) || is_coherent(it);
    if kind == "buffer" {
        return buffered(it, transfer, is_ordered);
    }
    let vectors = it.operand("vaddr").and_then(|operand| it.vectors(operand));
    let sum = Sum {
        base: it.scalar_or_zero("saddr", kind != "scratch")?,
        offset: it.field("offset"),
        is_wide: vectors.as_ref().is_some_and(|it| it.len() == 2),
        vector: vectors.map(|it| it.start),
        stride: if name.contains("addtid") { 4 } else { 0 },
    };
    let space = [("global", Space::Global), ("scratch", Space::Private)]
        .into_iter()
        .find(|it| it.0 == kind)
        .map(|it| it.1);
    action(move |context| {
        let mut addresses = [0; LANES];
        let masks = vectorised(
            &*context.wave,
            &mut addresses,
            #[inline(always)]
            |wave, addresses| {
                sum.get(wave, addresses);
                if space == Some(Space::Private) {
                    let base = private(wave, wave.pair(FLAT_SCRATCH))?;
                    addresses.iter_mut().for_each(|it| *it = base.wrapping_add(*it as u32).into());
                }
                space.map_or_else(
                    #[inline(always)]
                    || sort(wave, addresses, sum.offset),
                    |space| Ok(only(space, wave.exec())),
                )
            },
        )?;
        if is_ordered && !context.has_turn && masks[0].0 == Space::Global && masks[0].1 != 0 {
            return Err(Pause::Turn);
        }
        transfer.run(context, &addresses, masks)
    })
}
