//! What the user has asked for beyond the modules. It is read once, before any wrapper is bound.

use std::sync::OnceLock;

use hetscope_names::Patterns;
use hetscope_trace::focus::Focus;
use hetscope_trace::layout::FOCUS;
use hetscope_trace::role::Role;

use crate::system::{self, Text};
use crate::{breaks, config, gate};

struct Known {
    focus: Focus,
    include: Patterns,
    exclude: Patterns,
}

static KNOWN: OnceLock<Known> = OnceLock::new();

pub fn read() {
    let mut path = Text::EMPTY;
    path.set(&[config::get().folder(), FOCUS.as_bytes()]);
    let load = || {
        let (file, mut bytes, mut part) =
            (system::open_to_read(path.c_str())?, Vec::new(), [0; 4096]);
        while let size @ 1.. = rustix::io::read(&file, &mut part)? {
            bytes.extend_from_slice(&part[..size]);
        }
        Ok(bytes)
    };
    let bytes = system::without_signals(|| system::with_own_descriptors(load));
    if let Some((started_unix_ns, focus)) = bytes.ok().and_then(|bytes| Focus::decode(&bytes)) {
        gate::prepare(started_unix_ns, &focus);
        breaks::prepare(&focus);
        let (include, exclude) = (Patterns::new(&focus.include), Patterns::new(&focus.exclude));
        let _ = KNOWN.set(Known { focus, include, exclude });
    }
}

/// None, if it is the default.
#[inline]
pub fn get() -> Option<&'static Focus> {
    KNOWN.get().map(|known| &known.focus)
}

/// Whether the filters on names leave a function's calls in. Work on devices stays, with its launches, and so do frames.
pub fn allows(role: Role, name: &str) -> bool {
    let is_work = role.is_device_work() || matches!(role, Role::LAUNCH | Role::PRESENT);
    KNOWN.get().filter(|_| !is_work && !role.is_structural()).is_none_or(|known| {
        (known.include.is_empty() || known.include.matches(name)) && !known.exclude.matches(name)
    })
}
