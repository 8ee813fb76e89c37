//! The GPUs that can be debugged.

use std::sync::{LazyLock, OnceLock};

use hetscope_isa::{Decoder, Target};
use hetscope_kfd::context::Generation;

use crate::Register;

/// Those of version 0.77 of the interface, whose clients know them by name.
const KNOWN: &str = "gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 \
    gfx1100 gfx1101 gfx1102 gfx1150 gfx1151 gfx1200 gfx1201";

pub struct Architecture {
    pub target: &'static Target,
    pub generation: Generation,
    registers: OnceLock<Vec<Register>>,
    /// For waves of 32 and of 64.
    decoders: [OnceLock<Decoder>; 2],
}

static ALL: LazyLock<Vec<Architecture>> = LazyLock::new(|| {
    let make = |target: &'static Target| {
        let generation = Generation::of(target.name)?;
        Some(Architecture {
            target,
            generation,
            registers: OnceLock::new(),
            decoders: Default::default(),
        })
    };
    let is_known = |it: &&Target| {
        it.name.ends_with("generic") || KNOWN.split_whitespace().any(|name| name == it.name)
    };
    Target::all().iter().filter(is_known).filter_map(make).collect()
});

impl PartialEq for Architecture {
    fn eq(&self, other: &Architecture) -> bool {
        self.target == other.target
    }
}

impl Architecture {
    /// Of every instruction, and the size of a trap.
    pub const ALIGNMENT: u64 = 4;

    /// By the low byte of a code object's flags.
    pub fn of_machine(machine: u32) -> Option<&'static Architecture> {
        ALL.iter().find(|it| u32::from(it.target.machine) == machine)
    }

    /// As the driver has it: gfx90a is 90010.
    pub(crate) fn of_version(version: u32) -> Option<&'static Architecture> {
        let name = format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100);
        ALL.iter().find(|it| it.target.name == name)
    }

    pub fn largest_instruction(&self) -> usize {
        match self.generation {
            Generation::Rdna4 => 24,
            it if it.is_rdna() => 20,
            _ => 8,
        }
    }

    pub fn decoder(&self, lanes: u32) -> &Decoder {
        self.decoders[usize::from(lanes == 64)].get_or_init(|| Decoder::new(self.target, lanes))
    }

    /// In the order of the interface.
    pub fn registers(&self) -> &[Register] {
        self.registers.get_or_init(|| Register::all(self))
    }

    fn program_control(&self, [before, since_rdna3]: [u8; 2], immediate: u8) -> [u8; 4] {
        [
            immediate,
            0,
            0x80 | if self.generation >= Generation::Rdna3 { since_rdna3 } else { before },
            0xbf,
        ]
    }

    pub(crate) fn trap(&self, number: u8) -> [u8; 4] {
        self.program_control([18, 16], number)
    }

    /// A wave stops just past it.
    pub fn breakpoint(&self) -> [u8; 4] {
        self.trap(1)
    }

    pub(crate) fn end(&self) -> [u8; 4] {
        self.program_control([1, 48], 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_instructions_that_are_planted_decode_on_every_architecture() {
        assert_eq!(ALL.len(), 25);
        for it in ALL.iter() {
            let text = |bytes: [u8; 4]| it.decoder(64).decode(&bytes).map(|it| it.to_string());
            assert_eq!(
                [text(it.breakpoint()), text(it.end())],
                ["s_trap 1", "s_endpgm"].map(|it| Some(it.into())),
                "{}",
                it.target.name
            );
        }
        assert_eq!(Architecture::of_version(90010).map(|it| it.target.name), Some("gfx90a"));
    }
}
