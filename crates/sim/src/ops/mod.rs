//! What instructions do. Each goes by its name, so one meaning serves all encodings and families.

mod control;
mod decoded;
mod memory;
mod scalar;
mod vector;

pub use self::decoded::{Decoded, Scalar};
pub use self::memory::Access;
pub use self::vector::Workspace;
use crate::context::Context;
use crate::stop::Pause;

pub type Action = Box<dyn Fn(&mut Context) -> Result<(), Pause> + Send + Sync>;

/// The high words of flat addresses in the LDS and in private memory, as Linux's driver sets them.
pub const LDS_APERTURE: u32 = 1 << 16;
pub const PRIVATE_APERTURE: u32 = 2 << 16;

/// Those that only wait, hint or keep caches coherent. Here memory is always current.
const IDLE: &str = "s_nop s_waitcnt s_wait_idle s_wait_event s_clause s_delay_alu s_inst_prefetch \
    s_set_inst_prefetch_distance s_setprio s_wakeup s_version s_incperflevel s_decperflevel s_ttracedata s_icache_inv \
    s_dcache_inv s_dcache_wb s_dcache_discard s_gl1_inv s_atc_probe buffer_gl0_inv buffer_gl1_inv buffer_inv buffer_wb \
    ds_nop v_nop v_pipeflush v_clrexcp";

fn action(
    run: impl Fn(&mut Context) -> Result<(), Pause> + Send + Sync + 'static,
) -> Option<Action> {
    Some(Box::new(run))
}

/// An action that always goes on.
fn effect(run: impl Fn(&mut Context) + Send + Sync + 'static) -> Option<Action> {
    action(move |context| {
        run(context);
        Ok(())
    })
}

/// `None` if the instruction, or one of its operands or modifiers, is not simulated.
pub fn build(it: &Decoded) -> Option<Action> {
    if IDLE.split_whitespace().any(|start| it.name.starts_with(start)) {
        return effect(|_| ());
    }
    match it.format {
        "sop1" | "sop2" | "sopc" | "sopk" | "sopp" => {
            control::build(it).or_else(|| scalar::build(it))
        }
        "smem" => control::build(it).or_else(|| memory::build(it)),
        "flat" | "mubuf" | "ds" => vector::across_lanes(it).or_else(|| memory::build(it)),
        "vop1" | "vop2" | "vop3" | "vop3p" | "vopc" | "vopd" => vector::build(it),
        _ => None,
    }
}
