//! Where a kernel's arrays are in the LDS. LLVM gives each the address zero, so its layout is worked out again.

use std::cmp::Reverse;
use std::rc::Rc;

use super::location::is_unplaced;
use crate::code::dwarf::{Die, Info};
use crate::code::types::{Link, Shape};
use crate::code::{Function, Module};

/// Newer clangs give OpenCL's `local` arrays no location at all, as if they were optimised out.
pub fn may_be_unsaid(info: &Rc<Info>, die: Die) -> bool {
    info.unit(die).is_opencl
        && info.attribute(die, gimli::DW_AT_location).is_none()
        && matches!(Link::of(info, die).get().shape, Shape::Array(..))
}

/// In a kernel with those variables, if they make up all of its LDS, with no gaps.
fn lay_out(module: &Module, mut all: Vec<Die>, total: u32, wanted: Die) -> Option<u64> {
    let (info, unit) = (&module.info, module.info.unit(wanted));
    let size = |die| Link::of(info, die).get().bytes;
    // LLVM aligns each as widely as it could be loaded, and then puts the most aligned and the largest first.
    let alignment = |die| {
        size(die)
            .clamp(1, 16)
            .next_power_of_two()
            .max(info.number(die, gimli::DW_AT_alignment).unwrap_or(1))
    };
    let rank = |die| Reverse((alignment(die), size(die)));
    let symbol = |die| {
        info.name(die)
            .map(|name| if unit.is_opencl { name } else { format!("{}{name}", name.len()) })
    };
    match unit.clang {
        Some(..=15) => {
            all.sort_by_key(|&it| (rank(it), info.number(it, gimli::DW_AT_decl_line), it.1))
        }
        Some(17..) => all.sort_by_key(|&it| (rank(it), symbol(it))),
        _ if all.iter().filter(|&&it| rank(it) == rank(wanted)).count() > 1 => return None,
        _ => all.sort_by_key(|&it| rank(it)),
    }
    let (mut end, mut found) = (0_u64, None);
    for die in all {
        end.is_multiple_of(alignment(die)).then_some(())?;
        (found, end) = (found.or((die == wanted).then_some(end)), end.checked_add(size(die))?);
    }
    found.filter(|_| end == u64::from(total))
}

/// The variable is the kernel's own, or else the kernel must use all that the module has.
pub fn offset(module: &Module, kernel: &Function, wanted: Die) -> Option<u64> {
    let (scopes, total) = (&module.scopes, kernel.resources.as_ref()?.lds_bytes);
    let of = |within: &mut dyn Iterator<Item = usize>, globals: &mut dyn Iterator<Item = Die>| {
        let own = within.flat_map(|it| scopes.all[it].variables(&module.info)).map(|it| it.die);
        let mut all = Vec::from_iter(
            own.chain(globals)
                .filter(|&it| is_unplaced(&module.info, it) || may_be_unsaid(&module.info, it)),
        );
        all.sort_by_key(|it| (it.0, it.1));
        all.dedup();
        lay_out(module, all, total, wanted)
    };
    let named = module
        .functions
        .iter()
        .filter(|it| it.name == kernel.name)
        .filter_map(|it| scopes.nest(it.range.start).next());
    of(&mut named.flat_map(|it| scopes.family(it)), &mut std::iter::empty())
        .or_else(|| of(&mut (0..scopes.all.len()), &mut scopes.globals.values().copied()))
        .or_else(|| {
            lay_out(module, vec![wanted], total, wanted)
                .filter(|_| is_unplaced(&module.info, wanted))
        })
}
