//! Leads an object's calls of other objects' functions through the agent.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use hetscope_trace::layout::Api;
use hetscope_trace::runtime;

use super::loaded::Slot;
use super::{Done, Object, Objects};
use crate::api::{compiler, functions, graphics, libraries, openmp, python, starpu};
use crate::arch::{ADDRESS_SLOT, CALL_SLOT, DATA_SLOT, FIRST_GLIBC};
use crate::entry::{self, Entry};
use crate::hooks::Plan;
use crate::{config, device, lane};

/// What the objects' slots have told.
#[derive(Default)]
pub struct News {
    pub calls_eztrace_start: bool,
}

pub fn apply(object: &Object, all: &Objects, done: &mut Done, news: &mut News) {
    /// The first letters of the names that matter with the default modules.
    const USUAL: &[u8] = b"GMPoegv";

    let wants = |api| config::get().wants(Some(api));
    let is_instrumented = compiler::is_traced(object, all);
    let has_hooks = functions::are_wanted() || libraries::are_wanted();
    let is_broad = has_hooks || is_instrumented || wants(Api::Python) || wants(Api::StarPu);
    if [Api::Vulkan, Api::OpenGl].into_iter().any(wants) {
        bypass_locks(object, all);
    }
    for slot in object.slots(|letter| is_broad || USUAL.contains(&letter)) {
        let Some(name) = slot.name.to_str().ok().filter(|_| !slot.is_data) else { continue };
        news.calls_eztrace_start |=
            matches!(name, "eztrace_start" | "eztrace_start_") && !slot.is_own;
        let direct = mpi(object, all, &slot)
            .or_else(|| for_graphics(object, all, &slot))
            .or_else(|| compiler::handler(name).filter(|_| is_instrumented));
        if let Some(value) = direct {
            // SAFETY: each takes the same parameters.
            unsafe { object.redirect(&slot, value, None) };
        } else if is_hookable(&slot, all) {
            let plan = match name {
                "__cxa_begin_catch" if has_hooks || is_instrumented => Some(catching()),
                _ => (openmp::plan(name, all).or_else(|| python::plan(name, object)))
                    .or_else(|| starpu::plan(name, object, all))
                    .or_else(|| {
                        libraries::plan(name)
                            .filter(|_| libraries::is_linked(slot.name, slot.is_own, all))
                    })
                    .or_else(|| {
                        functions::plan(name).filter(|_| is_unpatched(slot.name, all, done))
                    }),
            };
            plan.into_iter().for_each(|plan| hook(object, &slot, name, plan, done));
        }
    }
}

/// What to put in a slot for one of MPI's functions.
fn mpi(object: &Object, all: &Objects, slot: &Slot) -> Option<usize> {
    const FORTRAN: [&str; 4] = ["libmpi_mpifh", "libmpi_usempi", "libmpichfort", "libmpifort"];

    match slot.name.to_bytes() {
        // Fortran's bindings go past the C names, so that tools wrap each language apart.
        [b'P', b'M', b'P', b'I', ..] if config::get().wants(Some(Api::Mpi)) => {
            let is_binding = FORTRAN.iter().any(|name| object.has_name(name));
            let is_call = [CALL_SLOT, ADDRESS_SLOT].contains(&slot.kind);
            (is_binding && is_call)
                .then(|| Entry::named(&slot.name[1..]))?
                .map(|it| it.stub as usize)
        }
        // A program that asks whether its library has a function must not find ours instead.
        [b'M', b'P', b'I', ..]
            if slot.is_weak && [ADDRESS_SLOT, DATA_SLOT].contains(&slot.kind) =>
        {
            (slot.value() != 0 && all.definer(slot.name).is_none()).then_some(0)
        }
        _ => None,
    }
}

/// A graphics driver takes thousands of locks for a frame, and its compiler too. None is recorded, so they need no wrapper.
fn bypass_locks(object: &Object, all: &Objects) {
    let is_driver = |it: &Object| runtime::is_graphics_driver(it.path);
    let is_compiler = || {
        object.has_name("libLLVM")
            && all.0.iter().any(|it| {
                it.path.ends_with(b"_dri.so")
                    || it.has_name("libvulkan_")
                    || it.has_name("libgallium")
            })
    };
    if !is_driver(object) && !is_compiler() {
        return;
    }
    let is_lock = |name: &[u8]| {
        ["pthread_mutex_", "pthread_cond_", "pthread_barrier_", "pthread_rwlock_"]
            .iter()
            .any(|it| name.starts_with(it.as_bytes()))
    };
    for slot in object
        .slots(|letter| letter == b'p')
        .filter(|it| is_lock(it.name.to_bytes()) && is_hookable(it, all))
    {
        // Of a function's versions, the default one. Drivers are newer than any other.
        let entry = entry::all()
            .iter()
            .find(|it| it.symbol == slot.name && it.version != Some(FIRST_GLIBC));

        if let Some(real @ 1..) = entry.map(|it| it.real.load(Relaxed)) {
            // SAFETY: it is the function that the wrapper would call.
            unsafe { object.redirect(&slot, real, None) };
        }
    }
}

/// Drivers call each other by the same names, and only vkd3d's helpers do so for the program.
fn for_graphics(object: &Object, all: &Objects, slot: &Slot) -> Option<usize> {
    let is_programs = || !runtime::is_driver(object.path) || object.has_name("libvkd3d-utils");
    (graphics::is_wrapped(slot.name) && is_hookable(slot, all) && !slot.is_own && is_programs())
        .then_some(())?;
    let bound = Some(slot.value()).filter(|it| !object.range().contains(it));
    Some(graphics::stand_in(slot.name, bound.or_else(|| all.definer(slot.name)?.find(slot.name))?))
}

fn is_hookable(slot: &Slot, all: &Objects) -> bool {
    match slot.kind {
        CALL_SLOT => true,
        // An executable at a fixed address lends others its own linkage table, which has a hook.
        ADDRESS_SLOT => {
            let is_lent =
                |it: &Object| it.range().contains(&slot.value()) && it.find(slot.name).is_none();
            slot.value() != 0 && !all.0.first().is_some_and(is_lent)
        }
        _ => false,
    }
}

fn is_unpatched(symbol: &CStr, all: &Objects, done: &Done) -> bool {
    let is_wrapped = Entry::named(symbol).is_some_and(|entry| config::get().wants(entry.api));
    let is_refused = || symbol.to_str().is_ok_and(|name| done.refused.contains(name));
    let is_code = |definer: &Object| {
        definer
            .find(symbol)
            .is_some_and(|address| !definer.bytes_from(address, libc::PF_X).is_empty())
    };
    !is_wrapped
        && all.definer(symbol).is_some_and(|it| is_code(it) && (it.is_runtime() || is_refused()))
}

/// The calls that an exception has left end when it is caught.
fn catching() -> Plan {
    Plan::watching(|call| lane::note_jump(call.caller.sp + size_of::<usize>()))
}

fn hook(object: &Object, slot: &Slot, name: &str, plan: Plan, done: &mut Done) {
    // Slots that are bound share a door, so that pointers to the function stay equal.
    let is_bound = slot.kind == ADDRESS_SLOT || !object.range().contains(&slot.value());
    let key = if is_bound { slot.value() } else { slot.address };
    let is_done = done.hook(key, name, plan, slot.value()).is_some_and(|hook| {
        // SAFETY: the door leads on to the function.
        unsafe { object.redirect(slot, hook.door, Some(hook.target.as_ptr())) }
    });
    if !is_done {
        device::notice(format_args!(
            "some calls between libraries are not recorded: there are too many functions to trace, \
             or the system forbids changing a linkage table"
        ));
    }
}
