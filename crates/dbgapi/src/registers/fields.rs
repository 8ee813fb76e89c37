//! The fields of the hardware's registers.

use std::fmt::Write;

use super::Register;
use crate::Generation;

/// A row has a register; a field's bits and name; and a letter for each generation that has it, from `v` for Vega and
/// the first two of CDNA, `c` for later ones, `1` for RDNA 1 and 2, then `3` and `4`. A `!` marks a field that a write
/// leaves alone, and a last word names a list of values.
const FIELDS: &str = include_str!("fields.txt");

/// Each list's name, the width to which its names are padded before RDNA 4 and from then on, and its values.
const LISTS: [(&str, [usize; 2], &[&str]); 4] = [
    ("fp_round", [9, 12], &["NEAREST_EVEN", "PLUS_INF", "MINUS_INF", "ZERO"]),
    ("fp_denorm", [13, 13], &["FLUSH_SRC_DST", "FLUSH_DST", "FLUSH_SRC", "FLUSH_NONE"]),
    ("dp_rate", [7, 7], &["NONE", "QUARTER", "", "", "FULL"]),
    ("first_memviol_source", [11, 11], &["INSTRUCTION", "SMEM", "LDS", "VMEM"]),
];

struct Field {
    bits: &'static str,
    name: &'static str,
    is_fixed: bool,
    list: Option<&'static str>,
}

fn fields(register: Register, generation: Generation) -> impl Iterator<Item = Field> {
    let (name, letter) = (
        register.name(generation),
        ['v', 'v', 'v', 'c', 'c', '1', '1', '3', '4'][generation as usize],
    );
    FIELDS.lines().filter_map(move |line| {
        let mut words = line.split_whitespace();
        let [register, bits, field, letters] = [(); 4].map(|()| words.next().unwrap_or_default());
        let is_its = register == name && letters.contains(letter);
        is_its.then(|| Field {
            bits,
            name: field,
            is_fixed: letters.contains('!'),
            list: words.next(),
        })
    })
}

/// All bits that are in no field, and those that only the hardware sets.
pub fn fixed_bits(register: Register, generation: Generation) -> u32 {
    let mask = |field: &Field| {
        let (first, last) = field.bits.split_once('-').unwrap_or((field.bits, field.bits));
        let [first, last] = [first, last].map(|it| it.parse().unwrap_or(0_u32));
        u32::MAX >> (31 - last) & u32::MAX << first
    };
    let writable = fields(register, generation).map(|it| if it.is_fixed { 0 } else { mask(&it) });
    writable.reduce(|all, it| all | it).map_or(0, |it| !it)
}

/// In the syntax that GDB reads. The spaces are as AMD's library has them, since clients compare the text.
pub fn declaration(register: Register, generation: Generation) -> Option<String> {
    let (mut text, mut declared) = (String::new(), Vec::new());
    for Field { bits, name, list, .. } in fields(register, generation) {
        match LISTS.iter().find(|it| Some(it.0) == list) {
            Some((list, ..)) if declared.contains(list) => _ = write!(text, "  enum {list}"),
            Some((list, widths, values)) => {
                let width = widths[usize::from(generation == Generation::Rdna4)];
                let values = values.iter().enumerate().filter(|it| !it.1.is_empty());
                let values = Vec::from_iter(
                    values.map(|(value, name)| format!("    {name:width$} = {value}")),
                );
                _ = write!(text, "  enum {list} {{{}  }}", values.join(","));
                declared.push(list);
            }
            None => text += if bits.contains('-') { "  uint32_t" } else { "  bool" },
        }
        _ = write!(text, " {name} @{bits};");
    }
    let name = if register == Register::TrapControl {
        "trapctrl".into()
    } else {
        register.name(generation)
    };
    (!text.is_empty()).then(|| format!("flags32_t {name} {{{text}}}"))
}
