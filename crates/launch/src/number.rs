//! OpenCL's scalar types, and numbers as their bytes.

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub name: &'static str,
    pub bytes: usize,
    class: Class,
}

/// With their other names, from C and from NumPy.
const TYPES: [(&str, usize, Class, &[&str]); 11] = [
    ("char", 1, Class::Signed, &["signed char", "int8"]),
    ("uchar", 1, Class::Unsigned, &["unsigned char", "uint8"]),
    ("short", 2, Class::Signed, &["int16"]),
    ("ushort", 2, Class::Unsigned, &["unsigned short", "uint16"]),
    ("int", 4, Class::Signed, &["int32"]),
    ("uint", 4, Class::Unsigned, &["unsigned", "unsigned int", "uint32"]),
    ("long", 8, Class::Signed, &["long long", "int64"]),
    ("ulong", 8, Class::Unsigned, &["unsigned long", "unsigned long long", "size", "uint64"]),
    ("half", 2, Class::Float, &["_float16", "__half", "float16"]),
    ("float", 4, Class::Float, &["float32"]),
    ("double", 8, Class::Float, &["float64"]),
];

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        let name = name.trim().to_lowercase();
        let name = name.trim_end_matches("_t");
        let &(name, bytes, class, _) =
            TYPES.iter().find(|it| it.0 == name || it.3.contains(&name))?;
        Some(Type { name, bytes, class })
    }

    pub fn names() -> String {
        TYPES.map(|it| it.0).join(", ")
    }

    /// The bytes are the first of the eight. A whole number wraps.
    pub fn wrapped(self, number: Number) -> [u8; 8] {
        let (whole, real) = match number {
            Number::Whole(whole) => (whole, whole as f64),
            Number::Real(real) => (real as i128, real),
        };
        let bits = match (self.class, self.bytes) {
            (Class::Float, 2) => f16::from_f64(real).to_bits().into(),
            (Class::Float, 4) => (real as f32).to_bits().into(),
            (Class::Float, _) => real.to_bits(),
            _ => whole as u64,
        };
        bits.to_le_bytes()
    }

    pub fn encode(self, number: Number) -> Result<Vec<u8>, String> {
        let (bits, name) = (8 * self.bytes as u32, self.name);
        let (least, most) = if self.class == Class::Signed {
            (-1 << (bits - 1), (1 << (bits - 1)) - 1)
        } else {
            (0, (1_i128 << bits) - 1)
        };
        let (whole, real) = match number {
            Number::Whole(whole) => (Some(whole), whole as f64),
            Number::Real(real) => ((real.fract() == 0.0).then_some(real as i128), real),
        };
        let overflows = match self.bytes {
            2 => f16::from_f64(real).is_infinite(),
            4 => (real as f32).is_infinite(),
            _ => false,
        };
        match self.class {
            Class::Float if overflows && real.is_finite() => {
                Err(format!("{real} is too large for the type {name}"))
            }
            Class::Signed | Class::Unsigned
                if !whole.is_some_and(|it| (least..=most).contains(&it)) =>
            {
                let shown = whole.map_or(real.to_string(), |it| it.to_string());
                Err(format!("{shown} is no {name}, which is a whole number from {least} to {most}"))
            }
            _ => Ok(self.wrapped(number)[..self.bytes].into()),
        }
    }
}
