//! A loaded executable or library, as its dynamic section describes it.
//!
//! The loader is not asked, since that could run constructors out of their order.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;

use hetscope_trace::runtime;
use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use object::elf::{self, DynamicTag};
use rustix::mm::MprotectFlags;

use crate::arch::PAGE;

/// It is used only while the loader keeps it from going: at start-up, or within `dlopen`.
#[derive(Clone, Copy)]
pub struct Object {
    /// Empty for the executable.
    pub path: &'static [u8],
    pub bias: usize,
    segments: &'static [Elf64_Phdr],
    strings: usize,
    symbols: usize,
    gnu_hash: usize,
    hash: usize,
}

/// A word in which the loader puts a symbol's address.
pub struct Slot {
    pub name: &'static CStr,
    pub address: usize,
    pub kind: u32,
    /// Whether the object has the symbol itself.
    pub is_own: bool,
    pub is_weak: bool,
    pub is_data: bool,
    /// Where the loader has the slot's offset.
    relocation: usize,
}

impl Slot {
    pub fn value(&self) -> usize {
        // SAFETY: it is a word of a loaded object.
        unsafe { (self.address as *const usize).read_unaligned() }
    }
}

/// In the order of loading.
pub fn all() -> Vec<Object> {
    extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `all` as it was given.
        unsafe { (*all.cast::<Vec<Object>>()).push(Object::new(&*info)) };
        0
    }

    let mut all: Vec<Object> = Vec::new();
    // SAFETY: the callback treats `all` as what it is.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut all).cast()) };
    all.retain(|object| !runtime::is_agent(object.path) && !object.path.starts_with(b"linux-vdso"));
    all
}

impl Object {
    /// # Safety
    /// The loader has given `info`.
    unsafe fn new(info: &libc::dl_phdr_info) -> Object {
        // SAFETY: up to the caller.
        let (path, segments) = unsafe {
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (CStr::from_ptr(info.dlpi_name).to_bytes(), segments)
        };
        let bias = info.dlpi_addr as usize;
        let bare = Object { path, bias, segments, strings: 0, symbols: 0, gnu_hash: 0, hash: 0 };
        let [strings, symbols, gnu_hash, hash] =
            [elf::DT_STRTAB, elf::DT_SYMTAB, elf::DT_GNU_HASH, elf::DT_HASH]
                .map(|tag| bare.address_of(tag));
        Object { strings, symbols, gnu_hash, hash, ..bare }
    }

    pub fn is_executable(&self) -> bool {
        self.path.is_empty()
    }

    pub fn is_runtime(&self) -> bool {
        runtime::is_runtime_library(self.path)
    }

    pub fn has_name(&self, start: &str) -> bool {
        runtime::file_name(self.path).starts_with(start.as_bytes())
    }

    fn of_type(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.segments.iter().filter(move |it| it.p_type == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment.p_flags)
        })
    }

    pub fn range(&self) -> Range<usize> {
        let ranges = self.of_type(libc::PT_LOAD).map(|(range, _)| range);
        ranges
            .reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
            .unwrap_or_default()
    }

    /// From `address` to the end of its segment, if that has all of `flags`.
    pub fn bytes_from(&self, address: usize, flags: u32) -> &'static [u8] {
        let mut segments = self.of_type(libc::PT_LOAD);
        let flags = flags | libc::PF_R;
        match segments.find(|(range, own)| range.contains(&address) && own & flags == flags) {
            // SAFETY: the segment is loaded and readable.
            Some((range, _)) => unsafe {
                std::slice::from_raw_parts(address as _, range.end - address)
            },
            None => &[],
        }
    }

    fn value_of(&self, tag: DynamicTag) -> usize {
        let Some((range, _)) = self.of_type(libc::PT_DYNAMIC).next() else { return 0 };
        // SAFETY: the section is loaded, and holds pairs of words.
        let entries =
            unsafe { std::slice::from_raw_parts(range.start as *const [i64; 2], range.len() / 16) };
        let mut entries = entries.iter().take_while(|&&[own, _]| own != 0);
        entries.find(|&&[own, _]| own == tag.0).map_or(0, |&[_, value]| value as usize)
    }

    /// The loader has added the bias, unless the section is read-only.
    fn address_of(&self, tag: DynamicTag) -> usize {
        match self.value_of(tag) {
            0 => 0,
            address if self.range().contains(&address) => address,
            offset => self.bias.wrapping_add(offset),
        }
    }

    /// # Safety
    /// The object's own tables have given the index.
    unsafe fn symbol(&self, index: usize) -> (&'static Elf64_Sym, &'static CStr) {
        // SAFETY: up to the caller. The loader has read the same.
        unsafe {
            let symbol = &*(self.symbols as *const Elf64_Sym).add(index);
            (symbol, CStr::from_ptr((self.strings + symbol.st_name as usize) as *const c_char))
        }
    }

    /// The slots of the symbols whose names start with a byte that `is_likely` accepts.
    pub fn slots(&self, is_likely: impl Fn(u8) -> bool) -> impl Iterator<Item = Slot> {
        const WEAK: u8 = 2;
        const OBJECT: u8 = 1;

        let table = |start, size| match self.address_of(start) {
            0 => &[][..],
            // SAFETY: the loader has read the same table.
            at => unsafe {
                std::slice::from_raw_parts(
                    at as *const Elf64_Rela,
                    self.value_of(size) / size_of::<Elf64_Rela>(),
                )
            },
        };
        let (data, calls) =
            (table(elf::DT_RELA, elf::DT_RELASZ), table(elf::DT_JMPREL, elf::DT_PLTRELSZ));
        // Those that come first have no symbols, and some linkers count the calls' too.
        let data = data.get(self.value_of(elf::DT_RELACOUNT)..).unwrap_or_default();
        let data =
            data.iter().filter(move |&it| !calls.as_ptr_range().contains(&std::ptr::from_ref(it)));
        data.chain(calls).filter(|it| it.r_info >> 32 != 0 && it.r_addend == 0).filter_map(
            move |relocation| {
                let index = (relocation.r_info >> 32) as usize;
                // SAFETY: the index is the object's own.
                let (symbol, name) = unsafe {
                    let offset = (*(self.symbols as *const Elf64_Sym).add(index)).st_name as usize;
                    is_likely(*((self.strings + offset) as *const u8))
                        .then(|| self.symbol(index))?
                };
                Some(Slot {
                    name,
                    address: self.bias.wrapping_add(relocation.r_offset as usize),
                    kind: relocation.r_info as u32,
                    is_own: symbol.st_shndx != 0,
                    is_weak: symbol.st_info >> 4 == WEAK,
                    is_data: symbol.st_info & 0xf == OBJECT,
                    relocation: &raw const relocation.r_offset as usize,
                })
            },
        )
    }

    /// The address of a symbol that it defines and exports.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        // SAFETY: every index comes from the object's own hash table, laid out as the ABI says.
        unsafe {
            let word = |table: usize, index: usize| *(table as *const u32).add(index) as usize;
            let defined = |index| {
                let (symbol, own) = self.symbol(index);
                (symbol.st_shndx != 0 && own == name)
                    .then(|| self.bias.wrapping_add(symbol.st_value as usize))
            };
            if self.gnu_hash == 0 {
                return (1..if self.hash == 0 { 0 } else { word(self.hash, 1) }).find_map(defined);
            }
            let [buckets, first, filter_words] = [0, 1, 2].map(|index| word(self.gnu_hash, index));
            let table = self.gnu_hash + 16 + 8 * filter_words;
            let start =
                word(table, (elf::gnu_hash(name.to_bytes()) as usize).checked_rem(buckets)?);
            let is_last = |index: usize| word(table, buckets + index - first) & 1 == 1;
            let next = |&index: &usize| (!is_last(index)).then_some(index + 1);
            std::iter::successors((start >= first.max(1)).then_some(start), next).find_map(defined)
        }
    }

    /// Returns whether it could, whatever the page's protection.
    ///
    /// # Safety
    /// The bytes are the object's, no thread is using them, and the new ones serve as well.
    pub unsafe fn write(&self, address: usize, bytes: &[u8]) -> bool {
        let Some((_, flags)) = self.of_type(libc::PT_LOAD).find(|(it, _)| it.contains(&address))
        else {
            return false;
        };
        let page = |address: usize| address & !(PAGE - 1);
        let is_sealed = self
            .of_type(libc::PT_GNU_RELRO)
            .any(|(it, _)| (page(it.start)..page(it.end)).contains(&address));
        let mut before = MprotectFlags::READ;
        before.set(MprotectFlags::EXEC, flags & libc::PF_X != 0);
        let size = address + bytes.len() - page(address);
        // SAFETY: up to the caller. The pages get their own protection back.
        unsafe {
            let protect = |flags| rustix::mm::mprotect(page(address) as _, size, flags).is_ok();
            let is_writable = flags & libc::PF_W != 0 && !is_sealed;
            if !is_writable && !protect(before | MprotectFlags::WRITE) {
                return false;
            }
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len());
            let _ = is_writable || protect(before);
        }
        true
    }

    /// Puts `value` in a slot. What the loader would put there at the first call goes to `instead`.
    ///
    /// # Safety
    /// As for [`Object::write`]. `instead` stays for good.
    pub unsafe fn redirect(&self, slot: &Slot, value: usize, instead: Option<*mut usize>) -> bool {
        let is_lazy = slot.kind == crate::arch::CALL_SLOT && self.range().contains(&slot.value());
        let offset =
            instead.filter(|_| is_lazy).map(|place| (place as usize).wrapping_sub(self.bias));
        // SAFETY: up to the caller.
        unsafe {
            offset.is_none_or(|offset| self.write(slot.relocation, &offset.to_ne_bytes()))
                && self.write(slot.address, &value.to_ne_bytes())
        }
    }
}
