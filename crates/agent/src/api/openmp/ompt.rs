//! The interface for tools of OpenMP 5.0, chapter 4, as LLVM's and Intel's runtimes have it.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Construct;
use crate::arch::{Caller, CallerRegisters};
use crate::call::Parameters;
use crate::lane::spans::{self, Origin, Outcome, Which};
use crate::{config, device, entry, loader, site, system};

/// The word that a tool has with each region and task. Its low bits are the place in the code, and
/// its high bits number the region.
type Data<'a> = Option<&'a mut u64>;
const PLACE: u64 = (1 << 47) - 1;
/// An implicit task whose share is under way.
const SHARING: u64 = 1 << 47;
const EXPLICIT: u64 = 1 << 48;
const RUNNING: u64 = 1 << 49;
const NUMBER_SHIFT: u32 = 50;

const BEGIN: c_int = 1;
const INITIAL_TASK: c_int = 1;
const EXPLICIT_TASK: c_int = 4;

#[repr(C)]
struct Tool {
    initialize: extern "C" fn(unsafe extern "C" fn(*const c_char) -> usize) -> c_int,
    finalize: extern "C" fn(),
    data: AtomicU64,
}

/// A runtime serves one tool, so the user's own comes first.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn ompt_start_tool(version: usize, runtime: usize) -> usize {
    extern "C" fn finalize() {}
    static TOOL: Tool = Tool { initialize, finalize, data: AtomicU64::new(0) };

    let (next, is_sanitized) = system::keeping_errno(|| {
        entry::bind_all();
        let found = [(libc::RTLD_NEXT, c"ompt_start_tool"), (libc::RTLD_DEFAULT, c"__tsan_init")];
        let [next, sanitizer] = found.map(|(scope, name): (_, &CStr)| loader::symbol(scope, name));
        system::forget_loader_error();
        (next, sanitizer.is_some())
    });
    // SAFETY: it is the same function.
    let other = next.map_or(0, |next| unsafe { [version, runtime].pass_to(next) });
    let is_listed = config::variable("OMP_TOOL_LIBRARIES").is_some_and(|list| !list.is_empty());
    match super::is_wanted() {
        // ThreadSanitizer needs the runtime to load a tool of its own.
        true if other == 0 && !is_listed && !is_sanitized => &raw const TOOL as usize,
        true => {
            device::notice(format_args!(
                "OpenMP's regions are not recorded, since another tool is attached to its runtime"
            ));
            other
        }
        false => other,
    }
}

extern "C" fn initialize(look_up: unsafe extern "C" fn(*const c_char) -> usize) -> c_int {
    macro_rules! callbacks {
        ($($event:literal => $function:ident,)*) => {
            [$({
                with_caller!(stub => $function);
                [$event, stub as *const () as usize]
            }),*]
        };
    }
    let callbacks = callbacks! {
        3 => parallel_begin,
        4 => parallel_end,
        5 => task_create,
        6 => task_schedule,
        7 => implicit_task,
        16 => sync_region_wait,
        17 => mutex_released,
        20 => work,
        26 => mutex_acquire,
        27 => mutex_acquired,
    };
    // SAFETY: the function of this name takes an event and its callback.
    unsafe {
        let set @ 1.. = look_up(c"ompt_set_callback".as_ptr()) else { return 0 };
        callbacks.into_iter().for_each(|callback| _ = callback.pass_to(set));
    }
    device::note_use();
    1
}

/// Runtimes give some events no place, or one in their own code.
fn origin(place: u64) -> Origin {
    match place != 0 && matches!(site::is_in_runtime(place as usize), Ok(false)) {
        true => Origin::Place(place as usize),
        false => Origin::Caller(site::USER_FRAMES),
    }
}

fn begin(construct: Construct, place: u64, arguments: &[u64], caller: CallerRegisters) {
    spans::begin(construct.tag(), construct.site(), caller.into(), origin(place), arguments);
}

fn end(construct: Construct, caller: CallerRegisters) {
    spans::end(Which::Tagged(construct.tag()), caller.into(), Outcome::AsBegun);
}

extern "C" fn parallel_begin(
    _: usize,
    _: usize,
    region: Data,
    _: c_int,
    _: c_int,
    place: u64,
    caller: CallerRegisters,
) {
    static REGIONS: AtomicU64 = AtomicU64::new(0);
    let team = REGIONS.fetch_add(1, Relaxed) << NUMBER_SHIFT | place & PLACE;
    region.into_iter().for_each(|region| *region = team);
    begin(Construct::Fork, place, &[team], caller);
}

extern "C" fn parallel_end(caller: CallerRegisters) {
    end(Construct::Fork, caller);
}

extern "C" fn implicit_task(
    endpoint: c_int,
    region: Option<&u64>,
    task: Data,
    _: c_int,
    _: c_int,
    flags: c_int,
    caller: CallerRegisters,
) {
    match (task, region) {
        _ if flags & INITIAL_TASK != 0 => {}
        (Some(task), Some(&team)) if endpoint == BEGIN => {
            *task = team | SHARING;
            begin(Construct::Parallel, team & PLACE, &[team], caller);
        }
        (Some(task), _) if endpoint != BEGIN => end_share(task, caller),
        _ => {}
    }
}

fn end_share(task: &mut u64, caller: CallerRegisters) {
    if std::mem::take(task) & SHARING != 0 {
        end(Construct::Parallel, caller);
    }
}

extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    _: usize,
    task: Data,
    place: u64,
    caller: CallerRegisters,
) {
    let Some(task) = task else { return };
    let construct = match kind {
        5 => Construct::TaskWait,
        6 => Construct::TaskGroup,
        _ if *task & SHARING == 0 => return,
        // A worker hears of this barrier's end only when the next region starts, so its share ends here.
        9 => return end_share(task, caller),
        2 if endpoint == BEGIN && (place == 0 || place == *task & PLACE) => {
            return end_share(task, caller);
        }
        1 | 3 => Construct::Barrier,
        2 | 4 | 8 => Construct::ImplicitBarrier,
        _ => return,
    };
    if endpoint == BEGIN { begin(construct, place, &[], caller) } else { end(construct, caller) }
}

extern "C" fn work(
    kind: c_int,
    endpoint: c_int,
    _: usize,
    _: usize,
    _: u64,
    place: u64,
    caller: CallerRegisters,
) {
    let construct = match kind {
        // From OpenMP 5.2 on, a loop's kind says how it is scheduled.
        1 | 10..=13 => Construct::Loop,
        2 => Construct::Sections,
        _ => return,
    };
    match endpoint {
        BEGIN => begin(construct, place, &[], caller),
        _ => _ = spans::end(Which::Innermost(construct.tag()), caller.into(), Outcome::AsBegun),
    }
}

extern "C" fn task_create(
    _: usize,
    _: usize,
    task: Data,
    flags: c_int,
    _: c_int,
    place: u64,
    _: CallerRegisters,
) {
    task.into_iter().for_each(|task| {
        *task = if flags & EXPLICIT_TASK != 0 { EXPLICIT | place & PLACE } else { 0 }
    });
}

/// The two may be the same task.
unsafe extern "C" fn task_schedule(
    prior: *mut u64,
    status: c_int,
    next: *mut u64,
    caller: CallerRegisters,
) {
    const SWITCHES: [c_int; 2] = [2, 7];
    const ENDS: [c_int; 3] = [1, 3, 4];

    // SAFETY: each is null or a task's word, which only its thread uses.
    let state =
        |task: *mut u64| unsafe { task.as_ref() }.map_or(0, |word| word & (EXPLICIT | RUNNING));
    // SAFETY: as above, and the states have shown that it is not null.
    unsafe {
        if SWITCHES.contains(&status) && state(next) == EXPLICIT {
            *next |= RUNNING;
            begin(Construct::Task, *next & PLACE, &[], caller);
        } else if (SWITCHES.contains(&status) || ENDS.contains(&status))
            && state(prior) == EXPLICIT | RUNNING
        {
            // An untied task runs in parts, and switches back after each.
            *prior &= !RUNNING;
            end(Construct::Task, caller);
        }
    }
}

/// What takes and what releases each kind. The locks of `omp.h` are hooked, as under GCC.
fn mutex(kind: c_int) -> Option<(Construct, Option<Construct>)> {
    match kind {
        5 => Some((Construct::Critical, Some(Construct::EndCritical))),
        6 => Some((Construct::Atomic, Some(Construct::EndAtomic))),
        7 => Some((Construct::Ordered, None)),
        _ => None,
    }
}

extern "C" fn mutex_acquire(
    kind: c_int,
    _: c_int,
    _: c_int,
    lock: u64,
    place: u64,
    caller: CallerRegisters,
) {
    mutex(kind).into_iter().for_each(|(construct, _)| begin(construct, place, &[lock], caller));
}

extern "C" fn mutex_acquired(kind: c_int, caller: CallerRegisters) {
    mutex(kind).into_iter().for_each(|(construct, _)| end(construct, caller));
}

extern "C" fn mutex_released(kind: c_int, lock: u64, place: u64, caller: CallerRegisters) {
    if let Some((_, Some(construct))) = mutex(kind) {
        spans::instant(construct.site(), Caller::from(caller), origin(place), &[lock]);
    }
}
