//! Branches, calls, barriers, traps, messages, clocks and the hardware's own registers.

use hetscope_isa::Family;

use super::{Action, Decoded, LDS_APERTURE, PRIVATE_APERTURE, Scalar, action, effect};
use crate::Cause;
use crate::stop::Pause;
use crate::wave::{FLAT_SCRATCH, INDEXES_VECTORS, M0, VCC, Wave, ones};

/// Calls deeper than this are not remembered for reports.
const MAX_CALLS: usize = 64;

const MODE: u32 = 1;
const STATUS: u32 = 2;
const MEMORY_BASES: u32 = 15;
const FLAT_SCRATCH_LOW: u32 = 20;
const FLAT_SCRATCH_HIGH: u32 = 21;
const CYCLES: u32 = 29;
/// Where the wave runs, which is the first slot of the first unit for all.
const PLACES: [u32; 3] = [4, 23, 24];

const INTERRUPT: i64 = 1;
const FREE_VECTORS: i64 = 3;
const REAL_TIME: i64 = 0x83;

/// A clock counts the wave's instructions, so that a loop that waits for it ends, and always alike.
fn clock(wave: &Wave) -> u64 {
    4 * wave.executed
}

fn branch(
    it: &Decoded,
    is_taken: impl Fn(&Wave) -> bool + Send + Sync + 'static,
) -> Option<Action> {
    let distance = 4 * i64::from(it.field("simm16") as i16);
    effect(move |context| {
        if is_taken(context.wave) {
            context.wave.pc = context.wave.pc.wrapping_add_signed(distance);
        }
    })
}

fn call(it: &Decoded, target: impl Fn(&Wave) -> u64 + Send + Sync + 'static) -> Option<Action> {
    let link = it.destination("sdst")?;
    effect(move |context| {
        let wave = &mut *context.wave;
        let target = target(wave) & !3;
        wave.set(link, wave.pc, true);
        wave.pc = target;
        if wave.calls.len() < MAX_CALLS {
            wave.calls.push(context.pc);
        }
    })
}

/// A register, the first bit and the mask of a field.
fn hardware_field(it: &Decoded) -> (u32, u32, u32) {
    let number = it.field("simm16") as u32 & 0xffff;
    let first = number >> 6 & 31;
    (number & 63, first, (ones((number >> 11) + 1) << first) as u32)
}

fn get_register(it: &Decoded) -> Option<Action> {
    let ((register, first, mask), to, is_rdna) =
        (hardware_field(it), it.destination("sdst")?, it.family() > Family::Gfx9);
    let read: fn(&Wave) -> u32 = match register {
        MODE => |wave| wave.mode,
        STATUS => |wave| {
            u32::from(wave.scc())
                | u32::from(wave.exec() == 0) << 9
                | u32::from(wave.mask(VCC) == 0) << 10
        },
        MEMORY_BASES => |_| LDS_APERTURE | PRIVATE_APERTURE >> 16,
        FLAT_SCRATCH_LOW if is_rdna => |wave| wave.scalar(FLAT_SCRATCH),
        FLAT_SCRATCH_HIGH if is_rdna => |wave| wave.scalar(FLAT_SCRATCH + 1),
        CYCLES if is_rdna => |wave| clock(wave) as u32 & 0xf_ffff,
        // On gfx942 this is the number of the die.
        FLAT_SCRATCH_LOW => |_| 0,
        _ if PLACES.contains(&register) => |_| 0,
        _ => return None,
    };
    effect(move |context| context.wave.set_scalar(to, (read(context.wave) & mask) >> first))
}

fn set_field(
    place: fn(&mut Wave) -> &mut u32,
    first: u32,
    mask: u32,
    value: Scalar,
) -> Option<Action> {
    effect(move |context| {
        let value = (value.get(context.wave) as u32) << first;
        let register = place(context.wave);
        *register = *register & !mask | value & mask;
    })
}

fn set_register(it: &Decoded, value: Scalar) -> Option<Action> {
    let (register, first, mask) = hardware_field(it);
    let place: fn(&mut Wave) -> &mut u32 = match register {
        MODE => |wave| &mut wave.mode,
        FLAT_SCRATCH_LOW if it.family() == Family::Gfx10 => {
            |wave| &mut wave.scalars[usize::from(FLAT_SCRATCH)]
        }
        FLAT_SCRATCH_HIGH if it.family() == Family::Gfx10 => {
            |wave| &mut wave.scalars[usize::from(FLAT_SCRATCH) + 1]
        }
        _ => return None,
    };
    set_field(place, first, mask, value)
}

fn read_clock(to: u8, is_wide: bool) -> Option<Action> {
    effect(move |context| context.wave.set(to, clock(context.wave), is_wide))
}

pub fn build(it: &Decoded) -> Option<Action> {
    let number = it.field("simm16");
    let (constant, m0): (_, fn(&mut Wave) -> &mut u32) =
        (Scalar::constant(number as u64), |wave| &mut wave.scalars[usize::from(M0)]);
    match it.name {
        "s_endpgm" => action(|_| Err(Pause::End)),
        "s_barrier" => action(|_| Err(Pause::Barrier)),
        "s_sleep" => action(|_| Err(Pause::Sleep)),
        "s_trap" => action(move |_| Err(Cause::Trap(number as u8).into())),

        "s_branch" => branch(it, |_| true),
        "s_cbranch_scc0" => branch(it, |wave| !wave.scc()),
        "s_cbranch_scc1" => branch(it, Wave::scc),
        "s_cbranch_vccz" => branch(it, |wave| wave.mask(VCC) == 0),
        "s_cbranch_vccnz" => branch(it, |wave| wave.mask(VCC) != 0),
        "s_cbranch_execz" => branch(it, |wave| wave.exec() == 0),
        "s_cbranch_execnz" => branch(it, |wave| wave.exec() != 0),
        name if name.starts_with("s_cbranch_cdbg") => branch(it, |_| false),
        "s_getpc_b64" => {
            let to = it.destination("sdst")?;
            effect(move |context| context.wave.set(to, context.wave.pc, true))
        }
        "s_setpc_b64" => {
            let target = it.scalar("ssrc0", true)?;
            effect(move |context| {
                let wave = &mut *context.wave;
                wave.pc = target.get(wave) & !3;
                wave.calls.pop_if(|call| call.wrapping_add(4) == wave.pc);
            })
        }
        "s_swappc_b64" => {
            let target = it.scalar("ssrc0", true)?;
            call(it, move |wave| target.get(wave))
        }
        "s_call_b64" => {
            call(it, move |wave| wave.pc.wrapping_add_signed(4 * i64::from(number as i16)))
        }

        "s_getreg_b32" => get_register(it),
        "s_setreg_b32" => set_register(it, it.scalar("sdst", false)?),
        "s_setreg_imm32_b32" => set_register(it, Scalar::constant(it.field("literal") as u64)),
        "s_round_mode" => set_field(|wave| &mut wave.mode, 0, 0x0f, constant),
        "s_denorm_mode" => set_field(|wave| &mut wave.mode, 4, 0xf0, constant),
        "s_set_gpr_idx_idx" => set_field(m0, 0, 0xff, it.scalar("ssrc0", false)?),
        "s_set_gpr_idx_mode" => set_field(m0, 12, 0xf000, constant),
        "s_set_gpr_idx_off" => effect(|context| context.wave.mode &= !INDEXES_VECTORS),
        "s_set_gpr_idx_on" => {
            let index = it.scalar("ssrc0", false)?;
            effect(move |context| {
                let wave = &mut *context.wave;
                wave.set_scalar(
                    M0,
                    wave.scalar(M0) & !0xf0ff
                        | index.get(wave) as u32 & 0xff
                        | (number as u32 & 15) << 12,
                );
                wave.mode |= INDEXES_VECTORS;
            })
        }

        "s_memtime" | "s_memrealtime" => read_clock(it.destination("sdata")?, true),
        "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" if number == REAL_TIME => {
            read_clock(it.destination("sdst")?, it.name.ends_with("64"))
        }
        "s_sendmsg" if number == INTERRUPT => effect(|context| {
            let event = context.wave.scalar(M0);
            if !context.interrupts.contains(&event) {
                context.interrupts.push(event);
            }
        }),
        "s_sendmsg" if number == FREE_VECTORS && it.family() >= Family::Gfx11 => effect(|_| ()),
        _ => None,
    }
}
