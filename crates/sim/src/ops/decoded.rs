//! An instruction's operands, as places in a wave.

use std::ops::Range;

use half::f16;
use hetscope_isa::table::Encoding;
use hetscope_isa::{Family, File, Instruction, Operand, Value};

use super::{LDS_APERTURE, PRIVATE_APERTURE};
use crate::code::Machine;
use crate::wave::{EXEC, FLAT_SCRATCH, M0, SCC, SINK, TRAP_TEMPORARIES, VCC, Wave};

/// What an operand holds, as far as constants, modifiers and the float mode care.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A bit for each lane, in scalar registers.
    Mask,
    B16,
    B32,
    B64,
    /// Its literal is extended by the sign.
    I64,
    F16,
    Bf16,
    F32,
    F64,
    TwoF16,
    TwoBf16,
    /// Floats as they are, whatever the mode.
    HalfBits,
    DoubleBits,
}

impl Kind {
    pub fn bits(self) -> u32 {
        match self {
            Kind::B16 | Kind::F16 | Kind::Bf16 | Kind::HalfBits => 16,
            Kind::B32 | Kind::F32 | Kind::TwoF16 | Kind::TwoBf16 => 32,
            Kind::Mask | Kind::B64 | Kind::I64 | Kind::F64 | Kind::DoubleBits => 64,
        }
    }

    fn float(self, index: u8) -> u64 {
        const INVERSE_TURN: u64 = 0x3fc4_5f30_6dc9_c882;
        let value = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(INVERSE_TURN)]
            [usize::from(index)];
        match self {
            Kind::F16 | Kind::TwoF16 | Kind::HalfBits => f16::from_f64(value).to_bits().into(),
            Kind::Bf16 | Kind::TwoBf16 => ((value as f32).to_bits() >> 16).into(),
            Kind::B16 | Kind::B32 | Kind::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

/// Scalar registers or a constant, which are read alike.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub first: u8,
    kept: u64,
    constant: u64,
}

impl Scalar {
    pub fn register(first: u8, is_wide: bool) -> Scalar {
        Scalar { first, kept: if is_wide { u64::MAX } else { u32::MAX.into() }, constant: 0 }
    }

    pub fn constant(constant: u64) -> Scalar {
        Scalar { first: 0, kept: 0, constant }
    }

    #[inline(always)]
    pub fn get(self, wave: &Wave) -> u64 {
        wave.pair(self.first) & self.kept | self.constant
    }
}

pub struct Decoded<'a> {
    pub instruction: Instruction<'a>,
    pub name: &'static str,
    /// Without its variation, so `vop2` for `vop2.dpp`.
    pub format: &'static str,
    pub text: String,
    pub operands: Vec<Operand>,
    pub encoding: Encoding,
    pub machine: &'a Machine,
}

impl<'a> Decoded<'a> {
    pub fn new(instruction: Instruction<'a>, bytes: &[u8], machine: &'a Machine) -> Decoded<'a> {
        Decoded {
            instruction,
            name: instruction.name(),
            format: instruction.format().split('.').next().unwrap_or_default(),
            text: instruction.to_string(),
            operands: instruction.operands().collect(),
            encoding: Encoding::new(bytes),
            machine,
        }
    }

    pub fn family(&self) -> Family {
        self.machine.target.family
    }

    pub fn operand(&self, name: &str) -> Option<&Operand> {
        self.operands.iter().find(|it| it.name == name)
    }

    /// 0 if this form lacks it.
    pub fn field(&self, name: &str) -> i64 {
        self.instruction.field(name).unwrap_or(0)
    }

    /// Whether its text has this modifier. The bits of a cache policy differ from format to format.
    pub fn says(&self, modifier: &str) -> bool {
        self.text.split(' ').any(|word| word == modifier)
    }

    /// An operand's rows, if it is in vector registers or accumulators.
    pub fn vectors(&self, operand: &Operand) -> Option<Range<usize>> {
        let registers = operand.registers()?;
        let first = usize::from(registers.first)
            + match registers.file {
                File::Vector => 0,
                File::Accumulator => self.machine.first_accumulator,
                File::Scalar | File::Trap => return None,
            };
        Some(first..first + usize::from(registers.count))
    }

    /// The first row of the operand with this name.
    pub fn vector(&self, name: &str) -> Option<usize> {
        Some(self.vectors(self.operand(name)?)?.start)
    }

    pub fn has_its_registers(&self) -> bool {
        self.operands
            .iter()
            .filter_map(|it| self.vectors(it))
            .all(|rows| rows.end <= self.machine.vectors)
    }

    /// The place among the scalars.
    pub fn place(operand: &Operand) -> Option<u8> {
        match operand.value {
            Value::Registers(it) if it.file == File::Scalar => Some(it.first as u8),
            Value::Registers(it) if it.file == File::Trap => {
                Some(TRAP_TEMPORARIES + it.first as u8)
            }
            Value::Special { name, .. } => {
                let first = match name.trim_end_matches("_lo").trim_end_matches("_hi") {
                    "vcc" => VCC,
                    "exec" => EXEC,
                    "m0" => M0,
                    "flat_scratch" => FLAT_SCRATCH,
                    "null" => SINK,
                    _ => return None,
                };
                Some(first + u8::from(name.ends_with("_hi")))
            }
            _ => None,
        }
    }

    pub fn destination(&self, name: &str) -> Option<u8> {
        Decoded::place(self.operand(name)?)
    }

    /// A source that is the same for all lanes. With `is_wide` it has 64 bits, whatever its kind.
    pub fn uniform(operand: &Operand, kind: Kind, is_wide: bool) -> Option<Scalar> {
        let aperture = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let constant = match operand.value {
            Value::Integer(value) => i64::from(value) as u64,
            Value::Float(index) => kind.float(index),
            Value::Literal(word) if matches!(kind, Kind::F64 | Kind::DoubleBits) => {
                u64::from(word) << 32
            }
            Value::Literal(word) if kind == Kind::I64 => i64::from(word as i32) as u64,
            Value::Literal(word) => word.into(),
            Value::Off | Value::Special { name: "null", .. } => 0,
            Value::Special { name: "src_scc", .. } => return Some(Scalar::register(SCC, false)),
            Value::Special { name: "src_shared_base", .. } => aperture(LDS_APERTURE, 0),
            Value::Special { name: "src_shared_limit", .. } => aperture(LDS_APERTURE, u32::MAX),
            Value::Special { name: "src_private_base", .. } => aperture(PRIVATE_APERTURE, 0),
            Value::Special { name: "src_private_limit", .. } => {
                aperture(PRIVATE_APERTURE, u32::MAX)
            }
            _ => return Some(Scalar::register(Decoded::place(operand)?, is_wide)),
        };
        Some(Scalar::constant(if is_wide { constant } else { u64::from(constant as u32) }))
    }

    /// The operand with this name, as plain bits.
    pub fn scalar(&self, name: &str, is_wide: bool) -> Option<Scalar> {
        Decoded::uniform(self.operand(name)?, if is_wide { Kind::B64 } else { Kind::B32 }, is_wide)
    }

    /// The same, or 0 if there is no such operand.
    pub fn scalar_or_zero(&self, name: &str, is_wide: bool) -> Option<Scalar> {
        if self.operand(name).is_some() {
            self.scalar(name, is_wide)
        } else {
            Some(Scalar::constant(0))
        }
    }
}
