//! Scalar loads, stores and atomics: one address for the whole wave.

use zerocopy::IntoBytes;

use super::addressing::Buffer;
use super::atomics::Update;
use super::transfer::Width;
use super::{Access, is_coherent};
use crate::context::Context;
use crate::ops::{Action, Decoded, action};
use crate::stop::Pause;
use crate::wave::{LANES, Row, lanes};
use crate::{Intent, Space};

/// Goes the way of a vector access with one lane, so that the same checks and faults apply.
#[inline(never)]
fn as_lane(
    context: &mut Context,
    intent: Intent,
    update: Option<Update>,
    address: u64,
    first: usize,
    words: usize,
) -> Result<[u32; 16], Pause> {
    let (lane, mut rows) = (lanes(context.wave.exec()).next().unwrap_or(0), [Row::ZERO; 16]);
    let access = Access {
        space: Space::Global,
        intent,
        base: address,
        offsets: &Row::ZERO,
        mask: 1 << lane,
        bytes: 4 * words as u32,
        is_scalar: true,
    };
    let data = &context.wave.scalars[first..];
    if let Some(update) = update {
        let value = |at: usize| {
            data[at..at + words].iter().rfold(0, |all, &word| all << 32 | u64::from(word))
        };
        let mut values = [[value(0), value(words)]; LANES];
        let old =
            if context.update(access, update, &mut values)? == 0 { 0 } else { values[lane][0] };
        [rows[0][lane], rows[1][lane]] = [old as u32, (old >> 32) as u32];
    } else if intent == Intent::Write {
        rows.iter_mut().zip(data).for_each(|(row, &word)| row[lane] = word);
        context.store(access, &rows, None)?;
    } else {
        context.load(access, &mut rows, None)?;
    }
    Ok(std::array::from_fn(|word| rows[word][lane]))
}

pub fn build(it: &Decoded) -> Option<Action> {
    let name = it.name.strip_prefix("s_")?;
    let (is_buffer, name) = name.strip_prefix("buffer_").map_or((false, name), |name| (true, name));
    let (intent, update, words) = match name.split_once('_')? {
        ("load", name) => (Intent::Read, None, Width::named(name)?.words()),
        ("store", name) => (Intent::Write, None, Width::named(name)?.words()),
        ("atomic", name) => {
            Update::named(name).map(|it| (Intent::Atomic, Some(it), it.bytes as usize / 4))?
        }
        _ => return None,
    };
    let (base, first, offset) =
        (it.destination("sbase")?, usize::from(it.destination("sdata")?), it.field("offset"));
    let (scalar_offset, is_ordered) =
        (it.scalar_or_zero("soffset", false)?, update.is_some() || is_coherent(it));
    let returned =
        if intent == Intent::Read || (update.is_some() && it.says("glc")) { words } else { 0 };
    action(move |context| {
        if is_ordered && !context.has_turn {
            return Err(Pause::Turn);
        }
        let offset = scalar_offset.get(context.wave).wrapping_add_signed(offset) & !3;
        let (base, inside) = match is_buffer.then(|| Buffer::at(context.wave, base)) {
            Some(it) => (
                it.base,
                (u64::from(it.stride.max(1)) * u64::from(it.records)).saturating_sub(offset) / 4,
            ),
            None => (context.wave.pair(base), u64::MAX),
        };
        let (address, mut values) = ((base & !3).wrapping_add(offset), [0; 16]);
        let count = inside.min(words as u64) as usize;
        let is_done = count == 0
            || (update.is_some() && count < words)
            || (intent == Intent::Read
                && context.checker.is_none()
                && context.watches.is_empty()
                && context
                    .view
                    .region(address)
                    .and_then(|it| it.read(address, values[..count].as_mut_bytes()))
                    .is_some());
        if !is_done {
            values = as_lane(context, intent, update, address, first, count)?;
        }
        context.wave.scalars[first..first + returned].copy_from_slice(&values[..returned]);
        Ok(())
    })
}
