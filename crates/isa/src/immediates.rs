//! How a number in an instruction is written, plainly or by what its parts mean.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::table::{Names, Words};
use crate::text::{decimal, hex};
use crate::{Family, constants};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    Decimal,
    Hex,
    SignedDecimal,
    SignedHex,
    /// Decimal up to 64.
    Short,
    /// As an operand's constant.
    Word,
    WaitCounts,
    Dependencies,
    /// The same before RDNA 2, with one counter less.
    EarlyDependencies,
    Delay,
    HardwareRegister,
    Message,
    Version,
    Swizzle,
    Lanes,
    Indexing,
}

use Style::*;

fn part(value: u32, first: u32, width: u32) -> u32 {
    value >> first & ((1 << width) - 1)
}

fn word(words: &Words, index: u32) -> Option<&str> {
    words.get(index as usize)?.as_deref()
}

impl Style {
    pub const ALL: [Style; 16] = [
        Decimal,
        Hex,
        SignedDecimal,
        SignedHex,
        Short,
        Word,
        WaitCounts,
        Dependencies,
        EarlyDependencies,
        Delay,
        HardwareRegister,
        Message,
        Version,
        Swizzle,
        Lanes,
        Indexing,
    ];

    pub fn value(self, bits: u32, width: u32) -> i64 {
        match self {
            SignedDecimal | SignedHex => i64::from(bits) << (64 - width) >> (64 - width),
            _ => bits.into(),
        }
    }

    pub fn write(self, value: i64, family: Family, names: Names<&Words>, out: &mut String) {
        let bits = value as u32;
        match self {
            Decimal | SignedDecimal => decimal(out, value),
            Short if value <= 64 => decimal(out, value),
            Hex | SignedHex | Short => {
                out.extend((value < 0).then_some('-'));
                hex(out, value.unsigned_abs() as u32);
            }
            Word => constants::write_word(bits, out),
            WaitCounts => counters(&wait_counts(bits, family), out),
            Dependencies | EarlyDependencies => dependencies(bits, self == EarlyDependencies, out),
            Delay => delay(bits, out),
            HardwareRegister => {
                out.push_str("hwreg(");
                match word(names.hardware_registers, bits & 63) {
                    Some(name) => out.push_str(name),
                    None => decimal(out, bits & 63),
                }
                _ = match (part(bits, 6, 5), part(bits, 11, 5) + 1) {
                    (0, 32) => write!(out, ")"),
                    (first, width) => write!(out, ", {first}, {width})"),
                };
            }
            Message => {
                let low = bits % names.messages.len() as u32;
                match word(names.messages, low).filter(|text| low == bits || text.contains("MSG_"))
                {
                    Some(text) => out.push_str(text),
                    None => decimal(out, bits),
                }
            }
            Version => version(bits, names.versions, out),
            Swizzle => swizzle(bits, out),
            Indexing if bits > 15 => hex(out, bits),
            Indexing => {
                let indexed = (0..)
                    .zip(["SRC0", "SRC1", "SRC2", "DST"])
                    .filter(|(bit, _)| part(bits, *bit, 1) == 1);
                out.extend([
                    "gpr_idx(",
                    &Vec::from_iter(indexed.map(|(_, name)| name)).join(","),
                    ")",
                ]);
            }
            Lanes => {
                for lane in 0..8 {
                    out.push(if lane == 0 { '[' } else { ',' });
                    decimal(out, part(bits, 3 * lane, 3));
                }
                out.push(']');
            }
        }
    }
}

/// A name, a value, and the highest value, which waits for nothing.
type Counter = (&'static str, u32, u32);

fn counters(all: &[Counter], out: &mut String) {
    let is_idle = all.iter().all(|(_, value, highest)| value == highest);
    for (index, (name, value, _)) in all.iter().filter(|it| is_idle || it.1 != it.2).enumerate() {
        out.extend([if index > 0 { " " } else { "" }, name, "("]);
        decimal(out, *value);
        out.push(')');
    }
}

fn wait_counts(bits: u32, family: Family) -> [Counter; 3] {
    let scalar_width = if family == Family::Gfx9 { 4 } else { 6 };
    let (memory, exports, scalars) = match family {
        Family::Gfx9 | Family::Gfx10 => {
            (bits & 15 | part(bits, 14, 2) << 4, part(bits, 4, 3), part(bits, 8, scalar_width))
        }
        _ => (part(bits, 10, 6), bits & 7, part(bits, 4, 6)),
    };
    [("vmcnt", memory, 63), ("expcnt", exports, 7), ("lgkmcnt", scalars, (1 << scalar_width) - 1)]
}

fn dependencies(bits: u32, is_early: bool, out: &mut String) {
    const FIELDS: [(&str, u32, u32); 7] = [
        ("depctr_hold_cnt", 7, 1),
        ("depctr_sa_sdst", 0, 1),
        ("depctr_va_vdst", 12, 4),
        ("depctr_va_sdst", 9, 3),
        ("depctr_va_ssrc", 8, 1),
        ("depctr_va_vcc", 1, 1),
        ("depctr_vm_vsrc", 2, 3),
    ];
    let all = FIELDS.map(|(name, first, width)| (name, part(bits, first, width), (1 << width) - 1));
    match part(bits, 5, 2 + u32::from(is_early)) {
        0 => counters(&all[usize::from(is_early)..], out),
        _ => hex(out, bits),
    }
}

fn delay(bits: u32, out: &mut String) {
    const CAUSES: [&str; 11] = [
        "VALU_DEP_1",
        "VALU_DEP_2",
        "VALU_DEP_3",
        "VALU_DEP_4",
        "TRANS32_DEP_1",
        "TRANS32_DEP_2",
        "TRANS32_DEP_3",
        "FMA_ACCUM_CYCLE_1",
        "SALU_CYCLE_1",
        "SALU_CYCLE_2",
        "SALU_CYCLE_3",
    ];
    const SKIPS: [&str; 5] = ["NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

    let parts = [
        ("instid0", &CAUSES[..], bits & 15),
        ("instskip", &SKIPS[..], part(bits, 4, 3)),
        ("instid1", &CAUSES[..], part(bits, 7, 4)),
    ];
    let start = out.len();
    for (name, meanings, value) in parts.into_iter().filter(|part| part.2 > 0) {
        let meaning = meanings.get(value as usize - 1).unwrap_or(&"/* invalid */");
        out.extend([if out.len() > start { " | " } else { "" }, name, "(", meaning, ")"]);
    }
    out.extend((out.len() == start).then_some('0'));
}

fn version(bits: u32, names: &Words, out: &mut String) {
    let flags =
        [(13, "UC_VERSION_W64_BIT"), (14, "UC_VERSION_W32_BIT"), (15, "UC_VERSION_MDP_BIT")];
    if part(bits, 8, 5) != 0 {
        return hex(out, bits);
    }
    let flags = Vec::from_iter(flags.iter().filter(|(bit, _)| part(bits, *bit, 1) == 1));
    out.push_str(&"(".repeat(flags.len().saturating_sub(1)));
    match word(names, bits & 255) {
        Some(name) => out.push_str(name),
        None => decimal(out, bits & 255),
    }
    for (index, (_, name)) in flags.into_iter().enumerate() {
        out.extend([if index > 0 { ")|" } else { "|" }, name]);
    }
}

fn swizzle(bits: u32, out: &mut String) {
    let [and, or, xor] = [0, 5, 10].map(|first| part(bits, first, 5));
    let [a, b, c, d] = [0, 2, 4, 6].map(|first| part(bits, first, 2));
    let group = 32 - and;
    _ = match bits {
        0xe000.. => write!(out, "swizzle(FFT,{and})"),
        0xc000.. => write!(out, "swizzle(ROTATE,{},{or})", xor & 1),
        0x8100.. => write!(out, "{bits}"),
        0x8000.. => write!(out, "swizzle(QUAD_PERM,{a},{b},{c},{d})"),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => write!(out, "swizzle(SWAP,{xor})"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(out, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(out, "swizzle(BROADCAST,{group},{or})")
        }
        _ => {
            // What becomes of each bit of a lane's number if it is 0, and if it is 1.
            let letter = |bit| {
                let [zero, one] =
                    [or ^ xor, (and | or) ^ xor].map(|lane| part(lane, bit, 1) as usize);
                [['0', 'p'], ['i', '1']][zero][one]
            };
            write!(out, "swizzle(BITMASK_PERM,\"{}\")", String::from_iter((0..5).rev().map(letter)))
        }
    };
}
