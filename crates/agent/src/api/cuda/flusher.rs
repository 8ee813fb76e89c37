//! The thread that has CUPTI hand its records over, which by itself does so only for full buffers.

use std::ffi::CStr;

use super::{State, search, state};
use crate::call::{Parameters, int};
use crate::device::{self, lock};
use crate::process::PROCESS;

/// The count of the driver's devices, and their names and places, once it has started.
struct Devices(Option<[usize; 4]>);

impl Devices {
    /// Here, since a look-up at exit could wait for the loader's lock.
    fn find() -> Devices {
        let names =
            [c"cuDeviceGetCount", c"cuDeviceGet", c"cuDeviceGetName", c"cuDeviceGetPCIBusId"];
        let functions = names.map(|name| search::in_driver(name).unwrap_or(0));
        Devices((!functions.contains(&0)).then_some(functions))
    }

    /// CUPTI forbids such calls in its callbacks.
    fn describe_once(&mut self) {
        let Some([get_count, get, get_name, get_bus]) = self.0 else { return };
        let mut count = 0_u32;
        // SAFETY: the parameters are those of `cuda.h`, and each text has the room that is stated.
        unsafe {
            if int([&raw mut count as usize].pass_to(get_count)) != 0 {
                return;
            }
            for ordinal in 0..count {
                let (mut handle, mut name, mut bus) = (0_u32, [0_u8; 256], [0_u8; 32]);
                [&raw mut handle as usize, ordinal as usize].pass_to(get);
                [name.as_mut_ptr() as usize, name.len() - 1, handle as usize].pass_to(get_name);
                [bus.as_mut_ptr() as usize, bus.len() - 1, handle as usize].pass_to(get_bus);
                let [name, bus] = [&name[..], &bus].map(CStr::from_bytes_until_nul);
                let bus = bus.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
                let number = lock(&state().timeline).number_of(ordinal);
                device::describe(number, name.unwrap_or_default().to_bytes(), &bus);
            }
        }
        self.0 = None;
    }
}

/// Runs `work` between two flushes.
pub fn alone<T>(work: impl FnOnce() -> T) -> T {
    let _turn = lock(&state().turn);
    work()
}

pub fn start() {
    extern "C" fn at_exit() {
        PROCESS.cuda.made().into_iter().for_each(finish);
    }
    let (state, mut devices) = (state(), Devices::find());
    let flush = move |is_last| {
        devices.describe_once();
        alone(|| {
            let Some(cupti) = state.active() else { return };
            let now = cupti.now();
            lock(&state.timeline).note_time(now);
            cupti.flush(is_last);
            state.missing.count_dropped(cupti.dropped());
        });
    };
    if !state.flusher.start(at_exit, Box::new(flush)) {
        device::notice(format_args!(
            "no thread could be started, so CUDA's work is mostly missing"
        ));
    }
}

pub fn finish(state: &State) {
    if !state.flusher.finish(state.active().is_some()) {
        device::notice(format_args!(
            "CUPTI did not answer as a process ended, so its last CUDA work may be missing"
        ));
    }
}
