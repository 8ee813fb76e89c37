//! Prepares each executable and library, once it is loaded and before any of its code has run.

mod linkage;
mod loaded;
mod patches;

use std::ffi::CStr;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use object::elf;
use object::read::elf::Sym;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::loaded::Object;
use crate::hooks::{self, Hook, Plan};
use crate::symbols::{self, ENDIAN};
use crate::system::Text;
use crate::{config, entry, lane, site, system};

/// What has been done to earlier objects.
#[derive(Default)]
struct Done {
    /// By the address that leads to each, and its name. A library that is loaded again gets the same.
    hooks: FxHashMap<(usize, Box<str>), &'static Hook>,
    /// The names of the functions that could not be patched.
    refused: FxHashSet<Box<str>>,
}

impl Done {
    fn hook(&mut self, key: usize, name: &str, plan: Plan, target: usize) -> Option<&'static Hook> {
        let key = (key, name.into());
        let hook = self.hooks.get(&key).copied().or_else(|| hooks::add(plan, target))?;
        hook.target.store(target, std::sync::atomic::Ordering::Relaxed);
        Some(*self.hooks.entry(key).or_insert(hook))
    }
}

/// All that are loaded.
pub struct Objects(Vec<Object>);

impl Objects {
    /// The first that defines the symbol, but for the agent.
    pub fn definer(&self, name: &CStr) -> Option<&Object> {
        self.0.iter().find(|object| object.find(name).is_some())
    }
}

/// Returns whether an object has those bytes, and they could be changed.
///
/// # Safety
/// As for [`Object::write`], and the object stays loaded meanwhile.
pub unsafe fn write(address: usize, bytes: &[u8]) -> bool {
    // SAFETY: up to the caller.
    loaded::all().iter().any(|it| unsafe { it.write(address, bytes) })
}

/// A function in an object's file.
pub struct Symbol<'a> {
    pub name: &'a str,
    pub range: Range<usize>,
    pub is_exported: bool,
}

impl Object {
    /// Shows `work` its functions, by their addresses.
    pub fn with_functions(&self, mut work: impl FnMut(&[Symbol])) {
        let mut path = Text::EMPTY;
        // SAFETY: it stays loaded meanwhile.
        let Some(build_id) = (unsafe { site::identify(self.range().start, &mut path) }) else {
            return;
        };
        symbols::with_table(&path, build_id, |table| {
            let defined = table.iter().filter(|it| {
                it.st_type() == elf::STT_FUNC && it.is_definition(ENDIAN, table.strings())
            });
            let mut all = Vec::from_iter(defined.filter_map(|symbol| {
                let start = self.bias.wrapping_add(symbol.st_value(ENDIAN) as usize);
                Some(Symbol {
                    name: str::from_utf8(table.symbol_name(ENDIAN, symbol).ok()?)
                        .ok()?
                        .split('@')
                        .next()?,
                    range: start..start.checked_add(symbol.st_size(ENDIAN) as usize)?,
                    is_exported: !symbol.is_local(),
                })
            }));
            // Of several names for one function, the one that others call it by.
            all.sort_by_key(|symbol| (symbol.range.start, !symbol.is_exported, symbol.name.len()));
            work(&all);
        });
    }
}

/// Called by each object as it starts, with an address in it, and by our constructor with 0. The
/// first call comes before any constructor has made a thread, and later ones within `dlopen`.
pub extern "C" fn starts(address: usize) {
    static AT_START: OnceLock<Vec<Range<usize>>> = OnceLock::new();
    static DONE: Mutex<Option<Done>> = Mutex::new(None);

    let first = AT_START.get();
    let is_done =
        first.is_some_and(|all| address == 0 || all.iter().any(|it| it.contains(&address)));
    if is_done || !config::is_readable() {
        return;
    }
    system::keeping_errno(|| {
        entry::bind_all();
        // It is held only in a child that was forked while another thread was here.
        let Ok(mut done) = DONE.try_lock() else { return };
        let (done, all) = (done.get_or_insert_default(), Objects(loaded::all()));
        let is_new = |object: &&Object| first.is_none() || object.range().contains(&address);
        let new = Vec::from_iter(all.0.iter().filter(is_new));
        let mut news = linkage::News::default();
        lane::muted(|| {
            new.iter().for_each(|object| patches::apply(object, &all, done));
            new.iter().for_each(|object| linkage::apply(object, &all, done, &mut news));
        });
        if first.is_none() {
            let _ = AT_START.set(all.0.iter().map(Object::range).collect());
            if news.calls_eztrace_start {
                crate::api::annotations::await_start();
            }
        }
    });
}
