//! The program's own marks, ranges, counters and pauses: `include/hetscope.h`, and EZTrace's calls.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;

use hetscope_trace::definition::SiteId;
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use crate::arch::{Caller, CallerRegisters};
use crate::device::{self, Names, lock};
use crate::lane::spans::{self, Origin, Outcome, Tag, Which};
use crate::named::Counter;
use crate::process::PROCESS;
use crate::{config, entry, focus, gate, site, system};

const RANGES: Tag = Tag::of(Api::User, Role::RANGE);
const ORIGIN: Origin = Origin::Caller(site::USER_FRAMES);
const MAX_COUNTERS: usize = 1000;

// The header's codes.
const MARK: c_int = 0;
const BEGIN: c_int = 1;
const END: c_int = 2;
const COUNTER: c_int = 3;
const PAUSE: c_int = 4;
const RESUME: c_int = 5;

#[derive(Default)]
pub struct State {
    names: Mutex<Names>,
    counters: Mutex<FxHashMap<Box<[u8]>, &'static Counter>>,
}

pub fn begin(range: SiteId, caller: Caller) {
    spans::begin(RANGES, range, caller, ORIGIN, &[]);
}

pub fn end(caller: Caller) {
    spans::end(Which::Tagged(RANGES), caller, Outcome::AsBegun);
}

pub fn mark(mark: SiteId, caller: Caller) {
    spans::instant(mark, caller, ORIGIN, &[]);
}

/// For a program that calls `eztrace_start`.
pub fn await_start() {
    if config::get().wants(Some(Api::User))
        && focus::get().is_none_or(|it| it.starts_paused.is_none())
    {
        gate::set_paused(true);
    }
}

fn count(name: &[u8], value: f64) {
    let mut counters = lock(&PROCESS.annotations.get().counters);
    if !counters.contains_key(name) && counters.len() <= MAX_COUNTERS {
        if counters.len() == MAX_COUNTERS {
            device::notice(format_args!(
                "a process has over {MAX_COUNTERS} counters; later ones are left out"
            ));
        }
        counters
            .insert(name.into(), Box::leak(Box::new(Counter::new(&String::from_utf8_lossy(name)))));
    }
    counters.get(name).inspect(|counter| counter.change(|_| value));
}

fn annotate(code: c_int, name: &[u8], value: f64, caller: Caller) {
    entry::bind_all();
    let site = |role| lock(&PROCESS.annotations.get().names).site(Api::User, role, name);
    match code {
        _ if !config::get().wants(Some(Api::User)) => {}
        MARK => mark(site(Role::MARK), caller),
        BEGIN => begin(site(Role::RANGE), caller),
        END => end(caller),
        COUNTER => count(name, value),
        PAUSE | RESUME => gate::set_paused(code == PAUSE),
        _ => {}
    }
}

unsafe extern "C" fn from_header(
    code: c_int,
    name: *const c_char,
    value: *const f64,
    caller: CallerRegisters,
) {
    // SAFETY: each is null, or what the header passes.
    let (name, value) = unsafe {
        (if name.is_null() { c"(no name)" } else { CStr::from_ptr(name) }, value.as_ref().copied())
    };
    system::keeping_errno(|| annotate(code, name.to_bytes(), value.unwrap_or(0.0), caller.into()));
}

extern "C" fn with_code<const CODE: c_int>(caller: CallerRegisters) {
    system::keeping_errno(|| annotate(CODE, &[], 0.0, caller.into()));
}

unsafe extern "C" fn with_name(name: *const c_char, caller: CallerRegisters) {
    // SAFETY: it is null or a string.
    unsafe { from_header(BEGIN, name, std::ptr::null(), caller) }
}

macro_rules! exported {
    ($($name:ident => $inner:path;)*) => {$(with_caller!(#[cfg_attr(not(test), unsafe(no_mangle))] $name => $inner);)*};
}

exported! {
    hetscope_annotate => from_header;
    eztrace_start => with_code::<RESUME>;
    eztrace_start_ => with_code::<RESUME>;
    eztrace_resume => with_code::<RESUME>;
    eztrace_stop => with_code::<PAUSE>;
    eztrace_stop_ => with_code::<PAUSE>;
    eztrace_pause => with_code::<PAUSE>;
    eztrace_enter_event => with_name;
    eztrace_leave_event => with_code::<END>;
}
