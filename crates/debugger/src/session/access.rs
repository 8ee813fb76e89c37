//! Which lane reaches which address in a memory instruction. The driver only says which wave.

use hetscope_dbgapi::{Register, Space, WaveId};
use hetscope_isa::{File, Instruction, Operand, Registers};

use super::gpu::Gpu;
use crate::error::Result;
use crate::value::{Source, View};

pub struct Access {
    /// Those that are active. One may have two places.
    pub lanes: Vec<(u32, (Space, u64))>,
    pub bytes: u64,
    pub writes: bool,
}

/// Of each place, by the instruction's name.
fn size(name: &str) -> u64 {
    let sizes = [
        ("x4", 16),
        ("x3", 12),
        ("x2", 8),
        ("128", 16),
        ("96", 12),
        ("byte", 1),
        ("8", 1),
        ("short", 2),
        ("16", 2),
        ("64", 8),
    ];
    let name =
        name.replace("st64", "").replace("stride64", "").replace("_d16", "").replace("_hi", "");
    sizes.into_iter().find(|it| name.contains(it.0) && !name.contains("_pk_")).map_or(4, |it| it.1)
}

/// The constants that it adds to its address.
fn offsets(instruction: &Instruction, bytes: u64) -> Vec<i64> {
    let stride = bytes as i64
        * if ["st64", "stride64"].iter().any(|it| instruction.name().contains(it)) {
            64
        } else {
            1
        };
    match instruction.field("offset0").zip(instruction.field("offset1")) {
        Some((first, second)) => vec![first * stride, second * stride],
        None => vec![instruction.field("offset").unwrap_or(0)],
    }
}

fn value(view: &mut View, lane: u32, registers: Option<Registers>) -> Result<u64> {
    let words = registers.into_iter().flat_map(|it| {
        (it.first..it.first + u16::from(it.count)).rev().map(move |number| (it.file, number as u8))
    });
    words.into_iter().try_fold(0_u64, |high, (file, number)| {
        let source = match file {
            File::Vector => {
                Source::Register(Register::Vector(number, view.lanes as u8), 4 * u64::from(lane))
            }
            _ => Source::Register(Register::Scalar(number), 0),
        };
        Ok(high << 32 | view.number(lane, &source, 4)?)
    })
}

impl Gpu {
    /// That of the instruction at an address, or of the one before it, which the wave has then just carried out.
    /// Nothing, if it cannot be told.
    pub(super) fn access(&mut self, id: WaveId, pc: u64, is_after: bool) -> Result<Option<Access>> {
        let (Some(code), active) = (self.code_at(pc).cloned(), self.active_lanes(id)) else {
            return Ok(None);
        };
        let step = if is_after {
            code.module.step_before(code.own(pc))
        } else {
            code.module.step_at(code.own(pc))
        };
        let Some(instruction) = step.and_then(|it| it.instruction.as_ref()) else {
            return Ok(None);
        };
        let name = instruction.name();
        let named = |names: &[&str]| {
            instruction
                .operands()
                .find(|it| names.contains(&it.name))
                .as_ref()
                .and_then(Operand::registers)
        };
        let (vector, scalar) = (named(&["vaddr", "addr"]), named(&["saddr"]));
        let mut access = Access {
            lanes: Vec::new(),
            bytes: size(name),
            writes: !name.contains("load") && !name.contains("read"),
        };
        let space = match name.split('_').next() {
            Some("global") => Space::Global,
            Some("flat") => Space::Generic,
            Some("scratch") => Space::Lane,
            Some("ds") if !name.contains("permute") && !name.contains("swizzle") => Space::Local,
            Some("buffer")
                if name.contains("word") || name.contains("_b") || name.contains("short") =>
            {
                return Ok(None);
            }
            Some("s") if name.contains("load") => return Ok(None),
            _ => return Ok(Some(access)),
        };
        let overlaps = |a: Registers, b: Registers| {
            a.first < b.first + u16::from(b.count) && b.first < a.first + u16::from(a.count)
        };
        if is_after
            && named(&["vdst"])
                .zip(vector)
                .is_some_and(|(result, address)| overlaps(result, address))
        {
            return Ok(None);
        }
        let mut view = View::new(&mut self.process, id)?;
        for lane in active {
            let address =
                value(&mut view, lane, scalar)?.wrapping_add(value(&mut view, lane, vector)?);
            access.lanes.extend(
                offsets(instruction, access.bytes)
                    .into_iter()
                    .map(|it| (lane, space.resolve(address.wrapping_add_signed(it)))),
            );
        }
        Ok(Some(access))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_size_is_read_from_the_names_of_all_families() {
        let cases = [
            ("global_load_dword", 4),
            ("flat_store_dwordx4", 16),
            ("global_load_b128", 16),
            ("global_store_b96", 12),
            ("flat_load_ubyte_d16_hi", 1),
            ("global_load_d16_u8", 1),
            ("global_store_short", 2),
            ("ds_read2st64_b32", 4),
            ("ds_store_2addr_stride64_b64", 8),
            ("global_atomic_cmpswap_x2", 8),
            ("global_atomic_pk_add_f16", 4),
        ];
        cases.iter().for_each(|(name, bytes)| assert_eq!(super::size(name), *bytes, "{name}"));
    }
}
