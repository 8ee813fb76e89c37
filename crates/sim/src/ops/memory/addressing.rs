//! The addresses of global, flat, scratch and buffer instructions.

use hetscope_isa::Family;

use super::is_coherent;
use super::transfer::{Locate, Part, Transfer};
use crate::Space;
use crate::ops::{Action, Decoded, LDS_APERTURE, PRIVATE_APERTURE, Scalar, action};
use crate::stop::Pause;
use crate::wave::{FLAT_SCRATCH, LANES, Row, Wave, lanes};

/// The address in a lane's private memory of a place in the scratch that starts a row of words.
fn private(wave: &Wave, address: u64) -> Result<u32, Pause> {
    let offset = address.wrapping_sub(wave.scratch_address) as i32;
    match offset & (4 * wave.size as i32 - 1) {
        0 => Ok((offset >> wave.size.ilog2()) as u32),
        _ => Err(Pause::Refuse("with a scratch address that is not the wave's own")),
    }
}

/// A scalar, an offset and a vector of 32 bits, as an address in global or in private memory.
struct Based {
    base: Scalar,
    offset: i64,
    vector: Option<usize>,
    /// Without a vector, the distance from lane to lane.
    stride: u32,
    is_private: bool,
}

impl Locate for Based {
    #[inline(always)]
    fn next(&self, wave: &Wave, lanes: u64, offsets: &mut Row) -> Result<Part, Pause> {
        let base = self.base.get(wave).wrapping_add_signed(self.offset);
        let (part, first) = match self.is_private {
            true => (
                Part::of(Space::Private, 0, lanes),
                private(wave, wave.pair(FLAT_SCRATCH))?.wrapping_add(base as u32),
            ),
            false => (Part::of(Space::Global, base, lanes), 0),
        };
        match self.vector {
            Some(row) => offsets.sum(&wave.vectors[row], first),
            None => *offsets = Row::counting(first, self.stride),
        }
        Ok(part)
    }
}

/// A vector of 64 bits and an offset.
struct Pointers {
    vector: usize,
    offset: i64,
    is_flat: bool,
}

impl Pointers {
    /// The aperture is chosen before the offset is added.
    #[inline(always)]
    fn space(&self, wave: &Wave, lane: usize) -> Space {
        match wave.vectors[self.vector + 1][lane] {
            LDS_APERTURE if self.is_flat => Space::Lds,
            PRIVATE_APERTURE if self.is_flat => Space::Private,
            _ => Space::Global,
        }
    }
}

impl Locate for Pointers {
    #[inline(always)]
    fn next(&self, wave: &Wave, lanes: u64, offsets: &mut Row) -> Result<Part, Pause> {
        let (lane, low, high) = (
            lanes.trailing_zeros() as usize % LANES,
            &wave.vectors[self.vector],
            &wave.vectors[self.vector + 1],
        );
        let (space, top, mut is_near) = (self.space(wave, lane), high[lane], Row::ZERO);
        for (flag, &word) in is_near.iter_mut().zip(&high.0) {
            *flag = (word == top).into();
        }
        let (base, addend) = match space {
            Space::Global => ((u64::from(top) << 32).wrapping_add_signed(self.offset), 0),
            Space::Lds => (0, self.offset as u32),
            Space::Private => {
                (0, private(wave, wave.pair(FLAT_SCRATCH))?.wrapping_add(self.offset as u32))
            }
        };
        offsets.sum(low, addend);
        Ok(Part::of(space, base, lanes & is_near.gather()))
    }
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

#[derive(Clone, Copy)]
struct Buffered {
    descriptor: u8,
    scalar_offset: Scalar,
    offset: u32,
    bytes: u32,
    index: Option<usize>,
    vector_offset: Option<usize>,
    is_rdna: bool,
}

impl Locate for Buffered {
    #[inline(always)]
    fn next(&self, wave: &Wave, all: u64, offsets: &mut Row) -> Result<Part, Pause> {
        let buffer = Buffer::at(wave, self.descriptor);
        let (base, row) = (buffer.base + self.scalar_offset.get(wave), |row: Option<usize>| {
            row.map_or(&Row::ZERO, |row| &wave.vectors[row])
        });
        if buffer.is_swizzled {
            if !buffer.adds_lane || buffer.swizzled_lanes != wave.size || self.index.is_some() {
                return Err(Pause::Refuse("with a swizzled buffer other than the scratch"));
            }
            offsets.sum(row(self.vector_offset), private(wave, base)?.wrapping_add(self.offset));
            return Ok(Part::of(Space::Private, 0, all));
        }
        let is_raw = if self.is_rdna {
            buffer.check == 3
        } else {
            buffer.stride == 0 || (self.index.is_none() && !buffer.adds_lane)
        };
        let mut inside = 0;
        offsets.sum(row(self.vector_offset), self.offset);
        for lane in lanes(all) {
            let index =
                row(self.index)[lane].wrapping_add(if buffer.adds_lane { lane as u32 } else { 0 });
            // The scalar offset counts toward no check.
            let ends_within =
                |size: u32| u64::from(offsets[lane]) + u64::from(self.bytes) <= size.into();
            let is_inside = match buffer.check {
                _ if is_raw => ends_within(buffer.records),
                0 if self.is_rdna => index < buffer.records && ends_within(buffer.stride),
                2 if self.is_rdna => buffer.records > 0,
                _ => index < buffer.records,
            };
            offsets[lane] = offsets[lane].wrapping_add(index.wrapping_mul(buffer.stride));
            inside |= u64::from(is_inside) << lane;
        }
        Ok(Part { space: Space::Global, base, lanes: all, inside })
    }
}

fn buffered(it: &Decoded, transfer: Transfer, is_ordered: bool) -> Option<Action> {
    let (has_index, has_offset) = (it.says("idxen"), it.says("offen"));
    let buffered = Buffered {
        descriptor: it.destination("srsrc")?,
        scalar_offset: it.scalar("soffset", false)?,
        offset: it.field("offset") as u32,
        bytes: transfer.bytes(),
        index: it.vector("vaddr").filter(|_| has_index),
        vector_offset: it
            .vector("vaddr")
            .filter(|_| has_offset)
            .map(|first| first + usize::from(has_index)),
        is_rdna: it.family() > Family::Gfx9,
    };
    let words = transfer.by_words();
    action(move |context| {
        let (exec, is_global) =
            (context.wave.exec(), !Buffer::at(context.wave, buffered.descriptor).is_swizzled);
        if is_ordered && is_global && !context.has_turn {
            return Err(Pause::Turn);
        }
        if words.is_empty()
            || !is_global
            || buffered.next(context.wave, exec, &mut { Row::ZERO })?.inside == exec
        {
            return transfer.run(context, &buffered);
        }
        // At the buffer's end, each word counts by itself. The first may take the address's register.
        let found = |word: u32| {
            Found::by(
                &Buffered { offset: buffered.offset + 4 * word, bytes: 4, ..buffered },
                context.wave,
            )
        };
        let parts = (0..words.len() as u32).map(found).collect::<Result<Vec<_>, _>>()?;
        words.iter().zip(&parts).try_for_each(|(word, part)| word.run(context, part))
    })
}

/// A buffer's addresses, kept for later.
struct Found(Part, Row);

impl Found {
    fn by(buffered: &Buffered, wave: &Wave) -> Result<Found, Pause> {
        let mut offsets = Row::ZERO;
        Ok(Found(buffered.next(wave, wave.exec(), &mut offsets)?, offsets))
    }
}

impl Locate for Found {
    fn next(&self, _: &Wave, _: u64, offsets: &mut Row) -> Result<Part, Pause> {
        *offsets = self.1;
        Ok(self.0)
    }
}

pub fn build(it: &Decoded) -> Option<Action> {
    let (kind, name) = it.name.split_once('_')?;
    let transfer = Transfer::named(name, it)?;
    let is_ordered =
        kind != "scratch" && (matches!(transfer, Transfer::Atomic { .. }) || is_coherent(it));
    if kind == "buffer" {
        return buffered(it, transfer, is_ordered);
    }
    let (vectors, offset) =
        (it.operand("vaddr").and_then(|operand| it.vectors(operand)), it.field("offset"));
    if let Some(rows) = vectors.as_ref().filter(|it| it.len() == 2) {
        let pointers = Pointers { vector: rows.start, offset, is_flat: kind == "flat" };
        return action(move |context| {
            let is_global = |lane| pointers.space(context.wave, lane) == Space::Global;
            if is_ordered && !context.has_turn && lanes(context.wave.exec()).any(is_global) {
                Err(Pause::Turn)
            } else {
                transfer.run(context, &pointers)
            }
        });
    }
    let (is_private, stride) = (kind == "scratch", if name.contains("addtid") { 4 } else { 0 });
    let based = Based {
        base: it.scalar_or_zero("saddr", !is_private)?,
        offset,
        vector: vectors.map(|it| it.start),
        stride,
        is_private,
    };
    action(move |context| {
        if is_ordered && !context.has_turn {
            Err(Pause::Turn)
        } else {
            transfer.run(context, &based)
        }
    })
}
