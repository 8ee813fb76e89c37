//! How an instruction shows in a trace, and what a wave waits for at it.

use hetscope_isa::{Family, Instruction};

use crate::report::Cause;
use crate::wave::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Branch,
    /// It leaves no token.
    Silent,
    /// It waits until few enough requests are left in some queues.
    Wait,
    /// On gfx9 it leaves a token on arriving and one on leaving.
    TwoPartBarrier,
    /// gfx12 can be told to leave no token for it.
    BarrierWait,
    /// It is two instructions to the hardware, and the first has no token.
    ScaledMatrix,
}

/// Requests return in order within each. `None` takes all other instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Loads,
    Stores,
    Lds,
    Scalar,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub role: Role,
    pub kind: Kind,
    /// A bit for each kind of step that it may leave.
    pub kinds: u16,
    /// Why a wave stalls at it, or at a wait for it.
    pub cause: Cause,
    pub queue: Queue,
    /// The requests that a wait allows to remain, with the slower queue first.
    pub limits: [(Queue, u8); 2],
    /// Whether a walk that finds no token for it has lost its way.
    pub is_landmark: bool,
}

fn starts(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

fn kind(name: &str, format: &str, family: Family) -> Option<Kind> {
    const MODES: [&str; 4] = ["s_round", "s_denorm", "s_set_gpr", "s_setprio_inc"];
    const WAITS: [&str; 5] = ["s_wait", "s_barrier", "s_sendmsg", "s_version", "s_setvskip"];
    Some(match name {
        "s_delay_alu" | "s_wait_alu" | "buffer_nop" => return None,
        _ if name.contains("branch") => Kind::NotTaken,
        _ if starts(name, &["v_"]) => Kind::Vector,
        _ if starts(name, &["image_bvh"]) => Kind::Rays,
        _ if starts(name, &["ds_bvh"]) && family == Family::Gfx12 => Kind::Rays,
        _ if starts(name, &["ds_", "lds_"]) => Kind::Lds,
        _ if starts(name, &["flat_"]) => Kind::Flat,
        _ if starts(name, &["global_", "scratch_", "buffer_", "tbuffer_", "image_"]) => {
            Kind::Memory
        }
        _ if format.starts_with("sm") => Kind::ScalarMemory,
        _ if (format == "sopp" && !starts(name, &MODES)) || starts(name, &WAITS) => Kind::Immediate,
        _ if starts(name, &["s_"]) => Kind::Scalar,
        _ => return None,
    })
}

fn limits(instruction: &Instruction) -> Option<[(Queue, u8); 2]> {
    const UNUSED: (Queue, u8) = (Queue::None, 0);
    let operand = || Some(instruction.field("simm16")? as u16);
    let low = |queue| Some((queue, operand()? as u8 & 63));
    let high = |queue| Some((queue, (operand()? >> 8) as u8 & 63));
    Some(match instruction.name() {
        // Each family packs the fields in its own way, and the text names those in use.
        "s_waitcnt" => {
            let text = instruction.to_string();
            let limit = |name| text.split_once(name)?.1.split(')').next()?.parse().ok();
            [(Queue::Loads, " vmcnt("), (Queue::Lds, " lgkmcnt(")]
                .map(|(queue, name)| limit(name).map_or(UNUSED, |count| (queue, count)))
        }
        "s_waitcnt_vmcnt" | "s_wait_loadcnt" | "s_wait_samplecnt" => [low(Queue::Loads)?, UNUSED],
        "s_waitcnt_vscnt" | "s_wait_storecnt" => [low(Queue::Stores)?, UNUSED],
        "s_waitcnt_lgkmcnt" | "s_wait_dscnt" => [low(Queue::Lds)?, UNUSED],
        "s_wait_kmcnt" => [low(Queue::Scalar)?, UNUSED],
        "s_wait_loadcnt_dscnt" => [high(Queue::Loads)?, low(Queue::Lds)?],
        "s_wait_storecnt_dscnt" => [high(Queue::Stores)?, low(Queue::Lds)?],
        _ => return None,
    })
}

impl Traits {
    pub fn of(instruction: &Instruction, family: Family) -> Traits {
        let (name, limits) = (instruction.name(), limits(instruction));
        let found = kind(name, instruction.format(), family);
        let (kind, is_barrier) = (found.unwrap_or(Kind::Immediate), name.starts_with("s_barrier"));
        let role = match kind {
            _ if found.is_none() => Role::Silent,
            _ if limits.is_some() => Role::Wait,
            _ if is_barrier && family == Family::Gfx9 => Role::TwoPartBarrier,
            _ if name == "s_barrier_wait" => Role::BarrierWait,
            _ if name.starts_with("v_mfma_scale_") => Role::ScaledMatrix,
            Kind::NotTaken => Role::Branch,
            _ => Role::Plain,
        };
        let other_kind = match kind {
            Kind::NotTaken => Kind::Taken,
            Kind::Memory => Kind::Flat,
            Kind::Immediate => Kind::Message,
            _ => kind,
        };
        let (cause, queue) = match kind {
            Kind::Memory | Kind::Flat if family > Family::Gfx9 && name.contains("_store") => {
                (Cause::Memory, Queue::Stores)
            }
            Kind::Memory | Kind::Flat | Kind::Rays => (Cause::Memory, Queue::Loads),
            Kind::Lds => (Cause::Lds, Queue::Lds),
            Kind::ScalarMemory if family == Family::Gfx12 => (Cause::ScalarMemory, Queue::Scalar),
            Kind::ScalarMemory => (Cause::ScalarMemory, Queue::Lds),
            Kind::Immediate if is_barrier => (Cause::Barrier, Queue::None),
            Kind::Immediate => (Cause::Other, Queue::None),
            _ => (Cause::Alu, Queue::None),
        };
        let is_load = name.contains("_load_") && !name.starts_with("scratch_");
        Traits {
            role,
            kind,
            kinds: kind.bit() | other_kind.bit(),
            cause,
            queue,
            limits: limits.unwrap_or([(Queue::None, 0); 2]),
            is_landmark: is_load || role == Role::Branch || name.starts_with("s_waitcnt"),
        }
    }

    /// After gfx9, one that no lane runs may leave an immediate's token.
    pub fn may_be_skipped(&self) -> bool {
        matches!(
            self.kind,
            Kind::ScalarMemory | Kind::Memory | Kind::Flat | Kind::Lds | Kind::Vector
        )
    }
}
