//! An instruction's operands, as values.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    Read,
    Write,
    /// Also where only a part is written.
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Scalar,
    /// The trap handler's `ttmp` registers.
    Trap,
    Vector,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub file: File,
    pub first: u16,
    pub count: u8,
    pub half: Option<Half>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Registers(Registers),
    /// Such as `vcc`, `exec_lo` or `src_shared_base`.
    Special {
        name: &'static str,
        code: u8,
        count: u8,
    },
    /// A constant that the operand's code holds.
    Integer(i8),
    /// The same, by its place among 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2π).
    Float(u8),
    /// The word after the instruction.
    Literal(u32),
    /// An address that is left out.
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    /// Its field, such as `vdst`, `src1` or `saddr`.
    pub name: &'static str,
    pub value: Value,
    pub access: Access,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

impl Operand {
    pub fn registers(&self) -> Option<Registers> {
        if let Value::Registers(registers) = self.value { Some(registers) } else { None }
    }
}
