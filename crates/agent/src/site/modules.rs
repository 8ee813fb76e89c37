//! The executables and libraries that traced calls have come from.

use std::ops::Range;

use hetscope_trace::definition::{self, Definition, ModuleId, Place};
use hetscope_trace::runtime;
use object::elf;
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use rustix::io::Errno;
use rustix::mm::MsyncFlags;

use super::unwind::{Rule, Tables};
use super::{maps, standard};
use crate::arch::PAGE;
use crate::process::{Shared, Stopped};
use crate::symbols::{ENDIAN, Header};
use crate::system::Text;

/// Code in further modules gets bare addresses for sites.
const MAX_MODULES: usize = 2048;

/// Whose code an address is in.
#[derive(Clone, Copy)]
pub enum Code {
    User,
    /// A function from a standard header, compiled into the user's file.
    Standard,
    Runtime,
    /// A runtime library that runs devices or tasks.
    Driver,
}

/// Valid when zeroed.
pub struct Modules {
    loaded: [Module; MAX_MODULES],
    count: usize,
    defined: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Module {
    /// 0 for code that a program generated.
    id: ModuleId,
    start: usize,
    end: usize,
    /// What the loader added to the file's addresses.
    bias: usize,
    is_runtime: bool,
    is_driver: bool,
    tables: Tables,
    /// The sorted address ranges of standard functions, as the file counts them.
    standard: Option<&'static [[u64; 2]]>,
}

impl Module {
    pub fn place(&self, address: usize) -> Place {
        Place { module: self.id, address: address.wrapping_sub(self.bias) as u64 }
    }

    pub fn code_at(&self, address: usize) -> Code {
        let (address, ranges) = (self.place(address).address, self.standard.unwrap_or_default());
        let before = &ranges[..ranges.partition_point(|&[start, _]| start <= address)];
        match before.last() {
            _ if self.is_driver => Code::Driver,
            _ if self.is_runtime => Code::Runtime,
            Some(&[_, end]) if address < end => Code::Standard,
            _ => Code::User,
        }
    }

    pub fn rule_at(&self, address: usize) -> Rule {
        self.tables.rule_at(address).unwrap_or(Rule::STOP)
    }
}

/// The module that holds `address`, which is defined in the trace when first met.
pub fn containing(shared: &mut Shared, address: usize) -> Result<Option<Module>, Stopped> {
    let modules = &mut shared.sites.modules;
    let holds = |module: &&Module| (module.start..module.end).contains(&address);
    if let Some(module) = modules.loaded[..modules.count].iter().find(holds) {
        return Ok(Some(*module));
    }
    let mut path = Text::EMPTY;
    let found = (modules.count < MAX_MODULES).then(|| maps::find(address, &mut path)).flatten();
    let Some(mapping) = found else { return Ok(None) };

    let mut module =
        Module { start: mapping.range.start, end: mapping.range.end, ..Module::default() };
    // SAFETY: the page is readable, and stays so while code of its file is on this stack.
    let build_id = mapping.header.and_then(|header| unsafe { read_headers(header, &mut module) });
    if let Some(build_id) = build_id {
        module.id = modules.next_id();
        module.is_runtime = runtime::is_runtime_library(path.bytes());
        module.is_driver = module.is_runtime && runtime::is_driver(path.bytes());
        if !module.is_runtime {
            module.standard = standard::functions(&path, build_id);
        }
        let (id, path, build_id) = (module.id, path.bytes().into(), build_id.into());
        shared.define(&Definition::Module(definition::Module { id, path, build_id }))?;
    }
    let modules = &mut shared.sites.modules;
    modules.loaded[modules.count] = module;
    modules.count += 1;
    Ok(Some(module))
}

/// Sets `path` to that of the file which is loaded at `address`, and returns its build id. Signals
/// must be blocked.
///
/// # Safety
/// The file stays loaded while the result is used.
pub unsafe fn identify(address: usize, path: &mut Text) -> Option<&'static [u8]> {
    // SAFETY: up to the caller.
    unsafe { read_headers(maps::find(address, path)?.header?, &mut Module::default()) }
}

impl Modules {
    pub fn next_id(&mut self) -> ModuleId {
        self.defined += 1;
        ModuleId(self.defined)
    }

    /// Removes one module that is no longer mapped, and returns where it was.
    pub fn take_unloaded(&mut self) -> Option<Range<usize>> {
        let is_unmapped = |module: &Module| {
            // SAFETY: with this flag the call only checks the range.
            let checked = unsafe { rustix::mm::msync(module.start as _, PAGE, MsyncFlags::ASYNC) };
            checked == Err(Errno::NOMEM)
        };
        let index = self.loaded[..self.count].iter().position(is_unmapped)?;
        let gone = self.loaded[index];
        self.count -= 1;
        self.loaded[index] = self.loaded[self.count];
        if let Some(ranges) = gone.standard.filter(|ranges| !ranges.is_empty()) {
            // SAFETY: it was the module's own mapping.
            let _ = unsafe { rustix::mm::munmap(ranges.as_ptr() as _, size_of_val(ranges)) };
        }
        Some(gone.start..gone.end)
    }
}

/// Fills in what a loaded file's program headers say, and returns its build id.
///
/// # Safety
/// `address` starts the first page of a file that is mapped as the loader does it.
unsafe fn read_headers(address: usize, module: &mut Module) -> Option<&'static [u8]> {
    // SAFETY: each range is the first page, or is loaded according to the headers.
    let memory =
        |start: usize, size: usize| unsafe { std::slice::from_raw_parts(start as *const u8, size) };
    let page = memory(address, PAGE);
    let segments = Header::parse(page).ok()?.program_headers(ENDIAN, page).ok()?;
    let of_type = |kind| segments.iter().filter(move |segment| segment.p_type(ENDIAN) == kind);
    let first = of_type(elf::PT_LOAD).next()?;
    let bias = address.wrapping_sub(first.p_vaddr(ENDIAN) as usize & !(PAGE - 1));
    let range = |segment: &elf::ProgramHeader64<_>| {
        let start = bias.wrapping_add(segment.p_vaddr(ENDIAN) as usize);
        start..start.wrapping_add(segment.p_memsz(ENDIAN) as usize)
    };

    (module.start, module.end, module.bias) =
        (address, range(of_type(elf::PT_LOAD).next_back()?).end, bias);
    if let Some(index) = of_type(elf::PT_GNU_EH_FRAME).next() {
        module.tables = Tables::new(range(index), of_type(elf::PT_LOAD).map(range));
    }
    let build_id = of_type(elf::PT_NOTE).find_map(|segment| {
        let bytes = memory(range(segment).start, range(segment).len());
        let mut notes = NoteIterator::<Header>::new(ENDIAN, segment.p_align(ENDIAN), bytes).ok()?;
        std::iter::from_fn(|| notes.next().ok()?)
            .find(|note| {
                note.name() == elf::ELF_NOTE_GNU && note.n_type(ENDIAN) == elf::NT_GNU_BUILD_ID
            })
            .map(|note| note.desc())
    });
    Some(build_id.filter(|id| id.len() <= 256).unwrap_or_default())
}
