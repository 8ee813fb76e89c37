//! Single steps, and steps past a breakpoint that stays in place for other waves.
//!
//! The covered instruction runs from a copy in the save area. One that depends on its address is carried out here on
//! the saved registers instead, and so is any branch, since one to itself would look like no step at all.

use hetscope_kfd::context::{Block, Header, Raised};

use super::waves::Life;
use crate::error::require;
use crate::*;

/// A slot ends with a trap, in case a wave runs on.
const SLOT_BYTES: u64 = 32;
const GUARD: u8 = 2;

/// The debugger's part of a save area.
#[derive(Default)]
pub struct Slots {
    used: u64,
    free: Vec<u64>,
    parking: Option<u64>,
    end: Option<u64>,
}

/// All waves of a queue that pass one address share it.
pub struct Displaced {
    queue: QueueId,
    from: u64,
    effect: Effect,
    /// Where the copy is, if there is one, and its slot's end.
    copy: Option<(u64, u64)>,
    waves: usize,
}

fn is_simulated(effect: Effect) -> bool {
    use Effect::*;
    !matches!(
        effect,
        Sequential
            | Trap(_)
            | Halt
            | Barrier
            | Sleep
            | Unknown
            | Join
            | JumpIf(_)
            | BranchIf(Condition::Other, _)
    )
}

impl Process {
    /// Returns the instruction's address and its slot's end.
    fn plant(&mut self, id: QueueId, instruction: &[u8]) -> Result<(u64, u64)> {
        let queue = self.queues.get_mut(&id).ok_or(Error::NoQueue)?;
        let end = match queue.slots.free.pop() {
            Some(end) => end,
            None => {
                let header: Header = self.memory.get(queue.about.save_area)?;
                let end = u64::from(header.debugger).next_multiple_of(SLOT_BYTES)
                    + (queue.slots.used + 1) * SLOT_BYTES;
                require(
                    end <= u64::from(header.debugger) + u64::from(header.debugger_bytes),
                    Error::NoSteppingRoom,
                )?;
                queue.slots.used += 1;
                queue.about.save_area.wrapping_add(end)
            }
        };
        let bytes = [instruction, &queue.architecture.trap(GUARD)].concat();
        let start = end.wrapping_sub(bytes.len() as u64);
        self.memory.put(start, &bytes[..]).map(|()| (start, end))
    }

    /// The address of an instruction that is planted once.
    fn fixture(
        &mut self,
        id: QueueId,
        place: fn(&mut Slots) -> &mut Option<u64>,
        instruction: [u8; 4],
    ) -> Result<u64> {
        if let Some(address) = self.queues.get_mut(&id).and_then(|it| *place(&mut it.slots)) {
            return Ok(address);
        }
        let address = self.plant(id, &instruction)?.0;
        self.queues.entry(id).and_modify(|it| *place(&mut it.slots) = Some(address));
        Ok(address)
    }

    pub(super) fn parking(&mut self, id: QueueId) -> Result<u64> {
        self.fixture(id, |it| &mut it.parking, self.queue(id)?.architecture.trap(GUARD))
    }

    /// The instruction at a wave's `pc`, of which the first bytes may be given.
    fn fetch(&self, wave: &Wave, covered: &[u8]) -> Option<(Vec<u8>, Effect)> {
        let mut bytes = vec![0; wave.architecture.largest_instruction()];
        let count = self.memory.transfer(wave.pc, Transfer::Read(&mut bytes)).ok()?;
        bytes[..covered.len()].copy_from_slice(covered);
        let instruction = wave.architecture.decoder(wave.lanes()).decode(&bytes[..count])?;
        bytes.truncate(instruction.size());
        Some((bytes, Effect::of(wave.generation(), &instruction, wave.pc)))
    }

    /// After this, the wave is to make a single step.
    pub fn start_stepping(&mut self, id: WaveId, covered: [u8; 4]) -> Result<SteppingId> {
        let wave = self.stopped_wave(id)?;
        require(wave.stepping.is_none(), Error::IsDisplaced)?;
        self.check_thawed()?;
        let (queue, from) = (wave.queue, wave.pc);
        self.holding(|it| {
            it.hold(id)?;
            let known = it.steppings.iter().find(|(_, it)| it.queue == queue && it.from == from);
            let stepping = known.map_or_else(SteppingId::new, |it| *it.0);
            if known.is_none() {
                let (bytes, effect) =
                    it.fetch(it.wave(id)?, &covered).ok_or(Error::IllegalInstruction)?;
                let can_move = matches!(
                    effect,
                    Effect::Sequential
                        | Effect::Trap(_)
                        | Effect::Halt
                        | Effect::Barrier
                        | Effect::Sleep
                );
                require(can_move || is_simulated(effect), Error::IllegalInstruction)?;
                let copy = can_move.then(|| it.plant(queue, &bytes)).transpose()?;
                it.steppings.insert(stepping, Displaced { queue, from, effect, copy, waves: 0 });
            }
            let displaced = it.steppings.get_mut(&stepping).ok_or(Error::NoStepping)?;
            displaced.waves += 1;
            let pc = displaced.copy.map_or(from, |it| it.0);
            let wave = it.hold(id)?;
            (wave.stepping, wave.pc, wave.is_changed) = (Some(stepping), pc, true);
            Ok(stepping)
        })
    }

    pub fn has_stepping(&self, id: SteppingId) -> bool {
        self.steppings.contains_key(&id)
    }

    /// Moves the wave back from the copy, whether or not it has made its step.
    pub fn finish_stepping(&mut self, id: WaveId, stepping: SteppingId) -> Result {
        self.wave(id)?;
        self.check_thawed()?;
        let own = self.stopped_wave(id)?.stepping;
        require(self.has_stepping(stepping), Error::NoStepping)?;
        require(own == Some(stepping), Error::Incompatible)?;
        self.holding(|it| it.hold(id).map(drop).map(|()| it.leave_stepping(id)))
    }

    pub(super) fn leave_stepping(&mut self, id: WaveId) {
        let Some((stepping, wave)) =
            self.waves.get_mut(&id).and_then(|it| Some((it.stepping.take()?, it)))
        else {
            return;
        };
        let Some(displaced) = self.steppings.get_mut(&stepping) else { return };
        if let Some((start, _)) = displaced.copy {
            (wave.pc, wave.is_changed) =
                (wave.pc.wrapping_sub(start).wrapping_add(displaced.from), true);
        }
        displaced.waves -= 1;
        if displaced.waves == 0 {
            self.queues
                .entry(displaced.queue)
                .and_modify(|it| it.slots.free.extend(displaced.copy.map(|it| it.1)));
            self.steppings.remove(&stepping);
        }
    }

    /// The hardware would not trap after the last instruction.
    fn end_wave(&mut self, id: WaveId) -> Result {
        let wave = self.wave(id)?;
        let end = self.fixture(wave.queue, |it| &mut it.end, wave.architecture.end())?;
        self.leave_stepping(id);
        let wave = self.hold(id)?;
        (wave.pc, wave.life) = (end, Life::Dying);
        wave.go(WaveState::Running);
        self.raise(Event::StepEnded(id));
        Ok(())
    }

    /// Returns whether the step has been made.
    pub(super) fn step_without_hardware(&mut self, id: WaveId) -> Result<bool> {
        let wave = self.wave(id)?;
        let effect = match wave.stepping.and_then(|it| self.steppings.get(&it)) {
            Some(displaced) => Some(displaced.effect),
            None => self.fetch(wave, &[]).map(|it| it.1),
        };
        let Some(effect) = effect.filter(|&it| is_simulated(it)) else { return Ok(false) };
        let (generation, next) = (wave.generation(), wave.pc.wrapping_add(Architecture::ALIGNMENT));
        let status = wave.block.hardware[Block::status(generation)];
        let pair = |first: u8| {
            self.memory.get::<u64>(wave.scalar_address(first).ok_or(Error::RegisterAbsent)?)
        };
        let is_true = |condition| match condition {
            Condition::Scc(wanted) => wave.block.scc(generation) == wanted,
            Condition::VccIsZero(wanted) => (status & Block::VCC_IS_ZERO != 0) == wanted,
            Condition::ExecIsZero(wanted) => (status & Block::NO_LANE_RUNS != 0) == wanted,
            Condition::Debug(bits, needs_all) => {
                status & bits == bits || (status & bits != 0 && !needs_all)
            }
            Condition::Other => false,
        };
        let (pc, link) = match effect {
            Effect::End => return self.end_wave(id).map(|()| true),
            Effect::Branch(target) => (target, None),
            Effect::BranchIf(condition, target) if is_true(condition) => (target, None),
            Effect::Jump(target) => (pair(target)?, None),
            Effect::Call { target, link } => (target, Some(link)),
            Effect::CallThrough { target, link } => (pair(target)?, Some(link)),
            Effect::ReadPc(link) => (next, Some(link)),
            _ => (next, None),
        };
        link.and_then(|it| wave.scalar_address(it))
            .map_or(Ok(()), |address| self.memory.put(address, &next))?;
        let wave = self.hold(id)?;
        wave.go(WaveState::Stepping);
        wave.pc = pc & !(Architecture::ALIGNMENT - 1);
        wave.block.raise(generation, Raised { has_stepped: true, ..Raised::default() });
        wave.block.stop(generation, 0);
        wave.block.hardware[Block::status(generation)] |=
            if effect == Effect::FreeVectors { Block::HAS_FREED_VECTORS } else { 0 };
        self.report_stop(id, Event::Stopped(id), reason::STEP);
        Ok(true)
    }
}
