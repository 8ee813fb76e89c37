//! Stops and resumes the waves of the process that is debugged.
//!
//! When one wave stops for the user, all do. Others that have met a breakpoint by then are judged one after another,
//! before anything runs again, so no hit is lost and none is worked out that the user does not get to.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use hetscope_dbgapi::{
    Architecture, CodeObjectId, Effect, Event, Process, Register, RuntimeState, Space, SteppingId,
    Transfer, WatchpointId, WaveId, WaveState, reason,
};
use hetscope_kfd::loader::Source;
use rustc_hash::FxHashMap;

use super::judge::{Cause, Stop, exceptions};
use super::step::Step;
use super::{News, Points};
use crate::code::{Loaded, Module};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::value::{Item, Look, Stack, Standing, View};

/// What events of the GPU's have an effect on.
pub struct Around<'a> {
    pub host: &'a mut Host,
    pub points: &'a mut Points,
    pub news: &'a mut Vec<News>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Focus {
    pub wave: WaveId,
    pub lane: u32,
    pub frame: usize,
}

/// What is known of a wave beyond its registers.
#[derive(Default)]
pub struct Known {
    /// It gets one when the user first could see it.
    number: u32,
    /// The one that the user has last looked at.
    pub lane: Option<u32>,
    pub standing: Standing,
    /// Why it has stopped, until that has been judged.
    pub reasons: u32,
    /// The runtime gets them when it is resumed.
    pub exceptions: u64,
    /// While it is here, a breakpoint is to be stepped over.
    pub past: Option<u64>,
    /// Where it was last resumed.
    pub from: u64,
    displaced: Option<SteppingId>,
}

pub struct Gpu {
    pub process: Process,
    pub code: Vec<Loaded>,
    pub focus: Option<Focus>,
    pub(super) known: FxHashMap<WaveId, Known>,
    pub(super) step: Option<Step>,
    pub(super) unjudged: VecDeque<WaveId>,
    /// Those that have been judged, and have yet to be told.
    pub(super) postponed: VecDeque<Stop>,
    /// They go on as soon as no other wave has stopped for the user.
    pub(super) ready: BTreeSet<WaveId>,
    /// By their numbers.
    pub(super) watches: BTreeMap<u32, WatchpointId>,
    pub(super) single_stepped: BTreeSet<WaveId>,
    /// What each breakpoint instruction covers.
    sites: BTreeMap<u64, [u8; 4]>,
    objects: BTreeMap<CodeObjectId, Option<Loaded>>,
    last_number: u32,
    is_running: bool,
    /// The user has been told of a fault.
    has_failed: bool,
}

impl Gpu {
    pub(super) fn new(process: Process) -> Gpu {
        Gpu {
            process,
            code: Vec::new(),
            focus: None,
            known: FxHashMap::default(),
            step: None,
            unjudged: VecDeque::new(),
            postponed: VecDeque::new(),
            ready: BTreeSet::new(),
            watches: BTreeMap::new(),
            single_stepped: BTreeSet::new(),
            sites: BTreeMap::new(),
            objects: BTreeMap::new(),
            last_number: 0,
            is_running: true,
            has_failed: false,
        }
    }

    pub(super) fn take_runtime(&mut self, around: &mut Around) -> Result {
        if let Some((pid, (_, hook))) = self.process.pid.zip(self.process.loader_breakpoint()) {
            around.host.hook(pid, hook).map_err(Error::Trace)?;
        }
        self.process.set_precise_memory(self.process.has_precise_memory())?;
        self.load_code(around)
    }

    fn load_code(&mut self, around: &mut Around) -> Result {
        let listed = BTreeMap::from_iter(
            self.process.code_objects().map(|(id, it)| (id, (Source::parse(&it.uri), it.load))),
        );
        self.objects.retain(|id, _| listed.contains_key(id));
        let kept = Vec::from_iter(self.objects.values().flatten());
        self.sites.retain(|&address, _| {
            kept.iter().any(|it| it.module.function_at(it.own(address)).is_some())
        });
        let process = std::cell::RefCell::new(&mut self.process);
        let peek = |address, bytes: &mut [u8]| {
            let size = bytes.len();
            process.borrow_mut().transfer(None, None, Space::Global, address, Transfer::Read(bytes))
                == Ok(size)
        };
        for (id, (source, base)) in listed {
            self.objects.entry(id).or_insert_with(|| {
                Some(Loaded { module: Module::parse(source?.read(peek)?)?.into(), base })
            });
        }
        self.code = self.objects.values().flatten().cloned().collect();
        around.points.relocate(&self.code, around.news);
        self.plant(around.points)
    }

    pub fn code_at(&self, address: u64) -> Option<&Loaded> {
        self.code.iter().find(|it| it.module.function_at(it.own(address)).is_some())
    }

    pub(super) fn effect_at(&self, address: u64) -> Option<Effect> {
        self.code_at(address).and_then(|it| it.module.step_at(it.own(address))).map(|it| it.effect)
    }

    /// Puts breakpoint instructions where they are wanted, and takes the others away.
    pub(super) fn plant(&mut self, points: &Points) -> Result {
        let users = points.enabled().flat_map(|it| it.1.locations()).map(|it| it.address);
        let wanted = BTreeSet::from_iter(
            users.chain(self.step.iter().flat_map(|it| it.sites.iter().copied())),
        );
        for (address, covered) in
            Vec::from_iter(self.sites.extract_if(.., |it, _| !wanted.contains(it)))
        {
            self.process.transfer(None, None, Space::Global, address, Transfer::Write(&covered))?;
        }
        for address in wanted {
            let Some(code) = self.code_at(address).filter(|_| !self.sites.contains_key(&address))
            else {
                continue;
            };
            let (mut covered, breakpoint) = ([0; 4], code.module.architecture.breakpoint());
            self.process.transfer(
                None,
                None,
                Space::Global,
                address,
                Transfer::Read(&mut covered),
            )?;
            self.process.transfer(
                None,
                None,
                Space::Global,
                address,
                Transfer::Write(&breakpoint),
            )?;
            self.sites.insert(address, covered);
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, points: &Points) -> Result {
        self.process.set_progress(false)?;
        // Suspending the queues empties the instruction caches.
        self.process.list_waves()?;
        let applied = self.plant(points).and_then(|()| self.apply_watches(points));
        self.process.set_progress(self.is_running)?;
        applied
    }

    /// Takes note of a wave that has stopped, and moves it back from a breakpoint instruction.
    fn arrive(&mut self, id: WaveId) -> Result {
        let (known, reasons) = (self.known.entry(id).or_default(), self.process.wave(id)?.reasons);
        let was_displaced = known
            .displaced
            .take()
            .map(|it| self.process.finish_stepping(id, it))
            .transpose()?
            .is_some();
        let before = self.process.wave(id)?.pc.wrapping_sub(Architecture::ALIGNMENT);
        let is_ours = reasons & reason::BREAKPOINT != 0
            && !was_displaced
            && self.effect_at(before).is_some_and(|it| it != Effect::Trap(1));
        let known = self.known.entry(id).or_default();
        (known.reasons, known.exceptions) = (reasons, exceptions(reasons));
        if is_ours {
            self.process.write_register(id, Register::Pc, 0, &before.to_le_bytes())?;
            (known.past, known.reasons) = (Some(before), reasons & !reason::STEP);
        } else if reasons & reason::BREAKPOINT != 0 {
            known.reasons = reasons & !reason::BREAKPOINT | reason::DEBUG_TRAP;
        } else if reasons != 0 {
            known.past = None;
        }
        Ok(())
    }

    /// As the launch has made them.
    fn order(&self, id: WaveId) -> impl Ord + use<> {
        let (process, wave) = (&self.process, self.process.wave(id).ok());
        let group = wave.and_then(|it| process.workgroup(it.workgroup).ok());
        (
            group.map(|it| (it.dispatch, it.place.map(|[x, y, z]| [z, y, x]))),
            wave.map(|it| it.number),
        )
    }

    fn take_events(&mut self, around: &mut Around) -> Result {
        let mut arrived = Vec::new();
        while let Some((id, event)) = self.process.next_event()? {
            match event {
                Event::Stopped(wave) | Event::StepEnded(wave) => arrived.push(wave),
                Event::CodeChanged(..) => self.load_code(around)?,
                Event::ThreadMayGo(_, thread) => around.host.resume(thread as i32),
                Event::Runtime(RuntimeState::Loaded) => self.take_runtime(around)?,
                Event::Runtime(_) => self.load_code(around)?,
            }
            self.process.finish_event(id)?;
        }
        arrived.sort_by_cached_key(|&it| self.order(it));
        for id in arrived {
            if self.process.wave(id).is_err() {
                self.known.remove(&id);
                continue;
            }
            self.arrive(id)?;
            self.unjudged.extend(Some(id).filter(|it| self.known[it].reasons != 0));
        }
        Ok(())
    }

    fn go(&mut self, id: WaveId) -> Result {
        let Ok(pc) = self.process.stopped_wave(id).map(|it| it.pc) else { return Ok(()) };
        let is_one_step = self.before_going(id, pc)? || self.single_stepped.contains(&id);
        let known = self.known.entry(id).or_default();
        known.past = known
            .past
            .filter(|&it| it == pc && known.exceptions == 0 && self.sites.contains_key(&pc));
        known.displaced =
            known.past.map(|_| self.process.start_stepping(id, self.sites[&pc])).transpose()?;
        (known.standing, known.from, known.reasons) = (Standing::default(), pc, 0);
        Ok(self.process.resume(
            id,
            is_one_step || known.displaced.is_some(),
            std::mem::take(&mut known.exceptions),
        )?)
    }

    fn stop_all(&mut self, around: &mut Around) -> Result {
        (self.is_running, self.step) = (false, None);
        self.ready.clear();
        self.process.set_progress(false)?;
        self.process.halt_new_waves(true)?;
        let mut all = self.process.list_waves()?;
        for &id in &all {
            if self.process.wave_state(id)? != WaveState::Stopped {
                self.process.stop(id)?;
            }
        }
        self.take_events(around)?;
        self.known.retain(|&id, _| self.process.wave(id).is_ok());
        all.retain(|id| self.known.get(id).is_some_and(|it| it.number == 0));
        all.sort_by_cached_key(|&it| self.order(it));
        for id in all {
            self.last_number += 1;
            self.known.entry(id).or_default().number = self.last_number;
        }
        self.plant(around.points)
    }

    fn tell(
        &mut self,
        Stop { wave, lane, standing, cause }: Stop,
        around: &mut Around,
    ) -> Result<Cause> {
        if let Cause::Breakpoint { number, is_temporary: true } = cause {
            around.points.all.remove(&number);
        }
        self.stop_all(around)?;
        self.known.entry(wave).or_default().standing = standing;
        let mut focus = Focus { wave, lane, frame: 0 };
        if let Cause::Fault(_) | Cause::Watch { .. } | Cause::Trap = cause {
            focus.frame = self.look(focus, usize::MAX)?.stack()?.first_own();
        }
        self.has_failed = matches!(cause, Cause::Fault(_));
        self.choose(focus);
        Ok(cause)
    }

    /// Deals with the waves that have stopped. Returns why, if one has for the user.
    pub(super) fn settle(&mut self, around: &mut Around) -> Result<Option<Cause>> {
        // This fails for a process that has been killed, whose waves are then of no interest.
        if let Some((_, hook)) = self.process.loader_breakpoint() {
            self.process.transfer(None, None, Space::Global, hook, Transfer::Read(&mut [0]))?;
        }
        self.process.set_progress(false)?;
        loop {
            self.take_events(around)?;
            self.expire_watches(around)?;
            self.watch_over_step(around)?;
            if let Some(stop) = self.next_stop(around)? {
                return self.tell(stop, around).map(Some);
            }
            if self.ready.is_empty() {
                break;
            }
            while let Some(id) = self.ready.pop_first() {
                self.go(id)?;
            }
        }
        self.process.halt_new_waves(self.step.as_ref().is_some_and(|it| it.is_alone))?;
        self.process.set_progress(true)?;
        Ok(None)
    }

    /// Makes all waves ready that are not waiting to be judged or told of.
    pub(super) fn ready_all(&mut self) {
        let waiting = BTreeSet::from_iter(
            self.unjudged.iter().copied().chain(self.postponed.iter().map(|it| it.wave)),
        );
        self.ready.extend(self.known.keys().filter(|it| !waiting.contains(it)));
    }

    /// The wave that the user has seen stopped does not stop again at the same place.
    pub(super) fn leave_focus(&mut self) -> Result {
        self.is_running = true;
        if let Some(Focus { wave, .. }) = self.focus.take() {
            self.known.entry(wave).or_default().past = Some(self.process.wave(wave)?.pc);
        }
        Ok(())
    }

    pub(super) fn resume_all(&mut self) -> Result {
        // The fault ends the program, so the same in a thousand other waves is of no interest.
        if std::mem::take(&mut self.has_failed) {
            self.unjudged.clear();
            self.postponed.clear();
        }
        self.ready_all();
        self.leave_focus()
    }

    pub(super) fn interrupt(&mut self, around: &mut Around) -> Result {
        let stepped = self.step.as_ref().map(|it| it.wave);
        self.stop_all(around)?;
        let wave = stepped
            .filter(|it| self.known.contains_key(it))
            .or(self.numbered().first().map(|it| it.1));
        self.focus = wave.map(|it| self.focus_on(it));
        Ok(())
    }

    pub fn numbered(&self) -> Vec<(u32, WaveId)> {
        let mut all = Vec::from_iter(
            self.known
                .iter()
                .filter(|it| it.1.number > 0 && !self.is_running)
                .map(|(&id, it)| (it.number, id)),
        );
        all.sort_unstable();
        all
    }

    /// With whether each is active. Those that are known to be no work-items are left out.
    pub fn lanes(&self, id: WaveId) -> Vec<(u32, Option<Item>, bool)> {
        let Ok(wave) = self.process.wave(id) else { return Vec::new() };
        let mut all =
            Vec::from_iter((0..wave.lanes()).map(|lane| {
                (lane, Item::of(&self.process, id, lane), wave.exec() >> lane & 1 == 1)
            }));
        let knows_items = all[0].1.is_some();
        all.retain(|it| it.1.is_some() || !knows_items);
        all
    }

    /// The one that the user has last looked at comes first.
    pub fn active_lanes(&self, id: WaveId) -> Vec<u32> {
        let last = self.known.get(&id).and_then(|it| it.lane);
        let mut lanes = Vec::from_iter(self.lanes(id).into_iter().filter(|it| it.2).map(|it| it.0));
        lanes.sort_by_key(|&it| Some(it) != last);
        lanes
    }

    pub fn focus_on(&self, wave: WaveId) -> Focus {
        let last = self.known.get(&wave).and_then(|it| it.lane);
        Focus {
            wave,
            lane: last.or_else(|| self.active_lanes(wave).first().copied()).unwrap_or(0),
            frame: 0,
        }
    }

    pub fn choose(&mut self, focus: Focus) {
        (self.known.entry(focus.wave).or_default().lane, self.focus) =
            (Some(focus.lane), Some(focus));
    }

    /// With at most so many calls.
    pub fn look(&mut self, Focus { wave, lane, frame }: Focus, calls: usize) -> Result<Look<'_>> {
        let (mut view, known) =
            (View::new(&mut self.process, wave)?, self.known.get(&wave).ok_or(Error::NoWave)?);
        let stack = Stack::read(&mut view, &self.code, known.standing, calls)?;
        Ok(Look {
            wave: Some((view, stack)),
            frame,
            lane,
            number: known.number,
            code: &self.code,
            history: &[],
        })
    }
}
