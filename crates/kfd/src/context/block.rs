//! A saved wave's hardware registers and the trap handler's, by which it is stopped and known.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Field;
use super::Generation::{self, *};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, Immutable, IntoBytes)]
#[repr(C)]
pub struct Block {
    pub hardware: [u32; 16],
    pub trap: [u32; 16],
}

/// What the hardware tells a new wave of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Of its packet in the queue's ring.
    pub slot: u32,
    pub group: [u32; 3],
    /// Within its group.
    pub number: u32,
}

/// The exceptions that a wave has met, and that trap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Raised {
    /// Invalid, denormal, division by zero, overflow, underflow, inexact, and integer division by zero.
    pub arithmetic: u32,
    /// A bit for each.
    pub watches: u32,
    pub is_page_fault: bool,
    pub is_bad_access: bool,
    pub is_illegal: bool,
    /// Older generations do not say so.
    pub has_stepped: bool,
    pub is_at_start_or_end: bool,
}

/// In the seventh of the trap handler's registers.
const MARKS: usize = 6;
const TRAP_NUMBER: Field = Field(25, 4);
const WAS_HALTED: Field = Field(29, 1);
const IS_STOPPED: Field = Field(30, 1);
const IS_NAMELESS: Field = Field(31, 1);

const HIGH_PARKED_PC: Field = Field(7, 16);
/// The trap handler sets this bit of the status, which means nothing to compute waves.
const HAS_TRAPPED: Field = Field(18, 1);

/// Where a generation has what: registers by their places in the block, and bits.
struct Places {
    halt: Field,
    scc: Field,
    status: usize,
    /// It has the next three.
    control: usize,
    steps: Field,
    traps_arithmetic: Field,
    traps_watches: Field,
    arithmetic: usize,
    watches: [u32; 4],
    /// Page fault, bad access, illegal instruction, after a step, at the start and at the end.
    exceptions: [Field; 6],
    parked_pc: usize,
    /// Set once the handler or the debugger has cleared the registers that the hardware leaves as they were.
    is_cleared: Option<usize>,
}

fn places(generation: Generation) -> Places {
    let bit = |number| Field(number, 1);
    let with = |[step, start, end]: [Field; 3]| [bit(28), bit(8), bit(11), step, start, end];
    let usual = Places {
        halt: bit(13),
        scc: bit(0),
        status: Block::STATE,
        control: Block::mode(generation),
        steps: bit(11),
        traps_arithmetic: Field(12, 7),
        traps_watches: bit(19),
        arithmetic: Block::EXCEPTIONS,
        watches: [7, 12, 13, 14],
        exceptions: with([Field::NONE; 3]),
        parked_pc: 7,
        is_cleared: None,
    };
    match generation {
        Cdna3 | Cdna4 => {
            Places { exceptions: with([25, 23, 24].map(bit)), is_cleared: Some(11), ..usual }
        }
        Rdna3 => Places { exceptions: with([20, 17, 18].map(bit)), ..usual },
        Rdna4 => Places {
            halt: bit(14),
            scc: bit(9),
            status: 13,
            control: Block::TRAP_CONTROL,
            steps: bit(9),
            traps_arithmetic: Field(0, 7),
            traps_watches: bit(7),
            arithmetic: Block::USER_EXCEPTIONS,
            watches: [0, 1, 2, 3],
            exceptions: [12, 4, 6, 11, 8, 9].map(bit),
            parked_pc: 10,
            is_cleared: Some(8),
        },
        _ => usual,
    }
}

impl Block {
    pub const M0: usize = 0;
    pub const PC: usize = 1;
    pub const EXEC: usize = 3;
    /// It has the halt and the scalar condition. Before RDNA 4, it is the status.
    pub const STATE: usize = 5;
    pub const EXCEPTIONS: usize = 6;
    pub const RETRY_MASK: usize = 7;
    /// On RDNA. Before, it is among the scalars.
    pub const SCRATCH: usize = 9;

    /// On RDNA 4.
    pub const USER_EXCEPTIONS: usize = 11;
    pub const TRAP_CONTROL: usize = 12;

    /// Bits of the status.
    pub const NO_LANE_RUNS: u32 = 1 << 9;
    pub const VCC_IS_ZERO: u32 = 1 << 10;
    pub const AT_BARRIER: u32 = 1 << 12;
    pub const HAS_FREED_VECTORS: u32 = 1 << 24;

    pub fn mode(generation: Generation) -> usize {
        if generation.is_rdna() { 8 } else { 9 }
    }

    pub fn status(generation: Generation) -> usize {
        places(generation).status
    }

    pub fn says_when_stepped(generation: Generation) -> bool {
        places(generation).exceptions[3].mask() != 0
    }

    pub fn pair(&self, first: usize) -> u64 {
        u64::from(self.hardware[first]) | u64::from(self.hardware[first + 1]) << 32
    }

    pub fn set_pair(&mut self, first: usize, value: u64) {
        [self.hardware[first], self.hardware[first + 1]] = [value as u32, (value >> 32) as u32];
    }

    pub fn scc(&self, generation: Generation) -> bool {
        places(generation).scc.get(self.hardware[Block::STATE]) == 1
    }

    pub fn is_halted(&self, generation: Generation) -> bool {
        places(generation).halt.get(self.hardware[Block::STATE]) == 1
    }

    pub fn set_halted(&mut self, generation: Generation, is_halted: bool) {
        places(generation).halt.set(&mut self.hardware[Block::STATE], is_halted.into());
    }

    /// By the trap handler or a debugger.
    pub fn is_stopped(&self) -> bool {
        IS_STOPPED.get(self.trap[MARKS]) == 1
    }

    /// That of the `s_trap` at which it stopped, or zero.
    pub fn trap_number(&self) -> u32 {
        TRAP_NUMBER.get(self.trap[MARKS])
    }

    pub fn stop(&mut self, generation: Generation, trap_number: u32) {
        let was_halted = self.is_halted(generation);
        WAS_HALTED.set(&mut self.trap[MARKS], was_halted.into());
        TRAP_NUMBER.set(&mut self.trap[MARKS], trap_number.min(15));
        IS_STOPPED.set(&mut self.trap[MARKS], 1);
        self.set_halted(generation, true);
        if generation < Rdna4 {
            HAS_TRAPPED.set(&mut self.hardware[Block::STATE], 1);
        }
    }

    /// Undoes a stop, and forgets the exceptions that led to it.
    pub fn go(&mut self, generation: Generation, is_one_step: bool) {
        let it = places(generation);
        self.hardware[Block::STATE] = self.own_state(generation);
        self.trap[MARKS] &= !(WAS_HALTED.mask() | TRAP_NUMBER.mask() | IS_STOPPED.mask());
        it.steps.set(&mut self.hardware[it.control], is_one_step.into());
        self.hardware[it.arithmetic] &= !self.raised(generation).arithmetic;
        let bits = it.watches.iter().map(|it| 1 << it).chain(it.exceptions.map(Field::mask));
        bits.for_each(|bit| self.hardware[Block::EXCEPTIONS] &= !bit);
    }

    /// The state of a stopped wave, as its program would see it.
    pub fn own_state(&self, generation: Generation) -> u32 {
        let mut state = self.hardware[Block::STATE];
        places(generation).halt.set(&mut state, WAS_HALTED.get(self.trap[MARKS]));
        if generation < Rdna4 { state & !HAS_TRAPPED.mask() } else { state }
    }

    pub fn trap_watches(&mut self, generation: Generation, is_on: bool) {
        let it = places(generation);
        it.traps_watches.set(&mut self.hardware[it.control], is_on.into());
    }

    pub fn raised(&self, generation: Generation) -> Raised {
        let it = places(generation);
        let (word, control) = (self.hardware[Block::EXCEPTIONS], self.hardware[it.control]);
        let [page, access, illegal, step, start, end] = it.exceptions.map(|it| it.get(word) == 1);
        let watches = (0..4).fold(0, |all, index| all | (word >> it.watches[index] & 1) << index);
        Raised {
            arithmetic: self.hardware[it.arithmetic] & it.traps_arithmetic.get(control),
            watches: watches * it.traps_watches.get(control),
            is_page_fault: page,
            is_bad_access: access,
            is_illegal: illegal,
            has_stepped: step,
            is_at_start_or_end: start || end,
        }
    }

    pub fn raise(&mut self, generation: Generation, raised: Raised) {
        let it = places(generation);
        let flags = [
            raised.is_page_fault,
            raised.is_bad_access,
            raised.is_illegal,
            raised.has_stepped,
            raised.is_at_start_or_end,
        ];
        let watches = (0..4).map(|index| (raised.watches >> index & 1) << it.watches[index]);
        let others = it.exceptions.iter().zip(flags).map(|(field, flag)| field.with(flag.into()));
        watches.chain(others).for_each(|bit| self.hardware[Block::EXCEPTIONS] |= bit);
        self.hardware[it.arithmetic] |= raised.arithmetic;
    }

    /// Has the wave wait at `place`, and keeps `pc` for it.
    pub fn park(&mut self, generation: Generation, pc: u64, place: u64) {
        self.trap[places(generation).parked_pc] = pc as u32;
        HIGH_PARKED_PC.set(&mut self.trap[11], (pc >> 32) as u32);
        self.set_pair(Block::PC, place);
    }

    pub fn parked_pc(&self, generation: Generation) -> u64 {
        u64::from(self.trap[places(generation).parked_pc])
            | u64::from(HIGH_PARKED_PC.get(self.trap[11])) << 32
    }

    fn is_cleared(&self, generation: Generation) -> bool {
        places(generation).is_cleared.is_none_or(|register| self.trap[register] >> 31 == 1)
    }

    /// What a debugger has called it, or zero. Its record moves from save to save.
    pub fn name(&self, generation: Generation) -> u64 {
        if self.is_cleared(generation) {
            u64::from(self.trap[4]) | u64::from(self.trap[5]) << 32
        } else {
            0
        }
    }

    /// Clears what an earlier wave has left in the handler's registers, unless that has been done.
    pub fn clear(&mut self, generation: Generation) {
        if let Some(register) =
            places(generation).is_cleared.filter(|_| !self.is_cleared(generation))
        {
            self.trap[register] |= 1 << 31;
            self.trap[4..=MARKS].fill(0);
        }
    }

    pub fn set_name(&mut self, generation: Generation, name: u64) {
        self.clear(generation);
        [self.trap[4], self.trap[5]] = [name as u32, (name >> 32) as u32];
    }

    /// For a wave that began before the hardware was asked to identify waves, and so has only leftovers.
    pub fn make_nameless(&mut self, generation: Generation) {
        let has_trapped = HAS_TRAPPED.get(self.hardware[Block::STATE]) == 1;
        let kept = if has_trapped {
            WAS_HALTED.mask() | TRAP_NUMBER.mask() | IS_STOPPED.mask()
        } else {
            0
        };
        self.clear(generation);
        self.trap[MARKS] = self.trap[MARKS] & kept | IS_NAMELESS.mask();
    }

    pub fn identity(&self, generation: Generation) -> Option<Identity> {
        let (trap, number) = (&self.trap, Field(0, 6).get(self.trap[11]));
        let group = [trap[8], trap[9], trap[10]];
        match generation {
            Rdna4 => {
                let rest = if trap[8] >> 30 & 1 == 1 { trap[7] } else { 0 };
                let group = [trap[9], rest & 0xffff, rest >> 16];
                Some(Identity {
                    slot: Field(0, 25).get(trap[8]),
                    group,
                    number: Field(25, 5).get(trap[8]),
                })
            }
            _ if self.is_cleared(generation) && IS_NAMELESS.get(trap[MARKS]) == 1 => None,
            Cdna3 | Cdna4 => Some(Identity { slot: Field(6, 25).get(trap[11]), group, number }),
            _ => Some(Identity { slot: Field(0, 25).get(trap[MARKS]), group, number }),
        }
    }

    /// As the hardware does before RDNA 4.
    pub fn identify(&mut self, generation: Generation, Identity { slot, group, number }: Identity) {
        self.trap[8..11].copy_from_slice(&group);
        Field(0, 6).set(&mut self.trap[11], number);
        match generation {
            Cdna3 | Cdna4 => Field(6, 25).set(&mut self.trap[11], slot),
            _ => Field(0, 25).set(&mut self.trap[MARKS], slot),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_keeps_all_that_the_wave_was() {
        let mut random = fastrand::Rng::with_seed(1);
        for generation in [Vega, Cdna2, Cdna3, Rdna1, Rdna2, Rdna3].repeat(200) {
            let identity = Identity {
                slot: random.u32(..1 << 25),
                group: [0; 3].map(|_| random.u32(..)),
                number: random.u32(..32),
            };
            let (mut block, pc, name) = (Block::default(), random.u64(..1 << 48), random.u64(..));
            block.identify(generation, identity);
            block.set_name(generation, name);
            block.set_halted(generation, random.bool());
            block.trap_watches(generation, true);
            let (before, raised) = (
                block,
                Raised {
                    watches: random.u32(..16),
                    is_illegal: random.bool(),
                    ..Raised::default()
                },
            );
            block.raise(generation, raised);
            block.stop(generation, 3);
            assert_eq!(
                (
                    block.is_stopped(),
                    block.is_halted(generation),
                    block.trap_number(),
                    block.raised(generation)
                ),
                (true, true, 3, raised)
            );
            let mut parked = block;
            if generation.parks(10) {
                parked.park(generation, pc, 0);
                assert_eq!(parked.parked_pc(generation), pc);
            }
            assert_eq!(
                (parked.identity(generation), parked.name(generation)),
                (Some(identity), name)
            );
            block.go(generation, false);
            assert_eq!(block, before);
        }
    }
}
