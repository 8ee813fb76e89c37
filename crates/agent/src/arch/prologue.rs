//! Makes room for a jump at a function's start, by moving its first instructions elsewhere.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};

const JUMP_SIZE: usize = 5;
const LANDING_PAD: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
/// The most that [`Detour::code`] gives.
pub const DETOUR_BYTES: usize = 80;
/// Where its moved instructions start, after a jump to anywhere.
pub const MOVED_OFFSET: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    TooShort,
    JumpedInto,
    Unusual,
    OutOfReach,
}

/// Machine code, and its address.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub address: usize,
    pub bytes: &'a [u8],
}

impl<'a> Code<'a> {
    fn decoder(self) -> Decoder<'a> {
        Decoder::with_ip(64, self.bytes, self.address as u64, DecoderOptions::NONE)
    }

    fn holds(self, address: usize) -> bool {
        address.wrapping_sub(self.address) < self.bytes.len()
    }
}

pub struct Detour<'a> {
    moved: Code<'a>,
}

impl<'a> Detour<'a> {
    /// `parts` are the function, and what the compiler has set apart of it. `data` gives the loaded
    /// bytes from an address on.
    pub fn of(
        parts: &[Code<'a>],
        data: impl Fn(usize) -> &'a [u8],
    ) -> Result<Detour<'a>, Obstacle> {
        let whole = *parts.first().ok_or(Obstacle::TooShort)?;
        let bytes = whole.bytes.strip_prefix(&LANDING_PAD).unwrap_or(whole.bytes);
        let body = Code { address: whole.address + whole.bytes.len() - bytes.len(), bytes };
        let (mut decoder, mut size) = (body.decoder(), 0);
        while size < JUMP_SIZE {
            let instruction =
                decoder.can_decode().then(|| decoder.decode()).ok_or(Obstacle::TooShort)?;
            size += instruction.len();
            match instruction.flow_control() {
                FlowControl::Next => {}
                FlowControl::ConditionalBranch if instruction.is_jcc_short_or_near() => {}
                FlowControl::Call if instruction.is_call_near() && !has_shadow_stack() => {}
                FlowControl::IndirectCall
                    if is_through_table(&instruction) && !has_shadow_stack() => {}
                FlowControl::Return
                | FlowControl::UnconditionalBranch
                | FlowControl::IndirectBranch => {
                    if size < JUMP_SIZE {
                        return Err(Obstacle::TooShort);
                    }
                }
                _ => return Err(Obstacle::Unusual),
            }
        }
        check_entries(parts, whole.address..body.address + size, data)?;
        Ok(Detour { moved: Code { address: body.address, bytes: &bytes[..size] } })
    }

    /// Where to write what, so that the function jumps to `detour`.
    pub fn patch(&self, detour: usize) -> Result<(usize, Vec<u8>), Obstacle> {
        let mut out = Assembly { start: self.moved.address, bytes: Vec::new() };
        out.relative(&[0xe9], detour)?;
        Ok((self.moved.address, out.bytes))
    }

    /// The code to put at `start`: a jump to `door`, and then what stands for the function.
    pub fn code(&self, start: usize, door: usize) -> Result<Vec<u8>, Obstacle> {
        const JUMP_TO_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
        // Past the jump that follows it.
        const PUSH_LATER_WORD: [u8; 6] = [0xff, 0x35, JUMP_SIZE as u8, 0, 0, 0];

        let mut out =
            Assembly { start, bytes: [&JUMP_TO_NEXT_WORD[..], &door.to_le_bytes()].concat() };
        out.bytes.resize(MOVED_OFFSET, 0xcc);
        let (mut decoder, end) =
            (self.moved.decoder(), self.moved.address + self.moved.bytes.len());
        while decoder.can_decode() {
            let (offset, instruction) = (decoder.position(), decoder.decode());
            let bytes = &self.moved.bytes[offset..offset + instruction.len()];
            let places = decoder.get_constant_offsets(&instruction);
            let target = instruction.near_branch_target() as usize;
            match instruction.flow_control() {
                FlowControl::ConditionalBranch => {
                    let condition = bytes[places.immediate_offset() - 1] & 0x0f;
                    out.relative(&[0x0f, 0x80 | condition], target)?;
                }
                FlowControl::UnconditionalBranch => out.relative(&[0xe9], target)?,
                // The callee returns to the function itself, which has tables for exceptions.
                FlowControl::Call => {
                    out.bytes.extend(PUSH_LATER_WORD);
                    out.relative(&[0xe9], target)?;
                    out.bytes.extend(end.to_le_bytes());
                }
                FlowControl::IndirectCall => {
                    out.bytes.extend([0xff, 0x35, JUMP_TO_NEXT_WORD.len() as u8, 0, 0, 0]);
                    out.relative(
                        &JUMP_TO_NEXT_WORD[..2],
                        instruction.ip_rel_memory_address() as usize,
                    )?;
                    out.bytes.extend(end.to_le_bytes());
                }
                _ if instruction.is_ip_rel_memory_operand() => {
                    let (before, rest) = bytes.split_at(places.displacement_offset());
                    let after = &rest[4..];
                    out.relative(
                        before,
                        instruction.ip_rel_memory_address() as usize - after.len(),
                    )?;
                    out.bytes.extend(after);
                }
                _ => out.bytes.extend(bytes),
            }
        }
        out.relative(&[0xe9], end)?;
        Ok(out.bytes)
    }
}

struct Assembly {
    start: usize,
    bytes: Vec<u8>,
}

impl Assembly {
    /// Appends `code`, and then the distance to `target`.
    fn relative(&mut self, code: &[u8], target: usize) -> Result<(), Obstacle> {
        self.bytes.extend(code);
        let distance = target.wrapping_sub(self.start + self.bytes.len() + 4) as isize;
        self.bytes.extend(i32::try_from(distance).map_err(|_| Obstacle::OutOfReach)?.to_le_bytes());
        Ok(())
    }
}

/// Fails if the function can jump to its own `start`. At the first byte, each turn of such a loop
/// would count as a call.
fn check_entries<'a>(
    parts: &[Code],
    start: Range<usize>,
    data: impl Fn(usize) -> &'a [u8],
) -> Result<(), Obstacle> {
    let (mut tables, mut has_switch) = (Vec::new(), false);
    for instruction in parts.iter().flat_map(|part| part.decoder()) {
        let target = instruction.near_branch_target() as usize;
        match instruction.flow_control() {
            _ if instruction.is_invalid() => return Err(Obstacle::Unusual),
            FlowControl::Call if target == start.start => {}
            _ if start.contains(&target) => return Err(Obstacle::JumpedInto),
            FlowControl::IndirectBranch => has_switch = true,
            _ => {}
        }
        tables.extend(named_address(&instruction));
    }
    let leads_in = |&table: &usize| {
        let is_own = |target: &usize| parts.iter().any(|part| part.holds(*target));
        let offsets = data(table).as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes));
        let relative = offsets.map(|offset| table.wrapping_add_signed(offset as isize));
        let absolute = data(table).as_chunks().0.iter().map(|&bytes| usize::from_le_bytes(bytes));
        let mut targets =
            relative.take_while(is_own).chain(absolute.take_while(is_own)).chain([table]);
        targets.any(|target| target != start.start && start.contains(&target))
    };
    if has_switch && tables.iter().any(leads_in) { Err(Obstacle::JumpedInto) } else { Ok(()) }
}

/// The address in an instruction, which may be that of a table of jumps.
fn named_address(instruction: &Instruction) -> Option<usize> {
    let is_indexed = instruction.memory_index_scale() == 8 && instruction.memory_displ_size() >= 4;
    (instruction.is_ip_rel_memory_operand() || is_indexed)
        .then(|| instruction.memory_displacement64() as usize)
}

/// As a call to a library is with `-fno-plt`.
fn is_through_table(call: &Instruction) -> bool {
    call.is_call_near_indirect() && call.is_ip_rel_memory_operand()
}

/// The processor would then refuse a return that no call has prepared.
fn has_shadow_stack() -> bool {
    let mut pointer = 0_usize;
    // SAFETY: it reads a register, or does nothing where that is off.
    unsafe { std::arch::asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack)) };
    pointer != 0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const AT: usize = 0x1000;

    fn obstacle(bytes: &[u8], table: &[u8]) -> Option<Obstacle> {
        let data = |address| if address == 0x2000 { table } else { &[] };
        Detour::of(&[Code { address: AT, bytes }], data).err()
    }

    #[test]
    fn a_jump_into_the_first_bytes_is_found() {
        // push rbx; xor eax, eax; inc eax; jne to the inc; pop rbx; ret
        assert_eq!(
            obstacle(&[0x53, 0x31, 0xc0, 0xff, 0xc0, 0x75, 0xfc, 0x5b, 0xc3], &[]),
            Some(Obstacle::JumpedInto)
        );
        // push rbx; lea rax, [0x2000]; jmp rax; ret
        let switch = [0x53, 0x48, 0x8d, 0x05, 0xf8, 0x0f, 0, 0, 0xff, 0xe0, 0xc3];
        let table = |offsets: [i32; 2]| offsets.map(|it| (it - 0x1000).to_le_bytes()).concat();
        assert_eq!(obstacle(&switch, &table([10, 8])), None);
        assert_eq!(obstacle(&switch, &table([10, 1])), Some(Obstacle::JumpedInto));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn moved_instructions_lead_where_they_did(bytes in proptest::collection::vec(any::<u8>(), 0..12)) {
            let Ok(detour) = Detour::of(&[Code { address: 1 << 32, bytes: &bytes }], |_| &[]) else { return Ok(()) };
            let Ok(code) = detour.code(1 << 32 | 0x9000, 0) else { return Ok(()) };
            prop_assert!(code.len() <= DETOUR_BYTES);
            let moved = Code { address: (1 << 32 | 0x9000) + MOVED_OFFSET, bytes: &code[MOVED_OFFSET..] };
            for (old, new) in detour.moved.decoder().into_iter().zip(moved.decoder()).filter(|(old, _)| !old.is_call_near()) {
                let facts = |it: Instruction| (it.mnemonic(), it.near_branch_target(), named_address(&it));
                prop_assert_eq!(facts(old), facts(new));
            }
        }
    }
}
