//! What an instruction can reach, and the loop that runs a wave.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::arch::vectorised;
use crate::check::Checker;
use crate::code::{Code, PAGE_BYTES, Page};
use crate::memory::View;
use crate::ops::Workspace;
use crate::profile::Meter;
use crate::stop::Pause;
use crate::wave::STEPS;
use crate::{Cause, State, Watch, Wave};

pub struct Context<'a> {
    pub wave: &'a mut Wave,
    pub lds: &'a mut [u8],
    /// The lanes' words alternate, as in hardware.
    pub scratch: &'a mut [u8],
    pub view: &'a mut View,
    pub workspace: &'a mut Workspace,
    pub meter: &'a mut Meter,
    pub checker: Option<Checker<'a>>,
    /// The events that waves have raised for the host.
    pub interrupts: &'a mut Vec<u32>,
    /// Empty unless they trap in this wave.
    pub watches: &'a [Option<Watch>],
    pub stops_at_strays: bool,
    /// No other group of the dispatch runs now.
    pub has_turn: bool,
    /// Of the instruction. The wave's own `pc` is already past it.
    pub pc: u64,
    pub number: u32,
}

/// Why [`Context::run`] returned, where the wave's state does not say.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Other,
    Sleeps,
    NeedsTurn,
}

impl Context<'_> {
    /// Runs at most `budget` instructions.
    pub fn run(
        &mut self,
        code: &Code,
        pages: &mut FxHashMap<u64, Arc<Page>>,
        budget: u64,
    ) -> Outcome {
        let end = self.wave.executed + budget;
        while self.wave.executed < end {
            let number = self.wave.pc / PAGE_BYTES;
            let page = pages.entry(number).or_insert_with(|| code.page(number));
            if let Err(pause) = vectorised(
                &mut *self,
                &**page,
                #[inline(always)]
                |this, page| this.run_in(page, code, end),
            ) {
                return self.pause(pause, code);
            }
        }
        Outcome::Other
    }

    /// The same, an instruction at a time, so that the usual loop need not ask.
    #[cold]
    pub fn run_slowly(
        &mut self,
        code: &Code,
        pages: &mut FxHashMap<u64, Arc<Page>>,
        budget: u64,
        leaves_trail: bool,
    ) -> Outcome {
        for _ in 0..budget {
            let (pc, before) = (self.wave.pc, self.wave.executed);
            let outcome = self.run(code, pages, 1);
            let has_run = self.wave.executed > before;
            self.wave.trail.extend((has_run && leaves_trail).then_some(pc));
            self.wave.owes_trap =
                has_run && (self.wave.mode & STEPS != 0 || self.wave.watch_hits != 0);
            if outcome != Outcome::Other || self.wave.state != State::Running || self.wave.owes_trap
            {
                return outcome;
            }
        }
        Outcome::Other
    }

    #[inline(always)]
    fn run_in(&mut self, page: &Page, code: &Code, end: u64) -> Result<(), Pause> {
        let first = self.wave.pc & !(PAGE_BYTES - 1);
        while self.wave.executed < end
            && let pc = self.wave.pc
            && let Some(slot) = page.steps.get((pc.wrapping_sub(first) / 4) as usize)
        {
            let step = slot.get_or_init(|| code.decode(page, pc));
            let active = self.wave.exec().count_ones();
            (self.pc, self.number) = (pc, step.number);
            self.wave.pc = pc.wrapping_add(step.size.into());
            if let Some(checker) = &mut self.checker {
                checker.follow(&step.flow, self.wave, pc);
            }
            let result = (step.action)(self);
            if !matches!(result, Err(Pause::Turn | Pause::Refuse(_) | Pause::Stop(_))) {
                self.wave.executed += 1;
                self.meter.count(step.number, active);
            }
            result?;
        }
        Ok(())
    }

    fn pause(&mut self, pause: Pause, code: &Code) -> Outcome {
        let (state, is_done, outcome) = match pause {
            Pause::Barrier => (State::AtBarrier, true, Outcome::Other),
            Pause::End => (State::Ended, false, Outcome::Other),
            Pause::Sleep => (State::Running, true, Outcome::Sleeps),
            Pause::Turn => (State::Running, false, Outcome::NeedsTurn),
            Pause::Stop(cause) => (State::Stopped(cause), false, Outcome::Other),
            Pause::Refuse(when) => {
                let text = code.listing.lock()[self.number as usize].text.clone();
                (
                    State::Stopped(Box::new(Cause::Unsupported { text, when: Some(when) })),
                    false,
                    Outcome::Other,
                )
            }
        };
        self.wave.state = state;
        if !is_done {
            self.wave.pc = self.pc;
        }
        outcome
    }
}
