//! Writes the stream of the simulator's GPU, whose waves run one after another and never stall.

use std::collections::HashMap;

use hetscope_isa::{Decoder, Family, Target};

use crate::loads::{PROGRAM, SIMULATED, USERDATA_2};
use crate::traits::{Role, Traits};
use crate::wave::Kind;

/// The GPU writes so many bytes at a time.
const LINE_BYTES: usize = 32;

/// How an instruction shows.
#[derive(Clone, Copy)]
struct Shape {
    kind: Option<Kind>,
    bytes: u64,
    is_jump: bool,
}

pub struct Encoder {
    target: &'static Target,
    /// The traced unit, as the starts and ends of waves have it.
    place: u64,
    bytes: Vec<u8>,
    /// The last byte has only its low nibble.
    is_half: bool,
    shapes: HashMap<u64, Shape>,
    decoders: HashMap<u32, Decoder>,
}

impl Encoder {
    /// On gfx9 the unit is a compute unit. Later it is a pair of them, of which one SIMD is traced.
    pub fn new(target: &'static Target, unit: u32, simd: u32) -> Encoder {
        let place = if target.family == Family::Gfx9 {
            (unit & 15) << 1
        } else {
            (unit & 7) << 3 | (simd & 3) << 1
        };
        let mut encoder = Encoder {
            target,
            place: place.into(),
            bytes: Vec::new(),
            is_half: false,
            shapes: HashMap::new(),
            decoders: HashMap::new(),
        };
        if !encoder.is_gfx9() {
            let version = if target.family == Family::Gfx10 { 2 } else { 3 };
            encoder.put(64, 0x11 | version << 7 | encoder.place >> 1 << 13);
        }
        encoder.mark(SIMULATED);
        encoder
    }

    fn is_gfx9(&self) -> bool {
        self.target.family == Family::Gfx9
    }

    fn put(&mut self, bits: u32, token: u64) {
        for nibble in (0..bits).step_by(4).map(|shift| (token >> shift) as u8 & 15) {
            match self.bytes.last_mut().filter(|_| self.is_half) {
                Some(last) => *last |= nibble << 4,
                None => self.bytes.push(nibble),
            }
            self.is_half ^= true;
        }
    }

    /// A word that the command processor was told to put among the tokens.
    pub fn mark(&mut self, word: u32) {
        let start = if self.is_gfx9() { 2 | 4 << 5 | 1 << 15 } else { 0x09 };
        self.put(64, start | USERDATA_2 << 16 | u64::from(word) << 32);
    }

    /// To be called when instructions may have changed.
    pub fn forget_code(&mut self) {
        self.shapes.clear();
    }

    fn shape(&mut self, lanes: u32, address: u64, read: &impl Fn(u64, &mut [u8])) -> Shape {
        *self.shapes.entry(address).or_insert_with(|| {
            let (mut bytes, target) = ([0; 32], self.target);
            read(address, &mut bytes);
            let decoder = self.decoders.entry(lanes).or_insert_with(|| Decoder::new(target, lanes));
            decoder.decode(&bytes).map_or(Shape { kind: None, bytes: 4, is_jump: false }, |it| {
                let traits = Traits::of(&it, target.family);
                let is_jump = ["s_setpc_b64", "s_swappc_b64", "s_call_b64"].contains(&it.name());
                Shape {
                    kind: (traits.role != Role::Silent).then_some(traits.kind),
                    bytes: it.size() as u64,
                    is_jump,
                }
            })
        })
    }

    fn gfx9_step(&mut self, kind: Kind, jump: Option<u64>) {
        const NEXT_TURN: u64 = 13 | 1 << 4;
        let class = match kind {
            Kind::Immediate => return self.put(32, NEXT_TURN | 3 << 8),
            _ if jump.is_some() => 7,
            Kind::ScalarMemory => 0,
            Kind::Memory => 2,
            Kind::Flat => 14,
            Kind::Vector => 5,
            Kind::Lds => 6,
            Kind::Taken => 12,
            Kind::NotTaken => 13,
            _ => 1,
        };
        self.put(32, NEXT_TURN | 2 << 8);
        self.put(16, 10 | class << 11);
        jump.into_iter().for_each(|address| self.put(64, 11 | address >> 2 << 16));
    }

    fn rdna_step(&mut self, kind: Kind, jump: Option<u64>) {
        let class = match kind {
            Kind::Immediate => return self.put(12, 0x0d | 1 << 4),
            Kind::Vector => return self.put(12, 0x03 | 1 << 3),
            _ if jump.is_some() => 5,
            Kind::ScalarMemory => 1,
            Kind::Taken => 3,
            Kind::NotTaken => 4,
            Kind::Flat if self.target.family == Family::Gfx10 => 30,
            Kind::Flat => 28,
            Kind::Lds => 41,
            Kind::Memory | Kind::Rays => 47,
            _ => 0,
        };
        self.put(20, 0x02 | 1 << 4 | class << 13);
        jump.into_iter().for_each(|address| self.put(64, 0x21 | address >> 2 << 16));
    }

    /// A whole wave, by the address of each instruction that it ran. `read` fills in the code at one.
    pub fn wave(&mut self, lanes: u32, addresses: &[u64], read: impl Fn(u64, &mut [u8])) {
        let Some(&first) = addresses.first() else { return };
        let (is_gfx9, place) = (self.is_gfx9(), self.place);
        for (register, value) in [(PROGRAM, first >> 8 & 0xffff_ffff), (PROGRAM + 1, first >> 40)] {
            match is_gfx9 {
                true => self.put(48, 5 | 4 << 5 | register << 9 | value << 16),
                false => self.put(64, 0x09 | 1 << 15 | register << 16 | value << 32),
            }
        }
        self.put(32, if is_gfx9 { 3 | 1 << 4 | place << 5 } else { 0x0c | 1 << 5 | place << 7 });
        for (index, &address) in addresses.iter().enumerate() {
            let (shape, next) =
                (self.shape(lanes, address, &read), addresses.get(index + 1).copied());
            let kind = match shape.kind {
                Some(Kind::NotTaken) if next != Some(address + shape.bytes) => Kind::Taken,
                // After gfx9, `s_endpgm` has no token.
                Some(kind) if is_gfx9 || next.is_some() => kind,
                _ => continue,
            };
            let jump = next.filter(|_| shape.is_jump);
            if is_gfx9 { self.gfx9_step(kind, jump) } else { self.rdna_step(kind, jump) }
        }
        if is_gfx9 {
            self.put(16, 6 | 1 << 4 | place << 5)
        } else {
            self.put(20, 0x15 | 2 << 5 | place << 8)
        }
    }

    /// The lines that are whole, or at the end all.
    pub fn take(&mut self, is_end: bool) -> Vec<u8> {
        if is_end {
            self.bytes.resize(self.bytes.len().next_multiple_of(LINE_BYTES), 0);
            self.is_half = false;
        }
        let whole = (self.bytes.len() - usize::from(self.is_half)) / LINE_BYTES * LINE_BYTES;
        self.bytes.drain(..whole).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With no code object, the decoder counts each step as one that it cannot place.
    #[test]
    fn any_waves_decode_to_their_steps() -> std::io::Result<()> {
        const MOVES: [u32; 2] = [0x7e00_0280, 0x7e02_0301];
        let mut random = fastrand::Rng::with_seed(1);
        for target in
            ["gfx90a", "gfx1030", "gfx1100"].into_iter().filter_map(Target::named).cycle().take(60)
        {
            let (unit, is_gfx9) = (random.u32(..8), target.family == Family::Gfx9);
            let (mut encoder, waves, mut steps) =
                (Encoder::new(target, unit, random.u32(..4)), random.u64(1..20), 0);
            let mut bytes = if is_gfx9 {
                (0x11 | 4 << 13 | u64::from(unit) << 20).to_le_bytes().into()
            } else {
                Vec::new()
            };
            for _ in 0..waves {
                let addresses =
                    Vec::from_iter((0..random.u64(2..300)).map(|index| 0x1000 + 4 * index));
                steps += addresses.len() as u64;
                encoder.mark(random.u32(..));
                encoder.wave(64, &addresses, |address, code| {
                    code[..4].copy_from_slice(&MOVES[address as usize / 4 % 2].to_le_bytes())
                });
                bytes.extend(encoder.take(false));
            }
            bytes.extend(encoder.take(true));
            let mut map = memmap2::MmapMut::map_anon(bytes.len())?;
            map.copy_from_slice(&bytes);
            let outcome =
                crate::stream::decode(&map.make_read_only()?, &|_| None, 0).map(|it| it.outcome);
            let found = outcome.map(|it| (it.waves, it.unplaced, it.unfinished, it.is_cut));
            assert_eq!(found, Some((waves, steps, 0, false)), "{}", target.name);
        }
        Ok(())
    }
}
