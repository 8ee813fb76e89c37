//! Does the work of the runtime's trap handler, with the same marks in a wave's registers.

use hetscope_kfd::context::{Generation, Raised};
use hetscope_kfd::debug::exception;
use hetscope_sim::{Cause, Dispatch, STEPS, Space, State, Stray};

use super::Saved;

const BREAKPOINT: u8 = 1;
const ABORT: u8 = 2;
const DEBUG_TRAP: u8 = 3;

impl Saved {
    /// Halts the waves that have stopped. Returns their exceptions, and the address of the first page fault.
    pub fn trap(
        &mut self,
        generation: Generation,
        parks: bool,
        dispatch: &mut Dispatch,
    ) -> (u64, Option<u64>) {
        let (mut exceptions, mut first_address, parking) = (0, None, dispatch.kernel().entry);
        for (group, wave) in
            dispatch.groups_mut().flat_map(|it| std::iter::repeat(it.number).zip(&mut it.waves))
        {
            let State::Stopped(cause) = wave.state.clone() else { continue };
            let mut raised = Raised {
                watches: std::mem::take(&mut wave.watch_hits).into(),
                ..Raised::default()
            };
            let (number, exception) = match *cause {
                Cause::Trap(ABORT) => (ABORT, exception::WAVE_ABORT),
                Cause::Trap(number) => (number, exception::WAVE_TRAP),
                Cause::Debugger => {
                    raised.has_stepped = wave.mode & STEPS != 0;
                    (0, exception::WAVE_TRAP)
                }
                Cause::Fault { stray: Stray { space: Space::Global, address, .. }, .. } => {
                    (raised.is_page_fault, raised.is_bad_access) = (true, true);
                    first_address.get_or_insert(address);
                    (0, exception::WAVE_MEMORY)
                }
                Cause::Fault { .. } | Cause::Misaligned { .. } | Cause::NoCode => {
                    raised.is_bad_access = true;
                    (0, exception::WAVE_ADDRESS)
                }
                Cause::Illegal(_) | Cause::Unsupported { .. } | Cause::NoRegister { .. } => {
                    raised.is_illegal = true;
                    (0, exception::WAVE_ILLEGAL)
                }
            };
            exceptions |= exception;
            wave.state = State::Running;
            let (pc, mut block) = (
                wave.pc + if matches!(*cause, Cause::Trap(_)) { 4 } else { 0 },
                self.block(generation, group, wave),
            );
            if !matches!(*cause, Cause::Debugger | Cause::Trap(BREAKPOINT | DEBUG_TRAP)) {
                self.faults.insert((group, wave.index), (wave.pc, cause));
            }
            block.clear(generation);
            block.raise(generation, raised);
            block.stop(generation, number.into());
            match parks {
                true => block.park(generation, pc, parking),
                false => block.set_pair(hetscope_kfd::context::Block::PC, pc),
            }
            self.set_block(generation, group, wave, block);
        }
        (exceptions, first_address)
    }

    /// Stops the first wave that has a fault as it would have been with no debugger. Returns whether there is one.
    pub fn give_up(&mut self, dispatch: &mut Dispatch) -> bool {
        let Some(((number, index), (pc, cause))) = self.faults.pop_first() else { return false };
        let wave = dispatch
            .groups_mut()
            .find(|it| it.number == number)
            .map(|it| &mut it.waves[index as usize]);
        wave.map(|it| (it.pc, it.state) = (pc, State::Stopped(cause))).is_some()
    }
}
