//! Version 1.9 describes itself. After the header and a 32-bit count, each attribute is a 64-bit
//! code followed by its values, with no padding.

use super::table::{Error, Metric, Table, slice, supported, unsigned};
use crate::source::Unit;

const ENERGY_ID: u64 = 7;

pub fn decode(bytes: &[u8], table: &mut Table) -> Result<(), Error> {
    let count = unsigned(slice(bytes, 4, 4)?);
    let mut at = 8;
    for _ in 0..count {
        let code = unsigned(slice(bytes, at, 8)?);
        let (instances, id) = (code & 0x3FF, code >> 10 & 0x3FF);
        let (kind, unit) = (code >> 20 & 0xF, code >> 24 & 0xFF);
        // The types run u8, s8, u16, s16 and so on. Another one hides where the next attribute is.
        if kind > 7 {
            return Err(Error::AttributeType(kind));
        }
        let (width, is_signed) = (1 << (kind / 2), kind % 2 == 1);
        let values = slice(bytes, at + 8, width * instances as usize)?;
        at += 8 + values.len();

        let mut values = values.chunks(width).filter_map(supported);
        if id == ENERGY_ID {
            table.energy = values.next();
        } else if let Some(metric) = metric(id).filter(|metric| unit_code(metric.unit) == unit) {
            let spare = 64 - 8 * width;
            let signed = |raw| ((raw as i64) << spare >> spare) as f64;
            table.offer(metric, values.map(|raw| if is_signed { signed(raw) } else { raw as f64 }));
        }
    }
    Ok(())
}

/// From the kernel's `enum amdgpu_metrics_attr_id`.
fn metric(id: u64) -> Option<Metric> {
    Some(match id {
        0 => Metric::JUNCTION,
        1 => Metric::MEM,
        2 => Metric::VR_SOC,
        3 => Metric::POWER,
        4 => Metric::LOAD,
        5 => Metric::MEM_LOAD,
        33 => Metric::SCLK,
        37 => Metric::MCLK,
        _ => return None,
    })
}

/// From `enum amdgpu_metrics_attr_unit`. A value in any other unit is left out.
fn unit_code(unit: Unit) -> u64 {
    match unit {
        Unit::Megahertz => 1,
        Unit::Celsius => 2,
        Unit::Watts => 3,
        Unit::Percent => 10,
    }
}
