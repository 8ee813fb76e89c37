//! The commands that go into buffers. Each shape is unsafe as `Call::pass` is.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk;
use hetscope_trace::role::{Role, Stretch};

use super::buffers::{self, Buffer, with};
use super::layer::device_of;
use super::{chained, creates, label, shaders};
use crate::api::graphics::call::{Call, Plan, Shape, slice};
use crate::api::graphics::{capture, work};

/// An image's format is not known where it is copied to.
const TEXEL_BYTES: u64 = 4;

pub fn plan(name: &str) -> Plan {
    let starts = |all: &[&str]| all.iter().any(|it| name.starts_with(it));
    let shape: Shape = match name {
        "CopyBuffer" | "CopyBuffer2" | "CopyBufferToImage" | "CopyBufferToImage2"
        | "UpdateBuffer" => return (Role::UPLOAD, uploads),
        "BeginRenderPass" | "BeginRenderPass2" | "BeginRendering" => begins_pass,
        "NextSubpass" | "NextSubpass2" => begins_subpass,
        "EndRenderPass" | "EndRenderPass2" | "EndRendering" | "EndRendering2" => ends_pass,
        "BeginDebugUtilsLabel" | "DebugMarkerBegin" => begins_label,
        "EndDebugUtilsLabel" | "DebugMarkerEnd" => ends_label,
        "InsertDebugUtilsLabel" | "DebugMarkerInsert" => is_idle,
        "ExecuteCommands" => executes,
        "WaitEvents" | "WaitEvents2" => awaits_events,
        "BindPipeline" | "BindShaders" => binds_code,
        _ if starts(&["Draw", "Dispatch", "TraceRays"]) => draws,
        _ if starts(&["Bind", "Set", "Push"]) && !starts(&["SetEvent"]) => changes_state,
        _ => works,
    };
    (Role::DEVICE_CALL, shape)
}

/// Makes the call after `before`, and keeps its text for a capture.
#[inline]
unsafe fn command(call: &mut Call, before: impl FnOnce(&mut Buffer, &Call)) {
    let handle = call.word(0);
    with(handle, |buffer| before(buffer, call));
    // SAFETY: see above.
    unsafe { call.make() };
    call.end();
    if capture::is_ahead() {
        with(handle, |buffer| {
            buffer
                .open
                .commands
                .extend(buffer.keeps_text.then(|| call.name().to_owned() + &call.describe()))
        });
    }
}

unsafe fn is_idle(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |_, _| {}) }
}

unsafe fn works(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |buffer, _| buffer.add_work()) }
}

unsafe fn awaits_events(call: &mut Call) {
    with(call.word(0), |buffer| buffer.open.awaits_events = true);
    // SAFETY: see above.
    unsafe { works(call) }
}

unsafe fn changes_state(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |buffer, _| buffer.open.counts.state_changes += 1) }
}

unsafe fn binds_code(call: &mut Call) {
    // SAFETY: see above.
    unsafe {
        changes_state(call);
        if capture::is_ahead() {
            let bound = shaders::bound(call);
            with(call.word(0), |buffer| buffer.open.shaders.extend(bound));
        }
    }
}

fn open(buffer: &mut Buffer, call: &Call, kind: Stretch, name: &[u8]) {
    let stamp = buffer.stamp();
    buffer.open.spans.open(call, kind, name, stamp);
}

fn close(buffer: &mut Buffer, kind: Stretch) {
    if buffer.open.spans.is_open(kind) {
        let stamp = if buffer.open.stamps > 0 { buffer.stamp() } else { None };
        buffer.open.spans.close(kind, stamp);
    }
}

unsafe fn draws(call: &mut Call) {
    let before = |buffer: &mut Buffer, call: &Call| {
        if work::times_draws() {
            open(buffer, call, Stretch::DRAW, call.name().as_bytes());
        }
        buffer.add_work();
        buffer.open.counts.draws += 1;
    };
    // SAFETY: see above.
    unsafe { command(call, before) };
    if work::times_draws() {
        with(call.word(0), |buffer| close(buffer, Stretch::DRAW));
    }
}

unsafe fn uploads(call: &mut Call) {
    let texels = |size: vk::Extent3D, part: vk::ImageSubresourceLayers| {
        [size.width, size.height, size.depth, part.layer_count.min(2048)]
            .into_iter()
            .fold(TEXEL_BYTES, |all, it| all.saturating_mul(it.into()))
    };
    let sum = |all: &mut dyn Iterator<Item = u64>| all.fold(0, u64::saturating_add);
    // SAFETY: see above.
    unsafe {
        let bytes = match call.name().trim_end_matches("KHR") {
            "vkCmdUpdateBuffer" => call.word(3),
            "vkCmdCopyBuffer" => sum(&mut call.list::<vk::BufferCopy>(3).iter().map(|it| it.size)),
            "vkCmdCopyBufferToImage" => sum(&mut call
                .list::<vk::BufferImageCopy>(4)
                .iter()
                .map(|it| texels(it.image_extent, it.image_subresource))),
            "vkCmdCopyBuffer2" => {
                let info: &vk::CopyBufferInfo2 = call.at(1);
                sum(&mut slice(info.p_regions, info.region_count).iter().map(|it| it.size))
            }
            _ => {
                let info: &vk::CopyBufferToImageInfo2 = call.at(1);
                sum(&mut slice(info.p_regions, info.region_count)
                    .iter()
                    .map(|it| texels(it.image_extent, it.image_subresource)))
            }
        };
        call.record[1] = bytes;
        command(call, |buffer, _| {
            buffer.add_work();
            buffer.open.counts.uploaded_bytes =
                buffer.open.counts.uploaded_bytes.saturating_add(bytes);
        })
    }
}

/// A timestamp takes several queries where there are several views.
pub unsafe fn creates_pass(call: &mut Call) {
    // SAFETY: see above.
    let has_views = unsafe {
        creates(call);
        if call.name() == "vkCreateRenderPass" {
            chained::<vk::RenderPassMultiviewCreateInfo>(
                call.at::<vk::RenderPassCreateInfo>(1).p_next,
            )
            .is_some()
        } else {
            let info: &vk::RenderPassCreateInfo2 = call.at(1);
            slice(info.p_subpasses, info.subpass_count).iter().any(|it| it.view_mask != 0)
        }
    };
    device_of(call).into_iter().for_each(|it| _ = it.has_multiview.fetch_or(has_views, Relaxed));
}

/// Of a call that begins a render pass's subpass.
unsafe fn bars_stamps(call: &mut Call) -> bool {
    let direct = call.word_named(&["contents"]).map(|it| vk::SubpassContents::from_raw(it as i32));
    let contents = direct.or_else(|| {
        Some(
            // SAFETY: see above.
            unsafe {
                (call.word_named(&["pSubpassBeginInfo"])? as *const vk::SubpassBeginInfo).as_ref()
            }?
            .contents,
        )
    });
    contents != Some(vk::SubpassContents::INLINE)
        || device_of(call).is_some_and(|it| it.has_multiview.load(Relaxed))
}

fn add_passes(buffer: &mut Buffer, [resumes, suspends]: [bool; 2]) {
    buffer.open.passes.get_or_insert([resumes; 2])[1] = suspends;
}

fn leave_pass(buffer: &mut Buffer) {
    let is_suspended = buffer.open.passes.is_some_and(|it| it[1]);
    (buffer.is_in_pass, buffer.is_barred) = (is_suspended, is_suspended);
    if !is_suspended {
        close(buffer, Stretch::PASS);
    }
}

/// Nothing may come between a pass that is suspended and the one that resumes it, even in another buffer.
unsafe fn begins_pass(call: &mut Call) {
    use vk::RenderingFlags as Flags;

    // SAFETY: see above.
    unsafe {
        let (flags, is_barred) = match call.name().starts_with("vkCmdBeginRendering") {
            true => {
                let &vk::RenderingInfo { flags, view_mask, .. } = call.at(1);
                (flags, view_mask != 0 || flags.contains(Flags::CONTENTS_SECONDARY_COMMAND_BUFFERS))
            }
            false => (Flags::empty(), bars_stamps(call)),
        };
        command(call, |buffer, call| {
            if !flags.contains(Flags::RESUMING) {
                open(buffer, call, Stretch::PASS, b"render pass");
                buffer.reserve(buffers::page_size() / 2);
            }
            (buffer.is_in_pass, buffer.has_work) = (true, true);
            add_passes(buffer, [Flags::RESUMING, Flags::SUSPENDING].map(|it| flags.contains(it)));
            buffer.is_barred = is_barred || buffer.open.stamps == 0;
        })
    }
}

unsafe fn begins_subpass(call: &mut Call) {
    // SAFETY: see above.
    unsafe {
        let is_barred = bars_stamps(call);
        command(call, |buffer, _| (buffer.has_work, buffer.is_barred) = (true, is_barred))
    }
}

unsafe fn ends_pass(call: &mut Call) {
    // SAFETY: see above.
    unsafe { works(call) };
    with(call.word(0), leave_pass);
}

unsafe fn begins_label(call: &mut Call) {
    // SAFETY: see above.
    unsafe {
        let name = label(call);
        command(call, |buffer, call| match buffer.open.stamps {
            // The first stamp waits for the first work, which may be a pass that resumes.
            0 if !buffer.is_in_pass => buffer.open.spans.open(call, Stretch::LABEL, name, Some(0)),
            _ => open(buffer, call, Stretch::LABEL, name),
        })
    }
}

unsafe fn ends_label(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |buffer, _| close(buffer, Stretch::LABEL)) }
}

unsafe fn executes(call: &mut Call) {
    // SAFETY: see above.
    let secondaries: &[u64] = unsafe { call.list(1) };
    let all = || secondaries.iter().filter_map(|&it| with(it, |buffer| buffer.recorded.clone()));
    let resumes = all().find_map(|it| it.passes).is_some_and(|it| it[0]);
    // SAFETY: see above.
    unsafe {
        command(call, |buffer, _| if resumes { buffer.has_work = true } else { buffer.add_work() })
    };
    for inner in all() {
        with(call.word(0), |buffer| {
            if let Some(passes) = inner.passes {
                add_passes(buffer, passes);
                (buffer.is_in_pass, buffer.is_barred) = (passes[1], passes[1]);
            }
            buffer.open.awaits_events |= inner.awaits_events;
            buffer.open.counts += inner.counts;
            buffer.open.commands.extend_from_slice(&inner.commands);
            buffer.open.shaders.extend_from_slice(&inner.shaders);
            buffer.open.frame = buffer.open.frame.min(inner.frame);
        });
    }
}
