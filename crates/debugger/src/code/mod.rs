//! What a code object says of itself. Its addresses are those from before it was loaded.

mod body;
pub mod dwarf;
mod lds;
mod lines;
pub mod names;
mod scopes;
mod spots;
pub mod types;
pub mod unwind;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use hetscope_dbgapi::{Architecture, Effect};
use hetscope_isa::{CodeObject, Found, Resources};
use hetscope_kernel::report::Place;
use rustc_hash::FxHashMap;

pub use self::body::{Body, Step};
use self::dwarf::{Die, Info};
use self::lines::Lines;
use self::scopes::Scopes;
pub use self::scopes::Variable;
pub use self::spots::Spot;
use self::unwind::{State, Unwinding};

/// Newer clangs make an OpenCL kernel a stub that calls a function with this before its name.
const KERNEL_BODY: &str = "__clang_ocl_kern_imp_";

fn function_name(symbol: &str) -> Rc<str> {
    hetscope_names::shown_name(symbol.trim_start_matches(KERNEL_BODY)).into()
}

pub struct Function {
    pub name: Rc<str>,
    pub range: Range<u64>,
    /// If it is a kernel.
    pub resources: Option<Resources>,
    is_stub: bool,
    code: Range<usize>,
    body: OnceCell<Body>,
    statements: OnceCell<BTreeSet<u64>>,
    unwinding: OnceCell<Unwinding>,
}

/// A function at an address, or one that is inlined there.
#[derive(Clone)]
pub struct Level {
    pub name: Rc<str>,
    pub place: Option<Place>,
    /// The function's, and then those of its blocks.
    pub scopes: Vec<usize>,
    /// It has no lines, or is from a compiler's or ROCm's headers.
    pub is_library: bool,
    /// It is an OpenCL kernel that only calls a function of its own name.
    pub is_stub: bool,
}

impl Level {
    pub fn bare(function: Option<&Function>) -> Level {
        let name = function.map_or("??".into(), |it| it.name.clone());
        Level { name, place: None, scopes: Vec::new(), is_library: true, is_stub: false }
    }
}

pub struct Module {
    pub architecture: &'static Architecture,
    pub lanes: u32,
    pub info: Rc<Info>,
    pub scopes: Scopes,
    pub lines: Lines,
    /// By their addresses.
    pub functions: Vec<Function>,
    bytes: Vec<u8>,
    barriers: OnceCell<BTreeSet<u64>>,
    entrances: OnceCell<BTreeSet<u64>>,
    states: RefCell<FxHashMap<u64, Rc<State>>>,
    shared: OnceCell<Vec<lds::Shared>>,
    /// By the kernel's start.
    lds_offsets: RefCell<FxHashMap<(u64, Die), lds::Offset>>,
}

/// A module in a process.
#[derive(Clone)]
pub struct Loaded {
    pub module: Rc<Module>,
    /// What has been added to its addresses.
    pub base: u64,
}

impl Loaded {
    pub fn own(&self, address: u64) -> u64 {
        address.wrapping_sub(self.base)
    }

    pub fn absolute(&self, own: u64) -> u64 {
        own.wrapping_add(self.base)
    }
}

impl Module {
    pub fn parse(bytes: Vec<u8>) -> Option<Module> {
        let object = CodeObject::parse(&bytes).ok()?;
        let architecture = Architecture::of_machine(object.machine.into())?;
        let stubs = BTreeSet::from_iter(
            object.functions.iter().filter_map(|it| it.symbol.strip_prefix(KERNEL_BODY)),
        );
        let mut functions = Vec::from_iter(object.functions.iter().map(|it| Function {
            name: function_name(&it.symbol),
            range: it.address..it.address.saturating_add(it.code.len() as u64),
            resources: None,
            is_stub: stubs.contains(it.symbol.as_str()),
            code: it.code.clone(),
            body: OnceCell::new(),
            statements: OnceCell::new(),
            unwinding: OnceCell::new(),
        }));
        let lanes = if object.kernels.first().is_some_and(|it| it.resources.wave_size == 32) {
            32
        } else {
            64
        };
        object
            .kernels
            .into_iter()
            .for_each(|it| functions[it.function].resources = Some(it.resources));
        // Of a function's several names, a kernel's counts.
        functions.sort_by_key(|it| (it.range.start, it.resources.is_none()));
        functions.dedup_by_key(|it| it.range.start);
        let info = Info::read(&bytes);
        Some(Module {
            architecture,
            lanes,
            scopes: Scopes::read(&info),
            lines: Lines::read(&info),
            info: info.into(),
            functions,
            bytes,
            barriers: OnceCell::new(),
            entrances: OnceCell::new(),
            states: RefCell::default(),
            shared: OnceCell::new(),
            lds_offsets: RefCell::default(),
        })
    }

    /// Those that a file holds for that target, or for the first that it has any for.
    pub fn all_in(path: &Path, target: Option<&str>) -> Vec<Module> {
        let plain = |bytes: &[u8]| {
            Vec::from_iter(hetscope_isa::find_code(bytes).filter_map(|it| match it {
                Ok(Found::Plain(range)) => Some(bytes[range].to_vec()),
                _ => None,
            }))
        };
        // SAFETY: it is only read, and nobody is expected to shorten a program that is being debugged.
        let file = File::open(path).and_then(|it| unsafe { memmap2::Mmap::map(&it) });
        let found = file.iter().flat_map(|file| {
            hetscope_isa::find_code(file).flatten().flat_map(|it| match it {
                Found::Plain(range) => vec![file[range].to_vec()],
                Found::Unpacked(bundle) => plain(&bundle),
            })
        });
        let mut target = target;
        let is_wanted = |bytes: &Vec<u8>| {
            let own = CodeObject::parse(bytes)
                .ok()
                .and_then(|it| Architecture::of_machine(it.machine.into()));
            own.is_some_and(|it| *target.get_or_insert(it.target.name) == it.target.name)
        };
        found.filter(is_wanted).filter_map(Module::parse).collect()
    }

    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let before =
            &self.functions[..self.functions.partition_point(|it| it.range.start <= address)];
        before.last().filter(|it| it.range.contains(&address))
    }

    pub fn body<'a>(&self, function: &'a Function) -> &'a Body {
        function.body.get_or_init(|| {
            Body::decode(
                self.architecture,
                self.lanes,
                &self.bytes[function.code.clone()],
                function.range.start,
            )
        })
    }

    pub fn step_at(&self, address: u64) -> Option<&Step> {
        let body = self.body(self.function_at(address)?);
        Some(&body.0[body.index(address)?])
    }

    /// The one that has the byte before that address.
    pub fn step_before(&self, address: u64) -> Option<&Step> {
        let steps = &self.body(self.function_at(address.wrapping_sub(1))?).0;
        steps[..steps.partition_point(|it| it.address < address)].last()
    }

    /// From the outermost. There is always one.
    pub fn levels(&self, address: u64) -> Vec<Level> {
        let mut levels = Vec::<Level>::new();
        for index in self.scopes.nest(address) {
            match (&self.scopes.all[index].function, levels.last_mut()) {
                (None, outer) => outer.into_iter().for_each(|it| it.scopes.push(index)),
                (Some(function), outer) => {
                    outer.into_iter().for_each(|it| it.place = function.call.clone());
                    let is_library = function.declared.as_ref().is_none_or(Place::is_library);
                    levels.push(Level {
                        name: function.name.clone(),
                        place: None,
                        scopes: vec![index],
                        is_library,
                        is_stub: false,
                    });
                }
            }
        }
        let (place, function) =
            (self.lines.at(address).map(|it| it.place.clone()), self.function_at(address));
        let last = levels.pop().unwrap_or_else(|| Level::bare(function));
        // With no more than line tables, functions do not say where they are from.
        levels.push(Level { place, ..last });
        levels
            .iter_mut()
            .for_each(|it| it.is_library &= it.place.as_ref().is_none_or(Place::is_library));
        let has_twin = levels.get(1).is_some_and(|it| it.name == levels[0].name);
        if function.is_some_and(|it| it.is_stub || (it.resources.is_some() && has_twin)) {
            (levels[0].is_stub, levels[0].is_library) = (true, true);
        }
        levels
    }

    /// A statement after a branch may begin by letting the other lanes join. It counts as starting after that.
    pub fn settled(&self, address: u64) -> u64 {
        let Some(body) = self.function_at(address).map(|it| self.body(it)) else { return address };
        let (steps, place) = (&body.0[body.index(address).unwrap_or(body.0.len())..], |at| {
            self.lines.at(at).map(|it| &it.place)
        });
        let lead = steps
            .windows(2)
            .take_while(|it| it[0].is_preparation() && place(it[1].address) == place(address));
        lead.filter(|it| it[0].joins_lanes()).last().map_or(address, |it| it[1].address)
    }

    /// A constant that several lines use is made before the first of them, and may be counted to the last.
    fn is_stray(&self, row: &lines::Row) -> bool {
        let goes_back = self
            .lines
            .at(row.range.end)
            .is_some_and(|it| it.place.file == row.place.file && it.place.line < row.place.line);
        let Some(function) = self.function_at(row.range.start).filter(|_| goes_back) else {
            return false;
        };
        let all = &self.body(function).0;
        let mut steps = all[all.partition_point(|it| it.address < row.range.start)..]
            .iter()
            .take_while(|it| it.address < row.range.end);
        steps.all(|it| {
            ["s_mov", "s_nop", "v_writelane"].iter().any(|name| it.name().starts_with(name))
        })
    }

    /// Where the function's arguments can be seen.
    pub fn past_prologue(&self, function: &Function) -> u64 {
        let marked = self.lines.within(function.range.clone()).iter().find(|it| it.ends_prologue);
        marked.map_or(function.range.start, |it| it.range.start)
    }

    /// Where a step may end.
    pub fn statements<'a>(&self, function: &'a Function) -> &'a BTreeSet<u64> {
        function.statements.get_or_init(|| {
            let rows = self.lines.within(self.past_prologue(function)..function.range.end);
            let scopes = self
                .scopes
                .nest(function.range.start)
                .next()
                .map(|it| self.scopes.family(it))
                .unwrap_or_default();
            let inlined = scopes
                .iter()
                .skip(1)
                .map(|&it| &self.scopes.all[it])
                .filter(|it| it.function.is_some());
            let starts = rows
                .iter()
                .filter(|it| (it.is_statement && !self.is_stray(it)) || it.ends_prologue)
                .map(|it| it.range.start);
            starts.chain(inlined.map(|it| it.start())).map(|it| self.settled(it)).collect()
        })
    }

    /// The first statements of the functions that a step may enter.
    pub fn entrances(&self) -> &BTreeSet<u64> {
        self.entrances.get_or_init(|| {
            let starts = self
                .functions
                .iter()
                .filter(|it| it.resources.is_none())
                .map(|it| self.past_prologue(it));
            starts.filter(|&it| !self.levels(it)[0].is_library).collect()
        })
    }

    pub fn barriers(&self) -> &BTreeSet<u64> {
        self.barriers.get_or_init(|| {
            let decoder = self.architecture.decoder(self.lanes);
            // Only functions with a word that reads as one are decoded.
            let may_have = |it: &&Function| {
                let mut controls = self.bytes[it.code.clone()]
                    .chunks_exact(4)
                    .filter(|word| word[3] == 0xbf && word[2] >= 0x80);
                controls.any(|word| {
                    decoder.decode(word).is_some_and(|it| it.name().starts_with("s_barrier"))
                })
            };
            let steps = self.functions.iter().filter(may_have).flat_map(|it| &self.body(it).0);
            steps.filter(|it| it.effect == Effect::Barrier).map(|it| it.address).collect()
        })
    }

    /// Where scratch is reached through a buffer, stack addresses count the bytes of all lanes.
    pub fn stack_scale(&self) -> u32 {
        if self.architecture.generation.has_flat_scratch() { 1 } else { self.lanes }
    }

    pub fn state_at(&self, function: &Function, address: u64) -> Rc<State> {
        let body = self.body(function);
        let unwinding =
            function.unwinding.get_or_init(|| Unwinding::new(body, self.stack_scale() as i32));
        self.states
            .borrow_mut()
            .entry(address)
            .or_insert_with(|| unwinding.at(body, address).into())
            .clone()
    }
}
