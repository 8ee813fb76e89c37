//! Counters that are started before some work and read after it.

use crate::script::{Script, aim, switch};
use crate::table::Named::*;
use crate::table::{Block, Counter, Kind};
use crate::{Error, Family, Gpu};

/// Values of a block's own control register. Below them is the counter to show.
const ENABLE: u32 = 1 << 24;
const CLEAR: u32 = 1 << 25;
/// From here, the dispatcher's event numbers take room among the results and count nothing.
const PLACEHOLDERS: u32 = 1 << 24;
const SEQUENCER: u32 = 6;
const CLOCK: u32 = 3;

/// Whether to add a level, such as the waves in flight, up over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Accumulate {
    #[default]
    No,
    /// Every fourth cycle.
    Coarsely,
    Finely,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub block: u32,
    pub instance: u32,
    pub id: u32,
    pub accumulate: Accumulate,
}

/// One value among the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub event: Event,
    /// Which of the results' 64-bit numbers it is.
    pub slot: usize,
    /// What [`Gpu::coordinates`] takes.
    pub number: u64,
    /// Which of this event's values on its die it is. A hub's goes by its instance.
    pub ordinal: u32,
}

/// An event with the hardware's counter for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assigned {
    pub event: Event,
    pub block: &'static Block,
    pub index: u32,
    /// What its select register gets.
    pub selected: u32,
    /// Not asked for, and so not reported.
    is_hidden: bool,
}

impl Assigned {
    fn is_placeholder(&self) -> bool {
        self.block.kind == Kind::Dispatcher && self.event.id >= PLACEHOLDERS
    }

    pub fn counter(&self) -> &'static Counter {
        let skipped = if self.block.own_registers { self.event.instance } else { 0 };
        &self.block.counters[skipped as usize * self.block.capacity() + self.index as usize]
    }
}

/// Hands out each instance's counters in order.
pub(crate) fn assign(
    gpu: &Gpu,
    events: impl ExactSizeIterator<Item = (Event, bool)>,
) -> Result<Vec<Assigned>, Error> {
    /// Above any block's number, and any block's instances.
    const MOST: usize = 64;
    let (mut taken, mut all) =
        ([[0_u8; MOST]; MOST], Vec::with_capacity(events.len().min(4096) + 1));
    for (event, is_hidden) in events {
        let block = gpu.instance(event.block, event.instance)?;
        let taken = &mut taken[block.shares as usize][event.instance as usize];
        let mut assigned =
            Assigned { event, block, index: (*taken).into(), selected: 0, is_hidden };
        if assigned.is_placeholder() {
            assigned.is_hidden = true;
        } else if usize::from(*taken) == block.capacity() {
            return Err(Error::TooManyEvents { block: block.name, most: block.capacity() });
        } else {
            let id = match (event.accumulate, gpu.chip.accumulate) {
                (Accumulate::No, _) => event.id,
                (how, Some([coarse, fine])) if block.id == SEQUENCER => {
                    if how == Accumulate::Coarsely { coarse } else { fine }
                }
                _ => return Err(Error::NoAccumulation(block.name)),
            };
            assigned.selected = id & block.events | block.fixed;
            *taken += 1;
        }
        all.push(assigned);
    }
    Ok(all)
}

/// An accumulator adds up the counter before it, so each gets its level put there.
fn with_levels(events: &[Event]) -> Vec<(Event, bool)> {
    let level = |event: Event| Event { accumulate: Accumulate::No, ..event };
    let mut sorted = events.to_vec();
    sorted.sort_unstable();
    let mut all: Vec<(Event, bool)> = Vec::new();
    for event in sorted {
        if event != level(event) && all.last().is_none_or(|last| last.0 != level(event)) {
            all.push((level(event), true));
        }
        all.push((event, false));
    }
    all
}

/// The events of one pass.
#[derive(Clone, Debug)]
pub struct Counters<'a> {
    gpu: &'a Gpu,
    assigned: Vec<Assigned>,
    /// The bytes that a caller of AMD's library is asked for.
    room: usize,
}

impl<'a> Counters<'a> {
    pub fn new(gpu: &'a Gpu, events: &[Event]) -> Result<Counters<'a>, Error> {
        let assigned = match events.iter().any(|event| event.accumulate != Accumulate::No) {
            true => assign(gpu, with_levels(events).into_iter())?,
            false => assign(gpu, events.iter().map(|&event| (event, false)))?,
        };
        let mut counters = Counters { gpu, assigned, room: 0 };
        let stated = |it: &Assigned| {
            counters.values(it.block) * if it.block.unread_pairs { gpu.pairs() } else { 1 }
        };
        let values: usize = counters.assigned.iter().map(|it| stated(it) as usize).sum();
        counters.room = 8 * (1 + values * gpu.topology.dies as usize);
        // gfx10's counters can be read only after the clock has been.
        if gpu.family() == Family::Gfx10 && counters.first(Kind::Clock).is_none() {
            let clock = Event { block: CLOCK, ..Event::default() };
            counters.assigned.extend(assign(gpu, [(clock, true)].into_iter())?);
        }
        Ok(counters)
    }

    pub fn is_empty(&self) -> bool {
        self.assigned.is_empty()
    }

    /// The size for the results' buffer. It must start as zeros, since some counters fill half a slot.
    pub fn buffer_bytes(&self) -> usize {
        self.room
    }

    /// How much of that is written.
    pub fn result_bytes(&self) -> usize {
        let dies = |it: &Assigned| if it.block.is_hub() { 1 } else { self.gpu.topology.dies };
        self.assigned.iter().map(|it| 8 * (self.values(it.block) * dies(it)) as usize).sum()
    }

    fn first(&self, kind: Kind) -> Option<&Assigned> {
        self.assigned.iter().find(|it| it.block.kind == kind)
    }

    fn hubs(&self) -> impl Iterator<Item = &Assigned> {
        self.assigned.iter().filter(|it| it.block.is_hub())
    }

    fn on_dies(&self) -> impl Iterator<Item = &Assigned> {
        self.assigned.iter().filter(|it| !it.block.is_hub())
    }

    /// The engines, arrays and pairs from which an event is read.
    fn spread(&self, block: &Block) -> [u32; 3] {
        [
            if block.engines { self.gpu.engines_per_die() } else { 1 },
            if block.arrays { self.gpu.topology.arrays } else { 1 },
            if block.pairs && !block.unread_pairs { self.gpu.pairs() } else { 1 },
        ]
    }

    fn values(&self, block: &Block) -> u32 {
        self.spread(block).iter().product()
    }

    fn switch(&self, script: &mut Script, value: u32) {
        if self.assigned.iter().any(|it| !it.block.unswitched) {
            script.set(CP_PERFMON_CNTL, value);
        }
    }

    /// With several dies, each hub is on an I/O die of its own, which the address names.
    fn in_hub(&self, it: &Assigned, register: crate::table::Register) -> u64 {
        const REMOTE: u64 = 1 << 32;
        let die = REMOTE | u64::from(it.event.instance) << 30;
        u64::from(self.gpu.address(register)) | if self.gpu.topology.dies > 1 { die } else { 0 }
    }

    /// Lets later dispatches count, or not, without touching the counters.
    pub fn gate(gpu: &Gpu, is_open: bool, out: &mut Vec<u32>) {
        Script::new(gpu, out).set_for_shaders(COMPUTE_PERFCOUNT_ENABLE, is_open.into());
    }

    pub fn start(&self, out: &mut Vec<u32>) {
        let script = &mut Script::new(self.gpu, out);
        script.wait_idle();
        script.aim(aim::ALL);
        script.counter_clock(true);
        self.switch(script, switch::RESET);
        let has_textures = self.assigned.iter().any(|it| it.block.texture);
        if has_textures {
            script.set(SQ_PERFCOUNTER_CTRL, shader_stages(script.family, true));
        }
        if script.family >= Family::Gfx11 && (has_textures || self.first(Kind::Sequencer).is_some())
        {
            /// Count in all 16 address spaces, whatever a dispatch asks for.
            const FORCED: u32 = 0x1_ffff;
            script.set(SQ_PERFCOUNTER_CTRL2, FORCED);
        }
        for it in self.assigned.iter().filter(|it| !it.is_placeholder()) {
            self.select(script, it);
        }
        self.start_hubs(script);
        script.aim(aim::ALL);
        script.set_for_shaders(COMPUTE_PERFCOUNT_ENABLE, 1);
        self.switch(script, switch::RESET);
        self.switch(script, switch::START);
        script.wait_idle();
    }

    fn select(&self, script: &mut Script, it: &Assigned) {
        let (block, counter) = (it.block, it.counter());
        let (select, control) =
            (self.gpu.address(counter.select), self.gpu.address(counter.control));
        let is_one = block.instances > 1 && !block.pairs;
        script.aim(if is_one { aim::instance(it.event.instance) } else { aim::ALL });
        match block.kind {
            Kind::Plain | Kind::Clock | Kind::Dispatcher => script.write(select, it.selected),
            Kind::Cleared => {
                for half in block.counters.iter().flat_map(|it| [Some(it.low), it.high]).flatten() {
                    script.write(self.gpu.address(half), 0);
                }
                script.write(select, it.selected);
            }
            Kind::Sequencer => {
                script.write(select, it.selected);
                count_all_shaders(script, counter);
            }
            Kind::Memory => {
                script.store(control, CLEAR);
                script.write(select, it.selected);
                script.store(control, it.index);
                script.store(control, ENABLE);
            }
            Kind::Hub | Kind::SecondHub => script
                .on_die(0, |script| script.store(self.in_hub(it, counter.select), it.selected)),
        }
    }

    fn start_hubs(&self, script: &mut Script) {
        let control = |it: &Assigned| (it.block.kind, self.in_hub(it, it.counter().control));
        let mut controls = Vec::from_iter(self.hubs().map(control));
        controls.sort_unstable();
        controls.dedup();
        for same_kind in controls.chunk_by(|a, b| a.0 == b.0) {
            script.on_die(0, |script| {
                for &(_, control) in same_kind {
                    script.store(control, CLEAR);
                    script.store(control, ENABLE);
                }
            });
        }
    }

    pub fn stop(&self, out: &mut Vec<u32>) {
        let script = &mut Script::new(self.gpu, out);
        script.aim(aim::ALL);
        for it in self.hubs() {
            script.on_die(0, |script| script.store(self.in_hub(it, it.counter().control), 0));
        }
        let last_sample = if script.family == Family::Gfx12 { switch::SAMPLE } else { 0 };
        self.switch(script, switch::STOP | last_sample);
        script.counter_clock(false);
        script.wait_idle();
    }

    /// Copies the values so far to the buffer at `results`.
    pub fn read(&self, results: u64, out: &mut Vec<u32>) {
        let (script, mut next) = (&mut Script::new(self.gpu, out), results);
        self.switch(script, switch::START | switch::SAMPLE);
        for it in self.hubs() {
            let counter = it.counter();
            script.on_die(0, |script| {
                script.store(self.in_hub(it, counter.control), it.index);
                for half in [Some(counter.low), counter.high].into_iter().flatten() {
                    script.save(self.in_hub(it, half), next, false);
                    next += 4;
                }
            });
        }
        for die in 0..self.gpu.topology.dies {
            script.on_die(die, |script| {
                script.aim(aim::ALL);
                if script.family == Family::Gfx10
                    && let Some(clock) = self.first(Kind::Clock)
                {
                    self.save(script, clock.counter(), results);
                }
                script.wait_idle();
                self.on_dies().for_each(|it| next = self.read_one(script, it, next));
                script.aim(aim::ALL);
            });
        }
        script.flush(results, next - results);
    }

    #[inline(always)]
    fn save(&self, script: &mut Script, counter: &Counter, address: u64) {
        script.save(self.gpu.address(counter.low), address, false);
        if let Some(high) = counter.high {
            script.save(self.gpu.address(high), address + 4, false);
        }
    }

    /// Returns the address after its values.
    fn read_one(&self, script: &mut Script, it: &Assigned, mut next: u64) -> u64 {
        let (block, instance) = (it.block, it.event.instance);
        if it.is_placeholder() {
            return next + 8 * u64::from(self.values(block));
        }
        let ([engines, arrays, pairs], counter) = (self.spread(block), it.counter());
        let by_pair = block.pairs && !block.unread_pairs;
        let everywhere = match (by_pair, block.instances > 1, block.engines, block.arrays) {
            (true, ..) | (_, true, _, true) => 0,
            (_, true, true, _) => aim::ALL_ARRAYS,
            (_, true, false, _) => aim::ALL_ENGINES | aim::ALL_ARRAYS,
            (_, false, true, _) => aim::ALL_INSTANCES | aim::ALL_ARRAYS,
            (_, false, false, _) => aim::ALL,
        };
        script.aim(aim::ALL);
        for engine in 0..engines {
            for array in 0..arrays {
                let array = if everywhere & aim::ALL_ARRAYS == 0 { array } else { 0 };
                for pair in 0..pairs {
                    script.aim(everywhere | aim::at(engine, array, pair << 2 | instance));
                    if block.kind == Kind::Memory {
                        script.store(self.gpu.address(counter.control), it.index);
                    }
                    self.save(script, counter, next);
                    next += 8;
                }
            }
        }
        next
    }

    /// Where [`Counters::read`] puts each value that was asked for, in the order of the slots.
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        let dies =
            (0..self.gpu.topology.dies).flat_map(|die| self.on_dies().map(move |it| (die, it)));
        let read = self.hubs().map(|it| (0, it)).chain(dies).flat_map(|(die, it)| {
            let (values, instance) = (self.values(it.block), it.event.instance);
            let first = (die * self.gpu.instances(it.block) + instance) * values;
            let offset = if it.block.is_hub() { instance } else { 0 };
            (0..values).map(move |at| (it, u64::from(first + at), offset + at))
        });
        read.enumerate()
            .filter(|(_, (it, ..))| !it.is_hidden)
            .map(|(slot, (it, number, ordinal))| Sample { event: it.event, slot, number, ordinal })
    }
}

/// A bit for each stage of shaders that counts, and on gfx9 for each address space.
fn shader_stages(family: Family, with_export_stages: bool) -> u32 {
    let older = if with_export_stages { 0x7f } else { 0x57 };
    match family {
        Family::Gfx9 => 0xffff_0000 | older,
        Family::Gfx10 => older,
        _ => 0x55,
    }
}

pub(crate) fn count_all_shaders(script: &mut Script, counter: &Counter) {
    if script.family == Family::Gfx9 {
        script.set(SQ_PERFCOUNTER_MASK, u32::MAX);
    }
    script.write(script.gpu.address(counter.control), shader_stages(script.family, false));
}
