//! Stopping and resuming waves.

use hetscope_kfd::context::{Block, Record};

use crate::error::require;
use crate::*;

/// Why a wave has stopped, as bits.
pub mod reason {
    pub const BREAKPOINT: u32 = 1;
    pub const WATCHPOINT: u32 = 1 << 1;
    pub const STEP: u32 = 1 << 2;
    /// Seven kinds.
    pub const ARITHMETIC: u32 = 0x7f << 3;
    pub const DEBUG_TRAP: u32 = 1 << 10;
    pub const ASSERT_TRAP: u32 = 1 << 11;
    pub const TRAP: u32 = 1 << 12;
    pub const MEMORY_VIOLATION: u32 = 1 << 13;
    pub const ADDRESS_ERROR: u32 = 1 << 14;
    pub const ILLEGAL_INSTRUCTION: u32 = 1 << 15;
    /// After these, a wave can go on as if nothing had happened.
    pub const HARMLESS: u32 = BREAKPOINT | WATCHPOINT | STEP | DEBUG_TRAP;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveState {
    Running,
    Stepping,
    Stopped,
}

/// The client sees only those that live.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    /// It was halted as it started.
    Unborn,
    Living,
    /// It is on its way to its end.
    Dying,
}

pub struct Wave {
    pub architecture: &'static Architecture,
    pub queue: QueueId,
    pub workgroup: WorkgroupId,
    /// Within its group.
    pub number: Option<u32>,
    /// These two hold while it is stopped.
    pub reasons: u32,
    pub pc: u64,
    pub(super) state: WaveState,
    pub(super) life: Life,
    pub(super) die: u32,
    pub(super) record: Record,
    /// As it was last saved, with our changes. A stopped wave's stays true while its queue runs.
    pub(super) block: Block,
    pub(super) is_changed: bool,
    pub(super) stepping: Option<SteppingId>,
    is_asked_to_stop: bool,
    /// Of its stop, with what it was doing before.
    event: Option<(EventId, WaveState)>,
    stepped_from: u64,
}

impl Wave {
    pub(super) fn new(
        architecture: &'static Architecture,
        queue: QueueId,
        workgroup: WorkgroupId,
        block: &Block,
        is_unborn: bool,
    ) -> Wave {
        Wave {
            architecture,
            queue,
            workgroup,
            number: block.identity(architecture.generation).map(|it| it.number),
            reasons: 0,
            pc: 0,
            state: WaveState::Running,
            life: if is_unborn { Life::Unborn } else { Life::Living },
            die: 0,
            record: Record::default(),
            block: *block,
            is_changed: false,
            stepping: None,
            is_asked_to_stop: false,
            event: None,
            stepped_from: 0,
        }
    }

    pub fn lanes(&self) -> u32 {
        self.record.shape.lanes
    }

    pub fn exec(&self) -> u64 {
        self.block.pair(Block::EXEC) & u64::MAX >> (64 - self.lanes())
    }

    pub(super) fn generation(&self) -> Generation {
        self.architecture.generation
    }

    /// Its queue must be suspended.
    pub(super) fn change(&mut self) -> &mut Block {
        self.is_changed = true;
        &mut self.block
    }

    pub(super) fn go(&mut self, state: WaveState) {
        let generation = self.generation();
        self.change().go(generation, state == WaveState::Stepping);
        (self.state, self.reasons, self.is_asked_to_stop, self.event, self.stepped_from) =
            (state, 0, false, None, self.pc);
    }

    /// As the trap handler has left it.
    fn trapped_for(&self) -> u32 {
        /// The reasons of the hardware's arithmetic exceptions, in their order.
        const ARITHMETIC: [u32; 7] = [8, 3, 4, 5, 6, 7, 9];

        let (raised, number) = (self.block.raised(self.generation()), self.block.trap_number());
        // Where the hardware does not say, a wave may also trap before its step, for being saved.
        let has_moved = self.state == WaveState::Stepping
            && !Block::says_when_stepped(self.generation())
            && self.pc != self.stepped_from;
        let reasons = [
            (number == 1, reason::BREAKPOINT),
            (number == 2, reason::ASSERT_TRAP),
            (number == 3, reason::DEBUG_TRAP),
            (number > 3 || raised.is_at_start_or_end, reason::TRAP),
            (raised.watches != 0, reason::WATCHPOINT),
            (raised.has_stepped || has_moved, reason::STEP),
            (raised.is_page_fault, reason::MEMORY_VIOLATION),
            (raised.is_bad_access && !raised.is_page_fault, reason::ADDRESS_ERROR),
            (raised.is_illegal, reason::ILLEGAL_INSTRUCTION),
        ];
        let arithmetic = (0..)
            .zip(ARITHMETIC)
            .map(|(bit, reason)| (raised.arithmetic >> bit & 1 == 1, 1 << reason));
        reasons.into_iter().chain(arithmetic).filter(|it| it.0).fold(0, |all, it| all | it.1)
    }
}

impl Process {
    pub fn wave(&self, id: WaveId) -> Result<&Wave> {
        self.waves.get(&id).filter(|it| it.life == Life::Living).ok_or(Error::NoWave)
    }

    /// It counts as stopped once its event has been taken.
    pub fn wave_state(&self, id: WaveId) -> Result<WaveState> {
        let wave = self.wave(id)?;
        let untold = wave.event.filter(|it| self.events.get(&it.0).is_some_and(|it| !it.is_taken));
        Ok(untold.map_or(wave.state, |it| it.1))
    }

    pub fn stopped_wave(&self, id: WaveId) -> Result<&Wave> {
        require(self.wave_state(id)? == WaveState::Stopped, Error::NotStopped)
            .and_then(|()| self.wave(id))
    }

    /// Suspends its queue, so that it can be read and changed.
    pub(super) fn hold(&mut self, id: WaveId) -> Result<&mut Wave> {
        self.suspend(self.wave(id)?.queue)?;
        self.waves.get_mut(&id).ok_or(Error::NoWave)
    }

    pub(super) fn report_stop(&mut self, id: WaveId, event: Event, reasons: u32) {
        let event = self.raise(event);
        self.waves.entry(id).and_modify(|it| {
            (it.event, it.state, it.reasons) =
                (Some((event, it.state)), WaveState::Stopped, reasons)
        });
    }

    /// Looks whether a wave that has just been read has stopped.
    pub(super) fn notice(&mut self, id: WaveId) {
        let Some(wave) = self.waves.get_mut(&id).filter(|it| it.state != WaveState::Stopped) else {
            return;
        };
        let is_parked = wave.block.is_stopped() && wave.generation().parks(self.handler);
        wave.pc = if is_parked {
            wave.block.parked_pc(wave.generation())
        } else {
            wave.block.pair(Block::PC)
        };
        match (wave.block.is_stopped().then(|| wave.trapped_for()), wave.state) {
            (None, _) => {}
            (Some(0), WaveState::Stepping) => wave.go(WaveState::Stepping),
            (Some(0), _) => wave.state = WaveState::Stopped,
            (Some(reasons), _) => self.report_stop(id, Event::Stopped(id), reasons),
        }
    }

    /// Stops a saved wave, unless it has stopped by itself.
    pub(super) fn halt(&mut self, id: WaveId) {
        let Some(wave) = self.waves.get_mut(&id).filter(|it| it.state != WaveState::Stopped) else {
            return;
        };
        let (generation, was_stepping) = (wave.generation(), wave.state == WaveState::Stepping);
        wave.change().clear(generation);
        wave.change().stop(generation, 0);
        self.report_stop(
            id,
            if was_stepping { Event::StepEnded(id) } else { Event::Stopped(id) },
            0,
        );
    }

    /// An event follows.
    pub fn stop(&mut self, id: WaveId) -> Result {
        require(self.wave_state(id)? != WaveState::Stopped, Error::Stopped)?;
        require(!self.wave(id)?.is_asked_to_stop, Error::Stopping)?;
        self.check_thawed()?;
        self.holding(|it| {
            it.hold(id)?.is_asked_to_stop = true;
            it.halt(id);
            Ok(())
        })
    }

    /// Any `exceptions` go to the runtime, and the wave then stays halted.
    pub fn resume(&mut self, id: WaveId, is_one_step: bool, exceptions: u64) -> Result {
        self.wave(id)?;
        self.check_thawed()?;
        require(exceptions & !exception::OF_WAVES == 0, Error::Argument)?;
        let wave = self.stopped_wave(id)?;
        require(wave.event.is_none_or(|it| !self.events.contains_key(&it.0)), Error::NotResumable)?;
        require(wave.stepping.is_none() || is_one_step, Error::MustStep)?;
        require(self.core.is_none(), Error::NotSupported)?;
        self.holding(|it| {
            it.hold(id)?;
            if is_one_step && exceptions == 0 && it.step_without_hardware(id)? {
                return Ok(());
            }
            it.hold(id)?.go(if is_one_step { WaveState::Stepping } else { WaveState::Running });
            if exceptions == 0 { Ok(()) } else { it.pass_on(id, exceptions) }
        })
    }

    fn pass_on(&mut self, id: WaveId, exceptions: u64) -> Result {
        let wave = self.hold(id)?;
        let (generation, queue) = (wave.generation(), wave.queue);
        wave.change().set_halted(generation, true);
        let queue = self.queues.get_mut(&queue).ok_or(Error::NoQueue)?;
        queue.errors |= exceptions;
        let (about, agent) =
            (queue.about, self.agents.get_mut(&queue.agent).ok_or(Error::NoAgent)?);
        let fault = agent.fault_address.take_if(|_| exceptions & exception::WAVE_MEMORY != 0);
        self.tell(|it| {
            it.tell_runtime(
                exceptions | fault.map_or(0, |_| exception::DEVICE_MEMORY),
                about.gpu,
                about.id,
            )
        })
    }

    pub(super) fn start_unborn_waves(&mut self) {
        for wave in self.waves.values_mut().filter(|it| it.life == Life::Unborn) {
            let generation = wave.generation();
            wave.change().set_halted(generation, false);
            wave.life = Life::Living;
        }
    }

    /// Before detaching. Those with a fault stay stopped.
    pub(super) fn set_waves_free(&mut self) {
        for id in Vec::from_iter(self.waves.keys().copied()) {
            self.leave_stepping(id);
            let Some(wave) = self.waves.get_mut(&id) else { continue };
            let generation = wave.generation();
            wave.change().set_name(generation, 0);
            if wave.state != WaveState::Running && wave.reasons & !reason::HARMLESS == 0 {
                wave.go(WaveState::Running);
            }
        }
    }
}
