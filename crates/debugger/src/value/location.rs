//! Works out DWARF's expressions for where a variable is.
//!
//! LLVM's own clang marks an address's space with `lit N, swap, xderef`, which is no real load, and takes a vector
//! register for the lane's word of it. AMD's follows "DWARF Extensions For Heterogeneous Debugging", in which
//! locations are on the stack too.

use gimli::{AttributeValue, Operation, Reader as _};
use hetscope_dbgapi::Space;

use super::{OPTIMISED_OUT, Pieces, Source};
use crate::code::dwarf::{Die, Info, Reader};
use crate::code::unwind::{FRAME_POINTER, Row, STACK_POINTER};

const MOST_OPERATIONS: usize = 10_000;
/// The extensions have codes from 2 on after this one, and had the codes from 0xe1 on before that.
const EXTENSION: u8 = 0xe9;

/// What an expression can ask of a frame.
pub trait Machine {
    fn lane(&self) -> u32;
    fn scalar(&mut self, number: u8) -> Option<Source>;
    fn row(&mut self, row: Row) -> Option<Source>;
    fn load(&mut self, source: &Source, bytes: usize) -> Option<u64>;
    /// In the lane's private memory.
    fn stack_address(&mut self, register: u8) -> Option<u64>;
    fn frame_base(&mut self) -> Option<u64>;
    /// Of a variable that the linker has placed.
    fn place(&mut self, space: Space, address: u64) -> Source;
    fn address(&self, index: gimli::DebugAddrIndex) -> Option<u64>;
    fn space(&self, number: u64) -> Space;
}

#[derive(Clone)]
enum Entry {
    Number(u64),
    At(Source),
    /// A vector register, of which the lane's word is meant unless an offset follows.
    Row(Source),
}

struct Evaluation<'a> {
    machine: &'a mut dyn Machine,
    stack: Vec<Entry>,
    pieces: Pieces,
    /// Of a number that turns out to be an address.
    space: Space,
    is_static: bool,
    /// The number on the stack is an offset from the frame's base.
    is_in_frame: bool,
    /// The number on the stack is a register's value, and nothing has been done to it.
    register: Option<Entry>,
}

enum Named {
    Scalar(u8),
    Row(Row),
}

/// As "Register Identifier" of LLVM's AMDGPU guide has it.
fn named(register: gimli::Register) -> Option<Named> {
    Some(match register.0 {
        number @ 32..96 => Named::Scalar((number - 32) as u8),
        number @ 1088..1130 => Named::Scalar((number - 1024) as u8),
        number @ (1536..1792 | 2560..2816) => Named::Row(Row::Vector(number as u8)),
        number @ (2048..2304 | 3072..3328) => Named::Row(Row::Accumulator(number as u8)),
        _ => return None,
    })
}

fn arithmetic(operation: &Operation<Reader>, left: u64, right: u64) -> Option<u64> {
    let (a, b, shift) = (left as i64, right as i64, right.min(64) as u32);
    Some(match operation {
        Operation::And => left & right,
        Operation::Or => left | right,
        Operation::Xor => left ^ right,
        Operation::Plus => left.wrapping_add(right),
        Operation::Minus => left.wrapping_sub(right),
        Operation::Mul => left.wrapping_mul(right),
        Operation::Div => a.checked_div(b)? as u64,
        Operation::Mod => left.checked_rem(right)?,
        Operation::Shl => left.unbounded_shl(shift),
        Operation::Shr => left.unbounded_shr(shift),
        Operation::Shra => a.unbounded_shr(shift) as u64,
        Operation::Eq => (a == b).into(),
        Operation::Ne => (a != b).into(),
        Operation::Lt => (a < b).into(),
        Operation::Le => (a <= b).into(),
        Operation::Gt => (a > b).into(),
        Operation::Ge => (a >= b).into(),
        _ => return None,
    })
}

impl Evaluation<'_> {
    fn number(&mut self) -> Option<u64> {
        match self.stack.pop()? {
            Entry::Number(number) | Entry::At(Source::Memory(_, number)) => Some(number),
            _ => None,
        }
    }

    /// With how many bytes there are.
    fn location(&mut self) -> Option<(u64, Source)> {
        Some(match self.stack.pop()? {
            Entry::Number(address) if std::mem::take(&mut self.is_static) => {
                (u64::MAX, self.machine.place(self.space, address))
            }
            Entry::Number(address) => (u64::MAX, Source::Memory(self.space, address)),
            Entry::At(source) => (u64::MAX, source),
            Entry::Row(row) => (4, row.skip(4 * u64::from(self.machine.lane()))),
        })
    }

    fn register(&mut self, register: gimli::Register) -> Entry {
        let found = match named(register) {
            Some(Named::Scalar(number)) => self.machine.scalar(number).map(Entry::At),
            Some(Named::Row(row)) => self.machine.row(row).map(Entry::Row),
            None => None,
        };
        found.unwrap_or(Entry::At(Source::Missing(OPTIMISED_OUT)))
    }

    fn load(&mut self, bytes: usize) -> Option<u64> {
        let (most, source) = self.location()?;
        self.machine.load(
            &source,
            if matches!(source, Source::Memory(..)) { bytes } else { bytes.min(4) }
                .min(most as usize),
        )
    }

    fn register_value(&mut self, register: gimli::Register) -> Option<u64> {
        let entry = self.register(register);
        self.stack.push(entry);
        self.load(4)
    }

    fn extension(&mut self, code: u64, rest: &mut Reader) -> Option<()> {
        let entry = match code {
            1 | 10 => return Some(()),
            2 => {
                let space = self.number().map(|it| self.machine.space(it))?;
                Entry::At(Source::Memory(space, self.number()?))
            }
            3 => Entry::Number(self.machine.lane().into()),
            4..=6 => {
                let offset = if code == 5 { rest.read_uleb128().ok()? } else { self.number()? };
                let bytes = if code == 6 {
                    offset.is_multiple_of(8).then_some(offset / 8)?
                } else {
                    offset
                };
                match self.stack.last()? {
                    Entry::Row(row) => {
                        Some(Entry::At(row.skip(bytes))).inspect(|_| _ = self.stack.pop())?
                    }
                    _ => Entry::At(self.location()?.1.skip(bytes)),
                }
            }
            8 => Entry::At(Source::Missing(OPTIMISED_OUT)),
            9 => {
                let (register, offset) =
                    (gimli::Register(rest.read_uleb128_u16().ok()?), rest.read_sleb128().ok()?);
                let space = self.number().map(|it| self.machine.space(it))?;
                Entry::At(Source::Memory(
                    space,
                    self.register_value(register)?.wrapping_add_signed(offset),
                ))
            }
            _ => return None,
        };
        self.stack.push(entry);
        Some(())
    }

    fn carry_out(&mut self, operation: Operation<Reader>) -> Option<()> {
        let depth = self.stack.len();
        let number = match operation {
            Operation::UnsignedConstant { value } => value,
            Operation::SignedConstant { value } => value as u64,
            Operation::Address { address } => Some(address).inspect(|_| self.is_static = true)?,
            Operation::AddressIndex { index } => {
                self.machine.address(index).inspect(|_| self.is_static = true)?
            }
            Operation::FrameOffset { offset } => {
                (self.space, self.is_in_frame) = (Space::Lane, true);
                self.machine.frame_base()?.wrapping_add_signed(offset)
            }
            Operation::RegisterOffset { register, offset, .. } => match named(register)? {
                Named::Scalar(number @ (STACK_POINTER | FRAME_POINTER)) => {
                    (self.space, self.is_in_frame) = (Space::Lane, true);
                    self.machine.stack_address(number)?.wrapping_add_signed(offset)
                }
                _ => {
                    (self.register, self.space) =
                        (Some(self.register(register)).filter(|_| offset == 0), Space::Lane);
                    self.register_value(register)?.wrapping_add_signed(offset)
                }
            },
            Operation::Deref { space: true, .. } => {
                let (entry, space) = (self.stack.pop()?, self.number()?);
                // Clang marks the stack of HIP's code as generic, though it gives the offset in it.
                self.space = match (self.space, self.machine.space(space)) {
                    (Space::Lane, Space::Generic) if self.is_in_frame => Space::Lane,
                    (_, marked) => marked,
                };
                self.stack.push(self.register.take().unwrap_or(entry));
                return Some(());
            }
            Operation::Deref { size, .. } => {
                self.register = None;
                self.load(size.into()).inspect(|_| self.space = Space::Generic)?
            }
            Operation::Register { register } => {
                return Some(self.register(register)).map(|it| self.stack.push(it));
            }
            Operation::ImplicitValue { data } => {
                return data
                    .to_slice()
                    .ok()
                    .map(|it| self.stack.push(Entry::At(Source::known(&it))));
            }
            // After the mark of a space, a register is already its own value.
            Operation::StackValue if !matches!(self.stack.last()?, Entry::Number(_)) => {
                return Some(());
            }
            Operation::StackValue => {
                return self
                    .number()
                    .map(|it| self.stack.push(Entry::At(Source::known(&it.to_le_bytes()))));
            }
            Operation::Piece { size_in_bits, bit_offset } => {
                let (offset, bytes) = (bit_offset.unwrap_or(0), size_in_bits.div_ceil(8));
                let (most, source) = self
                    .location()
                    .filter(|_| offset.is_multiple_of(8))
                    .unwrap_or((0, Source::Missing(OPTIMISED_OUT)));
                let there = bytes.min(most.saturating_sub(offset / 8));
                self.pieces.extend([
                    (there, source.skip(offset / 8)),
                    (bytes - there, Source::Missing(OPTIMISED_OUT)),
                ]);
                (self.space, self.register, self.is_in_frame) = (Space::Global, None, false);
                return Some(());
            }
            // The numbers that are converted are widened, which they already are.
            Operation::Nop | Operation::Convert { .. } => return Some(()),
            Operation::Drop => return self.stack.pop().map(drop),
            Operation::Pick { index } => {
                return self
                    .stack
                    .iter()
                    .nth_back(index.into())
                    .cloned()
                    .map(|it| self.stack.push(it));
            }
            Operation::Swap => return depth.checked_sub(2).map(|it| self.stack.swap(it, it + 1)),
            Operation::Rot => {
                return depth.checked_sub(3).map(|it| self.stack[it..].rotate_right(1));
            }
            other => {
                let last = self.number()?;
                self.register = None;
                match other {
                    Operation::PlusConstant { value } => last.wrapping_add(value),
                    Operation::Neg => last.wrapping_neg(),
                    Operation::Not => !last,
                    Operation::Abs => (last as i64).unsigned_abs(),
                    _ => arithmetic(&other, self.number()?, last)?,
                }
            }
        };
        self.stack.push(Entry::Number(number));
        Some(())
    }
}

/// Nothing, if it cannot be worked out.
pub fn evaluate(
    mut rest: Reader,
    encoding: gimli::Encoding,
    machine: &mut dyn Machine,
) -> Option<Pieces> {
    let mut it = Evaluation {
        machine,
        stack: Vec::new(),
        pieces: Vec::new(),
        space: Space::Global,
        is_static: false,
        is_in_frame: false,
        register: None,
    };
    for _ in 0..MOST_OPERATIONS {
        match rest.first().copied() {
            None => {
                let last = it.location();
                it.pieces.extend(last);
                return Some(it.pieces);
            }
            Some(code @ 0xe1..=0xec) => {
                rest.skip(1).ok()?;
                let code = if code == EXTENSION {
                    rest.read_uleb128().ok()?
                } else {
                    u64::from(code - 0xdf) - u64::from(code > EXTENSION)
                };
                it.extension(code, &mut rest)?;
            }
            Some(_) => it.carry_out(Operation::parse(&mut rest, encoding).ok()?)?,
        }
    }
    None
}

/// The expression that holds at an address of the module.
pub fn expression(info: &Info, die: Die, name: gimli::DwAt, address: u64) -> Option<Reader> {
    match info.attribute(die, name)? {
        (_, AttributeValue::Exprloc(expression)) => Some(expression.0),
        (unit, list) => {
            let mut list = info.dwarf.attr_locations(&info.units[unit].inner, list).ok()??;
            std::iter::from_fn(|| list.next().ok()?)
                .find(|it| (it.range.begin..it.range.end).contains(&address))
                .map(|it| it.data.0)
        }
    }
}

/// Whether the linker was to place the variable in the LDS.
pub fn is_unplaced(info: &Info, die: Die) -> bool {
    let is_static = |it: &Reader| [gimli::DW_OP_addr.0, gimli::DW_OP_addrx.0].contains(&it[0]);
    match expression(info, die, gimli::DW_AT_location, 0) {
        Some(bytes) => match *bytes.bytes() {
            [_, .., number, 0x16, 0x18] => {
                is_static(&bytes)
                    && info.unit(die).space(number.wrapping_sub(gimli::DW_OP_lit0.0).into())
                        == Space::Local
            }
            _ => false,
        },
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use hetscope_dbgapi::Register;

    use super::*;

    /// Lane 3, whose frame is at 0x40, and in which everything that is loaded is 0x1000.
    struct Fixed;

    impl Machine for Fixed {
        fn lane(&self) -> u32 {
            3
        }
        fn scalar(&mut self, number: u8) -> Option<Source> {
            Some(Source::Register(Register::Scalar(number), 0))
        }
        fn row(&mut self, row: Row) -> Option<Source> {
            if let Row::Vector(number) = row {
                Some(Source::Register(Register::Vector(number, 64), 0))
            } else {
                None
            }
        }
        fn load(&mut self, source: &Source, bytes: usize) -> Option<u64> {
            let mut all = [0; 8];
            Some(
                source
                    .read_known(all.get_mut(..bytes)?)
                    .map_or(0x1000, |()| u64::from_le_bytes(all)),
            )
        }
        fn stack_address(&mut self, _: u8) -> Option<u64> {
            Some(0x40)
        }
        fn frame_base(&mut self) -> Option<u64> {
            Some(0x40)
        }
        fn place(&mut self, space: Space, address: u64) -> Source {
            Source::Memory(space, address.wrapping_add(0x7000))
        }
        fn address(&self, index: gimli::DebugAddrIndex) -> Option<u64> {
            Some(index.0 as u64 % 16)
        }
        fn space(&self, number: u64) -> Space {
            Space::ALL.into_iter().find(|it| it.dwarf() == number).unwrap_or(Space::Global)
        }
    }

    fn pieces(bytes: &[u8]) -> Option<Pieces> {
        let encoding =
            gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 5 };
        evaluate(Reader::new(bytes.into(), gimli::LittleEndian), encoding, &mut Fixed)
    }

    #[test]
    fn the_forms_of_llvms_own_clang_are_read() {
        let (whole, v2) = (
            |source| Some(vec![(u64::MAX, source)]),
            Source::Register(Register::Vector(2, 64), 12),
        );
        assert_eq!(pieces(&[0x91, 8]), whole(Source::Memory(Space::Lane, 0x48)));
        assert_eq!(pieces(&[0x91, 8, 0x35, 0x16, 0x18]), whole(Source::Memory(Space::Lane, 0x48)));
        assert_eq!(
            pieces(&[0xa1, 0, 0x33, 0x16, 0x18]),
            whole(Source::Memory(Space::Local, 0x7000))
        );
        assert_eq!(pieces(&[0x90, 0x82, 0x14]), Some(vec![(4, v2.clone())]));
        assert_eq!(pieces(&[0x92, 0x82, 0x14, 0, 0x35, 0x16, 0x18]), Some(vec![(4, v2)]));
        assert_eq!(
            pieces(&[0x92, 0x82, 0x14, 1, 0x9f]),
            whole(Source::known(&0x1001_u64.to_le_bytes()))
        );
    }

    #[test]
    fn the_extensions_are_read_in_both_encodings() {
        for [form, lane, offset] in
            [[&[0xe1][..], &[0xe2], &[0xe3]], [&[0xe9, 2], &[0xe9, 3], &[0xe9, 4]]]
        {
            // s33, divided by 64, plus 20, in private memory.
            let private =
                [&[0x90, 65, 0x94, 4, 0x36, 0x25, 0x10, 20, 0x22, 0x9f, 0x94, 4, 0x35], form]
                    .concat();
            assert_eq!(pieces(&private), Some(vec![(u64::MAX, Source::Memory(Space::Lane, 0x54))]));
            let register = [&[0x90, 0x82, 0x14], lane, &[0x34, 0x1e], offset].concat();
            assert_eq!(
                pieces(&register),
                Some(vec![(u64::MAX, Source::Register(Register::Vector(2, 64), 12))])
            );
        }
    }

    #[test]
    fn random_expressions_never_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bytes = || {
            Vec::from_iter((0..random.usize(..12)).map(|_| {
                [random.u8(..0x40), random.u8(0x90..0xa4), random.u8(..)][random.usize(..3)]
            }))
        };
        assert!((0..50_000).filter(|_| pieces(&bytes()).is_some()).count() > 2000);
    }
}
