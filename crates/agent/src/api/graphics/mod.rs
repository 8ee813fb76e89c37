//! Vulkan, OpenGL and Direct3D 12. Nothing is exported: a program gets a thunk wherever it gets a function.

mod call;
mod capture;
mod direct3d;
mod frames;
mod opengl;
mod vulkan;
mod work;

use std::ffi::CStr;
use std::sync::{Mutex, OnceLock};

use hetscope_graphics::{D3D12, OPENGL, Signature};
use hetscope_trace::layout::Api;
use rustc_hash::FxHashMap;

pub use self::call::GRAPHICS_CALL;
use self::call::{Call, Function};
use crate::arch::thunks::{self, Frame, THUNKS};
use crate::device::{self, lock};
use crate::process::PROCESS;
use crate::{config, system};

/// What a forked child starts anew.
#[derive(Default)]
pub struct State {
    frames: Mutex<frames::Frames>,
    timeline: Mutex<work::Timeline>,
    names: Mutex<device::Names>,
    missing: work::Missing,
}

impl State {
    pub fn finish(&self) {
        self.missing.tell();
    }
}

fn state() -> &'static State {
    PROCESS.graphics.get()
}

/// Programs ask for thousands of functions and call few, so each is looked at only when it is called.
struct Slot {
    api: Api,
    signature: Signature,
    real: usize,
    function: OnceLock<Box<Function>>,
}

static SLOTS: [OnceLock<Box<Slot>>; THUNKS] = [const { OnceLock::new() }; THUNKS];

/// What stands in for that function.
fn wrap(api: Api, signature: Signature, real: usize) -> usize {
    static NUMBERS: Mutex<Option<FxHashMap<(&str, usize), usize>>> = Mutex::new(None);

    if thunks::is_thunk(real) {
        return real;
    }
    let mut numbers = lock(&NUMBERS);
    let numbers = numbers.get_or_insert_default();
    let next = numbers.len();
    let number = *numbers.entry((signature.name, real)).or_insert(next);
    let Some(slot) = SLOTS.get(number) else {
        device::notice(format_args!(
            "some graphics calls are not recorded: the program has over {THUNKS} functions"
        ));
        return real;
    };
    slot.get_or_init(|| Slot { api, signature, real, function: OnceLock::new() }.into());
    device::note_use();
    thunks::thunk(number)
}

/// One that a library exports and that is to be recorded. Vulkan's come by the layer.
fn exported(name: &CStr) -> Option<(Api, Signature)> {
    let (api, table) = match name.to_bytes() {
        [b'g', b'l', b'A'..=b'Z', ..] | [b'e', b'g', b'l', ..] => (Api::OpenGl, OPENGL),
        [b'v', b'k', b'd', b'3', ..] => (Api::D3d12, D3D12),
        _ => return None,
    };
    config::get().wants(Some(api)).then(|| Some((api, table.function(name.to_str().ok()?)?)))?
}

pub fn is_wrapped(name: &CStr) -> bool {
    exported(name).is_some()
}

/// What to give a program in place of a library's symbol.
pub fn stand_in(name: &CStr, real: usize) -> usize {
    exported(name)
        .filter(|_| real != 0)
        .map_or(real, |(api, it)| system::keeping_errno(|| wrap(api, it, real)))
}

/// Where every thunk leads.
pub unsafe extern "C-unwind" fn dispatch(frame: &mut Frame, number: u32) {
    let Some(slot) = SLOTS.get(number as usize).and_then(OnceLock::get) else { return };
    let function = slot.function.get_or_init(|| {
        let plan = match slot.api {
            Api::Vulkan => vulkan::plan,
            Api::OpenGl => opengl::plan,
            _ => direct3d::plan,
        };
        Function::new(slot.api, slot.signature, plan(&slot.signature)).into()
    });
    // SAFETY: the program has called the thunk as it would have called the function.
    unsafe { Call::new(frame, function, slot.real).run() }
}
