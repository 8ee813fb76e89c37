//! Finds the libraries that a program loads at any time, and sees it look their functions up.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use hetscope_trace::layout::Api;

use crate::entry::{self, Entry};
use crate::{api, arch, config, device, lane, system};

type Lookup = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;

/// It goes past our own `dlsym`, so it never gives a stub in place of a library's function.
pub fn symbol(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: `scope` is a handle.
    Some(unsafe { real_lookup()(scope, name.as_ptr()) }).filter(|&address| address != 0)
}

/// The paths of the loaded libraries, in the order of loading.
pub fn libraries() -> Vec<CString> {
    extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, names: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `names` as it was given.
        unsafe { (*names.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).into()) };
        0
    }

    let mut names: Vec<CString> = Vec::new();
    // SAFETY: the callback treats `names` as what it is.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut names).cast()) };
    names.retain(|name| !name.is_empty() && !config::is_agent(name.to_bytes()));
    names
}

/// The file that holds `address`, while that stays loaded.
fn file_of<'a>(address: usize) -> Option<&'a CStr> {
    // SAFETY: on success the loader has filled in the name.
    unsafe {
        let mut about: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as _, &mut about) != 0).then(|| CStr::from_ptr(about.dli_fname))
    }
}

/// A handle of the loaded library at `path`, if that defines `function` itself. It keeps the
/// library, and so the functions that we bind.
fn definer(path: &CStr, function: &CStr) -> Option<*mut c_void> {
    // SAFETY: it loads nothing, and closes only its own handle.
    unsafe {
        let scope = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let address = (!scope.is_null()).then(|| symbol(scope, function))?;
        let is_definer = address.and_then(file_of) == Some(path);
        if !is_definer {
            libc::dlclose(scope);
        }
        is_definer.then_some(scope)
    }
}

/// A function of the library that holds `address`, or of those that it needs.
pub fn beside(address: usize, function: &CStr) -> Option<usize> {
    let scope = lane::muted(|| {
        // SAFETY: it loads nothing. The handle is kept, and so is the function.
        Some(unsafe {
            libc::dlopen(file_of(address)?.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
        })
    })?;
    (!scope.is_null()).then(|| symbol(scope, function))?.or_else(|| {
        system::forget_loader_error();
        None
    })
}

/// The loaded libraries that define `function`.
pub fn definers(function: &CStr) -> impl DoubleEndedIterator<Item = *mut c_void> {
    libraries().into_iter().filter_map(|path| definer(&path, function))
}

/// The scopes that have `function`, the global one first. A plug-in that was loaded with
/// `RTLD_LOCAL` keeps its libraries out of that.
pub fn scopes(function: &CStr) -> impl Iterator<Item = *mut c_void> {
    let global = symbol(libc::RTLD_NEXT, function).map(|_| libc::RTLD_NEXT);
    global.into_iter().chain(std::iter::once(function).flat_map(definers))
}

/// Binds the functions of a device's API, if the program has loaded its library by now. That is the
/// one which `handle` leads to, if the program has shown one.
///
/// It takes no lock, since a library's constructor that gets here holds the loader's. Threads that
/// race come to the same result.
pub fn bind(api: Api, handle: Option<*mut c_void>) {
    static IS_BOUND: [AtomicBool; Api::ALL.len()] = [const { AtomicBool::new(false) }; _];

    if IS_BOUND[api as usize].load(Acquire) {
        return;
    }
    let mark = match api {
        Api::OpenCl => c"clGetPlatformIDs",
        Api::Hip => c"hipMalloc",
        Api::Hsa => c"hsa_init",
        Api::Roctx => c"roctxRangePop",
        _ => c"cuptiSubscribe",
    };
    lane::muted(|| {
        let scope = match handle {
            Some(handle) => symbol(handle, mark),
            None => symbol(libc::RTLD_NEXT, mark),
        };
        let file = scope.and_then(file_of).filter(|path| !config::is_agent(path.to_bytes()));
        // The agent loads CUPTI only if the program has not, so a later one is the program's.
        let other = || match api {
            _ if handle.is_some() => None,
            Api::Cuda => definers(mark).next_back(),
            _ => definers(mark).next(),
        };
        // A library that is preloaded after the agent may define only some of the functions.
        let own = file.and_then(|path| definer(path, mark));
        let own = own.map(|own| if handle.is_none() { libc::RTLD_NEXT } else { own });
        if let Some(scope) = own.or_else(other) {
            let is_wanted = config::get().wants(Some(api));
            let wraps = is_wanted && (api != Api::OpenCl || api::opencl::prepare(scope));
            if wraps && matches!(api, Api::Hip | Api::Hsa) {
                device::note_use();
            }
            let entries = entry::all().iter().filter(|entry| entry.api == Some(api));
            entries.for_each(|entry| entry.bind(scope, wraps));
            IS_BOUND[api as usize].store(true, Release);
        }
        system::forget_loader_error();
    });
}

/// The `dlsym` that the program would have called.
fn real_lookup() -> Lookup {
    static REAL: AtomicUsize = AtomicUsize::new(0);

    // SAFETY: both addresses are those of a `dlsym`. The second may be another tool's wrapper.
    unsafe {
        if REAL.load(Relaxed) == 0 {
            let (name, version) = (c"dlsym".as_ptr(), arch::FIRST_GLIBC.as_ptr());
            let own = libc::dlvsym(libc::RTLD_NEXT, name, version) as usize;
            REAL.store(own, Relaxed);
            REAL.store(std::mem::transmute::<usize, Lookup>(own)(libc::RTLD_NEXT, name), Relaxed);
        }
        std::mem::transmute::<usize, Lookup>(REAL.load(Relaxed))
    }
}

/// # Safety
/// `name` is a string.
unsafe fn late_entry(name: *const c_char) -> Option<&'static Entry> {
    // SAFETY: up to the caller.
    let name = unsafe { CStr::from_ptr(name) };
    let is_likely =
        matches!(
            name.to_bytes(),
            [b'c', b'l', b'A'..=b'Z', ..] | [b'c', b'u', b'p', ..] | [b'M', b'P', b'I', ..]
        ) || ["hip", "hsa_", "roctx"].iter().any(|it| name.to_bytes().starts_with(it.as_bytes()));
    is_likely.then(|| Entry::named(name))?
}

/// Says where a call of `dlsym` goes. Sanitizers make such calls before any constructor has run.
pub unsafe extern "C" fn route(handle: *mut c_void, name: *const c_char) -> Lookup {
    // SAFETY: `dlsym` takes a string.
    unsafe {
        match handle == libc::RTLD_NEXT || lane::is_muted() {
            false if late_entry(name).is_some() => look_up,
            // One that is not found from here may be found from the caller.
            false
                if api::graphics::is_wrapped(CStr::from_ptr(name))
                    && real_lookup()(handle, name) != 0 =>
            {
                look_up_graphics
            }
            _ => real_lookup(),
        }
    }
}

unsafe extern "C" fn look_up_graphics(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: they are the program's arguments to `dlsym`.
    unsafe { api::graphics::stand_in(CStr::from_ptr(name), real_lookup()(handle, name)) }
}

/// Gives our stub for a function of the bound library, and hides the stub of one that the program
/// would not have found.
unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: they are the program's arguments to `dlsym`.
    let real = |handle| unsafe { real_lookup()(handle, name) };
    // SAFETY: as above.
    let Some((entry, api)) = unsafe { late_entry(name) }.and_then(|it| Some((it, it.api?))) else {
        return real(handle);
    };
    let stub = entry.stub as usize;
    let is_global = real(handle) == stub;
    system::keeping_errno(|| {
        entry::bind_all();
        match api {
            Api::Mpi => api::mpi::bind(),
            _ => bind(api, Some(handle).filter(|_| !is_global)),
        }
    });
    // This comes last, so that `dlerror` tells of it.
    match (real(handle), entry.real.load(Relaxed)) {
        (_, 0) if is_global => std::hint::black_box(real(libc::RTLD_NEXT)),
        (found, bound) if found == bound && bound != 0 && config::get().wants(Some(api)) => stub,
        (found, _) => found,
    }
}
