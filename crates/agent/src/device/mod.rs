//! What the modules for devices share: numbers, names and tracks, and saying what is missing.

mod clock;
mod flusher;
mod keep;
mod lazy;
mod names;
mod points;
mod started;
mod tracks;

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hetscope_trace::definition::{Definition, Device};

pub use self::clock::{DeviceClock, Rate, Stamps};
pub use self::flusher::Flusher;
pub use self::keep::{check_size, keep, own_name, pass_and_folder, write};
pub use self::lazy::Lazy;
pub use self::names::Names;
pub use self::points::Points;
pub use self::started::Started;
pub use self::tracks::{Activity, Tracks};
use crate::api;
use crate::process::PROCESS;
use crate::system::Text;

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct State {
    numbers: Mutex<Vec<u32>>,
}

/// Whether the process has started a traced runtime for devices or tasks, whose locks are its own.
#[inline]
pub fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

pub fn note_use() {
    IS_IN_USE.store(true, Relaxed);
}

/// `Mutex` uses the kernel directly, so this is no traced call. Call no driver while it is held,
/// since a driver may hold its own locks when it calls back.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number for a new device: `wanted`, unless another has that.
pub fn number(wanted: u32) -> u32 {
    let mut taken = lock(&PROCESS.devices.get().numbers);
    let number = (wanted..u32::MAX).find(|number| !taken.contains(number)).unwrap_or(wanted);
    taken.push(number);
    number
}

pub fn describe(number: u32, name: &[u8], bus: &str) {
    let name = String::from_utf8_lossy(name.trim_ascii());
    PROCESS.define(&Definition::Device(Device { number, name, bus: bus.into() }));
}

/// Tells the user of something that is not recorded. It allocates nothing.
#[cold]
pub fn notice(sentence: fmt::Arguments) {
    let mut text = Text::EMPTY;
    let _ = text.write_fmt(sentence);
    PROCESS.define(&Definition::Notice(str::from_utf8(text.bytes()).unwrap_or_default().into()));
}

/// Gathers what can still be had as the process ends, and counts the rest. It may run in a signal
/// handler, so it takes none of the modules' locks.
pub fn finish() {
    PROCESS.opencl.made().into_iter().for_each(api::opencl::State::finish);
    PROCESS.graphics.made().into_iter().for_each(api::graphics::State::finish);
    PROCESS.cuda.made().into_iter().for_each(api::cuda::State::finish);
    PROCESS.rocm.made().into_iter().for_each(api::rocm::State::finish);
}
