//! Direct3D 12, as vkd3d has it. Each object's table of methods is changed in place, since vkd3d knows objects by it.

use std::sync::Mutex;

use hetscope_graphics::{D3D12, Signature};
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;
use rustc_hash::FxHashSet;

use super::call::{Call, Plan};
use crate::device::{self, lock};
use crate::{objects, site};

/// Of `ID3D12Resource`.
const RESOURCE: [u8; 16] = 0xbe42_6469_2ea7_5940_bc79_5b5c_9804_0fad_u128.to_be_bytes();

pub fn plan(signature: &Signature) -> Plan {
    let method = signature.name.rsplit(':').next().unwrap_or_default();
    let gives_object = signature.parameters().any(|it| it.1 == "iid");
    match method {
        "Release" => (Role::RELEASE, releases),
        "vkd3d_create_image_resource" => (Role::DEVICE_CALL, wraps_image),
        "vkd3d_create_device" => (Role::CREATE, creates),
        "vkd3d_wait_event" | "GetCompletedValue" => (Role::DEVICE_WAIT, plain),
        "QueryInterface" | "GetDevice" => (Role::DEVICE_CALL, finds),
        "CheckFeatureSupport" | "GetPrivateData" => (Role::DEVICE_CALL, plain),
        "WriteToSubresource" | "CopyBufferRegion" | "CopyTextureRegion" => (Role::UPLOAD, status),
        _ if gives_object && method.ends_with("PipelineState") => (Role::COMPILE, creates),
        _ if gives_object => (Role::CREATE, creates),
        _ => (Role::DEVICE_CALL, status),
    }
}

/// # Safety
/// `place` is null, or holds null or an object with that interface.
unsafe fn adopt(place: u64, id: [u8; 16]) -> u64 {
    /// A table of methods, and the interface as which it is known.
    type Known = (usize, [u8; 16]);
    static DONE: Mutex<Option<FxHashSet<Known>>> = Mutex::new(None);

    // SAFETY: up to the caller. An object starts with its table, and each thunk serves as its method does.
    unsafe {
        let Some(object) = (place as *const *const usize).as_ref().and_then(|it| it.as_ref())
        else {
            return 0;
        };
        let mut done = lock(&DONE);
        if done.get_or_insert_default().insert((*object, id)) {
            let methods = D3D12.methods(id).zip(0..).map(|(it, index)| {
                super::wrap(Api::D3d12, it, *(*object as *const usize).add(index))
            });
            if !objects::write(*object, &Vec::from_iter(methods.flat_map(usize::to_ne_bytes))) {
                device::notice(format_args!(
                    "some of Direct3D's calls are not recorded: the system forbids changing a table of methods"
                ));
            }
        }
        std::ptr::from_ref(object) as u64
    }
}

// Shapes. Each is unsafe as `Call::pass` is.

/// vkd3d calls its own objects' methods too.
unsafe fn plain(call: &mut Call) {
    let is_own = call.name().contains("::") && site::is_in_driver(call.caller().return_address());
    // SAFETY: see above.
    unsafe { if is_own { call.pass() } else { call.make() } }
}

unsafe fn status(call: &mut Call) {
    // SAFETY: see above.
    unsafe { plain(call) };
    if call.function.signature.result == "HRESULT" && !call.is_nested {
        call.record[0] = (call.result() as i32).min(0) as u64;
    }
}

/// The last two parameters are an interface's id and a place for the object.
unsafe fn found(call: &mut Call) -> u64 {
    let last = call.count() - 1;
    if call.result() as i32 == 0 {
        // SAFETY: see above. On success the call has read the one and filled the other.
        unsafe { adopt(call.word(last), *call.at(last - 1)) }
    } else {
        0
    }
}

unsafe fn finds(call: &mut Call) {
    // SAFETY: see above.
    unsafe {
        plain(call);
        found(call);
    }
}

unsafe fn creates(call: &mut Call) {
    // SAFETY: see above.
    let object = unsafe {
        status(call);
        found(call)
    };
    call.add_objects(Role::CREATE, [object].into_iter());
}

/// Its references are counted in another way, so it is never taken for a leak.
unsafe fn wraps_image(call: &mut Call) {
    // SAFETY: see above.
    unsafe {
        status(call);
        if call.record[0] == 0 {
            adopt(call.word(2), RESOURCE);
        }
    }
}

/// Only the last counts, which may be one that vkd3d makes itself.
unsafe fn releases(call: &mut Call) {
    let object = call.word(0);
    // SAFETY: see above.
    unsafe { call.make() };
    call.record[1] = if call.result() as u32 == 0 { object } else { 0 };
}
