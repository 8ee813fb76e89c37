//! Steps one lane through its source.
//!
//! Its wave runs alone, to breakpoints at the first statements that each way leads to, and passes those at which the
//! lane is not active. At a barrier, the other waves of its group are brought there too, and stop just past it.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use hetscope_dbgapi::{Effect, Generation, Register, WaveId, reason};
use hetscope_kernel::report::Place;
use hetscope_kfd::context::Block;

use super::gpu::{Around, Focus, Gpu};
use super::judge::{Cause, Stop};
use super::points::{Location, locate};
use super::{News, Points};

use crate::code::{Level, Spot};
use crate::error::{Error, Result, usage};
use crate::value::{Call, Source, Stack, Standing, Value, View};

/// After it, the wave may be waiting for others in some other way, so all run.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub enum Motion {
    Into,
    Over,
    Out,
    Instruction,
    /// An instruction, or a whole call.
    OverInstruction,
    /// Or out, if that comes first.
    To(Spot),
}

/// The frame that is stepped in.
struct Origin {
    /// How many calls there are, with its own.
    depth: usize,
    call: Rc<Call>,
    /// The scopes of the functions from the call's to its own. A library's frame has none.
    functions: Vec<Option<usize>>,
    line: Option<Place>,
}

pub struct Step {
    pub wave: WaveId,
    pub sites: BTreeSet<u64>,
    pub is_alone: bool,
    /// Those of its group that are on their way through a barrier.
    pub escorts: BTreeSet<WaveId>,
    /// Those that had met a breakpoint before it began.
    pub left_behind: BTreeSet<WaveId>,
    lane: u32,
    motion: Motion,
    origin: Origin,
    goals: Vec<Location>,
    /// The number of frames at its start.
    frames: usize,
    started: Instant,
}

impl Origin {
    fn new(stack: &Stack, frame: usize) -> Origin {
        let frame = &stack.frames[frame];
        let functions = frame.call.levels()[..=frame.index]
            .iter()
            .map(|it| it.scopes.first().copied())
            .collect();
        Origin {
            depth: stack.calls.len() - frame.depth,
            call: frame.call.clone(),
            functions,
            line: frame.level.place.clone(),
        }
    }

    /// The level at which a statement of its call ends the motion, if it does.
    fn end(&self, motion: &Motion, levels: &[Level]) -> Option<usize> {
        let common = self
            .functions
            .iter()
            .zip(levels)
            .take_while(|(own, it)| it.scopes.first() == own.as_ref())
            .count();
        let entered = || (common..levels.len()).find(|&it| !levels[it].is_library);
        match motion {
            _ if self.functions.is_empty() => entered(),
            _ if common < self.functions.len() => {
                levels[..common].iter().rposition(|it| !it.is_library)
            }
            Motion::Into | Motion::Over if levels[common - 1].place != self.line => {
                Some(common - 1)
            }
            Motion::Into => entered(),
            _ => None,
        }
    }

    fn result(&self, lane: Option<u32>) -> Option<Value> {
        super::result::returned(&self.call.code.as_ref()?.module, (*self.functions.last()?)?, lane)
    }
}

impl Step {
    /// `from` is an instruction of the origin's call.
    fn plan(&mut self, stack: &Stack, from: u64, has_mates: bool) {
        let callers = &stack.calls[stack.calls.len().saturating_sub(self.origin.depth) + 1..];
        self.sites =
            self.goals.iter().map(|it| it.address).chain(callers.first().map(|it| it.pc)).collect();
        if let Some((code, kernel)) = stack.calls.last().and_then(|it| it.function()) {
            self.sites.extend(
                code.module
                    .body(kernel)
                    .0
                    .iter()
                    .filter(|it| it.effect == Effect::End)
                    .map(|it| code.absolute(it.address)),
            );
        }
        let Some((code, function)) = self.origin.call.function() else { return };
        let (module, mut own) = (&code.module, BTreeSet::new());
        if self.motion == Motion::Instruction {
            self.sites.clear();
        } else if self.motion != Motion::OverInstruction {
            let is_end = |it| {
                module.statements(function).contains(&it)
                    && self.origin.end(&self.motion, &module.levels(it)).is_some()
            };
            own = module.body(function).frontier(code.own(from), is_end);
        }
        own.extend(module.entrances().iter().filter(|_| self.motion == Motion::Into));
        own.extend(has_mates.then(|| module.barriers()).into_iter().flatten());
        self.sites.extend(own.into_iter().map(|it| code.absolute(it)));
    }

    /// The level that is to be shown, if the wave is at its end. Having returned, it takes the caller for its origin.
    fn arrive(&mut self, stack: &Stack, is_active: bool) -> Option<Standing> {
        let (call, depth) = (&stack.calls[0], stack.calls.len());
        let (code, function) = call.function()?;
        let (module, address, at) =
            (&code.module, code.own(call.pc), |level| Some(Standing { is_after: false, level }));
        if let Some(goal) = self.goals.iter().find(|it| it.address == call.pc) {
            match self.motion {
                Motion::OverInstruction if depth <= self.origin.depth => return at(None),
                Motion::To(_) if is_active => return at(Some(goal.level)),
                _ => {}
            }
        }
        if depth < self.origin.depth {
            if !matches!(self.motion, Motion::Into | Motion::Over) {
                return Some(Standing { is_after: true, level: None });
            }
            let levels = module.levels(address.wrapping_sub(1));
            let own =
                &levels[..levels.iter().rposition(|it| !it.is_library).map_or(0, |it| it + 1)];
            let functions = own.iter().map(|it| it.scopes.first().copied()).collect();
            self.origin = Origin {
                depth,
                call: call.clone(),
                functions,
                line: own.last().and_then(|it| it.place.clone()),
            };
        }
        match self.is_at_home(stack) {
            _ if !is_active || self.motion == Motion::OverInstruction => None,
            true if module.statements(function).contains(&address) => {
                at(Some(self.origin.end(&self.motion, &module.levels(address))?))
            }
            false if self.motion == Motion::Into && module.entrances().contains(&address) => {
                at(Some(0))
            }
            _ => None,
        }
    }

    /// A call at a function's very end takes its frame's place.
    fn is_at_home(&self, stack: &Stack) -> bool {
        let start = |call: &Call| call.function().map(|(code, it)| code.absolute(it.range.start));
        stack.calls.len() == self.origin.depth && start(&stack.calls[0]) == start(&self.origin.call)
    }
}

impl Gpu {
    fn stack(&mut self, wave: WaveId, standing: Standing) -> Result<Stack> {
        Stack::read(&mut View::new(&mut self.process, wave)?, &self.code, standing, usize::MAX)
    }

    pub(super) fn begin_step(&mut self, mut motion: Motion, points: &Points) -> Result {
        let Focus { wave, lane, frame } = self.focus.ok_or(Error::NoWave)?;
        let (standing, exceptions) =
            self.known.get(&wave).map(|it| (it.standing, it.exceptions)).ok_or(Error::NoWave)?;
        if exceptions != 0 {
            return usage(
                "the wave has a fault and cannot go on; `continue` hands it to the program, and `run` starts again",
            );
        }
        let stack = self.stack(wave, standing)?;
        let (pc, is_by_line) = (stack.calls[0].pc, matches!(motion, Motion::Into | Motion::Over));
        let (frame, mut goals) =
            (if is_by_line || motion == Motion::Out { frame } else { 0 }, Vec::new());
        let step = self.code_at(pc).and_then(|it| it.module.step_at(it.own(pc)));
        match &motion {
            _ if is_by_line && stack.frames[frame].level.place.is_none() => {
                return usage(
                    "this code has no source lines; use `stepi` or `finish`, or build with -g",
                );
            }
            Motion::Out if frame + 1 == stack.frames.len() => {
                return usage("this is the outermost frame; `continue` lets the kernel end");
            }
            Motion::OverInstruction if step.is_some_and(|it| it.is_call()) => {
                goals = locate(&Spot::Address(pc + 4), &self.code)
            }
            Motion::OverInstruction => motion = Motion::Instruction,
            Motion::To(spot) => {
                goals = locate(spot, &self.code);
                if goals.is_empty() {
                    return usage(format!("no loaded kernel has code at {spot}"));
                }
            }
            _ => {}
        }
        self.unjudged.retain(|&it| it != wave);
        self.postponed.retain(|it| it.wave != wave);
        let (origin, left_behind) =
            (Origin::new(&stack, frame), self.unjudged.iter().copied().collect());
        let (sites, escorts, frames) =
            (BTreeSet::new(), BTreeSet::new(), stack.frames.len() - frame);
        let mut step = Step {
            wave,
            sites,
            is_alone: true,
            escorts,
            left_behind,
            lane,
            motion,
            origin,
            goals,
            frames,
            started: Instant::now(),
        };
        // A line that starts with an inlined call is entered without moving, and so is one that an access has just reached.
        let is_active = self.active_lanes(wave).contains(&lane);
        let unmoved = (is_by_line && step.is_at_home(&stack))
            .then(|| step.arrive(&self.stack(wave, Standing::default()).ok()?, is_active))
            .flatten();
        if let Some(standing) = unmoved {
            let stop = self.end_step(&step, standing)?;
            self.postponed.push_front(stop);
        } else {
            // The instruction before a return address is the call.
            step.plan(
                &stack,
                step.origin.call.pc - if stack.frames[frame].depth > 0 { 4 } else { 0 },
                self.group_of(wave).len() > 1,
            );
            self.ready.insert(wave);
        }
        self.step = Some(step);
        self.leave_focus()?;
        self.plant(points)
    }

    fn end_step(&mut self, step: &Step, standing: Standing) -> Result<Stop> {
        let stack = self.stack(step.wave, standing)?;
        let cause = match step.motion {
            Motion::Out => Cause::Returned(
                step.origin
                    .result(Some(step.lane).filter(|it| self.active_lanes(step.wave).contains(it))),
            ),
            _ => Cause::Step {
                has_changed_frame: stack.frames.len() != step.frames || !step.is_at_home(&stack),
            },
        };
        Ok(Stop { wave: step.wave, lane: step.lane, standing, cause })
    }

    fn is_in_barrier(&mut self, wave: WaveId) -> Result<bool> {
        let has_bit = self.process.wave(wave)?.architecture.generation < Generation::Rdna4;
        let status = View::new(&mut self.process, wave)?.number(
            0,
            &Source::Register(Register::Status, 0),
            4,
        )?;
        Ok(has_bit && status as u32 & Block::AT_BARRIER != 0)
    }

    /// Returns whether the wave is to make a single step.
    pub(super) fn before_going(&mut self, wave: WaveId, pc: u64) -> Result<bool> {
        let Some(step) = self.step.as_ref().filter(|it| it.wave == wave) else { return Ok(false) };
        let is_one_step = step.motion == Motion::Instruction;
        if step.is_alone
            && (self.effect_at(pc) == Some(Effect::Barrier) || self.is_in_barrier(wave)?)
        {
            for mate in self.group_of(wave).into_iter().filter(|&it| it != wave) {
                if self.process.stopped_wave(mate).is_ok()
                    && self.known[&mate].exceptions == 0
                    && !self.is_in_barrier(mate)?
                {
                    self.unjudged.retain(|&it| it != mate);
                    self.postponed.retain(|it| it.wave != mate);
                    self.ready.insert(mate);
                    self.step
                        .iter_mut()
                        .for_each(|it| _ = (it.escorts.insert(mate), it.left_behind.remove(&mate)));
                }
            }
        }
        Ok(is_one_step)
    }

    fn drop_step(&mut self, around: &mut Around) -> Result {
        self.step = None;
        around.news.push(News::Note("the wave has ended, so the others go on".into()));
        self.ready_all();
        self.plant(around.points)
    }

    pub(super) fn watch_over_step(&mut self, around: &mut Around) -> Result {
        match &mut self.step {
            Some(step) if self.process.wave(step.wave).is_err() => return self.drop_step(around),
            Some(step)
                if step.is_alone
                    && step.started.elapsed() > PATIENCE
                    && self.single_stepped.is_empty() =>
            {
                step.is_alone = false;
                step.escorts.clear();
                around
                    .news
                    .push(News::Note("the step takes long, so the other waves run too".into()));
                self.ready_all();
            }
            _ => {}
        }
        Ok(())
    }

    /// For a wave that has no other reason to stop.
    pub(super) fn follow_step(
        &mut self,
        wave: WaveId,
        reasons: u32,
        around: &mut Around,
    ) -> Result<Option<Stop>> {
        let (pc, from) = (self.process.wave(wave)?.pc, self.known[&wave].from);
        let (has_stepped, is_past_barrier) =
            (reasons & reason::STEP != 0, self.effect_at(from) == Some(Effect::Barrier));
        if self
            .step
            .as_mut()
            .is_some_and(|it| has_stepped && is_past_barrier && it.escorts.remove(&wave))
        {
            return Ok(None);
        }
        self.ready.insert(wave);
        let is_due = |it: &mut Step| {
            it.wave == wave
                && if it.motion == Motion::Instruction {
                    has_stepped
                } else {
                    reasons & reason::BREAKPOINT != 0
                }
        };
        let Some(mut step) = self.step.take_if(is_due) else { return Ok(None) };
        let stack = self.stack(wave, Standing::default())?;
        let standing = match step.motion {
            Motion::Instruction => Some(Standing::default()),
            _ => step.arrive(&stack, self.active_lanes(wave).contains(&step.lane)),
        };
        if let Some(standing) = standing {
            return self.end_step(&step, standing).map(Some);
        }
        if self.effect_at(pc) == Some(Effect::End) {
            return self.drop_step(around).map(|()| None);
        }
        if step.is_at_home(&stack) {
            step.plan(&stack, pc, self.group_of(wave).len() > 1);
        }
        self.step = Some(step);
        self.plant(around.points).map(|()| None)
    }
}
