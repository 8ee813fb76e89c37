//! What a debugger has the hardware do.

use crate::context::Context;
use crate::ops::Access;
use crate::wave::lanes;
use crate::{Intent, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pub address: u64,
    pub bytes: u64,
    pub reads: bool,
    pub writes: bool,
    pub atomics: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Debugging {
    pub halts_new_waves: bool,
    /// In new waves. Others have it in their mode.
    pub traps_watches: bool,
    pub watches: [Option<Watch>; 4],
    /// An access that the checks refuse is a fault.
    pub stops_at_strays: bool,
    /// No more run at a time, so that all that do can be saved.
    pub most_groups: Option<usize>,
}

impl Context<'_> {
    /// The hardware sees global addresses, so private memory can be watched and the LDS cannot.
    #[cold]
    pub fn look_for_watches(&mut self, access: &Access) {
        let wave = &mut *self.wave;
        let place = |lane: usize, byte: u32| {
            let address = access.address(lane).wrapping_add(byte.into());
            match access.space {
                Space::Private => {
                    wave.scratch_address
                        + (address / 4 * u64::from(wave.size) + lane as u64) * 4
                        + address % 4
                }
                _ => address,
            }
        };
        let is_met = |watch: &Watch| {
            let is_its_kind = match access.intent {
                Intent::Read => watch.reads,
                Intent::Write => watch.writes,
                Intent::Atomic => watch.atomics,
            };
            let has = |lane| {
                (0..access.bytes)
                    .any(|byte| place(lane, byte).wrapping_sub(watch.address) < watch.bytes)
            };
            is_its_kind && access.space != Space::Lds && lanes(access.mask).any(has)
        };
        wave.watch_hits |= self
            .watches
            .iter()
            .rfold(0, |hits, watch| hits << 1 | u8::from(watch.as_ref().is_some_and(is_met)));
    }
}
