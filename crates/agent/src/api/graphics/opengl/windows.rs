//! GLX and EGL. Each shape is unsafe as `Call::pass` is.

use std::cell::Cell;
use std::ffi::CStr;

use hetscope_graphics::Signature;
use hetscope_trace::role::Role;

use super::context::{self, Context, Finder, with};
use super::{plain_name, snapshot};
use crate::api::graphics::call::{Call, Plan};
use crate::api::graphics::{frames, stand_in};
use crate::call::Parameters;
use crate::loader;

thread_local! {
    /// That of the thread's last call of EGL, which we have taken.
    static ERROR: Cell<u32> = const { Cell::new(0) };
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub fn is_in_window_call() -> bool {
    IS_IN_CALL.get()
}

fn is_egl(call: &Call) -> bool {
    call.name().starts_with("egl")
}

pub fn plan(signature: &Signature) -> Plan {
    match &plain_name(signature.name)[3..] {
        "GetProcAddress" => (Role::DEVICE_CALL, finds),
        "GetError" => (Role::DEVICE_CALL, asks),
        "SwapBuffers" | "SwapBuffersWithDamage" | "SwapBuffersMsc" | "SwapBuffersRegionNOK" => {
            (Role::PRESENT, presents)
        }
        "CreateContext"
        | "CreateNewContext"
        | "CreateContextAttribs"
        | "CreateContextWithConfig" => (Role::CREATE, creates_context),
        "DestroyContext" => (Role::RELEASE, destroys_context),
        "DestroySurface" | "DestroyWindow" => (Role::DEVICE_CALL, destroys_surface),
        "MakeCurrent" | "MakeContextCurrent" | "MakeCurrentRead" | "ReleaseThread" => {
            (Role::DEVICE_CALL, makes_current)
        }
        "WaitGL" | "WaitClient" | "ClientWaitSync" => (Role::DEVICE_WAIT, status),
        "WaitForMsc" | "WaitForSbc" | "WaitVideoSync" => (Role::ACQUIRE, status),
        _ => (Role::DEVICE_CALL, status),
    }
}

/// Another function of the library that has this call's.
fn beside(call: &Call, egl: &CStr, glx: &CStr) -> Option<usize> {
    loader::beside(call.real, if is_egl(call) { egl } else { glx })
}

unsafe fn status(call: &mut Call) {
    const SUCCESS: u32 = 0x3000;

    let was_in_call = IS_IN_CALL.replace(true);
    // SAFETY: see above.
    unsafe { call.make() };
    IS_IN_CALL.set(was_in_call);
    let has_failed = match call.function.signature.result {
        "bool" => call.result() as u32 == 0,
        kind => kind == "ptr" && call.result() == 0 && call.name().starts_with("eglCreate"),
    };
    if is_egl(call) {
        let ask = has_failed.then(|| loader::beside(call.real, c"eglGetError")).flatten();
        // SAFETY: it takes nothing.
        ERROR.set(
            ask.map(|it| unsafe { [].pass_to(it) } as u32).filter(|&it| it != SUCCESS).unwrap_or(0),
        );
        call.record[0] = ERROR.get().into();
    }
}

unsafe fn asks(call: &mut Call) {
    // SAFETY: see above.
    unsafe { call.make() };
    if let error @ 1.. = ERROR.take() {
        call.set_result(error.into());
    }
}

unsafe fn finds(call: &mut Call) {
    // SAFETY: see above. A name that was found is a string.
    unsafe {
        status(call);
        if let real @ 1.. = call.result() as usize {
            let name = CStr::from_ptr(call.word(0) as _);
            call.set_result(stand_in(name, real) as u64);
        }
    }
}

unsafe fn creates_context(call: &mut Call) {
    // SAFETY: see above.
    unsafe { status(call) };
    if let handle @ 1.. = call.result() {
        context::add(
            handle,
            call.word_named(&["shareList", "share_list", "share_context"]).unwrap_or(0),
        );
        call.record[1] = handle;
    }
}

unsafe fn destroys_context(call: &mut Call) {
    call.record[1] = call.word(1);
    // SAFETY: see above.
    unsafe { status(call) }
}

unsafe fn destroys_surface(call: &mut Call) {
    frames::forget(call.word(1));
    // SAFETY: see above.
    unsafe { status(call) }
}

fn hand_in(context: &mut Context, call: &mut Call) {
    context.errors.catch_up(call);
    context.end_batch();
    frames::count(std::mem::take(&mut context.counts));
}

unsafe fn makes_current(call: &mut Call) {
    with(|context| {
        hand_in(context, call);
        context.collect();
    });
    // SAFETY: see above.
    unsafe { status(call) };
    if call.result() as u32 != 0 {
        let (handle, finder) = (call.word_named(&["ctx"]).unwrap_or(0), || {
            beside(call, c"eglGetProcAddress", c"glXGetProcAddressARB")
        });
        context::make_current(handle, || {
            // SAFETY: both take a name and give a function.
            finder().map(|it| unsafe { std::mem::transmute::<usize, Finder>(it) })
        });
    }
}

/// The width and height of what a call presents.
unsafe fn size(call: &mut Call) -> Option<[u32; 2]> {
    let (names, [display, surface]) = (
        if is_egl(call) { [0x3057, 0x3056] } else { [0x801d, 0x801e] },
        [0, 1].map(|it| call.word(it) as usize),
    );
    let query = beside(call, c"eglQuerySurface", c"glXQueryDrawable")?;
    Some(names.map(|name| {
        let mut value = 0_u32;
        // SAFETY: see above.
        unsafe { [display, surface, name, &raw mut value as usize].pass_to(query) };
        value
    }))
}

unsafe fn presents(call: &mut Call) {
    with(|context| hand_in(context, call));
    let surface = call.word(1);
    // SAFETY: see above.
    unsafe {
        if frames::begin_present(call, surface) {
            let size = size(call).unwrap_or_default();
            with(|context| snapshot::keep_image(context, size));
        }
        status(call);
    }
    frames::end_present(call);
    with(|context| {
        context.errors.end_frame();
        context.collect();
    });
}
