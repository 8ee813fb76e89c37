//! The captured frame's shaders and image.

use super::context::{Context, gl, with};
use crate::api::graphics::call::Call;
use crate::api::graphics::capture::{self, Shader};
use crate::device::lock;

const STAGES: [(i32, &str); 6] = [
    (0x8b31, "vert"),
    (0x8e88, "tesc"),
    (0x8e87, "tese"),
    (0x8dd9, "geom"),
    (0x8b30, "frag"),
    (0x91b9, "comp"),
];
const SHADER_TYPE: u32 = 0x8b4f;
const SHADER_SOURCE_LENGTH: u32 = 0x8b88;
const CURRENT_PROGRAM: u32 = 0x8b8d;

/// They are read at once, since a program may delete them as soon as it has linked them.
fn attached(context: &Context, program: u32) -> Vec<Shader> {
    let (mut names, mut count) = ([0_u32; 32], 0_i32);
    // SAFETY: the context is current, and each call is given its room.
    unsafe {
        gl!(
            context,
            c"glGetAttachedShaders",
            program,
            names.len(),
            &raw mut count,
            names.as_mut_ptr()
        );
        let read = |&name: &u32| {
            let (mut kind, mut length) = (0_i32, 0_i32);
            gl!(context, c"glGetShaderiv", name, SHADER_TYPE, &raw mut kind);
            gl!(context, c"glGetShaderiv", name, SHADER_SOURCE_LENGTH, &raw mut length);
            let mut text = vec![0_u8; length.max(0) as usize];
            gl!(context, c"glGetShaderSource", name, text.len(), 0, text.as_mut_ptr());
            Some(Shader {
                extension: STAGES.iter().find(|it| it.0 == kind)?.1,
                code: text.split_last()?.1.into(),
            })
        };
        names.iter().take(count as usize).filter_map(read).collect()
    }
}

pub unsafe fn links(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe { super::plain(call) };
    if capture::is_ahead() && call.record[0] == 0 {
        let program = call.word(0) as u32;
        with(|context| lock(&context.group.programs).insert(program, attached(context, program)));
    }
}

/// Those of the program that is in use, the first time.
pub fn keep_shaders(context: &Context) {
    if context.version >= (2, 0) && !context.is_in_vertices {
        let shaders =
            lock(&context.group.programs).remove(&(context.integer(CURRENT_PROGRAM) as u32));
        shaders.iter().flatten().for_each(Shader::keep);
    }
}

/// Reads what is about to be shown, and leaves the context as it was.
pub fn keep_image(context: &Context, [width, height]: [u32; 2]) {
    const MOST_PIXELS: u64 = 1 << 28;
    const RGBA: u32 = 0x1908;
    const UNSIGNED_BYTE: u32 = 0x1401;
    const BACK: i32 = 0x0405;
    const READ_BUFFER: u32 = 0x0c02;

    if !(1..MOST_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return capture::miss_image("its window has no size");
    }
    let (is_modern, mut pixels) =
        (context.version >= (3, 0), vec![[0_u8; 4]; (width * height) as usize]);
    // The function that sets each, what that takes, the name by which it is read, and the value that is needed.
    let mut settings = vec![(c"glPixelStorei", 0x0d05, 0x0d05, 4)];
    if is_modern || !context.is_embedded {
        settings.extend([0x0d02, 0x0d03, 0x0d04].map(|it| (c"glPixelStorei", it, it, 0)));
    }
    match is_modern {
        true => settings.extend([
            (c"glBindBuffer", 0x88eb, 0x88ed, 0),
            (c"glBindFramebuffer", 0x8ca8, 0x8caa, 0),
        ]),
        false => settings.extend(context.is_embedded.then_some((
            c"glBindFramebuffer",
            0x8d40,
            0x8ca6,
            0,
        ))),
    }
    let before = Vec::from_iter(settings.iter().map(|it| context.integer(it.2)));
    // SAFETY: the context is current, and the pixels have room as they are packed here.
    unsafe {
        let set = |function, name: u32, value: i32| {
            context
                .find(function)
                .map(|it| crate::call::Parameters::pass_to([name as usize, value as usize], it))
        };
        let choose = |buffer: i32| gl!(context, c"glReadBuffer", buffer);
        settings.iter().for_each(|it| _ = set(it.0, it.1, it.3));
        let chosen = (is_modern || !context.is_embedded)
            .then(|| context.integer(READ_BUFFER))
            .inspect(|_| _ = choose(BACK));
        context.errors.take();
        gl!(
            context,
            c"glReadPixels",
            0,
            0,
            width,
            height,
            RGBA,
            UNSIGNED_BYTE,
            pixels.as_mut_ptr()
        );
        let error = context.errors.take();
        chosen.map(choose);
        settings.iter().zip(before).for_each(|(it, value)| _ = set(it.0, it.1, value));
        if error != 0 {
            return capture::miss_image(&format!("the driver failed with {error:#x}"));
        }
    }
    capture::keep_image(
        width,
        height,
        pixels.rchunks(width as usize).flatten().map(|&[red, green, blue, _]| [red, green, blue]),
    );
}
