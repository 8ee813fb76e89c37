//! The births and ends of objects, whose names are small numbers of each kind in each group of contexts.

use hetscope_trace::role::Role;

use super::context::with;
use super::{hand_in_counts, plain, plain_name};
use crate::api::graphics::call::{Call, Plan};

/// Those that contexts share come first.
const KINDS: [&str; 11] = [
    "Program",
    "Shader",
    "Buffers",
    "Textures",
    "Renderbuffers",
    "Samplers",
    "Framebuffers",
    "VertexArrays",
    "Queries",
    "ProgramPipelines",
    "TransformFeedbacks",
];
const SHARED: usize = 6;

/// Its verb, and its kind's index.
fn parts(name: &str) -> Option<(&str, usize)> {
    let verb = ["Gen", "Create", "Delete"].into_iter().find(|it| name.starts_with(it))?;
    Some((verb, KINDS.iter().position(|it| *it == &name[verb.len()..])?))
}

pub fn plan(name: &str) -> Option<Plan> {
    Some(match (name, parts(name)) {
        ("FenceSync", _) => (Role::CREATE, creates_sync),
        ("DeleteSync", _) => (Role::RELEASE, deletes_sync),
        ("CreateShaderObject" | "CreateProgramObject", _) => (Role::CREATE, creates_one),
        ("DeleteObject", _) | (_, Some(("Delete", _))) => (Role::RELEASE, deletes),
        (_, Some((_, ..2))) => (Role::CREATE, creates_one),
        (_, kind) => kind.map(|_| (Role::CREATE, creates as _))?,
    })
}

/// Gives each an id that is like no address.
fn add(call: &mut Call, role: Role, names: &[u32]) {
    // Programs and shaders have their names from one stock.
    let kind = parts(&plain_name(call.name())[2..]).map_or(0, |it| it.1).max(1);
    let owner = with(|context| if kind < SHARED { context.group.number } else { context.number });
    if let Some(owner) = owner.filter(|_| call.record[0] == 0) {
        let id = |&name: &u32| {
            if name == 0 {
                0
            } else {
                1 << 63 | owner << 36 | (kind as u64) << 32 | u64::from(name)
            }
        };
        call.add_objects(role, names.iter().map(id));
    }
}

pub unsafe fn creates_one(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe { plain(call) };
    add(call, Role::CREATE, &[call.result() as u32]);
}

unsafe fn creates(call: &mut Call) {
    // SAFETY: as for all shapes.
    let names = unsafe {
        plain(call);
        call.list(call.count() - 2)
    };
    add(call, Role::CREATE, names);
}

unsafe fn deletes(call: &mut Call) {
    let one = [call.word(0) as u32];
    // SAFETY: as for all shapes.
    let names = unsafe { if call.count() == 1 { &one } else { call.list(0) } };
    if call.name().starts_with("glDeleteQueries") {
        with(|context| context.yield_queries(names));
    }
    // SAFETY: as above.
    unsafe { plain(call) };
    add(call, Role::RELEASE, names);
}

unsafe fn creates_sync(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe { plain(call) };
    call.record[1] = call.result();
    hand_in_counts();
}

unsafe fn deletes_sync(call: &mut Call) {
    call.record[1] = call.word(0);
    // SAFETY: as for all shapes.
    unsafe { plain(call) }
}
