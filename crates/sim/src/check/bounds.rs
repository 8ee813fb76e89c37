//! Accesses outside of what the kernel was given.

use super::{Checker, Problem, Witness};
use crate::memory::View;
use crate::ops::Access;
use crate::wave::lanes;
use crate::{Intent, Life, Space, Usage, Wave};

impl Checker<'_> {
    /// Returns the lanes that may go ahead. `limit` is the size of the LDS or of the private memory.
    pub fn admit(
        &mut self,
        access: &Access,
        wave: &Wave,
        view: &mut View,
        pc: u64,
        limit: u32,
    ) -> u64 {
        let (bytes, gaps) = (u64::from(access.bytes), &self.plan.launch.lds_gaps);
        let mut is_allowed = |address: u64| {
            let end = address.saturating_add(bytes);
            match access.space {
                Space::Private => end <= limit.into(),
                Space::Lds => {
                    end <= limit.into()
                        && gaps
                            .iter()
                            .all(|gap| end <= gap.start.into() || address >= gap.end.into())
                }
                Space::Global => match view.region(address).map(|it| it.usage) {
                    None => false,
                    Some(Usage::ReadOnly) => access.intent == Intent::Read,
                    Some(Usage::Whole) => true,
                    Some(Usage::Heap) => view.allocation(address).is_some_and(|it| {
                        // Compilers widen a narrow load to a word in order to make it a scalar one.
                        let slack = if access.is_scalar { 4 } else { 1 };
                        it.life == Life::Live && end <= it.range.end.next_multiple_of(slack)
                    }),
                },
            }
        };
        let refused = lanes(access.mask)
            .filter(|&lane| !is_allowed(access.address(lane)))
            .fold(0_u64, |all, lane| all | 1 << lane);
        if let Some(lane) = lanes(refused).next() {
            self.note(
                Problem::Stray(access.stray(lane, view, limit)),
                Witness::of(wave, lane, pc),
                refused.count_ones(),
            );
        }
        access.mask & !refused
    }
}
