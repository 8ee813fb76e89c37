//! Vulkan, as a layer. Each shape is unsafe as `Call::pass` is.

mod buffers;
mod commands;
mod image;
mod layer;
mod queues;
mod shaders;
mod submits;

use ash::vk;
use hetscope_graphics::Signature;
use hetscope_trace::role::Role;

use super::call::{Call, Plan, slice};

pub fn plan(signature: &Signature) -> Plan {
    const VENDORS: [&str; 4] = ["KHR", "EXT", "AMD", "NV"];

    let name = signature.name.trim_start_matches("vk");
    let name = VENDORS.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
    let starts = |all: &[&str]| all.iter().any(|it| name.starts_with(it));
    let has_allocator = signature.position(&["pAllocator"]).is_some();
    match name {
        "CreateInstance" => (Role::CREATE, layer::creates_instance),
        "DestroyInstance" => (Role::RELEASE, layer::destroys_instance),
        "CreateDevice" => (Role::CREATE, layer::creates_device),
        "DestroyDevice" => (Role::RELEASE, layer::destroys_device),
        "GetDeviceQueue" | "GetDeviceQueue2" => (Role::DEVICE_CALL, queues::finds),
        "QueueSubmit" | "QueueSubmit2" => (Role::LAUNCH, queues::submits),
        "QueueWaitIdle" | "DeviceWaitIdle" => (Role::DEVICE_WAIT, queues::waits_for_all),
        "WaitForFences" => (Role::DEVICE_WAIT, queues::waits_for_fences),
        "GetFenceStatus" => (Role::DEVICE_WAIT, queues::polls_fence),
        "ResetFences" => (Role::DEVICE_CALL, queues::resets_fences),
        "DestroyFence" => (Role::RELEASE, queues::destroys_fence),
        "WaitSemaphores" => (Role::DEVICE_WAIT, queues::waits_for_semaphores),
        "GetSemaphoreCounterValue" => (Role::DEVICE_WAIT, queues::polls_semaphore),
        "GetQueryPoolResults" | "GetEventStatus" => (Role::DEVICE_WAIT, polls),
        "QueueBeginDebugUtilsLabel" => (Role::DEVICE_CALL, begins_label),
        "QueueEndDebugUtilsLabel" => (Role::DEVICE_CALL, ends_label),
        "CreateSwapchain" => (Role::CREATE, image::creates_swapchain),
        "DestroySurface" => (Role::RELEASE, destroys_surface),
        "QueuePresent" => (Role::PRESENT, image::presents),
        "AcquireNextImage" | "AcquireNextImage2" | "WaitForPresent" | "WaitForPresent2" => {
            (Role::ACQUIRE, status)
        }
        "CreateCommandPool" => (Role::CREATE, buffers::creates_pool),
        "DestroyCommandPool" => (Role::RELEASE, buffers::destroys_pool),
        "AllocateCommandBuffers" => (Role::DEVICE_CALL, buffers::allocates),
        "FreeCommandBuffers" => (Role::DEVICE_CALL, buffers::frees),
        "BeginCommandBuffer" => (Role::DEVICE_CALL, buffers::begins),
        "EndCommandBuffer" => (Role::DEVICE_CALL, buffers::ends),
        "CreateRenderPass" | "CreateRenderPass2" => (Role::CREATE, commands::creates_pass),
        "CreateShaderModule"
        | "CreateShaders"
        | "CreateGraphicsPipelines"
        | "CreateComputePipelines" => (Role::COMPILE, shaders::creates),
        "CreateRayTracingPipelines" => (Role::COMPILE, creates),
        "AllocateMemory" => (Role::CREATE, allocates),
        "CopyMemoryToImage" | "FlushMappedMemoryRanges" => (Role::UPLOAD, status),
        // Nothing destroys one.
        "CreateDisplayMode" => (Role::DEVICE_CALL, status),
        _ if starts(&["Cmd"]) => commands::plan(&name[3..]),
        _ if starts(&["Create"])
            && signature.parameters().last().is_some_and(|it| it.1.ends_with("ptr")) =>
        {
            (Role::CREATE, creates)
        }
        _ if (starts(&["Destroy"]) || name == "FreeMemory") && has_allocator => {
            (Role::RELEASE, destroys)
        }
        _ => (Role::DEVICE_CALL, status),
    }
}

unsafe fn status(call: &mut Call) {
    // SAFETY: see above.
    unsafe { call.make() };
    let result = vk::Result::from_raw(call.result() as i32);
    // That one is the answer to a question.
    if call.function.signature.result == "VkResult"
        && result.as_raw() < 0
        && result != vk::Result::ERROR_FORMAT_NOT_SUPPORTED
    {
        call.record[0] = result.as_raw() as u64;
    }
}

fn has_succeeded(call: &Call) -> bool {
    call.result() as i32 == 0
}

unsafe fn polls(call: &mut Call) {
    // SAFETY: see above.
    unsafe { status(call) };
    let nothing = [vk::Result::NOT_READY, vk::Result::TIMEOUT, vk::Result::EVENT_RESET];
    call.has_found_nothing = nothing.contains(&vk::Result::from_raw(call.result() as i32))
        && call.word_named(&["timeout"]).unwrap_or(0) == 0;
}

/// The handles that a call has made.
unsafe fn made<'a>(call: &mut Call) -> &'a [u64] {
    let count = call.word_named(&["createInfoCount", "swapchainCount"]).unwrap_or(1);
    // SAFETY: unless it has failed, it has filled its last parameter.
    unsafe {
        slice(
            call.word(call.count() - 1) as *const u64,
            if call.result() as i32 >= 0 { count as u32 } else { 0 },
        )
    }
}

unsafe fn creates(call: &mut Call) {
    // SAFETY: see above.
    let objects = unsafe {
        status(call);
        made(call)
    };
    call.add_objects(Role::CREATE, objects.iter().copied());
}

unsafe fn allocates(call: &mut Call) {
    // SAFETY: see above.
    unsafe {
        creates(call);
        call.record[2] = call.at::<vk::MemoryAllocateInfo>(1).allocation_size;
    }
}

unsafe fn destroys(call: &mut Call) {
    call.record[1] = call.word(call.count() - 2);
    // SAFETY: see above.
    unsafe { call.make() }
}

unsafe fn destroys_surface(call: &mut Call) {
    super::frames::forget(call.word(1));
    // SAFETY: see above.
    unsafe { destroys(call) }
}

/// # Safety
/// The second parameter is a label or a marker, which start alike.
unsafe fn label<'a>(call: &mut Call) -> &'a [u8] {
    // SAFETY: up to the caller.
    unsafe {
        call.at::<vk::DebugUtilsLabelEXT>(1).label_name_as_c_str().unwrap_or_default().to_bytes()
    }
}

unsafe fn begins_label(call: &mut Call) {
    // SAFETY: see above.
    let name = unsafe {
        call.make();
        label(call)
    };
    call.begin_label(name);
}

unsafe fn ends_label(call: &mut Call) {
    call.end_label();
    // SAFETY: see above.
    unsafe { call.make() }
}

/// # Safety
/// `next` is null or starts a chain of structures.
unsafe fn chain<'a>(
    next: *const std::ffi::c_void,
) -> impl Iterator<Item = &'a vk::BaseInStructure<'a>> {
    // SAFETY: up to the caller.
    std::iter::successors(unsafe { next.cast::<vk::BaseInStructure>().as_ref() }, |it| unsafe {
        it.p_next.as_ref()
    })
}

/// # Safety
/// As for [`chain`].
unsafe fn chained<'a, T: vk::TaggedStructure>(next: *const std::ffi::c_void) -> Option<&'a T> {
    // SAFETY: up to the caller, and the tag says what it is.
    unsafe {
        chain(next)
            .find(|it| it.s_type == T::STRUCTURE_TYPE)
            .map(|it| &*std::ptr::from_ref(it).cast())
    }
}
