//! Patches the functions that an object defines, so that every call of theirs is seen.

use std::collections::BTreeMap;

use hetscope_names::shown_name;
use hetscope_trace::runtime;
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::mm::{MapFlags, MprotectFlags};

use super::{Done, Object, Objects, Symbol};
use crate::api::{compiler, functions, libraries};
use crate::arch::PAGE;
use crate::arch::prologue::{Code, DETOUR_BYTES, Detour, MOVED_OFFSET, Obstacle};
use crate::hooks::Plan;
use crate::{device, system};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Refusal {
    Code(Obstacle),
    /// Its runtime walks the stack by its own tables.
    Go,
    TooMany,
    Forbidden,
}

impl Refusal {
    fn reason(self) -> &'static str {
        match self {
            Refusal::Code(Obstacle::TooShort) => "the code is shorter than a jump",
            Refusal::Code(Obstacle::JumpedInto) => "the code jumps back into its first bytes",
            Refusal::Code(Obstacle::Unusual) => "the code is of an unusual kind",
            Refusal::Code(Obstacle::OutOfReach) => "no memory is free near the code",
            Refusal::Go => "the file holds Go's runtime",
            Refusal::TooMany => "over 8,000 functions match",
            Refusal::Forbidden => "the system forbids changing code",
        }
    }
}

pub fn apply(object: &Object, all: &Objects, done: &mut Done) {
    let is_instrumented = compiler::is_traced(object, all);
    // A library that is linked into the executable has no linkage table.
    let has_libraries = object.is_executable() && libraries::are_wanted();
    let may_patch = !object.is_runtime() && (functions::are_wanted() || has_libraries);
    if !may_patch && !is_instrumented {
        return;
    }
    object.with_functions(|symbols| {
        let mut seen = FxHashSet::default();
        let plan = |symbol: &Symbol| {
            let of_library = libraries::plan(symbol.name);
            match has_libraries || of_library.is_none() {
                true => of_library.or_else(|| functions::plan(symbol.name)),
                false => None,
            }
        };
        let callable = symbols.iter().filter(|symbol| may_patch && !is_fragment(symbol.name));
        let chosen = callable.filter_map(|symbol| Some((symbol, plan(symbol)?)));
        let chosen = Vec::from_iter(chosen.filter(|(symbol, _)| seen.insert(symbol.range.start)));
        let patched = patch_all(object, symbols, chosen, done);
        if is_instrumented {
            compiler::add(object, symbols, |address| patched.contains(&address));
        }
    });
}

/// Whether the compiler has split it off a function.
fn is_fragment(name: &str) -> bool {
    [".cold", ".part.", "._omp_fn.", ".omp_outlined", ".resolver"]
        .iter()
        .any(|mark| name.contains(mark))
}

/// Returns the addresses of those that it has patched, and tells the user of the others.
fn patch_all(
    object: &Object,
    symbols: &[Symbol],
    chosen: Vec<(&Symbol, Plan)>,
    done: &mut Done,
) -> FxHashSet<usize> {
    let (mut patched, mut refused) = (FxHashSet::default(), BTreeMap::<_, Vec<_>>::new());
    if chosen.is_empty() {
        return patched;
    }
    let mut apart: FxHashMap<&str, Vec<&Symbol>> = FxHashMap::default();
    for symbol in symbols {
        symbol
            .name
            .split_once(".cold")
            .inspect(|(whole, _)| apart.entry(whole).or_default().push(symbol));
    }
    let is_go = symbols.iter().any(|symbol| symbol.name == "runtime.morestack");
    let size = (chosen.len() * DETOUR_BYTES).next_multiple_of(PAGE);
    let room = if is_go { Err(Refusal::Go) } else { map_near(object, size) };

    let mut ready = Vec::new();
    for (index, (symbol, plan)) in chosen.into_iter().enumerate() {
        let parts =
            [symbol].into_iter().chain(apart.get(symbol.name).into_iter().flatten().copied());
        let parts = Vec::from_iter(parts.map(|part| {
            Code {
                address: part.range.start,
                bytes: object
                    .bytes_from(part.range.start, libc::PF_X)
                    .get(..part.range.len())
                    .unwrap_or_default(),
            }
        }));
        let place = room.map(|start| start + index * DETOUR_BYTES);
        ready.push((
            symbol,
            place.and_then(|place| prepare(object, symbol, &parts, plan, place, done)),
        ));
    }
    // SAFETY: the room is ours.
    let seal = |start| unsafe {
        rustix::mm::mprotect(start as _, size, MprotectFlags::READ | MprotectFlags::EXEC)
    };
    let is_sealed = room.is_ok_and(|start| seal(start).is_ok());
    for (symbol, patch) in ready {
        let write = |(address, bytes): (usize, Vec<u8>)| {
            // SAFETY: none of the object's code has run, and the detour does what these bytes did.
            is_sealed && unsafe { object.write(address, &bytes) }
        };
        match patch.and_then(|patch| write(patch).then_some(()).ok_or(Refusal::Forbidden)) {
            Ok(()) => _ = patched.insert(symbol.range.start),
            Err(refusal) => {
                let is_linked =
                    symbol.is_exported && !object.is_executable() && refusal != Refusal::Go;
                done.refused.extend(is_linked.then(|| symbol.name.into()));
                refused.entry((refusal, is_linked)).or_default().push(symbol.name);
            }
        }
    }
    refused
        .iter()
        .for_each(|(&(refusal, is_linked), names)| tell(object, names, refusal, is_linked));
    patched
}

/// Writes the detour at `place`, and returns the patch that leads to it.
fn prepare(
    object: &Object,
    symbol: &Symbol,
    parts: &[Code],
    plan: Plan,
    place: usize,
    done: &mut Done,
) -> Result<(usize, Vec<u8>), Refusal> {
    let detour =
        Detour::of(parts, |address| object.bytes_from(address, 0)).map_err(Refusal::Code)?;
    // The key differs from that of a slot which holds the function's address.
    let hook = done
        .hook(!symbol.range.start, symbol.name, plan, place + MOVED_OFFSET)
        .ok_or(Refusal::TooMany)?;
    let code = detour.code(place, hook.door).map_err(Refusal::Code)?;
    // SAFETY: the room there is ours, and large enough.
    unsafe {
        std::ptr::copy_nonoverlapping(code.as_ptr(), place as *mut u8, code.len().min(DETOUR_BYTES))
    };
    detour.patch(place).map_err(Refusal::Code)
}

/// Memory within a short jump's reach. It is below the object, since the heap grows above.
fn map_near(object: &Object, size: usize) -> Result<usize, Refusal> {
    const REACH: usize = 1 << 30;

    let start = object.range().start & !(PAGE - 1);
    let steps =
        std::iter::successors(Some(size), |&distance| Some(distance + size.max(distance / 64)));
    let mut places = steps
        .take_while(|&it| it < REACH)
        .map_while(|it| start.checked_sub(it.next_multiple_of(PAGE)));
    let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
    let map = |place: usize| {
        // SAFETY: it replaces nothing.
        unsafe { rustix::mm::mmap_anonymous(place as _, size, system::READ_WRITE, flags) }.ok()
    };
    places.find_map(map).map(|room| room as usize).ok_or(Refusal::Code(Obstacle::OutOfReach))
}

fn tell(object: &Object, names: &[&str], refusal: Refusal, is_linked: bool) {
    const SHOWN: usize = 8;

    let short = |name: &&str| format!("`{:.200}`", shown_name(name));
    let mut list = Vec::from_iter(names.iter().take(SHOWN).map(short)).join(", ");
    if names.len() > SHOWN {
        list += &format!(" and {} more", names.len() - SHOWN);
    }
    let file = match object.is_executable() {
        true => "the program".into(),
        false => String::from_utf8_lossy(runtime::file_name(object.path)),
    };
    let outcome = match is_linked {
        true => "only calls through a linkage table are recorded",
        false => {
            "no call is recorded; build it with -fpatchable-function-entry=5 or -finstrument-functions"
        }
    };
    device::notice(format_args!(
        "cannot patch {list} in {file}, since {}, so {outcome}",
        refusal.reason()
    ));
}
