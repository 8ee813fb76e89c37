//! The table of wrapped functions, and how each finds the real one.
//!
//! An exported stub jumps through its entry: first to the resolver, and from then on to the
//! wrapper, or straight to the real function if its module is off.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

use hetscope_trace::definition::{Definition, Function, SiteId};
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use crate::{api, arch, config, focus, loader, process, system};

#[repr(C, align(64))]
pub struct Entry {
    /// Where the stub jumps. It must come first.
    pub target: AtomicPtr<()>,
    pub real: AtomicUsize,
    /// The site of calls with no known caller.
    pub id: AtomicU32,
    pub role: Role,
    /// Whether it is one of MPI's functions that take counts of 64 bits.
    pub is_large: bool,
    pub is_excluded: AtomicBool,
    /// `None` for a function that the agent watches for its own sake, and never records.
    pub api: Option<Api>,
    pub wrapper: *const (),
    /// Keeps the stub from the linker's garbage collection.
    pub stub: unsafe extern "C" fn(),
    pub symbol: &'static CStr,
    pub version: Option<&'static CStr>,
    /// For a variadic function, the one that its wrapper calls instead.
    pub forward: Option<&'static CStr>,
    pub name: &'static str,
    pub arguments: &'static str,
}

// SAFETY: the raw pointer is to code.
unsafe impl Sync for Entry {}

pub const fn c_name(with_zero: &'static str) -> &'static CStr {
    match CStr::from_bytes_until_nul(with_zero.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

/// The first of its arguments: a value that may be absent, then its default.
macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

macro_rules! entry {
    ($api:expr, $symbol:expr, $name:expr, $role:ident, $arguments:expr, $version:expr, $forward:expr) => {
        #[used]
        #[unsafe(link_section = "hetscope_entries")]
        static ENTRY: $crate::entry::Entry = $crate::entry::Entry {
            target: std::sync::atomic::AtomicPtr::new($crate::arch::resolve_and_jump as *mut ()),
            real: std::sync::atomic::AtomicUsize::new(0),
            id: std::sync::atomic::AtomicU32::new(0),
            role: hetscope_trace::role::Role::$role,
            is_large: matches!($symbol.as_bytes(), [b'M', .., b'_', b'c']),
            is_excluded: std::sync::atomic::AtomicBool::new(false),
            api: $api,
            wrapper: wrapper as *const (),
            stub,
            symbol: $crate::entry::c_name(concat!($symbol, "\0")),
            version: $version,
            forward: $forward,
            name: $name,
            arguments: $arguments,
        };
    };
}

/// Wraps one function, given its symbol and its name as strings.
macro_rules! wrap {
    (
        $api:expr, $symbol:expr, $name:expr, [$($at:literal $version:literal)?]
        ($($parameter:ident),*) $role:ident $($arguments:literal)? => $shape:ident($($value:expr),*)
    ) => {
        const _: () = {
            entry!(
                $api,
                $symbol,
                $name,
                $role,
                first!($($arguments,)? hetscope_trace::role::Role::$role.arguments()),
                first!($(Some($crate::entry::c_name(concat!($version, "\0"))),)? None),
                None
            );
            stub!(fixed concat!($symbol $(, $at, $version)?), ENTRY);

            unsafe extern "C-unwind" fn wrapper(
                $($parameter: usize,)*
                caller: $crate::arch::CallerRegisters,
            ) -> usize {
                let call = $crate::call::Call::new(&ENTRY, caller.into(), [$($parameter),*]);
                // SAFETY: the line gives the real function's parameters, and the shape reads
                // only what that function's contract lets it.
                unsafe {
                    match const { matches!($api, Some(hetscope_trace::layout::Api::OpenCl)) } {
                        true => $crate::breaks::around_opencl($name, || $shape(call $(, $value)*)),
                        false => $shape(call $(, $value)*),
                    }
                }
            }
        };
    };
}

/// Wraps functions, one a line:
///
/// ```text
/// symbol ["@" "VERSION"] [as shown_name] (parameters) ROLE ["argument,names"] => shape(values);
/// ```
///
/// Parameters and results are integers or pointers, and pass through as whole registers. A shape
/// is a function that takes the [`Call`](crate::call::Call) first. A version, after `"@@"` for the
/// default one and `"@"` for another, is needed only where glibc's versions differ in behaviour.
macro_rules! traced {
    ($api:expr; $(
        $symbol:ident $($at:literal $version:literal)? $(as $name:ident)? ($($parameter:ident),*)
        $role:ident $($arguments:literal)? => $shape:ident($($value:expr),*);
    )*) => {$(
        wrap! {
            $api, stringify!($symbol), first!($(stringify!($name),)? stringify!($symbol)), [$($at $version)?]
            ($($parameter),*) $role $($arguments)? => $shape($($value),*)
        }
    )*};
}

/// The same for variadic functions, whose shapes get the entry and the saved arguments.
macro_rules! traced_variadic {
    ($api:expr; $(
        $symbol:ident $(as $name:ident)? via $forward:literal $role:ident
        => $shape:ident($($value:expr),*);
    )*) => {$(
        const _: () = {
            entry!(
                $api,
                stringify!($symbol),
                first!($(stringify!($name),)? stringify!($symbol)),
                $role,
                hetscope_trace::role::Role::$role.arguments(),
                None,
                Some($forward)
            );
            stub!(variadic stringify!($symbol), ENTRY);

            unsafe extern "C-unwind" fn wrapper(saved: &$crate::arch::SavedArguments) -> usize {
                // SAFETY: the shape knows the function's parameters.
                unsafe { $shape(&ENTRY, saved $(, $value)*) }
            }
        };
    )*};
}

pub fn all() -> &'static [Entry] {
    unsafe extern "C" {
        static __start_hetscope_entries: u8;
        static __stop_hetscope_entries: u8;
    }
    let (start, stop) = (&raw const __start_hetscope_entries, &raw const __stop_hetscope_entries);
    let count = (stop as usize - start as usize) / size_of::<Entry>();
    // SAFETY: the linker puts every entry between these symbols, and nothing else.
    unsafe { std::slice::from_raw_parts(start.cast(), count) }
}

impl Entry {
    #[inline(always)]
    pub fn site(&self) -> SiteId {
        SiteId(self.id.load(Relaxed))
    }

    pub fn of_site(site: SiteId) -> Option<&'static Entry> {
        all().get((site.0 as usize).checked_sub(1)?)
    }

    pub fn named(symbol: &CStr) -> Option<&'static Entry> {
        all().iter().find(|entry| entry.symbol == symbol)
    }

    /// Whether later calls make no sense without it, as with any persistent request.
    pub fn is_structural(&self) -> bool {
        self.role.is_structural() || (self.role == Role::MESSAGES && self.name.contains("_init"))
    }

    pub fn definition(&self) -> Definition<'static> {
        Definition::Function(Function {
            id: self.site(),
            name: self.name.into(),
            api: self.api.map_or("", Api::name).into(),
            role: self.role,
            arguments: self.arguments.into(),
        })
    }

    fn find(&self, library: *mut libc::c_void, symbol: &CStr) -> usize {
        // SAFETY: the names end in zero, and `library` is a handle.
        unsafe {
            match self.version {
                Some(version) => libc::dlvsym(library, symbol.as_ptr(), version.as_ptr()) as usize,
                None => libc::dlsym(library, symbol.as_ptr()) as usize,
            }
        }
    }

    /// Points the stub at the wrapper or at the real function, if `library` has that.
    pub fn bind(&self, library: *mut libc::c_void, wrap: bool) {
        let real = self.find(library, self.forward.filter(|_| wrap).unwrap_or(self.symbol));
        self.real.store(real, Relaxed);
        let target = match (real, wrap, self.forward) {
            (0, ..) => return,
            (_, false, _) => real as *const (),
            (_, true, None) => self.wrapper,
            (_, true, Some(_)) => arch::call_variadic_wrapper as *const (),
        };
        self.target.store(target.cast_mut(), Release);
    }

    /// Whether its library may be loaded at any time, or never.
    pub fn is_bound_late(&self) -> bool {
        matches!(
            self.api,
            Some(Api::Mpi | Api::OpenCl | Api::Cuda | Api::Hip | Api::Hsa | Api::Roctx)
        )
    }

    fn bound_target(&self) -> Option<*const ()> {
        let target = self.target.load(Acquire).cast_const();
        (target != arch::resolve_and_jump as *const ()).then_some(target)
    }
}

/// 0, then the id of the thread that is binding, then `DONE`.
static BINDER: AtomicU32 = AtomicU32::new(0);
const DONE: u32 = u32::MAX;

/// Binds all of the C library's functions at once. Doing so at each one's first call would take
/// the loader's lock in signal handlers, and free the text that `dlerror` has just returned.
pub fn bind_all() {
    // The loader can allocate before the C library has its environment.
    if BINDER.load(Acquire) == DONE || !config::is_readable() {
        return;
    }
    let me = system::thread_id();
    match BINDER.compare_exchange(0, me, Acquire, Acquire) {
        Ok(_) => {}
        Err(binder) if binder == me => return,
        Err(_) => {
            while BINDER.load(Acquire) != DONE {
                rustix::thread::sched_yield();
            }
            return;
        }
    }
    let config = config::read();
    if config.wants(Some(Api::User)) {
        focus::read();
    }
    for (index, entry) in all().iter().enumerate() {
        entry.id.store(index as u32 + 1, Relaxed);
        entry.is_excluded.store(
            entry.api.is_some() && !entry.is_structural() && !focus::allows(entry.role, entry.name),
            Relaxed,
        );
    }
    let of_libc = || all().iter().filter(|entry| !entry.is_bound_late());
    // What the loader itself calls meanwhile goes straight through, unrecorded.
    of_libc().filter(|e| e.api == Some(Api::Memory)).for_each(|e| e.bind(libc::RTLD_NEXT, false));
    for entry in of_libc().filter(|entry| entry.api != Some(Api::Memory)) {
        entry.bind(libc::RTLD_NEXT, config.wants(entry.api) && !entry.is_excluded.load(Relaxed));
    }
    system::forget_loader_error();
    if config.wants(None) {
        process::prepare();
    }
    if config.wants(Some(Api::Memory)) {
        of_libc()
            .filter(|e| e.api == Some(Api::Memory))
            .for_each(|e| e.bind(libc::RTLD_NEXT, !e.is_excluded.load(Relaxed)));
        system::forget_loader_error();
    }
    BINDER.store(DONE, Release);
}

#[cfg(not(test))]
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        crate::objects::starts(0);
    }
    construct
};

/// Says where a call goes whose entry is not bound yet. Other libraries' constructors run before
/// ours, and MPI may be loaded at any time.
pub extern "C" fn resolve(entry: &Entry) -> *const () {
    static LOOKING: AtomicU32 = AtomicU32::new(0);

    system::keeping_errno(|| {
        bind_all();
        match entry.api {
            Some(Api::Mpi) => api::mpi::bind(),
            Some(api) if entry.is_bound_late() => loader::bind(api, None),
            _ => {}
        }
        if let Some(target) = entry.bound_target() {
            return target;
        }
        // Before glibc 2.34, `dlsym` asks for memory, and does without if it gets none.
        let is_allocator = entry.api == Some(Api::Memory);
        if is_allocator && LOOKING.swap(1, Acquire) == 1 {
            return no_memory as *const ();
        }
        let real = entry.find(libc::RTLD_NEXT, entry.symbol);
        if is_allocator {
            LOOKING.store(0, Release);
        }
        if real == 0 { no_such_function as *const () } else { real as *const () }
    })
}

extern "C" fn no_memory() -> usize {
    0
}

/// Reached by a program that looked for an optional function and found only our stub.
extern "C" fn no_such_function() -> libc::c_int {
    libc::ENOSYS
}
