//! The encodings of a record's fields.
//!
//! A number is the count of its bytes and then those, lowest first. The count 255 stands for all ones.

use crate::codes::value;

pub trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(bytes: &mut &[u8]) -> Option<Self>;
    /// For a field that the record's writer did not have yet.
    fn absent() -> Option<Self> {
        None
    }
}

impl Field for u8 {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn take(bytes: &mut &[u8]) -> Option<u8> {
        bytes.split_off_first().copied()
    }

    fn absent() -> Option<u8> {
        Some(0)
    }
}

fn take_bytes(bytes: &mut &[u8], count: usize) -> Option<u64> {
    let digits = bytes.split_off(..count).filter(|_| count <= 8)?;
    Some(digits.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}

impl Field for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let count = (u64::BITS - self.leading_zeros()).div_ceil(8) as usize;
        match *self {
            u64::MAX => out.push(u8::MAX),
            _ => out.extend([count as u8].iter().chain(&self.to_le_bytes()[..count])),
        }
    }

    #[inline]
    fn take(bytes: &mut &[u8]) -> Option<u64> {
        match u8::take(bytes)? {
            u8::MAX => Some(u64::MAX),
            count => take_bytes(bytes, count.into()),
        }
    }

    fn absent() -> Option<u64> {
        Some(u64::MAX)
    }
}

impl Field for u32 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        (if *self == u32::MAX { u64::MAX } else { (*self).into() }).put(out);
    }

    #[inline]
    fn take(bytes: &mut &[u8]) -> Option<u32> {
        u64::take(bytes).map(|value| value as u32)
    }

    fn absent() -> Option<u32> {
        Some(u32::MAX)
    }
}

/// A negative one takes all eight bytes.
impl Field for i64 {
    fn put(&self, out: &mut Vec<u8>) {
        match u64::try_from(*self) {
            Ok(value) => value.put(out),
            Err(_) => out.extend([8].iter().chain(&self.to_le_bytes())),
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<i64> {
        u64::take(bytes).map(|value| value as i64)
    }
}

/// Eight bytes, with no count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fixed(pub u64);

impl Field for Fixed {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.0.to_le_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Fixed> {
        take_bytes(bytes, 8).map(Fixed)
    }
}

/// It ends in a zero byte, and so holds none.
impl Field for String {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.bytes().filter(|&byte| byte != 0).chain([0]));
    }

    fn take(bytes: &mut &[u8]) -> Option<String> {
        let text = bytes.split_off(..=bytes.iter().position(|&byte| byte == 0)?)?;
        Some(String::from_utf8_lossy(&text[..text.len() - 1]).into())
    }
}

fn take_all<T: Field>(bytes: &mut &[u8], count: u64) -> Option<Vec<T>> {
    (0..count).map(|_| T::take(bytes)).collect()
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Option<Vec<T>> {
        let count = u32::take(bytes)?;
        take_all(bytes, count.into())
    }
}

/// At most 255 references.
#[derive(Clone, Debug, PartialEq)]
pub struct Few(pub Vec<u32>);

impl Field for Few {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(self.0.len() as u8);
        self.0.iter().for_each(|item| item.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Option<Few> {
        let count = u8::take(bytes)?;
        take_all(bytes, count.into()).map(Few)
    }
}

/// At most 255 values of metrics, each with its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Readings(pub Vec<(u8, u64)>);

impl Field for Readings {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(self.0.len() as u8);
        for (kind, bits) in &self.0 {
            out.push(*kind);
            bits.put(out);
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Readings> {
        let count = u8::take(bytes)?;
        (0..count)
            .map(|_| Some((u8::take(bytes)?, u64::take(bytes)?)))
            .collect::<Option<_>>()
            .map(Readings)
    }
}

/// A location's own ids, each with the archive's.
#[derive(Clone, Debug, PartialEq)]
pub struct IdMap(pub Vec<(u64, u64)>);

const DENSE: u8 = 0;
const SPARSE: u8 = 1;

impl Field for IdMap {
    fn put(&self, out: &mut Vec<u8>) {
        (self.0.len() as u64).put(out);
        out.push(SPARSE);
        self.0.iter().flat_map(|(own, global)| [own, global]).for_each(|id| id.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Option<IdMap> {
        let (count, mode) = (u64::take(bytes)?, u8::take(bytes)?);
        let pair = |index| {
            Some((if mode == DENSE { index } else { u64::take(bytes)? }, u64::take(bytes)?))
        };
        (0..count).map(pair).collect::<Option<_>>().map(IdMap)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attribute {
    pub id: u32,
    pub kind: u8,
    pub bits: u64,
}

/// The types that are stored with no count.
fn width(kind: u8) -> Option<usize> {
    match kind {
        value::U8 | value::I8 => Some(1),
        value::U16 | value::I16 => Some(2),
        value::FLOAT => Some(4),
        value::DOUBLE => Some(8),
        _ => None,
    }
}

impl Field for Attribute {
    fn put(&self, out: &mut Vec<u8>) {
        self.id.put(out);
        out.push(self.kind);
        match width(self.kind) {
            Some(width) => out.extend(&self.bits.to_le_bytes()[..width]),
            None if self.kind == value::I64 => (self.bits as i64).put(out),
            None => self.bits.put(out),
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Attribute> {
        let (id, kind) = (u32::take(bytes)?, u8::take(bytes)?);
        let bits = match width(kind) {
            Some(width) => take_bytes(bytes, width)?,
            None => u64::take(bytes)?,
        };
        Some(Attribute { id, kind, bits })
    }
}
