//! The registers that each architecture has.

mod fields;

use crate::Architecture;
use crate::Generation::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// Its number, and how many lanes it has.
    Vector(u8, u8),
    Accumulator(u8),
    Scalar(u8),
    /// In a wave with few scalars, one of its last, which also has a name of its own.
    Alias(u8),
    Trap(u8),
    M0,
    Pc,
    Mode,
    /// `trapsts`, or on RDNA 4 the part of it that only the trap handler may write.
    Exceptions,
    UserExceptions,
    TrapControl,
    RetryMask,
    Scratch,
    Status,
    /// On RDNA 4, the part of the status that can be written.
    State,
    /// With how many lanes.
    Exec(u8),
    Vcc(u8),
}

use Register::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterClass {
    General,
    Scalar,
    System,
    Trap,
    Vector,
}

impl RegisterClass {
    pub const ALL: [RegisterClass; 5] =
        [Self::General, Self::Scalar, Self::System, Self::Trap, Self::Vector];

    pub fn name(self) -> &'static str {
        ["general", "scalar", "system", "trap", "vector"][self as usize]
    }

    pub fn has(self, register: Register) -> bool {
        match register {
            Vector(..) | Accumulator(_) => matches!(self, Self::General | Self::Vector),
            Scalar(_) => matches!(self, Self::General | Self::Scalar),
            Alias(_) => self == Self::Scalar,
            Trap(_) => self == Self::Trap,
            M0 | Pc | Exec(_) | Vcc(_) => self == Self::General,
            _ => self == Self::System,
        }
    }
}

impl Register {
    pub(crate) fn all(architecture: &Architecture) -> Vec<Register> {
        let generation = architecture.generation;
        let widths: &[u8] = if generation.is_rdna() { &[32, 64] } else { &[64] };
        let mut all = Vec::from_iter(
            widths.iter().rev().flat_map(|&lanes| (0..=255).map(move |it| Vector(it, lanes))),
        );
        all.extend((0..=255).map(Accumulator).filter(|_| (Cdna1..=Cdna4).contains(&generation)));
        all.extend(
            [Scalar, Alias].into_iter().flat_map(|kind| (0..generation.scalars() as u8).map(kind)),
        );
        all.extend((4..12).chain([13]).map(Trap).chain([M0, Pc, Mode]));
        all.extend(match generation {
            Rdna4 => &[TrapControl, Exceptions, UserExceptions, Scratch, Status, State][..],
            _ if generation > Rdna1 || architecture.target.name == "gfx10-1-generic" => {
                &[Exceptions, Scratch, Status]
            }
            _ => &[Exceptions, RetryMask, Scratch, Status],
        });
        all.extend([Exec, Vcc].into_iter().flat_map(|kind| widths.iter().copied().map(kind)));
        all
    }

    pub fn name(self, generation: Generation) -> String {
        let word = match self {
            Vector(number, _) => return format!("v{number}"),
            Accumulator(number) => return format!("a{number}"),
            Scalar(number) | Alias(number) => return format!("s{number}"),
            Trap(number) => return format!("ttmp{number}"),
            M0 => "m0",
            Pc => "pc",
            Mode => "mode",
            Exceptions if generation == Rdna4 => "excp_flag_priv",
            Exceptions => "trapsts",
            UserExceptions => "excp_flag_user",
            TrapControl => "trap_ctrl",
            RetryMask => "xnack_mask",
            Scratch if generation == Rdna4 => "scratch_base",
            Scratch => "flat_scratch",
            Status => "status",
            State => "state_priv",
            Exec(_) => "exec",
            Vcc(_) => "vcc",
        };
        word.into()
    }

    pub fn bytes(self, generation: Generation) -> usize {
        match self {
            Vector(_, lanes) => 4 * usize::from(lanes),
            Accumulator(_) => 256,
            Exec(lanes) | Vcc(lanes) => usize::from(lanes) / 8,
            RetryMask if generation.is_rdna() => 4,
            Pc | RetryMask | Scratch => 8,
            _ => 4,
        }
    }

    /// As the interface writes types.
    pub fn type_name(self, generation: Generation) -> String {
        match self {
            Vector(..) | Accumulator(_) => format!("int32_t[{}]", self.bytes(generation) / 4),
            Scalar(_) | Alias(_) => "int32_t".into(),
            Pc => "void (*)()".into(),
            _ => fields::declaration(self, generation)
                .unwrap_or_else(|| format!("uint{}_t", 8 * self.bytes(generation))),
        }
    }

    /// As "Register Identifier" of LLVM's AMDGPU guide has it.
    pub fn dwarf(self) -> Option<u64> {
        let (first, number) = match self {
            Exec(32) => (1, 0),
            Pc => (16, 0),
            Exec(_) => (17, 0),
            Scalar(number @ ..64) => (32, number),
            Status => (128, 0),
            Vcc(32) => (512, 0),
            Vcc(_) => (768, 0),
            Scalar(number) => (1024, number),
            Vector(number, 32) => (1536, number),
            Vector(number, _) => (2560, number),
            Accumulator(number) => (3072, number),
            _ => return None,
        };
        Some(first + u64::from(number))
    }

    /// The bits that a write leaves alone.
    pub fn fixed_bits(self, generation: Generation) -> u64 {
        match self {
            Pc => Architecture::ALIGNMENT - 1,
            _ => fields::fixed_bits(self, generation).into(),
        }
    }

    /// Whether a write to another register can change it.
    pub fn is_volatile(self) -> bool {
        self == Status || (self.changes_others() && !matches!(self, Exec(_)))
    }

    pub fn changes_others(self) -> bool {
        matches!(self, Alias(_) | RetryMask | Scratch | Exec(_) | Vcc(_))
    }
}
