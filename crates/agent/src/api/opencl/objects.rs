//! Shapes for the calls that give a device no work. Each is unsafe as `Call::pass` is.

use std::ffi::CStr;

use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use super::library::{self as cl, Own};
use super::state;
use crate::call::{Call, Parameters, int, peek, plain, word};
use crate::device::{self, lock};
use crate::lane::spans::{self, DEVICE_CALL, Origin, Outcome, Which};
use crate::{site, system};

/// Points the last parameter at `own` if the program has passed null, and returns it.
#[inline(always)]
pub fn provide<T>(parameters: &mut [usize], own: &mut T) -> usize {
    let Some(last) = parameters.last_mut() else { return 0 };
    if *last == 0 {
        *last = std::ptr::from_mut(own) as usize;
    }
    *last
}

#[inline(always)]
pub unsafe fn status(call: Call<impl Parameters>) -> usize {
    // SAFETY: reads nothing.
    unsafe { plain(call, [], |error| [int(error)]) }
}

#[inline(always)]
pub unsafe fn on_object(call: Call<impl Parameters>, index: usize) -> usize {
    let object = word(call.parameters.as_ref()[index]);
    // SAFETY: reads nothing.
    unsafe { plain(call, [0, object], |error| [int(error), object]) }
}

/// For a function that returns an object, and takes a place for its status last.
#[inline(always)]
pub unsafe fn creates(
    mut call: Call<impl Parameters>,
    bytes: impl FnOnce(usize) -> usize,
) -> usize {
    let mut own = 0_i32;
    let status = provide(call.parameters.as_mut(), &mut own);
    // SAFETY: the call has set the status.
    unsafe {
        plain(call, [], |object| match peek::<i32>(status) {
            0 => [0, word(object), word(system::keeping_errno(|| bytes(object)))],
            error => [error as u64, 0, 0],
        })
    }
}

/// # Safety
/// It is a live buffer, image or pipe.
pub unsafe fn size_of_memory(object: usize) -> usize {
    // SAFETY: up to the caller.
    unsafe { Own::MemoryInfo.value(object, cl::MEM_SIZE) }.unwrap_or(0)
}

pub unsafe fn creates_memory(call: Call<impl Parameters>) -> usize {
    // SAFETY: the object is new.
    unsafe { creates(call, |object| size_of_memory(object)) }
}

/// The new kernel may have the address of one that is gone.
pub unsafe fn creates_kernel(call: Call<impl Parameters>) -> usize {
    let forget = |kernel| lock(&state().catalogue).kernels.remove(&kernel).map_or(0, |_| 0);
    // SAFETY: see above.
    unsafe { creates(call, forget) }
}

/// A record holds one object. So where a call makes or frees several, each gets one after it.
unsafe fn record_each(
    call: Call<impl Parameters>,
    name: &str,
    role: Role,
    list: usize,
    count: usize,
) {
    system::keeping_errno(|| {
        let function = lock(&state().catalogue).names.site(Api::OpenCl, role, name.as_bytes());
        for index in 0..count as u32 as usize {
            // SAFETY: the call has read or written so many.
            let object = unsafe { peek::<u64>(list + 8 * index) };
            spans::begin(
                DEVICE_CALL,
                function,
                call.caller,
                Origin::Caller(site::USER_FRAMES),
                &[],
            );
            spans::end(Which::Tagged(DEVICE_CALL), call.caller, Outcome::Ended(None, &[0, object]));
        }
    });
}

/// For a function whose last parameters are a list to fill and a place for its length.
pub unsafe fn creates_several(mut call: Call<impl Parameters>, list: usize, name: &str) -> usize {
    let mut own = 0_u32;
    // With neither, the call fails.
    let count = if list == 0 { 0 } else { provide(call.parameters.as_mut(), &mut own) };
    // SAFETY: on success the call has set both.
    unsafe {
        let result = status(call);
        if int(result) == 0 && list != 0 {
            system::keeping_errno(|| lock(&state().catalogue).kernels.clear());
            record_each(call, name, Role::CREATE, list, peek::<u32>(count) as usize);
        }
        result
    }
}

/// For a command that only orders others, and may make an event.
#[inline(always)]
pub unsafe fn marks(call: Call<impl Parameters>, event: usize) -> usize {
    // SAFETY: on success the call has set the event.
    unsafe {
        plain(call, [], |error| match int(error) {
            0 if event != 0 => [0, peek(event)],
            error => [error, 0],
        })
    }
}

pub unsafe fn frees_several(call: Call<[usize; 8]>) -> usize {
    let [_, count, list, own_function, .., event] = call.parameters;
    // SAFETY: on success the call has read the list.
    unsafe {
        let result = marks(call, event);
        if int(result) == 0 && list != 0 && own_function == 0 {
            record_each(call, "clEnqueueSVMFree (each pointer)", Role::RELEASE, list, count);
        }
        result
    }
}

/// Asking for the status of a command that has not ended is a poll that found nothing.
#[inline(always)]
pub unsafe fn describes_event(call: Call<[usize; 5]>) -> usize {
    let [_, name, _, value, _] = call.parameters;
    let is_poll = name as u32 as usize == cl::EVENT_COMMAND_EXECUTION_STATUS && value != 0;
    // SAFETY: on success the call has set the value.
    unsafe {
        let returned = call.make([]);
        match int(returned.result) {
            0 if is_poll && peek::<i32>(value) > cl::COMPLETE => returned.record_failed_poll(&[]),
            error => returned.record([error]),
        }
    }
}

pub unsafe fn finds_extension(call: Call<impl Parameters>, name: usize) -> usize {
    // SAFETY: a name that was found is a string.
    unsafe {
        let function = plain(call, [], |_| []);
        if function != 0 && CStr::from_ptr(name as _).to_bytes().starts_with(b"clEnqueue") {
            device::notice(format_args!(
                "the program looked up commands of OpenCL extensions; work that it enqueues \
                 through them is not recorded"
            ));
        }
        function
    }
}
