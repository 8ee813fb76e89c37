//! Counters that gfx9 samples by itself every so many cycles (SPM).
//!
//! A sample is lines of sixteen 16-bit values: first the GPU's own, which start with the time,
//! then those of each shader engine. A multiplexer's table says what goes in each place.

use crate::counters::{Assigned, assign, count_all_shaders};
use crate::script::{Script, aim, switch};
use crate::table::Kind;
use crate::table::Named::*;
use crate::{Block, Command, Error, Event, Family, Gpu};

const LINE: usize = 16;
/// Entries of a multiplexer's table. The time takes the first four places.
const TIME: [u16; 4] = [0xf0f0; 4];
const UNUSED: u16 = 0xffff;
/// Marks a place as one among the GPU's own lines.
const GLOBAL: u16 = 0x8000;

/// Where each event lies in a sample. It is kept with the data, in this many bytes.
pub const LAYOUT_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    global_lines: u32,
    engine_lines: u32,
    engines: u32,
    pub dies: u32,
    places: Vec<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub time: u64,
    /// An index into the events.
    pub event: usize,
    pub engine: Option<u32>,
    pub value: u16,
}

impl Layout {
    const VERSION: u32 = 1;
    /// Where the events' places start among the bytes.
    pub const PLACES: usize = 32;

    pub fn events(&self) -> usize {
        self.places.len()
    }

    pub fn sample_bytes(&self) -> usize {
        (self.global_lines + self.engine_lines * self.engines) as usize * LINE * 2
    }

    pub fn to_bytes(&self) -> [u8; LAYOUT_BYTES] {
        let Layout { global_lines, engine_lines, engines, dies, .. } = *self;
        let events = self.places.len() as u32;
        let head = [Layout::VERSION, global_lines, engine_lines, engines, 0, dies, events, 0];
        let places = self.places.iter().flat_map(|place| place.to_le_bytes());
        let mut bytes = head.into_iter().flat_map(u32::to_le_bytes).chain(places);
        std::array::from_fn(|_| bytes.next().unwrap_or(0))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Layout, Error> {
        let read = || {
            let (head, rest) = bytes.split_first_chunk::<{ Layout::PLACES }>()?;
            let word = |index: usize| u32::from_le_bytes(head.as_chunks().0[index]);
            let places = rest.as_chunks().0.get(..word(6) as usize)?;
            let layout = Layout {
                global_lines: word(1),
                engine_lines: word(2),
                engines: word(3),
                dies: word(5),
                places: places.iter().map(|&place| u16::from_le_bytes(place)).collect(),
            };
            let fits = |&place: &u16| {
                let lines = if place & GLOBAL == 0 { word(2) } else { word(1) };
                usize::from(place & !GLOBAL) < lines as usize * LINE
            };
            let is_sound = (word(0), word(7)) == (Layout::VERSION, 0)
                && [1, 3, 5].iter().all(|&index| (1..=64).contains(&word(index)))
                && word(2) <= 64
                && layout.places.iter().all(fits);
            is_sound.then_some(layout)
        };
        read().ok_or(Error::BadStream)
    }

    /// Passes on every whole sample of one die, even if the data then ends inside another.
    pub fn decode(&self, data: &[u8], mut take: impl FnMut(Reading)) -> Result<(), Error> {
        let samples = data.chunks_exact(self.sample_bytes());
        let is_whole = samples.remainder().is_empty();
        for sample in samples {
            let time = u64::from_le_bytes(sample.as_chunks().0[0]);
            for (event, &place) in self.places.iter().enumerate() {
                let mut read = |engine, line: u32| {
                    let at = line as usize * LINE + usize::from(place & !GLOBAL);
                    let value = u16::from_le_bytes(sample.as_chunks().0[at]);
                    take(Reading { time, event, engine, value });
                };
                match place & GLOBAL {
                    0 => (0..self.engines)
                        .for_each(|it| read(Some(it), self.global_lines + it * self.engine_lines)),
                    _ => read(None, 0),
                }
            }
        }
        is_whole.then_some(()).ok_or(Error::BadStream)
    }
}

/// Even counters go to even lines, and odd ones to odd lines.
#[derive(Default)]
struct Multiplexer([Vec<u16>; 2]);

impl Multiplexer {
    fn place(parity: usize, index: usize) -> usize {
        (index / LINE * 2 + parity) * LINE + index % LINE
    }

    fn add(&mut self, parity: usize, entry: u16) -> u16 {
        self.0[parity].push(entry);
        Multiplexer::place(parity, self.0[parity].len() - 1) as u16
    }

    fn lines(&self) -> u32 {
        2 * self.0[0].len().max(self.0[1].len()).div_ceil(LINE) as u32
    }

    /// With one more word than the lines take.
    fn words(&self) -> Vec<u32> {
        let mut table = vec![[UNUSED; 2]; self.lines() as usize * LINE / 2 + 1];
        for (parity, entries) in self.0.iter().enumerate() {
            for (index, &entry) in entries.iter().enumerate() {
                table.as_flattened_mut()[Multiplexer::place(parity, index)] = entry;
            }
        }
        table.iter().map(|&[low, high]| u32::from(high) << 16 | u32::from(low)).collect()
    }
}

pub struct Streaming<'a> {
    gpu: &'a Gpu,
    interval: u32,
    assigned: Vec<Assigned>,
    /// By block, instance and counter.
    sorted: Vec<Assigned>,
    /// The GPU's own, and the one that each engine has.
    multiplexers: [Multiplexer; 2],
    pub layout: Layout,
}

impl<'a> Streaming<'a> {
    /// Whether AMD supports it. Packets are built for some more.
    pub fn is_supported(gpu: &Gpu, block: &Block) -> bool {
        gpu.chip.streams && block.delay.is_some() && block.events != 0
    }

    pub fn new(gpu: &'a Gpu, events: &[Event], interval: u64) -> Result<Streaming<'a>, Error> {
        if gpu.family() != Family::Gfx9 {
            return Err(Error::NoStreaming);
        }
        let interval =
            u16::try_from(interval).ok().filter(|&it| it > 0).ok_or(Error::Interval(interval))?;
        let assigned = assign(gpu, events.iter().map(|&event| (event, false)))?;
        if let Some(it) = assigned.iter().find(|it| it.block.delay.is_none() || it.event.id > 1023)
        {
            return Err(Error::NotStreamed(it.block.name));
        }
        let mut order = Vec::from_iter(0..assigned.len());
        order.sort_by_key(|&at| (assigned[at].block.id, assigned[at].event.instance));
        let mut multiplexers = [Multiplexer([TIME.into(), Vec::new()]), Multiplexer::default()];
        let mut places = vec![0; assigned.len()];
        for &at in &order {
            let Assigned { block, event, index, .. } = assigned[at];
            let entry =
                |counter| counter as u16 | block.stream_id << 6 | (event.instance as u16) << 11;
            let multiplexer = &mut multiplexers[usize::from(block.engines)];
            places[at] = if block.kind == Kind::Sequencer {
                // Its counters have 32 bits, of which the upper half is left out.
                multiplexer.add(1, 0);
                multiplexer.add(0, entry(2 * index))
            } else {
                multiplexer.add(index as usize % 2, entry(index))
                    | if block.engines { 0 } else { GLOBAL }
            };
        }
        let [global_lines, engine_lines] = multiplexers.each_ref().map(Multiplexer::lines);
        if global_lines.max(engine_lines) > 31 {
            return Err(Error::SampleTooLarge);
        }
        let (engines, dies) = (gpu.engines_per_die(), gpu.topology.dies);
        let layout = Layout { global_lines, engine_lines, engines, dies, places };
        let sorted = order.iter().map(|&at| assigned[at]).collect();
        Ok(Streaming { gpu, interval: interval.into(), assigned, sorted, multiplexers, layout })
    }

    /// Samples reach the multiplexer at once only if nearer instances wait for the farthest.
    fn set_delays(&self, script: &mut Script, block: &Block) {
        let Some(register) = block.delay.map(|it| self.gpu.address(it)) else { return };
        let (engines, arrays) =
            if block.engines { (self.layout.engines, aim::ALL_ARRAYS) } else { (1, 0) };
        for (at, &value) in (0..engines * block.instances).zip(&block.delays) {
            script.aim(arrays | aim::at(at / block.instances, 0, at % block.instances));
            script.push(Command::SetUserRegister { register, value });
        }
        script.aim(aim::ALL);
    }

    /// While streaming, each select register of the other blocks takes two events.
    fn select_pairs(&self, script: &mut Script) {
        const CLAMPED_16_BITS: u32 = 1 << 20;
        let instances = self
            .sorted
            .chunk_by(|a, b| (a.block.id, a.event.instance) == (b.block.id, b.event.instance));
        for instance in instances.filter(|it| it[0].block.kind != Kind::Sequencer) {
            for (index, pair) in instance.chunks(2).enumerate() {
                let counter = &pair[0].block.counters[index / 2];
                let register = if index % 2 == 0 { counter.select } else { counter.second_select };
                let events = pair[0].event.id | pair.get(1).map_or(0, |it| it.event.id << 10);
                script.aim(aim::instance(pair[0].event.instance));
                script.write(self.gpu.address(register), events | CLAMPED_16_BITS);
            }
        }
        script.aim(aim::ALL);
    }

    fn load_multiplexers(&self, script: &mut Script) {
        let Layout { global_lines: global, engine_lines: each, .. } = self.layout;
        // The fourth engine gets what is left of the whole.
        let lines = (global + 4 * each) | global << 11 | each << 16 | each << 21 | each << 26;
        script.set(RLC_SPM_PERFMON_SEGMENT_SIZE, lines);
        if self.gpu.chip.two_cores {
            let lines = (4 * each) | each << 12 | each << 17 | each << 22 | each << 27;
            script.set(RLC_SPM_PERFMON_SEGMENT_SIZE_CORE1, lines);
        }
        let ports = [
            (RLC_SPM_GLOBAL_MUXSEL_ADDR, RLC_SPM_GLOBAL_MUXSEL_DATA),
            (RLC_SPM_SE_MUXSEL_ADDR, RLC_SPM_SE_MUXSEL_DATA),
        ];
        for ((position, data), multiplexer) in ports.into_iter().zip(&self.multiplexers) {
            script.set(position, 0);
            script.push(Command::Feed {
                register: self.gpu.named(data),
                values: &multiplexer.words(),
            });
            script.push(Command::Nop);
        }
        ports.into_iter().for_each(|(position, _)| script.set(position, 0));
    }

    pub fn start(&self, out: &mut Vec<u32>) {
        const STALL_WHEN_FULL: u32 = 3 << 12;
        const CLAMPED_32_BITS: u32 = 3 << 20;
        let script = &mut Script::new(self.gpu, out);
        script.counter_clock(true);
        self.halt(script);
        script.wait_idle();
        script.set(RLC_SPM_PERFMON_CNTL, self.interval << 16 | STALL_WHEN_FULL);
        if self.gpu.chip.longest_delay > 0 {
            script.aim(aim::ALL);
            script.set(RLC_SPM_PERFMON_SAMPLE_DELAY_MAX, self.gpu.chip.longest_delay);
        }
        for it in &self.assigned {
            self.set_delays(script, it.block);
            if it.block.kind == Kind::Sequencer {
                script.write(self.gpu.address(it.counter().select), it.selected | CLAMPED_32_BITS);
                count_all_shaders(script, it.counter());
            }
        }
        self.select_pairs(script);
        self.load_multiplexers(script);
        script.wait_idle();
        script.set_for_shaders(COMPUTE_PERFCOUNT_ENABLE, 1);
        script.set(CP_PERFMON_CNTL, switch::START_STREAM);
        script.wait_idle();
    }

    fn halt(&self, script: &mut Script) {
        script.aim(aim::ALL);
        script.wait_idle();
        script.set(CP_PERFMON_CNTL, switch::STOP_STREAM);
    }

    pub fn stop(&self, out: &mut Vec<u32>) {
        let script = &mut Script::new(self.gpu, out);
        self.halt(script);
        script.counter_clock(false);
    }
}
