//! Matrix multiply-adds: CDNA's dense and sparse ones, and RDNA 3's.
//!
//! Each is D = A × B + C for one or more blocks, whose elements are spread over the lanes.

use half::f16;

use super::narrow::{Byte, brain, half, to_odd};
use crate::arch::vectorised;
use crate::ops::decoded::Kind;
use crate::ops::scalar::signed;
use crate::ops::{Action, Decoded, Scalar, effect};
use crate::wave::{Row, Wave, ones};

/// The most elements of one operand.
const ELEMENTS: usize = 2048;

#[derive(Clone, Copy)]
enum Number {
    F64,
    F32,
    /// A float of which only 10 bits of the mantissa count.
    Xf32,
    F16,
    Bf16,
    Byte(Byte),
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

impl Number {
    fn named(name: &str, is_signed: bool) -> Option<Number> {
        Some(match name {
            "f64" => Number::F64,
            "f32" => Number::F32,
            "xf32" => Number::Xf32,
            "f16" => Number::F16,
            "bf16" => Number::Bf16,
            "i8" | "i32" => Number::Integer { bits: name[1..].parse().ok()?, is_signed: true },
            "iu4" | "iu8" => Number::Integer { bits: name[2..].parse().ok()?, is_signed },
            _ => Number::Byte(Byte::named(name)?),
        })
    }

    fn bits(self) -> u32 {
        match self {
            Number::F64 => 64,
            Number::F32 | Number::Xf32 => 32,
            Number::F16 | Number::Bf16 => 16,
            Number::Byte(_) => 8,
            Number::Integer { bits, .. } => bits,
        }
    }

    /// A double holds every one of them, and every sum of the integers.
    #[inline(always)]
    fn value(self, bits: u64) -> f64 {
        match self {
            Number::F64 => f64::from_bits(bits),
            Number::F32 => f32::from_bits(bits as u32).into(),
            Number::Xf32 => f32::from_bits(bits as u32 & !0x1fff).into(),
            Number::F16 => half(bits as u32).into(),
            Number::Bf16 => f32::from_bits((bits as u32) << 16).into(),
            Number::Byte(format) => format.widen(bits as u32).into(),
            Number::Integer { bits: count, is_signed: true } => signed(bits, count) as f64,
            Number::Integer { bits: count, .. } => (bits & ones(count)) as f64,
        }
    }
}

/// Where an element is: its lane, and its first bit in that lane's registers.
type Spot = (usize, u32);

struct Matrix {
    row: Result<usize, Scalar>,
    number: Number,
    /// By block, row and column.
    spots: Vec<Spot>,
    /// Whether to negate the elements in the low and in the high halves of words.
    negations: [bool; 2],
    is_absolute: bool,
    /// What is smaller counts as 0.
    least: f64,
}

impl Matrix {
    #[inline(always)]
    fn read(&self, wave: &Wave, values: &mut [f64]) {
        for (value, &(lane, bit)) in values.iter_mut().zip(&self.spots) {
            let word = |row: usize| u64::from(wave.vectors[row + bit as usize / 32][lane]);
            let bits = match self.row {
                Ok(row) if self.number.bits() == 64 => word(row) | word(row + 1) << 32,
                Ok(row) => word(row) >> (bit % 32),
                Err(constant) => constant.get(wave),
            };
            let read = self.number.value(bits);
            let read = if read.abs() < self.least { 0_f64.copysign(read) } else { read };
            let read = if self.is_absolute { read.abs() } else { read };
            *value = if self.negations[bit as usize / 16 % 2] { -read } else { read };
        }
    }
}

struct Product {
    /// Blocks, rows, columns, and the length of the sums.
    shape: [usize; 4],
    matrices: [Matrix; 3],
    to: usize,
    /// For a sparse A, the register that says which two of every four elements it holds, and the first bit.
    indices: Option<(usize, u32)>,
    clamps: bool,
}

impl Product {
    #[inline(always)]
    fn run(&self, wave: &mut Wave, [a, b, c]: &mut [[f64; ELEMENTS]; 3]) {
        let ([blocks, rows, columns, length], [first, second, third]) =
            (self.shape, &self.matrices);
        first.read(wave, a);
        second.read(wave, b);
        third.read(wave, c);
        let held = first.spots.len() / (blocks * rows);
        for (index, sums) in c.chunks_exact_mut(columns).take(blocks * rows).enumerate() {
            for step in 0..held {
                let (factor, (lane, bit)) =
                    (a[index * held + step], first.spots[index * held + step]);
                let place = |(row, start): (usize, u32)| {
                    wave.vectors[row][lane] >> (start + 2 * bit / first.number.bits()) & 3
                };
                let along = self.indices.map_or(step, |it| step / 2 * 4 + place(it) as usize);
                let pairs = sums.iter_mut().zip(&b[(index / rows * length + along) * columns..]);
                match first.number {
                    Number::F32 => pairs.for_each(|(sum, &b)| {
                        *sum = (factor as f32).mul_add(b as f32, *sum as f32).into()
                    }),
                    _ => pairs.for_each(|(sum, &b)| *sum = factor.mul_add(b, *sum)),
                }
            }
        }
        for (&sum, &(lane, bit)) in c.iter().zip(&third.spots) {
            let bits = match third.number {
                Number::F64 => sum.to_bits(),
                Number::F16 => f16::from_f32(to_odd(sum)).to_bits().into(),
                Number::Bf16 => brain(to_odd(sum)).into(),
                Number::Integer { .. } if self.clamps => sum as i32 as u64,
                Number::Integer { .. } => sum as i64 as u64,
                _ if sum.abs() < third.least => 0_f32.copysign(sum as f32).to_bits().into(),
                _ => (sum as f32).to_bits().into(),
            };
            let (words, kept): (&mut [Row], _) = (
                &mut wave.vectors[self.to + bit as usize / 32..],
                ones(third.number.bits()) as u32,
            );
            words[0][lane] =
                words[0][lane] & !(kept << (bit % 32)) | (bits as u32 & kept) << (bit % 32);
            if third.number.bits() == 64 {
                words[1][lane] = (bits >> 32) as u32;
            }
        }
    }
}

fn spots(
    [blocks, rows, columns]: [usize; 3],
    spot: impl Fn(usize, usize, usize) -> (usize, usize),
    bits: u32,
) -> Vec<Spot> {
    let all = (0..blocks * rows * columns)
        .map(|at| spot(at / columns / rows, at / columns % rows, at % columns));
    all.map(|(lane, element)| (lane, element as u32 * bits)).collect()
}

/// The lane whose part of B a lane uses instead of its own.
fn regrouped(pattern: usize, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 | 2 => lane % 32 + 32 * (pattern - 1),
        3 => (lane + 16) % 64,
        _ => lane % 16 + 16 * (pattern - 4),
    }
}

fn product(it: &Decoded) -> Option<Product> {
    let mut parts = it.name.splitn(4, '_').skip(1);
    let (unit, result, rest) = (
        parts.next().filter(|it| ["mfma", "smfmac", "wmma"].contains(it))?,
        parts.next()?,
        parts.next()?,
    );
    // Such as `32x32x4_2b_f16`, `32x32x4bf16_1k` or `16x16x32_bf8_fp8`.
    let (sizes, types) =
        rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit() && letter != 'x')?);
    let [size, _, length] =
        sizes.split('x').map(|it| it.parse().ok()).collect::<Option<Vec<usize>>>()?[..]
    else {
        return None;
    };
    let types = Vec::from_iter(types.split('_').filter(|it| it.starts_with(char::is_alphabetic)));
    let flag = |field: &str, index: usize| it.field(field) >> index & 1 == 1;
    let numbers = [
        Number::named(types.first()?, flag("neg_lo", 0))?,
        Number::named(types.last()?, flag("neg_lo", 1))?,
        Number::named(result, true)?,
    ];
    let (to, bits) = (it.vectors(it.operand("vdst")?)?, numbers[2].bits() as usize);
    let [group, chosen, pattern] = ["cbsz", "abid", "blgp"].map(|name| it.field(name) as usize);
    let is_sparse = unit == "smfmac";

    let (shape, a, b, d);
    if unit == "wmma" {
        // Each 16 lanes hold all of A and B, and compute every second or fourth row.
        let copies = it.machine.wave_size as usize / 16;
        let half = usize::from(bits == 16 && flag("op_sel", 2));
        shape = [copies, 16 / copies, 16, 16];
        a = spots(
            [copies, 16 / copies, 16],
            |copy, i, k| (16 * copy + i * copies + copy, k),
            numbers[0].bits(),
        );
        b = spots([copies, 16, 16], |copy, k, j| (16 * copy + j, k), numbers[1].bits());
        d = spots(
            [copies, 16 / copies, 16],
            |copy, i, j| (16 * copy + j, i * 32 / bits + half),
            bits as u32,
        );
    } else {
        let blocks = to.len() * 64 * 32 / bits / (size * size);
        // A lane holds a run along the sum; further runs are in the lanes after those of all blocks.
        let input = |block: usize, outer: usize, along: usize, length: usize| {
            let run = length * size * blocks / 64;
            ((along / run * blocks + block) * size + outer, along % run)
        };
        let (held, shares) =
            (if is_sparse { length / 2 } else { length }, !is_sparse && bits != 64);
        (!shares || (1 << group <= blocks && chosen < 1 << group)).then_some(())?;
        let shared = |block: usize| if shares { (block >> group << group) + chosen } else { block };
        let swapped =
            |(lane, element)| (regrouped(if shares { pattern } else { 0 }, lane), element);
        // A lane holds runs of a column, of four rows or with doubles of one.
        let run = if bits == 64 { 1 } else { 4 };
        let output = |block: usize, i: usize, j: usize| {
            let at =
                if size == 4 { i / run * blocks + block } else { block * size / run + i / run }
                    * size
                    + j;
            (at % 64, at / 64 * run + i % run)
        };
        shape = [blocks, size, size, length];
        a = spots(
            [blocks, size, held],
            |block, i, k| input(shared(block), i, k, held),
            numbers[0].bits(),
        );
        b = spots(
            [blocks, length, size],
            |block, k, j| swapped(input(block, j, k, length)),
            numbers[1].bits(),
        );
        d = spots([blocks, size, size], output, bits as u32);
    }

    let flushes = it.machine.target.decoded_as == "gfx90a" && numbers[0].bits() == 16;
    let matrix = |index: usize, spots: Vec<Spot>| {
        let (operand, number) = (
            it.operand(["src0", "src1", if is_sparse { "vdst" } else { "src2" }][index])?,
            numbers[index],
        );
        let (kind, least) = match number {
            Number::F64 => (Kind::F64, 0.0),
            Number::F16 => (Kind::F16, f16::MIN_POSITIVE.into()),
            Number::Bf16 => (Kind::Bf16, f32::MIN_POSITIVE.into()),
            _ => (Kind::F32, f32::MIN_POSITIVE.into()),
        };
        let is_float = !matches!(number, Number::Integer { .. });
        let [low, high] = if bits == 64 {
            [flag("blgp", index); 2]
        } else {
            ["neg_lo", "neg_hi"].map(|field| is_float && flag(field, index))
        };
        let is_sum = index == 2 && unit == "wmma";
        Some(Matrix {
            row: it
                .vectors(operand)
                .map(|it| Ok(it.start))
                .or_else(|| Decoded::uniform(operand, kind, bits == 64).map(Err))?,
            number,
            spots,
            negations: [low, if is_sum { low } else { high }],
            is_absolute: is_sum && high,
            least: if flushes { least } else { 0.0 },
        })
    };
    let index_bits = (length * size / 64) as u32;
    let indices = if is_sparse {
        Some((it.vector("src2")?, if group & 3 == 0 { chosen as u32 * index_bits % 32 } else { 0 }))
    } else {
        None
    };
    Some(Product {
        shape,
        matrices: [matrix(0, a)?, matrix(1, b)?, matrix(2, d)?],
        to: to.start,
        indices,
        clamps: it.field("clamp") != 0,
    })
}

/// They write all lanes, whatever `exec` is.
pub fn build(it: &Decoded) -> Option<Action> {
    let product = product(it)?;
    effect(move |context| {
        vectorised(
            &mut *context.wave,
            &mut [[0.0; ELEMENTS]; 3],
            #[inline(always)]
            |wave, values| product.run(wave, values),
        );
    })
}
