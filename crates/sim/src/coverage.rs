//! Which of a target's opcodes are simulated.

use std::collections::BTreeMap;

use hetscope_isa::table::Pattern;
use hetscope_isa::{Family, Target};
use serde::Serialize;

use crate::code::Machine;
use crate::ops::{self, Decoded};

#[derive(Serialize)]
pub struct Opcode {
    pub name: &'static str,
    /// Its shortest encoding, such as `sop2` or `vop3p`.
    pub format: &'static str,
    pub is_simulated: bool,
}

/// All that the decoder knows, by name. It asks the simulator itself, so the list cannot be stale.
pub fn opcodes(target: &'static Target) -> Vec<Opcode> {
    /// The sources as vector registers, in the short and the long encodings.
    const VECTORS: u128 = 1 << 8 | 1 << 40 | 1 << 49 | 1 << 58;
    const TRIES: usize = 64;

    let wave_size = if target.family == Family::Gfx9 { 64 } else { 32 };
    let machine = Machine { target, wave_size, vectors: 512, first_accumulator: 256 };
    let (decoder, mut dice, mut all) =
        (machine.decoder(), fastrand::Rng::with_seed(0), BTreeMap::new());
    for Pattern(mask, value) in decoder.patterns() {
        // Which values of its other fields are valid differs from opcode to opcode.
        let sparse = |_| dice.u128(..) & dice.u128(..) & dice.u128(..);
        for fill in
            [0, VECTORS, 1 << 14, 1 << 16, 1 << 17, 0x83].into_iter().chain((0..TRIES).map(sparse))
        {
            let bytes = [(value | fill & !mask).to_le_bytes(), [0; 16]].concat();
            let Some(instruction) = decoder.decode(&bytes) else { continue };
            let it = Decoded::new(instruction, &bytes, &machine);
            let is_simulated = ops::build(&it).is_some();
            for name in [it.name].into_iter().chain(instruction.partner()) {
                let opcode =
                    all.entry(name).or_insert(Opcode { name, format: it.format, is_simulated });
                opcode.is_simulated |= is_simulated;
                if opcode.format == "vop3" {
                    opcode.format = it.format;
                }
            }
            if is_simulated {
                break;
            }
        }
    }
    all.into_values().collect()
}
