//! From addresses in the GPU's memory to functions and lines.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hetscope_isa::{CodeObject, Function};
use hetscope_kernel::Lines;
use hetscope_kernel::report::Position;

/// A code object that has been loaded.
pub struct Module {
    /// What has been added to its addresses.
    load: u64,
    code: Range<u64>,
    functions: Vec<Function>,
    /// By the kernels' addresses, the most work-items that a group may have.
    group_sizes: BTreeMap<u64, u32>,
    object: Vec<u8>,
    lines: OnceLock<Lines>,
}

impl Module {
    pub fn new(object: Vec<u8>, load: u64) -> Module {
        let (functions, kernels) =
            CodeObject::parse(&object).map(|it| (it.functions, it.kernels)).unwrap_or_default();
        let group_sizes = kernels
            .iter()
            .map(|it| (functions[it.function].address, it.resources.max_group_size))
            .collect();
        let ends = functions.first().zip(functions.last());
        let code = ends.map_or(0..0, |(first, last)| {
            first.address..last.address.saturating_add(last.code.len() as u64)
        });
        Module { load, code, functions, group_sizes, object, lines: OnceLock::new() }
    }

    pub fn object(&self) -> &[u8] {
        &self.object
    }

    fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::read(&self.object))
    }

    fn function(&self, address: u64) -> Option<&Function> {
        self.functions[..self.functions.partition_point(|it| it.address <= address)].last()
    }
}

/// The latest one wins where they overlap.
#[derive(Clone, Default)]
pub struct Modules(pub Vec<Arc<Module>>);

impl Modules {
    /// With the address within it.
    fn at(&self, pc: u64) -> Option<(&Module, u64)> {
        self.0
            .iter()
            .rev()
            .map(|it| (&**it, pc.wrapping_sub(it.load)))
            .find(|(it, address)| it.code.contains(address))
    }

    pub fn symbol(&self, pc: u64) -> Option<&str> {
        self.at(pc)
            .and_then(|(module, address)| module.function(address))
            .map(|it| it.symbol.as_str())
    }

    /// Whether its groups are single waves, for which a compiler drops the barriers.
    pub fn has_lone_waves(&self, kernel: &hetscope_sim::Kernel) -> bool {
        let size =
            self.at(kernel.entry).and_then(|(module, address)| module.group_sizes.get(&address));
        size.is_some_and(|size| (1..=kernel.wave_size).contains(size))
    }

    pub fn position(&self, pc: u64) -> Position {
        let (address, place) = self
            .at(pc)
            .map_or((pc, None), |(module, address)| (address, module.lines().at(address).cloned()));
        Position { address, place }
    }

    /// An optimiser leaves an instruction with no line where it merges two. This gives it the one before.
    pub(crate) fn nearest(&self, pc: u64) -> Position {
        let place = |(module, address): (&Module, u64)| {
            let start = module.function(address)?.address;
            (0..=(address - start).min(4096) / 4)
                .find_map(|back| module.lines().at(address - 4 * back))
                .cloned()
        };
        Position { place: self.at(pc).and_then(place), ..self.position(pc) }
    }
}
