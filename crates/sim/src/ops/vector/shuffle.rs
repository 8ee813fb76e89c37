//! Instructions that move values between lanes, or between lanes and scalars.

use hetscope_isa::{Family, Half};

use super::dpp::Route;
use crate::ops::{Action, Decoded, effect};
use crate::wave::{M0, Row, Wave, lanes};

fn routed(wave: &mut Wave, route: &Route, from: usize, to: usize) {
    let exec = wave.exec();
    let values = route.apply(&wave.vectors[from], exec);
    wave.vectors[to].merge(&values, route.enabled(exec), u32::MAX);
}

/// The lane that `lane` reads, within its 32 or its 4.
fn swizzled(pattern: usize, lane: usize) -> usize {
    let [low, middle, high] = [0, 5, 10].map(|first| pattern >> first & 31);
    let within = match pattern {
        0xe000.. => usize::from((lane as u8).reverse_bits() >> 3) >> low.count_ones() | lane & low,
        0xc000.. => lane & low | (lane + if high & 1 == 1 { 32 - middle } else { middle }) & !low,
        0x8000.. => lane & !3 | pattern >> (2 * (lane & 3)) & 3,
        _ => (lane & low | middle) ^ high,
    };
    lane & 32 | within & 31
}

/// Each lane names another by a byte's address, and reads from it or writes to it.
fn permute(it: &Decoded, is_read: bool) -> Option<Action> {
    let (addresses, from, to, offset) =
        (it.vector("addr")?, it.vector("data0")?, it.vector("vdst")?, it.field("offset") as u32);
    // On RDNA, each half of a wave of 64 keeps to itself.
    let reach = if it.family() == Family::Gfx9 { 63 } else { 31 };
    effect(move |context| {
        let wave = &mut *context.wave;
        let (exec, mut values) = (wave.exec(), Row::ZERO);
        for lane in lanes(exec) {
            let other = lane & !reach
                | (wave.vectors[addresses][lane].wrapping_add(offset) as usize / 4) & reach;
            match is_read {
                true if exec >> other & 1 == 1 => values[lane] = wave.vectors[from][other],
                true => {}
                false => values[other] = wave.vectors[from][lane],
            }
        }
        wave.vectors[to].merge(&values, exec, u32::MAX);
    })
}

fn swap(it: &Decoded) -> Option<Action> {
    let [first, second] = ["vdst", "src0"].map(|name| {
        let shift = if it.operand(name)?.registers()?.half == Some(Half::High) { 16 } else { 0 };
        Some((it.vector(name)?, shift))
    });
    let (places, is_relative) = ([first?, second?], it.name == "v_swaprel_b32");
    let kept = if it.name == "v_swap_b16" { 0xffff } else { u32::MAX };
    effect(move |context| {
        let wave = &mut *context.wave;
        let (exec, m0) = (wave.exec(), if is_relative { wave.scalar(M0) as usize } else { 0 });
        let rows = [places[0].0 + (m0 >> 16 & 1023), places[1].0 + (m0 & 1023)];
        let [Some(&a), Some(&b)] = rows.map(|row| wave.vectors.get(row)) else { return };
        for (to, mut values) in [b, a].into_iter().enumerate() {
            values.each(|word| word >> places[1 - to].1 << places[to].1);
            wave.vectors[rows[to]].merge(&values, exec, kept << places[to].1);
        }
    })
}

pub fn build(it: &Decoded) -> Option<Action> {
    match it.name {
        "v_readfirstlane_b32" => {
            let (from, to) = (it.vector("src0")?, it.destination("vdst")?);
            effect(move |context| {
                let wave = &mut *context.wave;
                wave.set_scalar(to, wave.vectors[from][lanes(wave.exec()).next().unwrap_or(0)]);
            })
        }
        "v_readlane_b32" => {
            let (from, lane, to) =
                (it.vector("src0")?, it.scalar("src1", false)?, it.destination("vdst")?);
            effect(move |context| {
                let wave = &mut *context.wave;
                wave.set_scalar(
                    to,
                    wave.vectors[from][(lane.get(wave) as u32 % wave.size) as usize],
                );
            })
        }
        "v_writelane_b32" => {
            let (value, lane, to) =
                (it.scalar("src0", false)?, it.scalar("src1", false)?, it.vector("vdst")?);
            effect(move |context| {
                let wave = &mut *context.wave;
                let (lane, value) = (lane.get(wave) as u32 % wave.size, value.get(wave) as u32);
                wave.vectors[to][lane as usize] = value;
            })
        }
        "v_permlane16_b32" | "v_permlanex16_b32" => {
            let (from, to, low, high) = (
                it.vector("src0")?,
                it.vector("vdst")?,
                it.scalar("src1", false)?,
                it.scalar("src2", false)?,
            );
            let (other_row, flags) =
                (if it.name.contains('x') { 16 } else { 0 }, it.field("op_sel"));
            effect(move |context| {
                let selects = low.get(context.wave) | high.get(context.wave) << 32;
                let source = |lane: usize| {
                    lane & !15 ^ other_row | (selects >> (4 * (lane & 15))) as usize & 15
                };
                routed(context.wave, &Route::new(source, flags & 2 != 0, flags & 1 != 0), from, to);
            })
        }
        "v_permlane64_b32" if it.machine.wave_size == 32 => effect(|_| ()),
        "v_permlane64_b32" => {
            let (route, from, to) =
                (Route::new(|lane| lane ^ 32, true, true), it.vector("src0")?, it.vector("vdst")?);
            effect(move |context| routed(context.wave, &route, from, to))
        }
        "ds_swizzle_b32" if !it.says("gds") => {
            let route = Route::new(|lane| swizzled(it.field("offset") as usize, lane), true, false);
            let (from, to) = (it.vector("addr")?, it.vector("vdst")?);
            effect(move |context| routed(context.wave, &route, from, to))
        }
        "ds_bpermute_b32" => permute(it, true),
        "ds_permute_b32" => permute(it, false),
        "v_swap_b16" | "v_swap_b32" | "v_swaprel_b32" => swap(it),
        _ => None,
    }
}
