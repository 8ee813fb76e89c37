//! What an instruction is for, and where it leads.

use hetscope_isa::{File, Instruction, Registers};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Vector,
    Double,
    Matrix,
    Scalar,
    /// Global, buffer and image accesses, and exports.
    Memory,
    ScalarMemory,
    Lds,
    Scratch,
    Branch,
    /// Also barriers, delays and other hints.
    Wait,
    Unknown,
}

impl Class {
    pub const ALL: [Class; 11] = {
        use Class::*;
        [Vector, Double, Matrix, Scalar, Memory, ScalarMemory, Lds, Scratch, Branch, Wait, Unknown]
    };

    pub fn title(self) -> &'static str {
        [
            "vector",
            "double",
            "matrix",
            "scalar",
            "memory",
            "scalar memory",
            "LDS",
            "scratch",
            "branch",
            "wait",
            "unknown",
        ][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    /// By the distance in the instruction.
    Jump,
    Branch,
    Call,
    /// To the address in a register.
    JumpThrough,
    CallThrough,
    End,
    /// The two steps by which code makes an address of code.
    GetAddress,
    Add,
}

/// What all instructions of one name have in common.
#[derive(Clone, Copy)]
pub struct Traits {
    pub class: Class,
    pub effect: Effect,
    is_buffer: bool,
}

impl Traits {
    pub fn of(instruction: &Instruction) -> Traits {
        let (name, format) = (instruction.name(), instruction.format());
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let effect = match name {
            "s_branch" => Effect::Jump,
            "s_call_b64" => Effect::Call,
            "s_setpc_b64" => Effect::JumpThrough,
            "s_swappc_b64" => Effect::CallThrough,
            "s_getpc_b64" => Effect::GetAddress,
            "s_add_u32" | "s_add_co_u32" => Effect::Add,
            _ if starts(&["s_endpgm", "s_code_end", "s_rfe"]) => Effect::End,
            _ if starts(&["s_cbranch_", "s_subvector_loop"])
                && instruction.field("simm16").is_some() =>
            {
                Effect::Branch
            }
            _ => Effect::None,
        };
        let class = match &format[..2] {
            _ if !matches!(effect, Effect::None | Effect::GetAddress | Effect::Add) => {
                Class::Branch
            }
            _ if format == "sopp" || starts(&["s_wait", "s_barrier"]) => Class::Wait,
            "so" => Class::Scalar,
            "sm" => Class::ScalarMemory,
            "ds" | "ld" => Class::Lds,
            _ if starts(&["scratch_"]) => Class::Scratch,
            _ if !starts(&["v_"]) => Class::Memory,
            _ if starts(&["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"]) => Class::Matrix,
            _ if name.contains("_f64") => Class::Double,
            _ => Class::Vector,
        };
        Traits { class, effect, is_buffer: format == "mubuf" }
    }

    /// Before CDNA 3 and RDNA 3, scratch is a buffer. `descriptor` is its first scalar register.
    pub fn class(self, instruction: &Instruction, descriptor: Option<u16>) -> Class {
        let is_it =
            |it: Registers| (it.file, Some(it.first), it.count) == (File::Scalar, descriptor, 4);
        let is_scratch =
            self.is_buffer && instruction.operands().filter_map(|it| it.registers()).any(is_it);
        if is_scratch { Class::Scratch } else { self.class }
    }
}
