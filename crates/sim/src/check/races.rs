//! Races in the LDS: two work-items use one byte between the same barriers, and one of them writes.

use super::{Checker, Problem, Witness};
use crate::ops::Access;
use crate::wave::lanes;
use crate::{Intent, Wave};

const INTENTS: [Intent; 3] = [Intent::Read, Intent::Write, Intent::Atomic];
const ITEM_BITS: u32 = 10;

/// An instruction's number plus 1, and a work-item. 0 is nobody.
#[derive(Clone, Copy, Default, PartialEq)]
struct User(u32);

impl User {
    fn item(self) -> u32 {
        self.0 % (1 << ITEM_BITS)
    }
}

/// What is known of a byte.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// When the users were there.
    epoch: u32,
    /// For each intent, the first user and another, if possible from another wave. Whoever comes next
    /// differs from one of the two, so no more are needed.
    users: [[User; 2]; 3],
    is_written: bool,
}

#[derive(Clone, Default)]
pub struct Shadow {
    cells: Vec<Cell>,
    /// By work-item, the offset and the instruction of its last read since a barrier.
    last_reads: Vec<Option<(u64, u64)>>,
    /// Counts the barriers.
    epoch: u32,
    /// Puts the group's findings in order.
    pub(super) notes: u64,
}

impl Shadow {
    pub fn reset(&mut self, bytes: usize) {
        self.cells.clear();
        self.cells.resize(bytes, Cell::default());
        self.last_reads.clear();
        (self.epoch, self.notes) = (0, 0);
    }

    pub(super) fn pass_barrier(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
        self.last_reads.clear();
    }

    pub(super) fn is_undefined(&self, offset: usize, bytes: usize) -> bool {
        self.cells[offset..offset + bytes].iter().all(|it| !it.is_written)
    }
}

impl Checker<'_> {
    /// Called for a compare-and-swap. A loop of those starts from a plain read, whose value it only tries.
    pub fn compare(&mut self, access: &Access, wave: &Wave) {
        let last = |lane| {
            self.shadow
                .last_reads
                .get(wave.item(lane) as usize)
                .copied()?
                .filter(|it| it.0 == access.address(lane))
        };
        self.findings.guesses.extend(lanes(access.mask).filter_map(last).map(|it| it.1));
    }

    /// Called before the access. `is_kept` tells whether a lane writes what its byte already holds or,
    /// if a lower lane writes there too, the same as that.
    pub fn watch(
        &mut self,
        access: &Access,
        wave: &Wave,
        (pc, number): (u64, u32),
        mut is_kept: impl FnMut(usize, usize) -> bool,
    ) {
        let (epoch, intent, shift) = (self.shadow.epoch, access.intent, wave.size.ilog2());
        let trusts_lockstep = self.plan.options.trusts_lockstep;
        let (mut first, mut count) = (None, 0);
        for lane in lanes(access.mask) {
            let (item, start, mut found) = (wave.item(lane), access.address(lane) as usize, None);
            let me = User(number.wrapping_add(1) << ITEM_BITS | item);
            if intent == Intent::Read {
                let reads = &mut self.shadow.last_reads;
                reads.resize(reads.len().max(item as usize + 1), None);
                reads[item as usize] = Some((start as u64, pc));
            }
            let is_far = |user: User| user.item() >> shift != item >> shift;
            // Even in lockstep, it is open which lane's write wins.
            let is_rival = |user: User| {
                user.0 != 0
                    && user.item() != item
                    && (!trusts_lockstep || is_far(user) || (user.0 ^ me.0) >> ITEM_BITS == 0)
            };
            for (byte, cell) in
                self.shadow.cells[start..start + access.bytes as usize].iter_mut().enumerate()
            {
                if cell.epoch != epoch {
                    (cell.epoch, cell.users) = (epoch, Default::default());
                }
                for (other, users) in INTENTS.into_iter().zip(cell.users) {
                    if users[0].0 != 0
                        && (other != intent || intent == Intent::Write)
                        && let Some(&user) = users.iter().rev().find(|&&it| is_rival(it))
                        && !(other == intent && is_kept(lane, byte))
                    {
                        found = found.or(Some((
                            lane,
                            (start + byte) as u32,
                            user,
                            other,
                            !is_far(user),
                        )));
                    }
                }
                match &mut cell.users[intent as usize] {
                    [one @ User(0), _] => *one = me,
                    [one, two] if is_far(*one) || (two.0 == 0 && one.item() != item) => *two = me,
                    _ => {}
                }
                cell.is_written |= intent != Intent::Read;
            }
            count += u32::from(found.is_some());
            // A race between waves is one on any GPU, so it makes the better example.
            if found.is_some_and(|new| first.is_none_or(|old: (_, _, _, _, bool)| old.4 && !new.4))
            {
                first = found;
            }
        }
        if let Some((lane, offset, user, other_intent, is_in_wave)) = first {
            let other_pc = self
                .plan
                .kernel
                .code
                .listing
                .lock()
                .get((user.0 >> ITEM_BITS) as usize - 1)
                .map_or(pc, |it| it.address);
            let other = Witness { item: user.item(), pc: other_pc, calls: Vec::new() };
            self.note(
                Problem::Race { offset, intent, other, other_intent, is_in_wave },
                Witness::of(wave, lane, pc),
                count,
            );
        }
    }
}
