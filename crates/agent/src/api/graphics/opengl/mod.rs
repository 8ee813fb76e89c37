//! OpenGL and OpenGL ES, with GLX and EGL. Each shape is unsafe as `Call::pass` is.

mod context;
mod errors;
mod objects;
mod snapshot;
mod timing;
mod windows;

use hetscope_graphics::Signature;
use hetscope_trace::role::{Role, Stretch};

use self::context::{Context, with};
pub use self::windows::is_in_window_call;
use super::call::{Call, Plan, Shape, slice};
use super::{capture, frames, work};

const VENDORS: [&str; 14] = [
    "ARB", "EXT", "KHR", "OES", "NV", "AMD", "ATI", "APPLE", "MESA", "SGIX", "SGI", "OML", "INTEL",
    "ANGLE",
];

const UNPACK_BUFFER: u64 = 0x88ec;

/// Without its vendor.
fn plain_name(name: &str) -> &str {
    VENDORS.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name)
}

pub fn plan(signature: &Signature) -> Plan {
    if signature.name.starts_with("glX") || signature.name.starts_with("egl") {
        return windows::plan(signature);
    }
    let name = &plain_name(signature.name)[2..];
    let starts = |all: &[&str]| all.iter().any(|it| name.starts_with(it));
    let has_pixels = signature.position(&["width"]).is_some()
        && signature.position(&["pixels", "data", "bits"]).is_some();
    let shape: Shape = match name {
        "GetError" => errors::asks,
        "Finish" => return (Role::DEVICE_WAIT, flushes),
        "Flush" => flushes,
        "ClientWaitSync"
        | "ReadPixels"
        | "ReadnPixels"
        | "GetTexImage"
        | "GetTextureImage"
        | "GetBufferSubData"
        | "GetNamedBufferSubData" => return (Role::DEVICE_WAIT, plain),
        "CompileShader" | "ShaderSource" | "SpecializeShader" | "ShaderBinary"
        | "ProgramBinary" | "ProgramString" => return (Role::COMPILE, plain),
        // Drivers compile in the background, and finish when they are asked how it went.
        "GetShaderiv" | "GetProgramiv" => return (Role::COMPILE, plain),
        "LinkProgram" => return (Role::COMPILE, snapshot::links),
        "CreateShaderProgramv" => return (Role::COMPILE, objects::creates_one),
        "BufferData" | "BufferSubData" | "BufferStorage" | "NamedBufferData"
        | "NamedBufferSubData" | "NamedBufferStorage" => return (Role::UPLOAD, uploads),
        "UnmapBuffer" | "UnmapNamedBuffer" | "GenerateMipmap" | "GenerateTextureMipmap" => {
            return (Role::UPLOAD, plain);
        }
        "Begin" => begins_vertices,
        "End" => ends_vertices,
        "NewList" | "EndList" => brackets_list,
        "PushDebugGroup" | "PushGroupMarker" => begins_label,
        "PopDebugGroup" | "PopGroupMarker" => ends_label,
        "BindFramebuffer" => binds_target,
        "BindBuffer" => binds_buffer,
        "BeginQuery" | "BeginQueryIndexed" | "QueryCounter" | "IsQuery" => names_query,
        "CallList" | "CallLists" | "DrawPixels" => draws,
        "Clear" | "BlitFramebuffer" | "BlitNamedFramebuffer" => works,
        _ if starts(&["Tex", "CompressedTex"]) && has_pixels => return (Role::UPLOAD, uploads),
        _ if starts(&["GetQueryObject", "MapBuffer", "MapNamedBuffer"]) => {
            return (Role::DEVICE_WAIT, plain);
        }
        _ if starts(&["Draw", "MultiDraw", "DispatchCompute", "Rect"])
            && !starts(&["DrawBuffer"]) =>
        {
            draws
        }
        _ if starts(&["ClearBuffer", "ClearNamed", "ClearTex", "Copy"]) => works,
        _ if starts(&STATE) => changes_state,
        _ => return objects::plan(name).unwrap_or((Role::DEVICE_CALL, plain)),
    };
    (Role::DEVICE_CALL, shape)
}

/// How the names start of the calls that change the state for later draws.
const STATE: [&str; 24] = [
    "Bind",
    "Use",
    "Enable",
    "Disable",
    "Uniform",
    "ProgramUniform",
    "ActiveTexture",
    "Blend",
    "Depth",
    "Stencil",
    "ColorMask",
    "Cull",
    "FrontFace",
    "Polygon",
    "Viewport",
    "Scissor",
    "DrawBuffer",
    "LineWidth",
    "PointSize",
    "TexParameter",
    "SamplerParameter",
    "VertexAttribPointer",
    "VertexAttribIPointer",
    "VertexAttribDivisor",
];

/// Makes the call after `before`, and finds its error.
#[inline]
unsafe fn command(call: &mut Call, before: impl FnOnce(&mut Context, &mut Call)) {
    with(|context| before(context, call));
    // SAFETY: see above.
    unsafe { call.make() };
    with(|context| context.check(call));
}

unsafe fn plain(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |_, _| {}) }
}

unsafe fn changes_state(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |context, _| context.counts.state_changes += 1) }
}

unsafe fn binds_target(call: &mut Call) {
    const READ_FRAMEBUFFER: u64 = 0x8ca8;
    if call.word(0) != READ_FRAMEBUFFER {
        with(|context| context.close(Stretch::PASS));
    }
    // SAFETY: see above.
    unsafe { changes_state(call) }
}

unsafe fn binds_buffer(call: &mut Call) {
    const QUERY_BUFFER: u64 = 0x9192;
    with(|context| match (call.word(0), &mut context.timer) {
        (QUERY_BUFFER, Some(timer)) => timer.has_query_buffer = call.word(1) != 0,
        (UNPACK_BUFFER, _) => context.has_unpack_buffer = call.word(1) != 0,
        _ => {}
    });
    // SAFETY: see above.
    unsafe { changes_state(call) }
}

unsafe fn works(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |context, call| context.add_work(call, false)) }
}

fn begin_draw(context: &mut Context, call: &mut Call) {
    context.counts.draws += u64::from(!context.is_in_list);
    context.add_work(call, work::times_draws());
    if capture::is_now() {
        snapshot::keep_shaders(context);
    }
}

unsafe fn draws(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, begin_draw) };
    call.end();
    with(|context| context.close(Stretch::DRAW));
}

unsafe fn begins_vertices(call: &mut Call) {
    const LAST_MODE: u64 = 0xe;
    // SAFETY: see above.
    unsafe {
        command(call, |context, call| {
            begin_draw(context, call);
            // A mode that does not exist begins nothing.
            context.is_in_vertices = call.word(0) <= LAST_MODE;
        })
    }
}

unsafe fn ends_vertices(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |context, _| context.is_in_vertices = false) };
    with(|context| context.close(Stretch::DRAW));
}

unsafe fn brackets_list(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |context, call| context.is_in_list = call.count() > 0) }
}

/// A thread that only loads never presents, but has to flush or fence its work before another uses it.
fn hand_in_counts() {
    with(|context| frames::count(std::mem::take(&mut context.counts)));
}

/// Outside of core profiles a program may pick a query's name itself, and it may be one of ours.
unsafe fn names_query(call: &mut Call) {
    let name = call.word_named(&["id"]).unwrap_or(0) as u32;
    // SAFETY: see above.
    unsafe { command(call, |context, _| context.yield_queries(&[name])) }
}

unsafe fn flushes(call: &mut Call) {
    // SAFETY: see above.
    unsafe { command(call, |context, _| context.end_batch()) };
    call.end();
    with(Context::collect);
    hand_in_counts();
}

/// Of a pixel, by its format and its type.
fn pixel_bytes(format: u64, kind: u64) -> u64 {
    let parts = match format {
        0x1908 | 0x80e1 | 0x8d99 | 0x8d9b => 4,
        0x1907 | 0x80e0 | 0x8d98 | 0x8d9a => 3,
        0x190a | 0x8227 | 0x8228 => 2,
        _ => 1,
    };
    match kind {
        0x1400 | 0x1401 => parts,
        0x1402 | 0x1403 | 0x140b | 0x8d61 => 2 * parts,
        0x1404..=0x1406 => 4 * parts,
        // The others hold a whole pixel.
        0x8033 | 0x8034 | 0x8363..=0x8366 => 2,
        _ => 4,
    }
}

unsafe fn uploads(call: &mut Call) {
    let mut word = |name| call.word_named(&[name]);
    let has_data =
        ["pixels", "data", "bits"].into_iter().find_map(&mut word).is_some_and(|it| it != 0);
    let bytes = word("size").or(word("imageSize")).unwrap_or_else(|| {
        let each = pixel_bytes(word("format").unwrap_or(0), word("type").unwrap_or(0));
        ["width", "height", "depth"]
            .into_iter()
            .filter_map(&mut word)
            .fold(each, u64::saturating_mul)
    });
    // What goes through a buffer to a texture counts once, at the texture.
    let is_counted = match call.name().contains("Tex") {
        true => has_data || with(|context| context.has_unpack_buffer) == Some(true),
        false => has_data && call.word_named(&["target"]) != Some(UNPACK_BUFFER),
    };
    let bytes = if is_counted { bytes } else { 0 };
    // SAFETY: see above.
    unsafe { plain(call) };
    if call.record[0] == 0 {
        call.record[1] = bytes;
        with(|context| {
            context.counts.uploaded_bytes = context.counts.uploaded_bytes.saturating_add(bytes)
        });
    }
}

/// The last two parameters are a length, which need not be given, and the text.
unsafe fn begins_label(call: &mut Call) {
    let (length, text) = (call.word(call.count() - 2) as i32, call.word(call.count() - 1));
    // SAFETY: see above.
    let name = unsafe {
        plain(call);
        match length {
            _ if text == 0 => &[],
            1.. => slice(text as *const u8, length as u32),
            0 if call.count() > 2 => &[],
            _ => std::ffi::CStr::from_ptr(text as _).to_bytes(),
        }
    };
    if call.record[0] == 0 {
        call.begin_label(name);
        with(|context| context.open_label(call, name));
    }
}

unsafe fn ends_label(call: &mut Call) {
    call.end_label();
    // SAFETY: see above.
    unsafe { command(call, |context, _| context.close(Stretch::LABEL)) }
}
