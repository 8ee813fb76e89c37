//! The instructions of the LDS.

use super::Access;
use super::atomics::Update;
use super::transfer::{Locate, Part, Transfer, Width};
use crate::ops::{Action, Decoded, action};
use crate::stop::Pause;
use crate::wave::{LANES, M0, Row, Wave, lanes};
use crate::{Intent, Space};

struct Shifted<'a>(&'a Row, u32);

impl Locate for Shifted<'_> {
    #[inline(always)]
    fn next(&self, _: &Wave, lanes: u64, offsets: &mut Row) -> Result<Part, Pause> {
        offsets.sum(self.0, self.1);
        Ok(Part::of(Space::Lds, 0, lanes))
    }
}

/// `ds_append` and `ds_consume` move a counter by the number of lanes, and give all its old value.
fn count_lanes(it: &Decoded, update: Update) -> Option<Action> {
    let (to, offset) = (it.vector("vdst")?, it.field("offset") as u32);
    action(move |context| {
        let exec = context.wave.exec();
        let Some(lane) = lanes(exec).next() else { return Ok(()) };
        let offsets = &Row([(context.wave.scalar(M0) & 0xffff) + offset; LANES]);
        let access = Access {
            space: Space::Lds,
            intent: Intent::Atomic,
            base: 0,
            offsets,
            mask: 1 << lane,
            bytes: 4,
            is_scalar: false,
        };
        let mut values = [[exec.count_ones().into(), 0]; LANES];
        let old = if context.update(access, update, &mut values)? == 0 {
            0
        } else {
            values[lane][0] as u32
        };
        context.wave.vectors[to].merge(&Row([old; LANES]), exec, u32::MAX);
        Ok(())
    })
}

/// The transfer for an instruction's first address, or for its second.
fn transfer(it: &Decoded, name: &str, is_second: bool) -> Option<Transfer> {
    let data = it.vector(if is_second { "data1" } else { "data0" });
    let result =
        |bytes: u32| Some(it.vector("vdst")? + usize::from(is_second) * bytes as usize / 4);
    Some(match name.split_once('_')? {
        ("read" | "load", name) => {
            let width = Width::named(name)?;
            Transfer::Load { width, to: Ok(result(width.bytes)?) }
        }
        ("write" | "store", name) => Transfer::Store { width: Width::named(name)?, from: data? },
        (stem, _) => {
            let (update, mut operands) =
                (Update::named(name)?, [data?, it.vector("data1").or(data)?]);
            // Before RDNA 3, the value to compare with comes first.
            if stem == "cmpst" {
                operands.reverse();
            }
            Transfer::Atomic { update, operands, to: result(update.bytes) }
        }
    })
}

pub fn build(it: &Decoded) -> Option<Action> {
    match it.name {
        "ds_append" => return count_lanes(it, Update::named("add")?),
        "ds_consume" => return count_lanes(it, Update::named("sub")?),
        _ => {}
    }
    let mut name = it.name.strip_prefix("ds_")?.to_owned();
    let parts = match it.instruction.field("offset0") {
        None => vec![(transfer(it, &name, false)?, it.field("offset") as u32)],
        Some(first) => {
            let stride = if name.contains("st64") || name.contains("stride64") { 64 } else { 1 };
            for mark in ["_2addr_stride64_", "_2addr_", "2st64_", "2_"] {
                name = name.replacen(mark, "_", 1);
            }
            let part = |(is_second, offset): (bool, i64)| {
                transfer(it, &name, is_second).map(|it| (it, offset as u32 * stride * it.bytes()))
            };
            [(false, first), (true, it.field("offset1"))]
                .into_iter()
                .map(part)
                .collect::<Option<_>>()?
        }
    };
    let vector = if name.contains("addtid") { None } else { Some(it.vector("addr")?) };
    action(move |context| {
        // The first result may take the address's register.
        let bases = match vector {
            Some(row) => context.wave.vectors[row],
            None => Row::counting(context.wave.scalar(M0) & 0xffff, 4),
        };
        parts
            .iter()
            .try_for_each(|(transfer, offset)| transfer.run(context, &Shifted(&bases, *offset)))
    })
}
