//! Where a function keeps its caller's registers, found by following its instructions.
//!
//! LLVM emits no call-frame information for GPUs. A function moves the return address and the frame pointer into
//! lanes of a vector register, may spill that to the stack, and undoes it all before it returns. So each register, lane
//! and stack slot is given the name of the register whose value at the function's start it holds.

use std::collections::BTreeMap;

use hetscope_isa::{Access, File, Operand, Value};

use super::body::{Body, Step};

const SCALARS: usize = 106;
/// Stands for the stack pointer after it has been rounded up.
const ALIGNED: u8 = u8::MAX;

pub const RETURN_ADDRESS: u8 = 30;
pub const STACK_POINTER: u8 = 32;
pub const FRAME_POINTER: u8 = 33;

/// What a scalar register held at the function's start, plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Symbol {
    base: u8,
    offset: i32,
}

/// Room for a word of each lane. They are in the order in which they are trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Row {
    /// So many of a lane's bytes from the address of a [`Symbol`]'s base.
    Slot(u8, i32),
    Accumulator(u8),
    Vector(u8),
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Content {
    whole: Option<Row>,
    lanes: BTreeMap<u8, Symbol>,
}

/// Where a scalar's old value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kept {
    Scalar(u8),
    Lane(Row, u8),
}

#[derive(Clone, PartialEq)]
pub struct State {
    scalars: [Option<Symbol>; SCALARS],
    /// A register that is not here is as it was.
    rows: BTreeMap<Row, Content>,
}

fn scalars(operand: &Operand) -> impl Iterator<Item = usize> + use<> {
    let found = operand.registers().filter(|it| it.file == File::Scalar);
    found.into_iter().flat_map(|it| {
        usize::from(it.first)..SCALARS.min(usize::from(it.first) + usize::from(it.count))
    })
}

fn rows(operand: &Operand) -> impl Iterator<Item = Row> + use<> {
    let found =
        operand.registers().filter(|it| matches!(it.file, File::Vector | File::Accumulator));
    found.into_iter().flat_map(|it| {
        let kind = if it.file == File::Vector { Row::Vector } else { Row::Accumulator };
        (it.first..it.first + u16::from(it.count)).map(move |number| kind(number as u8))
    })
}

impl State {
    fn first() -> State {
        State {
            scalars: std::array::from_fn(|it| Some(Symbol { base: it as u8, offset: 0 })),
            rows: BTreeMap::new(),
        }
    }

    fn content(&self, row: Row) -> Content {
        let untouched = || Content {
            whole: Some(row).filter(|it| !matches!(it, Row::Slot(..))),
            lanes: BTreeMap::new(),
        };
        self.rows.get(&row).cloned().unwrap_or_else(untouched)
    }

    fn set(&mut self, row: Row, content: Content) {
        match row {
            Row::Slot(..) if content == Content::default() => self.rows.remove(&row),
            _ => self.rows.insert(row, content),
        };
    }

    fn symbol(&self, operand: &Operand) -> Option<Symbol> {
        self.scalars[scalars(operand).next()?]
    }

    /// Keeps what holds in both. Returns whether that is less than before.
    fn meet(&mut self, other: &State) -> bool {
        let before = self.clone();
        self.scalars
            .iter_mut()
            .zip(other.scalars)
            .for_each(|(own, other)| *own = own.filter(|&it| Some(it) == other));
        for &row in before.rows.keys().chain(other.rows.keys()) {
            let (mut own, other) = (before.content(row), other.content(row));
            own.lanes.retain(|lane, it| other.lanes.get(lane) == Some(it));
            self.set(
                row,
                Content { whole: own.whole.filter(|&it| Some(it) == other.whole), ..own },
            );
        }
        *self != before
    }

    /// What a spill or a reload moves from where to where. A stack address is `scale` times a lane's.
    fn spill(&self, step: &Step, operands: &[Operand], scale: i32) -> Option<Vec<(Row, Row)>> {
        let (name, named) = (step.name(), |name| operands.iter().find(|it| it.name == name));
        let base = if name.starts_with("buffer_") {
            "soffset"
        } else {
            name.starts_with("scratch_").then_some("saddr")?
        };
        let is_words =
            ["_dword", "_b32", "_b64", "_b96", "_b128"].iter().any(|it| name.contains(it));
        (is_words && named("vaddr").is_none_or(|it| it.value == Value::Off)).then_some(())?;
        let Symbol { base, offset } = self.symbol(named(base)?)?;
        let first = (offset / scale)
            .wrapping_add(step.instruction.as_ref()?.field("offset").unwrap_or(0) as i32);
        let slots = (0..).map(|index| Row::Slot(base, first.wrapping_add(4 * index)));
        let registers = operands.iter().flat_map(rows);
        match name.contains("_store_") {
            true => Some(registers.zip(slots).collect()),
            false => name.contains("_load_").then(|| slots.zip(registers).collect()),
        }
    }

    fn apply(&mut self, step: &Step, scale: i32) {
        let Some(instruction) = &step.instruction else { return };
        let operands = Vec::from_iter(instruction.operands());
        let add = |symbol: Option<Symbol>, amount: Option<i32>| {
            Some(Symbol { offset: symbol?.offset.wrapping_add(amount?), ..symbol? })
        };
        let is_plain = instruction.partner().is_none() && !instruction.format().contains('.');
        let (mut words, mut contents) = (Vec::new(), Vec::new());
        match (step.name(), &operands[..]) {
            ("s_mov_b32" | "s_mov_b64", [_, from]) => {
                words.extend(scalars(from).map(|it| self.scalars[it]))
            }
            ("s_add_i32" | "s_add_u32" | "s_add_co_i32", [_, from, _]) => {
                words.push(add(self.symbol(from), step.constant(2)))
            }
            ("s_sub_i32" | "s_sub_u32" | "s_sub_co_i32", [_, from, _]) => {
                words.push(add(self.symbol(from), step.constant(2).map(i32::wrapping_neg)));
            }
            ("s_addk_i32" | "s_addk_co_i32", [own, ..]) => {
                words.push(add(
                    self.symbol(own),
                    instruction.field("simm16").map(|it| (it as i16).into()),
                ));
            }
            ("s_and_b32", [to, from, _]) if scalars(to).eq([usize::from(FRAME_POINTER)]) => {
                words.push(
                    self.symbol(from)
                        .filter(|it| it.base == STACK_POINTER)
                        .map(|_| Symbol { base: ALIGNED, offset: 0 }),
                );
            }
            ("v_readlane_b32", [_, from, _]) => {
                let lane = rows(from).next().zip(step.constant(2));
                words.push(lane.and_then(|(row, lane)| {
                    self.rows.get(&row)?.lanes.get(&(lane as u8)).copied()
                }));
            }
            ("v_writelane_b32", [to, from, ..]) => {
                contents.extend(rows(to).zip(step.constant(2)).map(|(row, lane)| {
                    let mut lanes = self.content(row).lanes;
                    lanes.remove(&(lane as u8));
                    lanes.extend(self.symbol(from).map(|it| (lane as u8, it)));
                    (row, Content { whole: None, lanes })
                }))
            }
            (
                "v_mov_b32" | "v_accvgpr_read_b32" | "v_accvgpr_write_b32" | "v_accvgpr_mov_b32",
                [to, from],
            ) if is_plain => {
                contents
                    .extend(rows(to).zip(rows(from)).map(|(to, from)| (to, self.content(from))));
            }
            _ => contents.extend(
                self.spill(step, &operands, scale)
                    .into_iter()
                    .flatten()
                    .map(|(from, to)| (to, self.content(from))),
            ),
        }
        // A call changes nothing else that is still needed, since the compiler knows what it may change.
        for written in operands.iter().filter(|it| it.access != Access::Read) {
            scalars(written).for_each(|it| self.scalars[it] = None);
            rows(written).for_each(|it| self.set(it, Content::default()));
        }
        operands
            .first()
            .into_iter()
            .flat_map(scalars)
            .zip(words)
            .for_each(|(to, symbol)| self.scalars[to] = symbol);
        contents.into_iter().for_each(|(row, content)| self.set(row, content));
    }

    /// With what has been added to it.
    pub fn scalar(&self, base: u8) -> Option<(Kept, i32)> {
        let scalar = |number: u8| {
            Some((
                Kept::Scalar(number),
                self.scalars.get(usize::from(number))?.filter(|it| it.base == base)?.offset,
            ))
        };
        let lanes = self.rows.iter().flat_map(|(&row, it)| {
            it.lanes.iter().map(move |(&lane, it)| (Kept::Lane(row, lane), it))
        });
        let mut spilled = lanes.filter(|it| it.1.base == base).map(|it| (it.0, it.1.offset));
        scalar(base)
            .or_else(|| spilled.next())
            .or_else(|| (0..SCALARS as u8).rev().find_map(scalar))
    }

    /// A scalar register that has the address of a slot's base, and what has been added to it.
    pub fn pointer(&self, base: u8) -> Option<(u8, i32)> {
        let scalar = |number: u8| {
            Some((number, self.scalars[usize::from(number)].filter(|it| it.base == base)?.offset))
        };
        [FRAME_POINTER, STACK_POINTER].into_iter().chain(0..SCALARS as u8).find_map(scalar)
    }

    pub fn row(&self, register: Row) -> Option<Row> {
        let copies = self.rows.iter().filter(|it| it.1.whole == Some(register)).map(|it| *it.0);
        (self.content(register).whole == Some(register))
            .then_some(register)
            .into_iter()
            .chain(copies)
            .next()
    }
}

/// The states at the starts of a function's basic blocks, by their instructions' indices.
pub struct Unwinding {
    starts: BTreeMap<usize, State>,
    scale: i32,
}

impl Unwinding {
    pub fn new(body: &Body, scale: i32) -> Unwinding {
        let mut is_start = vec![false; body.0.len()];
        for index in (0..body.0.len()).filter(|&it| !body.successors(it).eq([it + 1])) {
            body.successors(index).for_each(|it| is_start[it] = true);
        }
        let mut starts = BTreeMap::from([(0, State::first())]);
        let mut todo = std::collections::BTreeSet::from_iter(body.0.first().map(|_| 0));
        while let Some(mut index) = todo.pop_first() {
            let mut state = starts[&index].clone();
            state.apply(&body.0[index], scale);
            while body.successors(index).eq([index + 1]) && !is_start[index + 1] {
                index += 1;
                state.apply(&body.0[index], scale);
            }
            for next in body.successors(index) {
                let is_new = !starts.contains_key(&next);
                if starts.entry(next).or_insert_with(|| state.clone()).meet(&state) || is_new {
                    todo.insert(next);
                }
            }
        }
        Unwinding { starts, scale }
    }

    /// Before the instruction at that address.
    pub fn at(&self, body: &Body, address: u64) -> State {
        let index = body.0.partition_point(|it| it.address < address);
        let (&start, state) =
            self.starts.range(..=index).next_back().expect("the first block starts at zero");
        let mut state = state.clone();
        body.0[start..index].iter().for_each(|it| state.apply(it, self.scale));
        state
    }
}
