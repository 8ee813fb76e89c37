//! The facts about each family, from the files in `tables`.
//!
//! | row | gives |
//! | --- | --- |
//! | `bases` | where GC's four segments and ATHUB start, unless the driver says otherwise |
//! | `register NAME BASE OFFSET` | a register, by the index of its base |
//! | `block NAME …` | a block of counters, with the fields of [`Block`] |
//! | `counter SELECT LOW HIGH CONTROL SECOND` | the last block's next counter; `-` is no register |
//! | `chip PREFIXES …` | the GPUs whose names start so, with the fields of [`Chip`] |
//! | `instances BLOCK COUNT`, `delays BLOCKS CYCLES…` | what differs on the last chip |

use std::collections::HashMap;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Register {
    pub base: u8,
    pub offset: u32,
}

macro_rules! named {
    ($($name:ident)*) => {
        /// The registers that code refers to. A family has only some.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy)]
        pub enum Named { $($name),* }
        const NAMED: &[&str] = &[$(stringify!($name)),*];
    };
}

named! {
    GRBM_GFX_INDEX COMPUTE_PERFCOUNT_ENABLE COMPUTE_THREAD_TRACE_ENABLE CP_PERFMON_CNTL
    RLC_PERFMON_CLK_CNTL SPI_SQG_EVENT_CTL SQ_PERFCOUNTER_CTRL SQ_PERFCOUNTER_CTRL2
    SQ_PERFCOUNTER_MASK
    RLC_SPM_PERFMON_CNTL RLC_SPM_PERFMON_SAMPLE_DELAY_MAX RLC_SPM_PERFMON_SEGMENT_SIZE
    RLC_SPM_PERFMON_SEGMENT_SIZE_CORE1 RLC_SPM_GLOBAL_MUXSEL_ADDR RLC_SPM_GLOBAL_MUXSEL_DATA
    RLC_SPM_SE_MUXSEL_ADDR RLC_SPM_SE_MUXSEL_DATA
    SQ_THREAD_TRACE_BASE SQ_THREAD_TRACE_BASE2 SQ_THREAD_TRACE_SIZE SQ_THREAD_TRACE_BUF0_BASE
    SQ_THREAD_TRACE_BUF0_BASE_LO SQ_THREAD_TRACE_BUF0_BASE_HI SQ_THREAD_TRACE_BUF0_SIZE
    SQ_THREAD_TRACE_BUF1_BASE_LO SQ_THREAD_TRACE_BUF1_BASE_HI SQ_THREAD_TRACE_BUF1_SIZE
    SQ_THREAD_TRACE_CNTR SQ_THREAD_TRACE_DROPPED_CNTR SQ_THREAD_TRACE_CTRL SQ_THREAD_TRACE_HIWATER
    SQ_THREAD_TRACE_MASK SQ_THREAD_TRACE_MODE SQ_THREAD_TRACE_PERF_MASK SQ_THREAD_TRACE_STATUS
    SQ_THREAD_TRACE_STATUS2 SQ_THREAD_TRACE_TOKEN_MASK SQ_THREAD_TRACE_TOKEN_MASK2
    SQ_THREAD_TRACE_USERDATA_2 SQ_THREAD_TRACE_USERDATA_3 SQ_THREAD_TRACE_WPTR
}

/// How a block's counters are started and read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Each has a register that selects its event, and two that hold its value.
    #[default]
    Plain,
    /// Plain, and it counts the GPU's cycles.
    Clock,
    /// Plain, once its values have been set to zero.
    Cleared,
    /// Plain, with event numbers that stand for no event.
    Dispatcher,
    /// Plain, once it has been told which shaders count.
    Sequencer,
    /// A control register chooses which counter the two value registers show.
    Memory,
    /// Like memory, but outside the shader dies. The hubs are started in this order.
    Hub,
    SecondHub,
}

#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub select: Register,
    pub low: Register,
    pub high: Option<Register>,
    pub control: Register,
    /// Selects two more events while streaming.
    pub second_select: Register,
}

/// A kind of unit that has counters, such as the L2 cache.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub name: &'static str,
    /// Its number in the C interface.
    pub id: u32,
    /// The block whose counters it uses, which is nearly always itself.
    pub shares: u32,
    /// The bits of a select register that hold the event, and those that are always set.
    pub events: u32,
    pub(crate) fixed: u32,
    pub(crate) instances: u32,
    pub(crate) kind: Kind,
    /// Whether each shader engine, each of its arrays, and each pair of compute units has one.
    pub(crate) engines: bool,
    pub(crate) arrays: bool,
    pub(crate) pairs: bool,
    /// It is not known how to read one pair's counters, so they are read for each array.
    pub(crate) unread_pairs: bool,
    /// On the way from shaders to memory, where counting is gated by the sequencer.
    pub(crate) texture: bool,
    /// Each instance has registers of its own.
    pub(crate) own_registers: bool,
    /// AMD's library leaves the global switch alone for this block.
    pub(crate) unswitched: bool,
    pub(crate) stated_counters: Option<u32>,
    pub(crate) stream_id: u16,
    pub(crate) delay: Option<Register>,
    /// The cycles by which each instance's samples are held back, engine by engine.
    pub(crate) delays: Vec<u32>,
    pub(crate) counters: Vec<Counter>,
}

impl Block {
    /// How many events an instance can count at a time.
    pub fn capacity(&self) -> usize {
        self.counters.len() / if self.own_registers { self.instances as usize } else { 1 }
    }

    /// What AMD's library answers, which for gfx12's SQ is twice what there is.
    pub fn stated_capacity(&self) -> u32 {
        self.stated_counters.unwrap_or(self.capacity() as u32)
    }

    /// How many can be named, of which a GPU has [`crate::Gpu::instances`].
    pub fn addressable_instances(&self) -> u32 {
        self.instances
    }

    pub(crate) fn is_hub(&self) -> bool {
        self.kind >= Kind::Hub
    }
}

#[derive(Debug)]
pub struct Chip {
    pub family: Family,
    prefixes: &'static str,
    pub bases: [u32; 5],
    pub named: Vec<Register>,
    pub registers: Vec<(&'static str, Register)>,
    pub blocks: Vec<Block>,
    /// The events that add up the counter before them, coarsely and finely.
    pub accumulate: Option<[u32; 2]>,
    /// The version in the header that software puts before a gfx9 trace.
    pub header: u64,
    /// A trace's write pointer is an address, and not an offset.
    pub absolute_pointer: bool,
    /// Swapping needs no even number of turns.
    pub any_ring: bool,
    /// Of streaming: whether AMD supports it, and whether it takes four engines each from two cores.
    pub streams: bool,
    pub two_cores: bool,
    pub longest_delay: u32,
}

impl Chip {
    pub fn named(name: &str) -> Option<&'static Chip> {
        static TABLES: [(&str, Family, &str, OnceLock<Vec<Chip>>); 4] = [
            ("gfx9", Family::Gfx9, include_str!("../tables/gfx9.txt"), OnceLock::new()),
            ("gfx10", Family::Gfx10, include_str!("../tables/gfx10.txt"), OnceLock::new()),
            ("gfx11", Family::Gfx11, include_str!("../tables/gfx11.txt"), OnceLock::new()),
            ("gfx12", Family::Gfx12, include_str!("../tables/gfx12.txt"), OnceLock::new()),
        ];
        let (_, family, text, chips) = TABLES.iter().find(|it| name.starts_with(it.0))?;
        let chips = chips.get_or_init(|| read(*family, text).expect("the tests read each table"));
        chips.iter().find(|chip| chip.prefixes.split(',').any(|prefix| name.starts_with(prefix)))
    }
}

fn number(word: &str) -> Option<u32> {
    word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| u32::from_str_radix(hex, 16)).ok()
}

fn numbers<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<Vec<u32>> {
    words.into_iter().map(number).collect()
}

/// Words such as `id=3`, and flags.
struct Fields<'a>(&'a [&'static str]);

impl Fields<'_> {
    fn text(&self, key: &str) -> Option<&'static str> {
        self.0.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn number(&self, key: &str) -> Option<u32> {
        number(self.text(key)?)
    }

    fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }
}

type Registers = HashMap<&'static str, Register>;

fn block(name: &'static str, fields: Fields, registers: &Registers) -> Option<Block> {
    Some(Block {
        name,
        id: fields.number("id")?,
        shares: fields.number("shares").or(fields.number("id"))?,
        events: fields.number("events")?,
        fixed: fields.number("fixed").unwrap_or(0),
        instances: fields.number("instances")?,
        kind: match fields.text("kind") {
            None => Kind::Plain,
            Some("clock") => Kind::Clock,
            Some("cleared") => Kind::Cleared,
            Some("dispatcher") => Kind::Dispatcher,
            Some("sequencer") => Kind::Sequencer,
            Some("memory") => Kind::Memory,
            Some("hub") => Kind::Hub,
            Some("second_hub") => Kind::SecondHub,
            Some(_) => return None,
        },
        engines: fields.has("engines"),
        arrays: fields.has("arrays"),
        pairs: fields.has("pairs"),
        unread_pairs: fields.has("unread_pairs"),
        texture: fields.has("texture"),
        own_registers: fields.has("own_registers"),
        unswitched: fields.has("unswitched"),
        stated_counters: fields.number("stated_counters"),
        stream_id: fields.number("stream_id").unwrap_or(0) as u16,
        delay: fields.text("delay").and_then(|name| registers.get(name).copied()),
        ..Block::default()
    })
}

fn read(family: Family, text: &'static str) -> Option<Vec<Chip>> {
    let (mut bases, mut registers) = ([0; 5], Registers::new());
    let (mut blocks, mut chips) = (Vec::<Block>::new(), Vec::<Chip>::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match Vec::from_iter(line.split(' '))[..] {
            ["bases", ref all @ ..] => bases = numbers(all.iter().copied())?.try_into().ok()?,
            ["register", name, base, offset] => {
                let register = Register { base: number(base)? as u8, offset: number(offset)? };
                registers.insert(name, register);
            }
            ["block", name, ref fields @ ..] => {
                blocks.push(block(name, Fields(fields), &registers)?)
            }
            ["counter", ref names @ ..] => {
                let at = |index: usize| registers.get(names.get(index)?).copied();
                blocks.last_mut()?.counters.push(Counter {
                    select: at(0)?,
                    low: at(1)?,
                    high: at(2),
                    control: at(3).unwrap_or_default(),
                    second_select: at(4).unwrap_or_default(),
                });
            }
            ["chip", prefixes, ref fields @ ..] => {
                let (fields, find) = (Fields(fields), |name| registers.get(name).copied());
                let pair = |text: &str| numbers(text.split(','))?.try_into().ok();
                chips.push(Chip {
                    family,
                    prefixes,
                    bases,
                    named: NAMED.iter().map(|name| find(name).unwrap_or_default()).collect(),
                    registers: registers.clone().into_iter().collect(),
                    blocks: blocks.clone(),
                    accumulate: fields.text("accumulate").and_then(pair),
                    header: fields.number("header").unwrap_or(0).into(),
                    absolute_pointer: fields.has("absolute_pointer"),
                    any_ring: fields.has("any_ring"),
                    streams: fields.has("streams"),
                    two_cores: fields.has("two_cores"),
                    longest_delay: fields.number("longest_delay").unwrap_or(0),
                });
            }
            [row @ ("instances" | "delays"), names, ref values @ ..] => {
                let values = numbers(values.iter().copied())?;
                for name in names.split(',') {
                    let block = chips.last_mut()?.blocks.iter_mut().find(|it| it.name == name)?;
                    match row {
                        "instances" => block.instances = *values.first()?,
                        _ => block.delays = values.clone(),
                    }
                }
            }
            _ => return None,
        }
    }
    Some(chips)
}
