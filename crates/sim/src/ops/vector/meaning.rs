//! Turns a function of one lane's values into a loop over whole registers.

use std::sync::Arc;

use super::rounding::Exact;
use crate::arch::vectorised;
use crate::ops::decoded::Kind;
use crate::wave::Row;

/// For each source, its low and high words.
pub type Inputs<'a> = [[&'a Row; 2]; 4];
/// The result's low and high words, and a flag.
pub type Outputs = [Row; 3];

/// A type of a lane's value.
pub trait Lane: Copy + Send + Sync + 'static {
    const KIND: Kind;
    fn from_words(low: u32, high: u32) -> Self;
    fn to_words(self) -> u64;
}

macro_rules! lane {
    ($($type:ty, $kind:ident, |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Lane for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn from_words(low: u32, high: u32) -> Self {
                let $bits = u64::from(low) | u64::from(high) << 32;
                $from
            }

            #[inline(always)]
            fn to_words(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

lane! {
    bool, Mask, |bits| bits as u32 != 0, |value| value.into();
    u16, B16, |bits| bits as u16, |value| value.into();
    i16, B16, |bits| bits as i16, |value| (value as u16).into();
    u32, B32, |bits| bits as u32, |value| value.into();
    i32, B32, |bits| bits as i32, |value| (value as u32).into();
    u64, B64, |bits| bits, |value| value;
    i64, I64, |bits| bits as i64, |value| value as u64;
    f32, F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64, F64, |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// A value, a flag, or both.
pub trait Answer {
    const VALUE: Option<Kind>;
    const HAS_FLAG: bool;
    fn put(self, outputs: &mut Outputs, lane: usize);
}

impl<T: Lane> Answer for T {
    const VALUE: Option<Kind> = if Self::HAS_FLAG { None } else { Some(T::KIND) };
    const HAS_FLAG: bool = matches!(T::KIND, Kind::Mask);

    #[inline(always)]
    fn put(self, outputs: &mut Outputs, lane: usize) {
        let words = self.to_words();
        outputs[if Self::HAS_FLAG { 2 } else { 0 }][lane] = words as u32;
        if size_of::<T>() == 8 {
            outputs[1][lane] = (words >> 32) as u32;
        }
    }
}

impl<T: Lane> Answer for (T, bool) {
    const VALUE: Option<Kind> = Some(T::KIND);
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn put(self, outputs: &mut Outputs, lane: usize) {
        self.0.put(outputs, lane);
        self.1.put(outputs, lane);
    }
}

/// What becomes of denormals of 32 bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Denormals {
    ByMode,
    Flushed,
}

type Loop = dyn Fn(&Inputs, &mut Outputs, bool) + Send + Sync;

#[derive(Clone)]
pub struct Meaning {
    /// Floats of 16 bits reach the loop as `f32`, and leave it so.
    pub sources: Vec<Kind>,
    pub result: Option<Kind>,
    pub has_flag: bool,
    /// Computes the lower 32 lanes, or the upper.
    pub half: Arc<Loop>,
    pub denormals: Denormals,
    /// How to round it in other directions than to the nearest, if the mode matters to it.
    pub exact: Option<Exact>,
    /// It has heeded `clamp` itself.
    pub saturates: bool,
}

impl Meaning {
    #[inline(always)]
    fn new<R: Answer>(
        sources: &[Kind],
        lane: impl Fn(&Inputs, usize) -> R + Copy + Send + Sync + 'static,
    ) -> Meaning {
        let half = move |inputs: &Inputs, outputs: &mut Outputs, is_upper: bool| {
            vectorised(
                inputs,
                outputs,
                #[inline(always)]
                |inputs, outputs| {
                    let first = if is_upper { 32 } else { 0 };
                    for index in first..first + 32 {
                        lane(inputs, index).put(outputs, index);
                    }
                },
            )
        };
        Meaning {
            sources: sources.into(),
            result: R::VALUE,
            has_flag: R::HAS_FLAG,
            half: Arc::new(half),
            denormals: Denormals::ByMode,
            exact: None,
            saturates: false,
        }
    }

    /// Gives every `f32` of it another kind.
    pub fn narrowed(mut self, kind: Kind) -> Meaning {
        self.sources
            .iter_mut()
            .chain(&mut self.result)
            .filter(|it| **it == Kind::F32)
            .for_each(|it| *it = kind);
        self
    }

    pub fn taking(mut self, kinds: &[Kind]) -> Meaning {
        self.sources[..kinds.len()].copy_from_slice(kinds);
        self
    }

    pub fn giving(self, kind: Kind) -> Meaning {
        Meaning { result: Some(kind), ..self }
    }

    pub fn flushing(self) -> Meaning {
        Meaning { denormals: Denormals::Flushed, ..self }
    }

    pub fn rounded(self, exact: Exact) -> Meaning {
        Meaning { exact: Some(exact), ..self }
    }

    pub fn saturating(self) -> Meaning {
        Meaning { saturates: true, ..self }
    }
}

macro_rules! arity {
    ($($name:ident($($type:ident $index:tt),*);)*) => {$(
        pub fn $name<$($type: Lane,)* R: Answer>(compute: impl Fn($($type),*) -> R + Copy + Send + Sync + 'static) -> Meaning {
            Meaning::new(
                &[$($type::KIND),*],
                #[inline(always)]
                move |inputs, lane| compute($($type::from_words(inputs[$index][0][lane], inputs[$index][1][lane])),*),
            )
        }
    )*};
}

arity! {
    unary(A 0);
    binary(A 0, B 1);
    ternary(A 0, B 1, C 2);
    quaternary(A 0, B 1, C 2, D 3);
}
