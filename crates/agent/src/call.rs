//! One call of a wrapped function, and the shapes that most wrappers have.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;

use hetscope_trace::event::Note;

use crate::arch::Caller;
use crate::entry::Entry;
use crate::lane::{self, Lane};
use crate::{clock, system};

pub trait Parameters: Copy + AsRef<[usize]> + AsMut<[usize]> {
    /// # Safety
    /// `function` takes these parameters.
    unsafe fn pass_to(self, function: usize) -> usize;
}

macro_rules! parameters {
    (@word $name:ident) => { usize };
    ($($name:ident)*) => {
        impl Parameters for [usize; <[&str]>::len(&[$(stringify!($name)),*])] {
            #[inline(always)]
            unsafe fn pass_to(self, function: usize) -> usize {
                type Function = unsafe extern "C-unwind" fn($(parameters!(@word $name)),*) -> usize;
                let [$($name),*] = self;
                // SAFETY: up to the caller. Narrower values use the low part of the same places.
                unsafe { std::mem::transmute::<usize, Function>(function)($($name),*) }
            }
        }
        parameters!(@fewer $($name)*);
    };
    (@fewer) => {};
    (@fewer $first:ident $($rest:ident)*) => { parameters!($($rest)*); };
}

parameters!(a b c d e f g h i j k l m n);

#[derive(Clone, Copy)]
pub struct Call<P> {
    pub entry: &'static Entry,
    pub caller: Caller,
    /// A shape may change these before it makes the call.
    pub parameters: P,
}

/// A call that has returned and has no record yet.
#[must_use]
pub struct Returned {
    entry: &'static Entry,
    caller: Caller,
    lane: Option<&'static Lane>,
    end: u64,
    pub result: usize,
}

impl<P: Parameters> Call<P> {
    #[inline(always)]
    pub fn new(entry: &'static Entry, caller: Caller, parameters: P) -> Call<P> {
        Call { entry, caller, parameters }
    }

    /// Makes the real call, unrecorded.
    ///
    /// # Safety
    /// As the real function requires, which the program has seen to.
    #[inline(always)]
    pub unsafe fn pass(self) -> usize {
        // SAFETY: up to the caller.
        unsafe { self.parameters.pass_to(self.entry.real.load(Relaxed)) }
    }

    /// Makes the real call. `arguments` are what a reader sees if it never returns.
    ///
    /// # Safety
    /// As for [`Call::pass`].
    #[inline(always)]
    pub unsafe fn make<const N: usize>(self, arguments: [u64; N]) -> Returned {
        let lane = lane::enter(self.entry, self.caller, arguments);
        // SAFETY: up to the caller.
        let result = unsafe { self.pass() };
        // Reading the clock would be most of what a driver's unrecorded locks cost.
        let end = if lane.is_some() { clock::ticks() } else { 0 };
        Returned { entry: self.entry, caller: self.caller, lane, end, result }
    }

    /// The same, and also gives the ticks at which the call's record says that it began.
    ///
    /// # Safety
    /// As for [`Call::pass`].
    #[inline(always)]
    pub unsafe fn make_timed<const N: usize>(self, arguments: [u64; N]) -> (u64, Returned) {
        let lane = lane::enter(self.entry, self.caller, arguments);
        let start = lane.map_or(0, Lane::latest_start);
        // SAFETY: up to the caller.
        let result = unsafe { self.pass() };
        let Call { entry, caller, .. } = self;
        (start, Returned { entry, caller, lane, end: clock::ticks(), result })
    }
}

impl Returned {
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        self.lane.is_some()
    }

    /// Each of these gives back the real function's result.
    #[inline(always)]
    pub fn record<const N: usize>(self, arguments: [u64; N]) -> usize {
        if let Some(lane) = self.lane {
            lane.exit(self.entry, self.caller, self.end, arguments);
        }
        self.result
    }

    #[inline(always)]
    pub fn record_with<'a>(
        self,
        arguments: &[u64],
        notes: impl Iterator<Item = Note<'a>>,
    ) -> usize {
        if let Some(lane) = self.lane {
            lane.exit_with_notes(self.entry, self.caller, self.end, arguments, notes);
        }
        self.result
    }

    #[inline(always)]
    pub fn record_failed_poll(self, arguments: &[u64]) -> usize {
        if let Some(lane) = self.lane {
            lane.exit_poll(self.entry, self.caller, self.end, arguments);
        }
        self.result
    }
}

/// A C `int`, whose register's upper half is undefined.
#[inline(always)]
pub fn int(register: usize) -> u64 {
    register as i32 as u64
}

/// A pointer, a size or a `long`.
#[inline(always)]
pub fn word(register: usize) -> u64 {
    register as u64
}

/// # Safety
/// `address` points to a `T`.
#[inline(always)]
pub unsafe fn peek<T: Copy>(address: usize) -> T {
    // SAFETY: up to the caller.
    unsafe { (address as *const T).read_unaligned() }
}

// Shapes. Each is unsafe as `Call::pass` is, and reads no more than the real function does.

/// Records `before` while the call is under way, and what `after` makes of its result.
#[inline(always)]
pub unsafe fn plain<const A: usize, const B: usize>(
    call: Call<impl Parameters>,
    before: [u64; A],
    after: impl FnOnce(usize) -> [u64; B],
) -> usize {
    // SAFETY: see above.
    let returned = unsafe { call.make(before) };
    let arguments = after(returned.result);
    returned.record(arguments)
}

/// For a function that works on one thing and returns an `int`.
#[inline(always)]
pub unsafe fn on(call: Call<impl Parameters>, object: u64) -> usize {
    // SAFETY: see above.
    unsafe { plain(call, [object], |result| [object, int(result)]) }
}

/// For a function that takes a path. `after` gives a negative first argument on failure.
#[inline(always)]
pub unsafe fn with_path<const N: usize>(
    call: Call<impl Parameters>,
    path: usize,
    after: impl FnOnce(usize) -> [u64; N],
) -> usize {
    // SAFETY: see above.
    let returned = unsafe { call.make([u64::MAX]) };
    let arguments = after(returned.result);
    // These errors come from looking the path up, so the kernel could read it.
    let was_read = arguments.first().is_some_and(|&first| first as i64 >= 0)
        || [libc::ENOENT, libc::EACCES, libc::EEXIST, libc::ENOTDIR].contains(&system::errno());
    // SAFETY: it is a string, since the call has read it.
    let text = (was_read && path != 0).then(|| unsafe { CStr::from_ptr(path as *const c_char) });
    returned.record_with(&arguments, text.map(|text| Note::Text(text.to_bytes())).into_iter())
}
