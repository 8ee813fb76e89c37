//! One GPU: its chip, its size, and where its registers are.

use std::fs;
use std::path::Path;

use crate::Error;
use crate::table::{Block, Chip, Family, Kind, Named, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    /// The chiplets with shaders, which AMD calls XCDs or XCCs.
    pub dies: u32,
    /// Shader engines and compute units, over all dies.
    pub engines: u32,
    pub units: u32,
    /// The shader arrays of each engine.
    pub arrays: u32,
}

/// A direction along which a counter has several values. Its number is the C interface's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Die = 0,
    Engine = 2,
    Array = 3,
    Pair = 4,
    Instance = 5,
}

#[derive(Clone, Debug)]
pub struct Gpu {
    pub(crate) chip: &'static Chip,
    pub(crate) topology: Topology,
    bases: [u32; 5],
}

impl Gpu {
    /// `name` is such as `gfx90a`, and may have features after it.
    pub fn new(name: &str, topology: Topology) -> Result<Gpu, Error> {
        let chip = Chip::named(name).ok_or_else(|| Error::UnknownGpu(name.into()))?;
        let Topology { dies, engines, units, arrays } = topology;
        let is_sound = (1..=if chip.family == Family::Gfx9 { 8 } else { 1 }).contains(&dies)
            && (1..=64).contains(&engines)
            && engines % dies == 0
            && (1..=4).contains(&arrays)
            && (engines..=4096).contains(&units);
        is_sound.then_some(Gpu { chip, topology, bases: chip.bases }).ok_or(Error::Topology)
    }

    /// Takes the registers' bases from the driver, given the device's folder in sysfs.
    ///
    /// They are fixed on gfx9. Where the driver says nothing, those of the table stay.
    pub fn discover(&mut self, device: &Path) {
        let read = |unit| {
            let path = device.join("ip_discovery/die/0").join(unit).join("0/base_addr");
            let base = |line: &str| u32::from_str_radix(line.trim().strip_prefix("0x")?, 16).ok();
            fs::read_to_string(path).ok()?.lines().map(base).collect::<Option<Vec<u32>>>()
        };
        if self.family() > Family::Gfx9 {
            let (graphics, hub) = self.bases.split_at_mut(4);
            for (unit, bases) in [("GC", graphics), ("ATHUB", hub)] {
                bases.iter_mut().zip(read(unit).unwrap_or_default()).for_each(|(to, it)| *to = it);
            }
        }
    }

    pub fn family(&self) -> Family {
        self.chip.family
    }

    pub fn topology(&self) -> Topology {
        self.topology
    }

    pub fn blocks(&self) -> &'static [Block] {
        &self.chip.blocks
    }

    pub fn block(&self, id: u32) -> Result<&'static Block, Error> {
        self.blocks().iter().find(|block| block.id == id).ok_or(Error::UnknownBlock(id))
    }

    pub fn block_named(&self, name: &str) -> Option<&'static Block> {
        self.blocks().iter().find(|block| block.name == name)
    }

    /// The block, if it has that instance.
    pub fn instance(&self, id: u32, instance: u32) -> Result<&'static Block, Error> {
        let block = self.block(id)?;
        match instance < block.instances {
            true => Ok(block),
            false => {
                Err(Error::UnknownInstance { block: block.name, instance, count: block.instances })
            }
        }
    }

    /// How many instances of a block to count on, for all of the GPU to be covered.
    pub fn instances(&self, block: &Block) -> u32 {
        let Topology { engines, units, arrays, .. } = self.topology;
        match self.family() == Family::Gfx9 && block.texture && block.engines {
            // One for each compute unit, among which a disabled one may lie.
            true => block.instances.min(units.div_ceil(engines * arrays) + 1),
            false => block.instances,
        }
    }

    /// What a sample's number is made of, with the slowest axis first.
    pub fn axes(&self, block: &Block) -> impl Iterator<Item = (Axis, u32)> + Clone + use<> {
        let (dies, instances) = (self.topology.dies, self.instances(block));
        let has_pairs = (block.pairs && !block.unread_pairs)
            || (block.kind == Kind::Sequencer && self.family() >= Family::Gfx11);
        let has_instances = !has_pairs || instances > 1 || self.family() == Family::Gfx11;
        let axes = [
            (dies > 1 && !block.is_hub(), Axis::Die, dies),
            (has_pairs, Axis::Pair, self.pairs()),
            (has_instances, Axis::Instance, instances),
            (block.engines, Axis::Engine, self.engines_per_die()),
            (block.arrays, Axis::Array, self.topology.arrays),
        ];
        axes.into_iter().filter(|it| it.0).map(|(_, axis, extent)| (axis, extent))
    }

    /// Each axis with its extent and the sample's place along it.
    pub fn coordinates(
        &self,
        block: &Block,
        sample: u64,
    ) -> impl Iterator<Item = (Axis, u32, u32)> {
        let axes = self.axes(block);
        let mut stride: u64 = axes.clone().map(|(_, extent)| u64::from(extent)).product();
        axes.map(move |(axis, extent)| {
            stride /= u64::from(extent);
            (axis, extent, (sample / stride % u64::from(extent)) as u32)
        })
    }

    pub fn register_name(&self, address: u32) -> Option<&'static str> {
        self.chip.registers.iter().find(|it| self.address(it.1) == address).map(|it| it.0)
    }

    pub fn register(&self, name: &str) -> Option<u32> {
        self.chip.registers.iter().find(|it| it.0 == name).map(|it| self.address(it.1))
    }

    /// If the register holds half of a counter: its block, what selects its event, and whether it is the upper half.
    pub fn counter_at(&self, address: u32) -> Option<(&'static Block, u32, bool)> {
        let mut all =
            self.blocks().iter().flat_map(|block| block.counters.iter().map(move |it| (block, it)));
        all.find_map(|(block, it)| {
            let half = [Some(it.low), it.high]
                .iter()
                .position(|half| half.is_some_and(|half| self.address(half) == address))?;
            Some((block, self.address(it.select), half == 1))
        })
    }

    /// Whether a thread trace's write pointer is an address, and not an offset.
    pub fn has_absolute_pointer(&self) -> bool {
        self.chip.absolute_pointer
    }

    /// The AQL packet that runs these commands, less its header and completion signal.
    pub fn packet(&self, address: u64, words: usize) -> [u32; 14] {
        const INDIRECT_BUFFER: u32 = 0xc002_3f00;
        const FORMAT: u32 = 1 << 16;
        const VALID: u32 = 1 << 23;
        let caching = if self.family() == Family::Gfx12 { 3 << 28 } else { 1 << 28 };
        let (low, high, size) = (address as u32, (address >> 32) as u32, words as u32);
        [FORMAT, INDIRECT_BUFFER, low, high, size | VALID | caching, 10, 0, 0, 0, 0, 0, 0, 0, 0]
    }

    pub(crate) fn engines_per_die(&self) -> u32 {
        self.topology.engines / self.topology.dies
    }

    /// The pairs of compute units (WGPs) in an array.
    pub(crate) fn pairs(&self) -> u32 {
        let Topology { engines, units, arrays, .. } = self.topology;
        (units / 2).div_ceil(engines * arrays).max(1)
    }

    #[inline]
    pub(crate) fn address(&self, register: Register) -> u32 {
        self.bases[usize::from(register.base)].wrapping_add(register.offset)
    }

    #[inline]
    pub(crate) fn named(&self, name: Named) -> u32 {
        self.address(self.chip.named[name as usize])
    }
}
