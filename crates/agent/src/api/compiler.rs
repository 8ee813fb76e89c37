//! Functions that were built with `-finstrument-functions`, and so tell of their own calls.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use crate::arch::{Caller, CallerRegisters};
use crate::config;
use crate::lane::spans::{self, Origin, Outcome, Tag, Which};
use crate::named::Named;
use crate::objects::{Object, Objects, Symbol};

const ENTER: &std::ffi::CStr = c"__cyg_profile_func_enter";
const CACHE_BITS: u32 = 12;

struct Function {
    address: usize,
    /// None, if a hook records it already.
    named: Option<Named>,
}

/// One object's functions, which stay for good.
struct Table {
    range: Range<usize>,
    /// By address.
    functions: Box<[Function]>,
    /// For those that a stripped file has no symbol for.
    nameless: Named,
    older: Option<&'static Table>,
}

static NEWEST: AtomicPtr<Table> = AtomicPtr::new(null_mut());
/// By a hash of the address.
static RECENT: [AtomicPtr<Function>; 1 << CACHE_BITS] = [const { AtomicPtr::new(null_mut()) }; _];

/// Whether the object is instrumented, and only the C library's empty handlers would hear of it.
pub fn is_traced(object: &Object, all: &Objects) -> bool {
    config::get().wants(Some(Api::Compiler))
        && !object.is_runtime()
        && object.slots(|letter| letter == b'_').any(|slot| slot.name == ENTER)
        && all.definer(ENTER).is_some_and(Object::is_runtime)
}

pub fn add(object: &Object, symbols: &[Symbol], is_hooked: impl Fn(usize) -> bool) {
    let named = |name| Named::new(Api::Compiler, Role::FUNCTION, name);
    let distinct = symbols.chunk_by(|a, b| a.range.start == b.range.start).map(|same| &same[0]);
    let functions = distinct.map(|Symbol { name, range, .. }| Function {
        address: range.start,
        named: (!is_hooked(range.start)).then(|| named(name)),
    });
    let (range, functions, nameless) = (object.range(), functions.collect(), named("(no symbol)"));
    NEWEST
        .store(Box::leak(Box::new(Table { range, functions, nameless, older: newest() })), Release);
    RECENT
        .iter()
        .filter(|it| !it.load(Acquire).is_null())
        .for_each(|it| it.store(null_mut(), Release));
}

fn newest() -> Option<&'static Table> {
    // SAFETY: it is null or a box that has been leaked.
    unsafe { NEWEST.load(Acquire).as_ref() }
}

pub fn handler(name: &str) -> Option<usize> {
    with_caller!(on_enter => enters);
    with_caller!(on_exit => exits);
    match name {
        "__cyg_profile_func_enter" => Some(on_enter as *const () as usize),
        "__cyg_profile_func_exit" => Some(on_exit as *const () as usize),
        _ => None,
    }
}

/// None for an inlined copy of a function that another library has, such as one of `std::string`.
#[inline]
fn find(address: usize) -> Option<&'static Named> {
    let recent = &RECENT[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - CACHE_BITS)];
    // SAFETY: it is null or points into a table.
    let function = match unsafe { recent.load(Acquire).as_ref() } {
        Some(function) if function.address == address => function,
        _ => {
            let table = std::iter::successors(newest(), |it| it.older)
                .find(|it| it.range.contains(&address))?;
            let Ok(index) = table.functions.binary_search_by_key(&address, |it| it.address) else {
                return Some(&table.nameless).filter(|named| !named.is_excluded);
            };
            recent.store((&raw const table.functions[index]).cast_mut(), Release);
            &table.functions[index]
        }
    };
    function.named.as_ref().filter(|named| !named.is_excluded)
}

extern "C" fn enters(function: usize, return_address: usize, caller: CallerRegisters) {
    let caller = Caller::from(caller);
    if let Some(function) = find(function) {
        let (tag, origin) = (Tag::of_calling_function(caller), Origin::Place(return_address));
        spans::begin(tag, function.site(), caller, origin, &[]);
    }
}

extern "C" fn exits(function: usize, _: usize, caller: CallerRegisters) {
    if let Some(function) = find(function) {
        spans::end(Which::Calling(function.site()), caller.into(), Outcome::AsBegun);
    }
}
