//! Some lanes' accesses to one space, and all that watches them.

use super::atomics::Update;
use super::spaces;
use crate::context::Context;
use crate::memory::View;
use crate::stop::Pause;
use crate::wave::{LANES, Row, lanes};
use crate::{Cause, Intent, Space, Stray, Usage};

/// How far off an allocation may be to be named in a report: what a 32-bit index of 16 bytes reaches.
const REACH: u64 = 1 << 36;

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub space: Space,
    pub intent: Intent,
    /// 0 in the LDS and in private memory.
    pub base: u64,
    pub offsets: &'a Row,
    pub mask: u64,
    /// For each lane.
    pub bytes: u32,
    pub is_scalar: bool,
}

impl Access<'_> {
    #[cold]
    pub fn stray(&self, lane: usize, view: &mut View, limit: u32) -> Stray {
        let (Access { space, intent, bytes, .. }, address) = (*self, self.address(lane));
        let is_global = space == Space::Global;
        let near = is_global.then(|| view.memory.allocation(address, REACH)).flatten();
        let is_protected = is_global
            && intent != Intent::Read
            && view.region(address).is_some_and(|it| it.usage == Usage::ReadOnly);
        Stray { space, intent, address, bytes, limit, near, is_protected }
    }

    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.base.wrapping_add(self.offsets[lane].into())
    }

    /// The lowest and the highest offset.
    #[inline(always)]
    fn span(&self) -> [u32; 2] {
        let (mut lowest, mut highest) = (u32::MAX, 0);
        for (half, offsets) in self.offsets.as_chunks::<32>().0.iter().enumerate() {
            match (self.mask >> (32 * half)) as u32 {
                0 => {}
                u32::MAX => {
                    for &offset in offsets {
                        (lowest, highest) = (lowest.min(offset), highest.max(offset));
                    }
                }
                mask => {
                    for (lane, offset) in offsets.iter().enumerate() {
                        let is_on = (mask >> lane & 1).wrapping_neg();
                        (lowest, highest) =
                            (lowest.min(offset | !is_on), highest.max(offset & is_on));
                    }
                }
            }
        }
        [lowest, highest]
    }
}

impl Context<'_> {
    fn limit(&self, space: Space) -> u32 {
        if space == Space::Lds {
            self.lds.len() as u32
        } else {
            self.scratch.len() as u32 / self.wave.size
        }
    }

    #[cold]
    fn fault(&mut self, access: &Access, lane: usize) -> Pause {
        let limit = self.limit(access.space);
        Cause::Fault { lane, stray: access.stray(lane, self.view, limit) }.into()
    }

    /// Counts the access and leaves out the lanes that do not go ahead. Returns the span of the offsets.
    #[inline(always)]
    fn admit(&mut self, access: &mut Access) -> Result<[u32; 2], Pause> {
        let (mut span, limit) = (access.span(), self.limit(access.space));
        if self.meter.is_detailed && !access.is_scalar && access.space != Space::Private {
            self.meter.access(self.number, access, span[0]);
        }
        let mask = match &mut self.checker {
            Some(checker) => checker.admit(access, self.wave, self.view, self.pc, limit),
            None if access.space == Space::Global
                || u64::from(span[1]) + u64::from(access.bytes) <= limit.into() =>
            {
                access.mask
            }
            None => {
                let mut outside = lanes(access.mask)
                    .filter(|&lane| access.address(lane) + u64::from(access.bytes) > limit.into());
                // Past the LDS, the hardware reads zeros and writes nothing.
                match access.space {
                    Space::Lds => outside.fold(access.mask, |mask, lane| mask & !(1 << lane)),
                    _ => return Err(self.fault(access, outside.next().unwrap_or(0))),
                }
            }
        };
        if mask != access.mask {
            if self.stops_at_strays && self.checker.is_some() {
                return Err(self.fault(access, (access.mask & !mask).trailing_zeros() as usize));
            }
            access.mask = mask;
            span = access.span();
        }
        if !self.watches.is_empty() {
            self.look_for_watches(access);
        }
        Ok(span)
    }

    /// Fills the lanes of `rows`, which are on their way to `register`. Returns those that were read.
    #[inline(always)]
    pub fn load(
        &mut self,
        mut access: Access,
        rows: &mut [Row],
        register: Option<usize>,
    ) -> Result<u64, Pause> {
        let span = self.admit(&mut access)?;
        if let Some(checker) = &mut self.checker {
            checker.load(&access, register, self.wave, self.view, self.pc);
            if access.space == Space::Lds {
                checker.watch(&access, self.wave, (self.pc, self.number), |_, _| false);
            }
        }
        match access.space {
            _ if access.mask == 0 => {}
            Space::Global => spaces::read_global(&access, span, self.view, rows)
                .map_err(|lane| self.fault(&access, lane))?,
            Space::Lds => spaces::read_lds(&access, self.lds, rows),
            Space::Private => {
                spaces::read_private(&access, span, self.scratch, self.wave.size, rows)
            }
        }
        Ok(access.mask)
    }

    /// `rows` have come from `register`.
    #[inline(always)]
    pub fn store(
        &mut self,
        mut access: Access,
        rows: &[Row],
        register: Option<usize>,
    ) -> Result<u64, Pause> {
        let span = self.admit(&mut access)?;
        if let Some(checker) = &mut self.checker {
            checker.store(&access, register, self.wave, self.view, self.pc);
            if access.space == Space::Lds {
                let byte_of =
                    |lane: usize, byte: usize| rows[byte / 4][lane].to_le_bytes()[byte % 4];
                checker.watch(&access, self.wave, (self.pc, self.number), |lane, byte| {
                    let twin = lanes(access.mask)
                        .take_while(|&it| it < lane)
                        .find(|&it| access.address(it) == access.address(lane));
                    byte_of(lane, byte)
                        == twin.map_or(self.lds[access.address(lane) as usize + byte], |twin| {
                            byte_of(twin, byte)
                        })
                });
            }
        }
        match access.space {
            _ if access.mask == 0 => {}
            Space::Global => spaces::write_global(&access, span, self.view, rows)
                .map_err(|lane| self.fault(&access, lane))?,
            Space::Lds => spaces::write_lds(&access, self.lds, rows),
            Space::Private => {
                self.wave.scratch_used =
                    self.wave.scratch_used.max((span[1] + access.bytes).next_multiple_of(4));
                spaces::write_private(&access, span, self.scratch, self.wave.size, rows);
            }
        }
        Ok(access.mask)
    }

    /// Changes each lane's value in turn, by that lane's two operands, which the old value then replaces.
    pub fn update(
        &mut self,
        mut access: Access,
        update: Update,
        operands: &mut [[u64; 2]; LANES],
    ) -> Result<u64, Pause> {
        self.admit(&mut access)?;
        if let Some(checker) = &mut self.checker {
            // What an exchange replaces need not have been defined.
            if !update.replaces {
                checker.load(&access, None, self.wave, self.view, self.pc);
            }
            checker.store(&access, None, self.wave, self.view, self.pc);
            if access.space == Space::Lds {
                checker.watch(&access, self.wave, (self.pc, self.number), |_, _| false);
                if update.compares {
                    checker.compare(&access, self.wave);
                }
            }
        }
        let bytes = access.bytes as usize;
        for lane in lanes(access.mask) {
            let (address, [a, b]) = (access.address(lane), operands[lane]);
            let change = |old| (update.change)(old, a, b);
            operands[lane][0] = match access.space {
                _ if !address.is_multiple_of(bytes as u64) => {
                    return Err(Cause::Misaligned { lane, address }.into());
                }
                Space::Private => return Err(Pause::Refuse("on private memory")),
                Space::Lds => {
                    let (place, mut old) = (&mut self.lds[address as usize..][..bytes], [0; 8]);
                    old[..bytes].copy_from_slice(place);
                    place.copy_from_slice(&change(u64::from_le_bytes(old)).to_le_bytes()[..bytes]);
                    u64::from_le_bytes(old)
                }
                Space::Global => {
                    let region = self.view.region(address).filter(|it| it.usage != Usage::ReadOnly);
                    region
                        .and_then(|it| it.update(address, bytes, change))
                        .ok_or_else(|| self.fault(&access, lane))?
                }
            };
        }
        Ok(access.mask)
    }
}
