//! A work-group: its waves take turns on one thread, and meet at barriers.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::check::{Checker, Shadow};
use crate::context::{Context, Outcome};
use crate::dispatch::{Plan, Worker};
use crate::wave::{STEPS, TRAPS_WATCHES};
use crate::{Cause, State, Wave};

/// A wave that spins on the LDS lets the others go on after this many instructions.
const WAVE_SLICE: u64 = 1024;

#[derive(Clone)]
pub struct Group {
    /// In the order of the grid, with x fastest.
    pub number: u64,
    pub id: [u32; 3],
    /// Smaller than the packet's at the grid's far edges.
    pub shape: [u32; 3],
    pub lds: Vec<u8>,
    /// Those that a smaller shape does not need are there, but ended.
    pub waves: Vec<Wave>,
    next: usize,
    shadow: Shadow,
    pub(crate) needs_turn: bool,
    pub(crate) is_idle: bool,
}

impl Plan {
    /// Each wave has a slot of its own, and runs on one thread at a time.
    #[expect(clippy::mut_from_ref, reason = "a wave owns its slot")]
    fn scratch_of(&self, wave: &mut Wave) -> &mut [u8] {
        let bytes = self.launch.scratch.wave_bytes as usize;
        // SAFETY: no other wave has this address, and only a wild pointer of the kernel's could reach it.
        let slot =
            self.scratch.as_ref().and_then(|it| unsafe { it.part(wave.scratch_address, bytes) });
        slot.unwrap_or_default()
    }
}

impl Group {
    /// With the scratch slots of the `place`th group.
    pub(crate) fn new(plan: &Plan, place: u64) -> Group {
        let (kernel, scratch) = (&plan.kernel, &plan.launch.scratch);
        let wave = |index: u32| {
            let slot = place * u64::from(plan.waves_per_group) + u64::from(index);
            let address = scratch.address + slot * u64::from(scratch.slot_bytes);
            let mut wave = Wave { index, ..Wave::new(kernel.wave_size, kernel.vectors, address) };
            wave.scratch_used = if scratch.is_zeroed { 0 } else { scratch.wave_bytes / wave.size };
            wave
        };
        Group {
            number: 0,
            id: [0; 3],
            shape: [0; 3],
            lds: vec![0; plan.launch.packet.lds_bytes.next_multiple_of(4) as usize],
            waves: (0..plan.waves_per_group).map(wave).collect(),
            next: 0,
            shadow: Shadow::default(),
            needs_turn: false,
            is_idle: false,
        }
    }

    /// All starts as zeros, so that even a kernel that reads too early gives one result.
    pub(crate) fn start(&mut self, plan: &Plan, number: u64) {
        (self.id, self.shape) = plan.launch.packet.group_at(number);
        (self.number, self.next) = (number, 0);
        self.lds.fill(0);
        self.shadow.reset(if plan.options.checks { self.lds.len() } else { 0 });
        for wave in self.waves.iter_mut().filter(|it| it.item(0) < self.shape.iter().product()) {
            let used = (std::mem::take(&mut wave.scratch_used) * wave.size) as usize;
            plan.scratch_of(wave)[..used].fill(0);
            wave.undefined.reset();
            plan.kernel.start(wave, &plan.start, &plan.launch, self.id, self.shape);
            (wave.is_halted, wave.owes_trap, wave.watch_hits) =
                (plan.debugging.halts_new_waves, false, 0);
            wave.mode |= if plan.debugging.traps_watches { TRAPS_WATCHES } else { 0 };
        }
    }

    pub fn has_ended(&self) -> bool {
        self.waves.iter().all(|it| it.state == State::Ended)
    }

    /// Lets the waves at a barrier go on, once no other can come.
    fn release(&mut self, plan: &Plan, worker: &mut Worker) -> bool {
        let is_complete =
            self.waves.iter().all(|it| matches!(it.state, State::AtBarrier | State::Ended));
        if !is_complete || self.has_ended() {
            return false;
        }
        if plan.options.checks {
            let items = self.shape.iter().product();
            let waves = &self.waves[..u32::div_ceil(items, plan.kernel.wave_size) as usize];
            Checker::new(plan, self.number, &mut self.shadow, &mut worker.findings)
                .pass_barrier(waves);
        }
        self.waves
            .iter_mut()
            .filter(|it| it.state == State::AtBarrier)
            .for_each(|it| it.state = State::Running);
        true
    }

    /// Runs at most `budget` instructions, and returns how many it ran.
    pub(crate) fn run(
        &mut self,
        plan: &Plan,
        worker: &mut Worker,
        budget: u64,
        has_turn: bool,
        interrupt: &AtomicBool,
    ) -> u64 {
        worker.refresh(plan);
        (self.needs_turn, self.is_idle) = (false, true);
        // A group has at most 32 waves.
        let (mut executed, mut resting) = (0, 0_u32);
        while executed < budget && !interrupt.load(Ordering::Relaxed) {
            let count = self.waves.len();
            let mut order = (self.next..count).chain(0..self.next);
            let Some(index) = order.find(|&it| {
                self.waves[it].state == State::Running
                    && !self.waves[it].is_halted
                    && resting >> it & 1 == 0
            }) else {
                if self.release(plan, worker) { continue } else { break }
            };
            self.next = index + 1;
            let wave = &mut self.waves[index];
            if std::mem::take(&mut wave.owes_trap) {
                wave.state = State::Stopped(Box::new(Cause::Debugger));
                continue;
            }
            let (before, is_slow) = (wave.executed, wave.mode & (STEPS | TRAPS_WATCHES) != 0);
            let watches =
                if wave.mode & TRAPS_WATCHES != 0 { &plan.debugging.watches[..] } else { &[] };
            let mut context = Context {
                scratch: plan.scratch_of(wave),
                wave,
                lds: &mut self.lds,
                view: &mut worker.view,
                workspace: &mut worker.workspace,
                meter: &mut worker.meter,
                checker: plan.options.checks.then(|| {
                    Checker::new(plan, self.number, &mut self.shadow, &mut worker.findings)
                }),
                interrupts: &mut worker.interrupts,
                watches,
                stops_at_strays: plan.debugging.stops_at_strays,
                has_turn,
                pc: 0,
                number: 0,
            };
            let (code, slice, most) =
                (&plan.kernel.code, WAVE_SLICE.min(budget - executed), plan.options.trail_steps);
            let leaves_trail = most > 0 && plan.trail_steps.load(Ordering::Relaxed) <= most;
            let outcome = match leaves_trail || is_slow {
                true => context.run_slowly(code, &mut worker.pages, slice, leaves_trail),
                false => context.run(code, &mut worker.pages, slice),
            };
            let wave = &mut self.waves[index];
            executed += wave.executed - before;
            if leaves_trail {
                plan.trail_steps.fetch_add(wave.executed - before, Ordering::Relaxed);
                worker.trails.extend(
                    (wave.state == State::Ended)
                        .then(|| (self.number, std::mem::take(&mut wave.trail))),
                );
            }
            resting |= u32::from(outcome != Outcome::Other) << index;
            self.needs_turn |= outcome == Outcome::NeedsTurn;
            self.is_idle &= outcome != Outcome::Other;
        }
        executed
    }
}
