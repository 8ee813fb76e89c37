//! Works the queue of a copy engine (SDMA), whose pointers count bytes and never wrap.

use hetscope_kfd::ioctl::CreateQueue;
use zerocopy::IntoBytes;

use crate::memory::Space;
use crate::process::Process;
use crate::{Fault, Turn};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC: u8 = 10;
const FILL: u8 = 11;
const TIMESTAMP: u8 = 13;
const WRITE_REGISTER: u8 = 14;
const FLUSH_CACHES: u8 = 17;

const LINEAR: u8 = 0;
const BOX: u8 = 4;
const ADD_64: u32 = 47;

const LONGEST_WORDS: usize = 13;
const CHUNK_BYTES: u64 = 256 << 10;

fn bits(word: u32, first: u32, width: u32) -> u64 {
    u64::from(word >> first) & ((1 << width) - 1)
}

fn join(words: &[u32]) -> u64 {
    (u64::from(words[1]) << 32 | u64::from(words[0])) & ((1 << 48) - 1)
}

/// Calls `each` with each chunk's offset, and room for it.
fn in_chunks(
    bytes: u64,
    mut each: impl FnMut(u64, &mut [u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut room = vec![0; bytes.min(CHUNK_BYTES) as usize];
    (0..bytes)
        .step_by(CHUNK_BYTES as usize)
        .try_for_each(|at| each(at, &mut room[..(bytes - at).min(CHUNK_BYTES) as usize]))
}

fn copy(space: &Space, from: u64, to: u64, bytes: u64) -> Result<(), Fault> {
    in_chunks(bytes, |at, room| space.read(from + at, room).and_then(|()| space.put(to + at, room)))
}

/// Each side has an address, a corner and two pitches, in elements. Pitches and sizes are less one.
fn copy_box(space: &Space, words: &[u32; LONGEST_WORDS]) -> Result<(), Fault> {
    let element = 1 << bits(words[0], 29, 3);
    let row = |side: &[u32], y: u64, z: u64| {
        let (y, z) = (y + bits(side[2], 16, 14), z + bits(side[3], 0, 11));
        join(side)
            + element
                * (bits(side[2], 0, 14)
                    + y * (bits(side[3], 13, 19) + 1)
                    + z * (bits(side[4], 0, 28) + 1))
    };
    for z in 0..=bits(words[12], 0, 11) {
        for y in 0..=bits(words[11], 16, 14) {
            copy(
                space,
                row(&words[1..], y, z),
                row(&words[6..], y, z),
                element * (bits(words[11], 0, 14) + 1),
            )?;
        }
    }
    Ok(())
}

fn fill(space: &Space, words: &[u32; LONGEST_WORDS]) -> Result<(), Fault> {
    let unit = 1 << bits(words[0], 30, 2).min(2);
    in_chunks(bits(words[4], 0, 30) / unit * unit + unit, |at, room| {
        room.chunks_exact_mut(unit as usize)
            .for_each(|it| it.copy_from_slice(&words[3].as_bytes()[..unit as usize]));
        space.put(join(&words[1..]) + at, room)
    })
}

/// A register, which is how the runtime has caches flushed, is always as wanted.
fn is_met(space: &Space, words: &[u32; LONGEST_WORDS]) -> Result<bool, Fault> {
    if words[0] >> 31 == 0 {
        return Ok(true);
    }
    let order = (space.get::<u32>(join(&words[1..]))? & words[4]).cmp(&words[3]);
    Ok([
        true,
        order.is_lt(),
        order.is_le(),
        order.is_eq(),
        order.is_ne(),
        order.is_ge(),
        order.is_gt(),
        true,
    ][bits(words[0], 28, 3) as usize])
}

/// Returns the command's words, or nothing if it waits.
fn run(process: &Process, words: &[u32; LONGEST_WORDS]) -> Result<Option<u64>, Fault> {
    let (space, address, [operation, variant, ..]) =
        (&process.space, join(&words[1..]), words[0].to_le_bytes());
    let (done, length) = match (operation, variant) {
        (NOP, _) => (Ok(()), 1 + bits(words[0], 16, 14)),
        (COPY, LINEAR) => {
            (copy(space, join(&words[3..]), join(&words[5..]), bits(words[1], 0, 30) + 1), 7)
        }
        (COPY, BOX) => (copy_box(space, words), 13),
        (FILL, _) => (fill(space, words), 5),
        (FENCE, _) => (space.put(address, &words[3]), 4),
        (TRAP, _) => (process.events.set(bits(words[1], 0, 28) as u32).or(Ok(())), 2),
        (POLL, _) => return Ok(is_met(space, words)?.then_some(6)),
        (ATOMIC, _) if words[0] >> 25 == ADD_64 => {
            let amount = u64::from(words[4]) << 32 | u64::from(words[3]);
            (space.update(address, |it| it.wrapping_add(amount)).map(drop), 8)
        }
        (TIMESTAMP, _) => (space.put(address, &crate::now()), 3),
        (WRITE_REGISTER, _) => (Ok(()), 3),
        (FLUSH_CACHES, _) => (Ok(()), 5),
        _ => {
            return Err(Fault::Unsupported(format!(
                "the copy engine's command {:#010x}",
                words[0]
            )));
        }
    };
    done.map(|()| Some(length))
}

/// `end` is what the doorbell was last rung with.
pub fn turn(process: &Process, about: &CreateQueue, end: u64) -> Result<Turn, Fault> {
    let (space, ring_bytes) = (&process.space, u64::from(about.ring_bytes));
    let first: u64 = space.get(about.read_pointer)?;
    let (mut next, end) = (first, end.min(first.saturating_add(ring_bytes)));
    while next < end {
        // The runtime pads the ring's end, so no command wraps.
        let (mut words, offset) = ([0; LONGEST_WORDS], next % ring_bytes);
        let bytes = (ring_bytes - offset).min(size_of_val(&words) as u64);
        space.read(about.ring.wrapping_add(offset), &mut words.as_mut_bytes()[..bytes as usize])?;
        let Some(length) = run(process, &words)? else { break };
        next = next.saturating_add(4 * length);
        space.update(about.read_pointer, |_| next)?;
    }
    Ok(if next > first { Turn::Worked } else { Turn::Idle })
}
