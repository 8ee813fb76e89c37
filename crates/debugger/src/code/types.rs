//! The types of variables. Each is read when it is needed, so those that refer to themselves cost nothing.

use std::rc::Rc;

use hetscope_dbgapi::Space;

use super::dwarf::{Die, Info, MOST_LINKS};

/// AMD's compiler gives a pointer's space so.
const ADDRESS_SPACE: gimli::DwAt = gimli::DwAt(0x3e15);

#[derive(Clone)]
pub enum Link {
    Made(Rc<Type>),
    /// With no entry, it is `void`.
    Described(Rc<Info>, Option<Die>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Signed,
    Unsigned,
    Float,
    BrainFloat,
}

#[derive(Clone)]
pub struct Member {
    /// A base class has its type's.
    pub name: Option<String>,
    pub kind: Link,
    pub bit: u64,
    /// Of a bit field.
    pub bits: Option<u32>,
    pub is_base: bool,
    /// It is or is in a virtual base, whose place only the object knows.
    pub is_virtual: bool,
}

#[derive(Clone)]
pub enum Shape {
    Opaque,
    Scalar(Scalar),
    Enumeration(Scalar, Vec<(String, u64)>),
    Pointer(Link, Space),
    Reference(Link, Space),
    Array(Rc<Type>, u64),
    Record(Vec<Member>),
}

#[derive(Clone)]
pub struct Type {
    pub name: String,
    pub bytes: u64,
    pub shape: Shape,
    /// An array that is a value, as `float4` is in OpenCL.
    pub is_vector: bool,
}

impl Link {
    pub fn get(&self) -> Rc<Type> {
        match self {
            Link::Made(kind) => kind.clone(),
            Link::Described(info, die) => {
                die.and_then(|it| read(info, it, 0)).unwrap_or_else(Type::void).into()
            }
        }
    }

    /// That of a variable, a member or a function's result.
    pub fn of(info: &Rc<Info>, die: Die) -> Link {
        Link::Described(info.clone(), info.link(die, gimli::DW_AT_type))
    }
}

impl Type {
    fn void() -> Type {
        Type { name: "void".into(), bytes: 1, shape: Shape::Opaque, is_vector: false }
    }

    pub fn scalar(scalar: Scalar, bytes: u64) -> Rc<Type> {
        let whole =
            ["char", "short", "int", "long", "__int128"][bytes.max(1).ilog2().min(4) as usize];
        let name = match (scalar, bytes) {
            (Scalar::Bool, _) => "bool".into(),
            (Scalar::Signed, _) => whole.into(),
            (Scalar::Unsigned, _) => format!("unsigned {whole}"),
            (Scalar::BrainFloat, _) => "__bf16".into(),
            (Scalar::Float, 2) => "half".into(),
            (Scalar::Float, 4) => "float".into(),
            (Scalar::Float, _) => "double".into(),
        };
        Type { name, bytes, shape: Shape::Scalar(scalar), is_vector: false }.into()
    }

    /// One of C's or OpenCL's own, such as `unsigned long` or `uint32_t`.
    pub fn built_in(name: &str) -> Option<Rc<Type>> {
        let words =
            Vec::from_iter(name.split(' ').filter(|it| !["signed", "unsigned"].contains(it)));
        let (scalar, bytes) = match words[..] {
            ["void"] => return Some(Type::void().into()),
            ["bool"] => (Scalar::Bool, 1),
            ["half" | "_Float16"] => (Scalar::Float, 2),
            ["float"] => (Scalar::Float, 4),
            ["double"] => (Scalar::Float, 8),
            ["size_t"] => (Scalar::Unsigned, 8),
            [] => (Scalar::Signed, 4),
            ["short" | "long", "int"] | ["long", "long"] | ["long", "long", "int"] | [_] => {
                let bare = words[0].strip_prefix('u');
                let sizes = [
                    ["char", "int8_t"],
                    ["short", "int16_t"],
                    ["int", "int32_t"],
                    ["long", "int64_t"],
                ];
                let index = sizes.iter().position(|it| it.contains(&bare.unwrap_or(words[0])))?;
                (if bare.is_some() { Scalar::Unsigned } else { Scalar::Signed }, 1 << index)
            }
            _ => return None,
        };
        Some(Type::scalar(if name.contains("unsigned") { Scalar::Unsigned } else { scalar }, bytes))
    }

    pub fn pointer(to: Rc<Type>, space: Space) -> Rc<Type> {
        Type {
            name: pointer_name(&to.name, "*"),
            bytes: u64::from(space.bits() / 8),
            shape: Shape::Pointer(Link::Made(to), space),
            is_vector: false,
        }
        .into()
    }

    pub fn array(of: Rc<Type>, count: u64) -> Rc<Type> {
        let (element, inner) = of
            .name
            .split_once(" [")
            .map_or((&*of.name, String::new()), |it| (it.0, format!("[{}", it.1)));
        Type {
            name: format!("{element} [{count}]{inner}"),
            bytes: of.bytes.saturating_mul(count),
            shape: Shape::Array(of, count),
            is_vector: false,
        }
        .into()
    }

    pub fn vector(of: Rc<Type>, count: u64) -> Rc<Type> {
        Type {
            name: format!("{}{count}", of.name),
            is_vector: true,
            ..Rc::unwrap_or_clone(Type::array(of, count))
        }
        .into()
    }

    /// Its members and bases, and theirs, each with the class that has it and how far down that is.
    fn parts(self: &Rc<Type>) -> Vec<(Member, Rc<Type>, usize)> {
        /// Far more than any real type has.
        const MOST: usize = 4096;

        let own = |kind: &Type, at: Option<&Member>, class: &Rc<Type>, depth| {
            let Shape::Record(members) = &kind.shape else { return Vec::new() };
            let (bit, is_virtual) = at.map_or((0, false), |it| (it.bit, it.is_virtual));
            let moved = |it: &Member| Member {
                bit: it.bit.wrapping_add(bit),
                is_virtual: is_virtual || it.is_virtual,
                ..it.clone()
            };
            members.iter().rev().map(|it| (moved(it), class.clone(), depth)).collect()
        };
        let (mut all, mut todo) = (Vec::new(), own(self, None, self, 0));
        while all.len() < MOST
            && let Some((member, class, depth)) = todo.pop()
        {
            if member.is_base || member.name.is_none() {
                let kind = member.kind.get();
                todo.extend(own(
                    &kind,
                    Some(&member),
                    if member.is_base { &kind } else { &class },
                    depth + usize::from(member.is_base),
                ));
            }
            all.push((member, class, depth));
        }
        all
    }

    /// With those of its bases and of its members that have no name. One that another hides has its class before its name.
    pub fn members(self: &Rc<Type>) -> Vec<Member> {
        let mut all = self.parts();
        all.retain(|it| {
            !it.0.is_base && it.0.name.as_ref().is_some_and(|it| !it.starts_with("_vptr"))
        });
        let is_hidden = |index: usize| {
            let (member, _, depth) = &all[index];
            *depth > 0
                && all
                    .iter()
                    .enumerate()
                    .any(|(other, it)| other != index && it.2 <= *depth && it.0.name == member.name)
        };
        let shown = |(index, (member, class, _)): (usize, &(Member, Rc<Type>, usize))| Member {
            name: member.name.as_ref().map(|it| {
                if is_hidden(index) { format!("{}::{it}", class.name) } else { it.clone() }
            }),
            ..member.clone()
        };
        all.iter().enumerate().map(shown).collect()
    }

    pub fn base(self: &Rc<Type>, name: &str) -> Option<Member> {
        self.parts().into_iter().map(|it| it.0).find(|it| it.is_base && it.kind.get().name == name)
    }
}

fn pointer_name(to: &str, sign: &str) -> String {
    match to.split_once(" [") {
        Some((element, counts)) => format!("{element} ({sign})[{counts}"),
        None => format!("{to}{}{sign}", if to.ends_with('*') { "" } else { " " }),
    }
}

fn members(info: &Rc<Info>, die: Die) -> Vec<Member> {
    let member = |(tag, die): (gimli::DwTag, Die)| {
        let is_base = tag == gimli::DW_TAG_inheritance;
        let is_stored = is_base
            || (tag == gimli::DW_TAG_member
                && info.attribute(die, gimli::DW_AT_declaration).is_none());
        let number = |name| info.number(die, name);
        let (bits, start) = (
            number(gimli::DW_AT_bit_size),
            number(gimli::DW_AT_data_member_location).unwrap_or(0).wrapping_mul(8),
        );
        // Before DWARF 4, a field's bits are counted from the top of its word.
        let old = || {
            Some(
                start
                    .wrapping_add(number(gimli::DW_AT_byte_size)?.wrapping_mul(8))
                    .wrapping_sub(number(gimli::DW_AT_bit_offset)?)
                    .wrapping_sub(bits?),
            )
        };
        let bit = number(gimli::DW_AT_data_bit_offset).or_else(old).unwrap_or(start);
        is_stored.then(|| Member {
            name: info.name(die),
            kind: Link::of(info, die),
            bit,
            bits: bits.map(|it| it.clamp(1, 64) as u32),
            is_base,
            is_virtual: info.attribute(die, gimli::DW_AT_virtuality).is_some(),
        })
    };
    info.children(die).into_iter().filter_map(member).collect()
}

/// `depth` counts the entries that have led to it.
fn read(info: &Rc<Info>, die: Die, depth: usize) -> Option<Type> {
    let (tag, name) = (info.entry(die).filter(|_| depth < MOST_LINKS)?.tag(), info.name(die));
    let inner = || {
        info.link(die, gimli::DW_AT_type)
            .and_then(|it| read(info, it, depth + 1))
            .unwrap_or_else(Type::void)
    };
    let (name, bytes) =
        (name.unwrap_or_else(|| "{...}".into()), info.number(die, gimli::DW_AT_byte_size));
    let shape = match tag {
        gimli::DW_TAG_typedef => return Some(Type { name, ..inner() }),
        gimli::DW_TAG_template_type_parameter => return Some(inner()),
        // HIP wraps these numbers in classes.
        _ if bytes == Some(2) && name == "__half" => Shape::Scalar(Scalar::Float),
        _ if bytes == Some(2) && name.ends_with("hip_bfloat16") => {
            Shape::Scalar(Scalar::BrainFloat)
        }
        gimli::DW_TAG_const_type
        | gimli::DW_TAG_volatile_type
        | gimli::DW_TAG_restrict_type
        | gimli::DW_TAG_atomic_type => return Some(inner()),
        gimli::DW_TAG_pointer_type
        | gimli::DW_TAG_reference_type
        | gimli::DW_TAG_rvalue_reference_type => {
            let number =
                info.number(die, ADDRESS_SPACE).or(info.number(die, gimli::DW_AT_address_class));
            let space = number
                .map(|it| info.unit(die).space(it))
                .filter(|&it| it != Space::Global)
                .unwrap_or(Space::Generic);
            let (sign, shape): (_, fn(_, _) -> _) = if tag == gimli::DW_TAG_pointer_type {
                ("*", Shape::Pointer)
            } else {
                ("&", Shape::Reference)
            };
            return Some(Type {
                name: pointer_name(&inner().name, sign),
                bytes: u64::from(space.bits() / 8),
                shape: shape(Link::of(info, die), space),
                is_vector: false,
            });
        }
        gimli::DW_TAG_array_type => {
            let count = |die| {
                info.number(die, gimli::DW_AT_count)
                    .or(info.number(die, gimli::DW_AT_upper_bound).map(|it| it.wrapping_add(1)))
            };
            let counts =
                info.children(die).into_iter().take(MOST_LINKS).map(|it| count(it.1).unwrap_or(0));
            let array = Rc::unwrap_or_clone(counts.rfold(inner().into(), Type::array));
            // A vector of three takes the room of four.
            let is_vector = info.attribute(die, gimli::DW_AT_GNU_vector).is_some()
                && matches!(&array.shape, Shape::Array(of, ..=64) if matches!(of.shape, Shape::Scalar(_)));
            return Some(Type { bytes: bytes.unwrap_or(array.bytes), is_vector, ..array });
        }
        gimli::DW_TAG_base_type if (1..=16).contains(&bytes?) => {
            Shape::Scalar(match gimli::DwAte(info.number(die, gimli::DW_AT_encoding)? as u8) {
                gimli::DW_ATE_boolean => Scalar::Bool,
                gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Scalar::Signed,
                gimli::DW_ATE_float if name == "__bf16" => Scalar::BrainFloat,
                gimli::DW_ATE_float => Scalar::Float,
                _ => Scalar::Unsigned,
            })
        }
        gimli::DW_TAG_enumeration_type if (1..=8).contains(&bytes?) => {
            let names = info
                .children(die)
                .into_iter()
                .filter_map(|(_, it)| info.name(it).zip(info.number(it, gimli::DW_AT_const_value)));
            let is_unsigned = matches!(inner().shape, Shape::Scalar(Scalar::Unsigned));
            Shape::Enumeration(
                if is_unsigned { Scalar::Unsigned } else { Scalar::Signed },
                names.collect(),
            )
        }
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
            if bytes.is_some() =>
        {
            Shape::Record(members(info, die))
        }
        _ => Shape::Opaque,
    };
    Some(Type { name, bytes: bytes.unwrap_or(1), shape, is_vector: false })
}
