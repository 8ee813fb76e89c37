//! What an instruction does to the flow of control.

use hetscope_isa::{File, Instruction, Value};

use crate::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Scc(bool),
    VccIsZero(bool),
    ExecIsZero(bool),
    /// The bits of the status that are for debuggers, and whether all of them must be set.
    Debug(u32, bool),
    /// Forks and loops over a wave's halves, which change the lanes too, and which no compiler emits.
    Other,
}

/// A pair of scalar registers is given by the number of its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Sequential,
    Branch(u64),
    BranchIf(Condition, u64),
    Jump(u8),
    JumpIf(u8),
    Call {
        target: u64,
        link: u8,
    },
    CallThrough {
        target: u8,
        link: u8,
    },
    /// It is sequential, but cannot be moved.
    ReadPc(u8),
    /// The same.
    FreeVectors,
    Join,
    End,
    Trap(u8),
    Halt,
    Barrier,
    Sleep,
    Unknown,
}

impl Effect {
    pub fn of(generation: Generation, instruction: &Instruction, address: u64) -> Effect {
        const FREE_VECTORS: i64 = 3;
        const USER: u32 = 1 << 20;
        const SYSTEM: u32 = 1 << 21;

        let number = instruction.field("simm16").unwrap_or(0);
        let target = address.wrapping_add(4).wrapping_add_signed(4 * i64::from(number as i16));
        let pair = |name: &str| match instruction.operands().find(|it| it.name == name)?.value {
            Value::Registers(it) if it.file == File::Scalar => Some(it.first as u8),
            Value::Special { name: "vcc", code, .. } => Some(code),
            _ => None,
        };
        let branch = |condition| Some(Effect::BranchIf(condition, target));
        let effect = match instruction.name() {
            "s_branch" => Some(Effect::Branch(target)),
            "s_cbranch_scc0" => branch(Condition::Scc(false)),
            "s_cbranch_scc1" => branch(Condition::Scc(true)),
            "s_cbranch_vccz" => branch(Condition::VccIsZero(true)),
            "s_cbranch_vccnz" => branch(Condition::VccIsZero(false)),
            "s_cbranch_execz" => branch(Condition::ExecIsZero(true)),
            "s_cbranch_execnz" => branch(Condition::ExecIsZero(false)),
            "s_cbranch_cdbgsys" => branch(Condition::Debug(SYSTEM, true)),
            "s_cbranch_cdbguser" => branch(Condition::Debug(USER, true)),
            "s_cbranch_cdbgsys_or_user" => branch(Condition::Debug(SYSTEM | USER, false)),
            "s_cbranch_cdbgsys_and_user" => branch(Condition::Debug(SYSTEM | USER, true)),
            "s_cbranch_i_fork" | "s_subvector_loop_begin" | "s_subvector_loop_end" => {
                branch(Condition::Other)
            }
            "s_cbranch_g_fork" => pair("ssrc1").map(Effect::JumpIf),
            "s_cbranch_join" => Some(Effect::Join),
            "s_setpc_b64" => pair("ssrc0").map(Effect::Jump),
            "s_getpc_b64" => pair("sdst").map(Effect::ReadPc),
            "s_call_b64" => pair("sdst").map(|link| Effect::Call { target, link }),
            "s_swappc_b64" => pair("ssrc0")
                .zip(pair("sdst"))
                .map(|(target, link)| Effect::CallThrough { target, link }),
            "s_endpgm" => Some(Effect::End),
            "s_trap" => Some(Effect::Trap(number as u8)),
            "s_sethalt" if number & 1 == 1 => Some(Effect::Halt),
            "s_barrier" | "s_barrier_wait" => Some(Effect::Barrier),
            "s_sleep" => Some(Effect::Sleep),
            "s_sendmsg" if generation >= Generation::Rdna3 && number & 0xff == FREE_VECTORS => {
                Some(Effect::FreeVectors)
            }
            "s_code_end" => None,
            _ => Some(Effect::Sequential),
        };
        effect.unwrap_or(Effect::Unknown)
    }
}
