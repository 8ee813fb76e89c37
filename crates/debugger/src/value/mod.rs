//! The values of variables: where they are, and how they are read and shown.

mod frames;
mod item;
mod location;
mod look;
mod number;
mod show;
mod view;

use std::rc::Rc;

use hetscope_dbgapi::{Register, Space};

pub use self::frames::{Call, Frame, Stack, Standing};
pub use self::item::Item;
pub use self::location::is_unplaced;
pub use self::look::Look;
pub use self::number::{Number, arithmetic, compare};
pub use self::show::Format;
pub use self::view::{View, address_text};
use crate::code::types::{Member, Scalar, Shape, Type};
use crate::error::{Error, Result};

pub const OPTIMISED_OUT: &str = "optimised out";
pub const VIRTUAL: &str = "in a virtual base class, which is not followed";

/// Where bytes start. A private address is that of the lane that is looked at.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Memory(Space, u64),
    Register(Register, u64),
    Known(Rc<[u8]>, u64),
    /// With the reason.
    Missing(&'static str),
}

fn copy_part(all: &[u8], offset: u64, bytes: &mut [u8]) -> Result {
    let part = all.get(offset as usize..).and_then(|it| it.get(..bytes.len()));
    part.map(|it| bytes.copy_from_slice(it)).ok_or(Error::Missing(OPTIMISED_OUT))
}

impl Source {
    pub fn known(bytes: &[u8]) -> Source {
        Source::Known(bytes.into(), 0)
    }

    pub fn skip(&self, bytes: u64) -> Source {
        let mut source = self.clone();
        if let Source::Memory(_, offset) | Source::Register(_, offset) | Source::Known(_, offset) =
            &mut source
        {
            *offset = offset.wrapping_add(bytes);
        }
        source
    }

    /// For when there is no wave.
    fn read_known(&self, bytes: &mut [u8]) -> Result {
        match self {
            Source::Known(all, offset) => copy_part(all, *offset, bytes),
            Source::Missing(why) => Err(Error::Missing(why)),
            _ => Err(Error::NoWave),
        }
    }
}

/// So many bytes, one after another.
pub type Pieces = Vec<(u64, Source)>;

#[derive(Clone)]
pub struct Value {
    pub kind: Rc<Type>,
    /// What lies past their end has been optimised out.
    pub pieces: Pieces,
    /// Of a bit field: the first, and how many.
    pub bits: Option<(u32, u32)>,
}

impl Value {
    pub fn at(kind: Rc<Type>, source: Source) -> Value {
        Value { kind, pieces: vec![(u64::MAX, source)], bits: None }
    }

    /// It is cut to the type's size.
    pub fn whole(kind: Rc<Type>, number: i128) -> Value {
        Value::at(kind, Source::known(&number.to_le_bytes()))
    }

    pub fn int(number: i128) -> Value {
        let fits = |bits: u32| (-1 << bits..1 << bits).contains(&number);
        Value::whole(
            Type::scalar(
                if fits(63) { Scalar::Signed } else { Scalar::Unsigned },
                if fits(31) { 4 } else { 8 },
            ),
            number,
        )
    }

    /// The space and address, if it lies in memory as a whole.
    pub fn address(&self) -> Option<(Space, u64)> {
        match self.pieces.first()? {
            &(bytes, Source::Memory(space, address))
                if bytes >= self.kind.bytes && self.bits.is_none() =>
            {
                Some((space, address))
            }
            _ => None,
        }
    }

    pub fn part(&self, kind: Rc<Type>, mut offset: u64) -> Value {
        let rest = self.pieces.iter().filter_map(|(bytes, source)| {
            let skipped = offset.min(*bytes);
            offset -= skipped;
            (skipped < *bytes).then(|| (bytes - skipped, source.skip(skipped)))
        });
        Value { kind, pieces: rest.collect(), bits: None }
    }

    pub fn member(&self, member: &Member) -> Value {
        if member.is_virtual {
            return Value::at(member.kind.get(), Source::Missing(VIRTUAL));
        }
        Value {
            bits: member.bits.map(|it| (member.bit as u32 % 8, it)),
            ..self.part(member.kind.get(), member.bit / 8)
        }
    }

    /// How many elements or members it has.
    pub fn child_count(&self) -> u64 {
        match self.kind.shape {
            Shape::Array(_, count) => count,
            _ => self.shown_members().len() as u64,
        }
    }

    /// HIP's vectors have their elements twice.
    fn shown_members(&self) -> Vec<Member> {
        let mut members = self.kind.members();
        if let [first, second, ..] = &members[..]
            && (first.name.as_deref(), second.name.as_deref(), first.bit)
                == (Some("data"), Some("x"), second.bit)
        {
            members.remove(0);
        }
        members
    }

    /// Its elements or members from one on, with their names.
    pub fn children(&self, first: u64) -> Box<dyn Iterator<Item = (String, Value)> + '_> {
        match &self.kind.shape {
            Shape::Array(of, count) => Box::new((first..*count).map(|index| {
                (format!("[{index}]"), self.part(of.clone(), index.saturating_mul(of.bytes)))
            })),
            _ => Box::new(
                self.shown_members()
                    .into_iter()
                    .skip(first as usize)
                    .map(|it| (it.name.clone().unwrap_or_default(), self.member(&it))),
            ),
        }
    }
}
