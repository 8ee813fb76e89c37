//! The control stack: a word for each kind of wave, and after it one for each such wave.

use super::Field;
use super::Generation::{self, *};

/// The stack starts with two packets for the firmware.
const SKIPPED: usize = 2;
const IS_EVENT: u32 = 1 << 30;
const IS_SHAPE: u32 = 1 << 31;

/// What a wave has been given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub lanes: u32,
    pub vectors: u32,
    pub accumulators: u32,
    /// Of 32 lanes, for both halves of a wave of 64.
    pub shared_vectors: u32,
    pub scalars: u32,
    pub lds_bytes: u32,
}

/// Where a wave is in its group and in the scratch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seat {
    pub is_first: bool,
    pub is_last: bool,
    pub has_scratch: bool,
    pub engine: u32,
    pub slot: u32,
}

/// A saved wave. From its end downward: its group's LDS if it is the first, its block, and its registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub shape: Shape,
    pub seat: Seat,
    pub end: u64,
}

const VECTORS: Field = Field(0, 6);
const SCALARS: Field = Field(6, 3);
const FIRST_ACCUMULATOR: Field = Field(24, 6);
const IS_NARROW: Field = Field(24, 1);
const SHARED_VECTORS: Field = Field(26, 4);

/// The field, and its unit in bytes.
fn lds(generation: Generation) -> (Field, u32) {
    match generation {
        Vega | Cdna1 => (Field(9, 9), 512),
        Cdna2 | Cdna3 => (Field(9, 8), 512),
        Cdna4 => (Field(9, 8), 1280),
        _ => (Field(10, 8), 512),
    }
}

/// Of first, last, has scratch, engine and slot.
fn seat_fields(generation: Generation) -> [Field; 5] {
    let engine = match generation {
        Vega => Field(11, 2),
        Cdna1 => Field(11, 3),
        Cdna2 => Field(9, 3),
        Cdna3 | Cdna4 => Field(9, 2),
        Rdna1 | Rdna2 => Field(24, 2),
        Rdna3 | Rdna4 => Field(24, 3),
    };
    match generation.is_rdna() {
        true => [Field(12, 1), Field(29, 1), Field(11, 1), engine, Field(0, 10)],
        false => [Field(17, 1), Field(16, 1), Field(15, 1), engine, Field(0, 9)],
    }
}

impl Shape {
    fn read(generation: Generation, word: u32) -> Shape {
        let (blocks, (field, unit)) = (VECTORS.get(word) + 1, lds(generation));
        let usual = Shape {
            lanes: 64,
            vectors: 4 * blocks,
            // The trap handler's sixteen are counted here, and saved in the block.
            scalars: 16 * SCALARS.get(word),
            lds_bytes: field.get(word) * unit,
            ..Shape::default()
        };
        match generation {
            Vega => usual,
            Cdna1 => Shape { accumulators: usual.vectors, ..usual },
            Cdna2 | Cdna3 | Cdna4 => {
                let vectors = 4 * (FIRST_ACCUMULATOR.get(word) + 1);
                Shape { vectors, accumulators: (8 * blocks).saturating_sub(vectors), ..usual }
            }
            _ => {
                let narrow = IS_NARROW.get(word);
                let (lanes, vectors) = (64 >> narrow, usual.vectors << narrow);
                Shape {
                    lanes,
                    vectors,
                    shared_vectors: 8 * SHARED_VECTORS.get(word),
                    scalars: 128,
                    ..usual
                }
            }
        }
    }

    fn word(&self, generation: Generation) -> u32 {
        let blocks = |count: u32, each: u32| count.div_ceil(each).saturating_sub(1);
        let (scalars, (field, unit)) = (SCALARS.with(self.scalars.div_ceil(16)), lds(generation));
        let registers = match generation {
            Vega | Cdna1 => scalars | VECTORS.with(blocks(self.vectors, 4)),
            Cdna2 | Cdna3 | Cdna4 => {
                scalars
                    | VECTORS.with(blocks(self.vectors + self.accumulators, 8))
                    | FIRST_ACCUMULATOR.with(blocks(self.vectors, 4))
            }
            _ => {
                VECTORS.with(blocks(self.vectors, 256 / self.lanes))
                    | IS_NARROW.with((self.lanes == 32).into())
                    | SHARED_VECTORS.with(self.shared_vectors.div_ceil(8))
            }
        };
        IS_SHAPE | registers | field.with(self.lds_bytes.div_ceil(unit))
    }

    /// With each size rounded up as the hardware hands it out.
    pub fn granted(&self, generation: Generation) -> Shape {
        Shape::read(generation, self.word(generation))
    }
}

impl Record {
    /// The one just below an address.
    pub fn below(generation: Generation, address: u64, shape: Shape, seat: Seat) -> Record {
        Record { shape, seat, end: address.wrapping_sub(if generation.is_rdna() { 0 } else { 64 }) }
    }

    pub fn lds(&self) -> u64 {
        self.end.wrapping_sub(if self.seat.is_first { self.shape.lds_bytes.into() } else { 0 })
    }

    pub fn block(&self) -> u64 {
        self.lds().wrapping_sub(size_of::<super::Block>() as u64)
    }

    pub fn scalars(&self) -> u64 {
        self.block().wrapping_sub((4 * self.shape.scalars).into())
    }

    /// Or the shared vectors, as no generation has both.
    pub fn accumulators(&self) -> u64 {
        self.scalars()
            .wrapping_sub((256 * self.shape.accumulators + 128 * self.shape.shared_vectors).into())
    }

    /// Its lowest address.
    pub fn vectors(&self) -> u64 {
        self.accumulators().wrapping_sub((4 * self.shape.lanes * self.shape.vectors).into())
    }
}

/// The waves that a stack describes, of which the first is just below `end`.
pub fn records(
    generation: Generation,
    stack: &[u32],
    mut end: u64,
) -> impl Iterator<Item = Record> {
    let (mut words, mut shape) = (stack.iter().copied().skip(SKIPPED), Shape::read(generation, 0));
    std::iter::from_fn(move || {
        loop {
            let word = words.find(|it| it & IS_EVENT == 0)?;
            if word & IS_SHAPE != 0 {
                shape = Shape::read(generation, word);
                _ = generation.is_rdna().then(|| words.next());
                continue;
            }
            let [first, last, scratch, engine, slot] =
                seat_fields(generation).map(|it| it.get(word));
            let seat = Seat {
                is_first: first == 1,
                is_last: last == 1,
                has_scratch: scratch == 1,
                engine,
                slot,
            };
            let record = Record::below(generation, end, shape, seat);
            end = record.vectors();
            return Some(record);
        }
    })
}

/// The stack for these waves.
pub fn describe<'a>(
    generation: Generation,
    records: impl IntoIterator<Item = &'a Record>,
) -> Vec<u32> {
    let (mut stack, mut last) = (vec![0; SKIPPED], None);
    for Record { shape, seat, .. } in records {
        if last.replace(shape) != Some(shape) {
            stack.push(shape.word(generation));
            stack.extend(generation.is_rdna().then_some(0));
        }
        let values = [
            seat.is_first.into(),
            seat.is_last.into(),
            seat.has_scratch.into(),
            seat.engine,
            seat.slot,
        ];
        stack.push(
            seat_fields(generation)
                .iter()
                .zip(values)
                .fold(0, |word, (field, value)| word | field.with(value)),
        );
    }
    stack
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stack_gives_waves_that_describe_themselves() {
        let mut random = fastrand::Rng::with_seed(1);
        for generation in [Vega, Cdna1, Cdna2, Cdna3, Cdna4, Rdna1, Rdna2, Rdna3, Rdna4] {
            let words = Vec::from_iter((0..2000).map(|_| random.u32(..)));
            let mut end = 1 << 40;
            let waves = Vec::from_iter(records(generation, &words, end).map(|it| {
                let record = Record::below(
                    generation,
                    end,
                    it.shape.granted(generation).granted(generation),
                    it.seat,
                );
                end = record.vectors();
                record
            }));
            assert!(waves.len() > 300);
            assert_eq!(
                Vec::from_iter(records(generation, &describe(generation, &waves), 1 << 40)),
                waves
            );
        }
    }

    #[test]
    fn a_groups_first_wave_has_its_lds() {
        // Sixteen vectors, of which eight accumulate, 112 scalars and two units of LDS; a first wave and a last one.
        let stack = [0, 0, 1 << 31 | 1 << 24 | 2 << 9 | 7 << 6 | 1, 1 << 17, 1 << 30, 1 << 16 | 3];
        let waves = Vec::from_iter(records(Cdna2, &stack, 0x10000));
        let places =
            |it: &Record| [it.lds(), it.block(), it.scalars(), it.accumulators(), it.vectors()];
        assert_eq!(places(&waves[0]), [0xfbc0, 0xfb40, 0xf980, 0xf180, 0xe980]);
        assert_eq!((waves.len(), waves[1].block(), waves[1].seat.slot), (2, 0xe980 - 64 - 128, 3));
    }
}
