//! Steps from a frame to its caller's in a copy of a stack, with no need of frame pointers.
//!
//! It follows all registers, since OpenBLAS's kernels, the loader and functions that align their
//! stacks find their frames through others than the frame pointer.

mod tables;

use gimli::{
    CfaRule, Encoding, EvaluationResult, Format, Location, RegisterRule, UnwindExpression, Value,
};

pub use self::tables::Tables;
use self::tables::{Rule, Section};
use crate::arch::{FRAME_POINTER, PROGRAM_COUNTER, Registers, STACK_POINTER};

const WORD: u64 = 8;

/// Reads a word of the process that never changes. The agent's stubs keep return addresses in such.
pub type Memory<'a> = &'a mut dyn FnMut(u64) -> Option<u64>;

pub struct Walk<'a> {
    registers: Registers,
    /// The stack, from the address `start` upwards.
    stack: &'a [u8],
    start: u64,
    /// Whether the frame's address is one to return to, which is just past its call.
    is_returning: bool,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Caller,
    Outermost,
    /// The copy ends, or the tables do not fit it.
    Lost,
}

impl<'a> Walk<'a> {
    pub fn new(registers: Registers, stack: &'a [u8]) -> Walk<'a> {
        Walk { registers, stack, start: registers.stack_pointer(), is_returning: false }
    }

    /// An address within the frame's current instruction.
    pub fn address(&self) -> u64 {
        self.registers.program_counter().wrapping_sub(self.is_returning.into())
    }

    fn read(&self, address: u64) -> Option<u64> {
        let rest = self.stack.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)?;
        rest.first_chunk().copied().map(u64::from_ne_bytes)
    }

    /// `address` is the frame's, as the file with these tables counts addresses.
    pub fn step(&mut self, tables: Option<&mut Tables>, address: u64, memory: Memory) -> Outcome {
        let (caller, is_signal) = match tables.and_then(|tables| tables.rule(address)) {
            Some((rule, _)) if is_outermost(rule) => return Outcome::Outermost,
            Some((rule, section)) => (self.by_rule(rule, &section, memory), rule.is_signal),
            // The ABI's mark of the outermost frame, which in the loader has no tables.
            None if self.registers.get(FRAME_POINTER) == Some(0) => return Outcome::Outermost,
            None => (self.by_frame_pointer(), false),
        };
        match caller {
            Some(caller) if caller.program_counter() == 0 => Outcome::Outermost,
            Some(caller) if caller != self.registers => {
                (self.registers, self.is_returning) = (caller, !is_signal);
                Outcome::Caller
            }
            _ => Outcome::Lost,
        }
    }

    fn by_rule(&self, rule: &Rule, section: &Section, memory: Memory) -> Option<Registers> {
        let end = match &rule.frame_end {
            &CfaRule::RegisterAndOffset { register, offset } => {
                self.registers.get(register)?.wrapping_add_signed(offset)
            }
            CfaRule::Expression(expression) => self.evaluate(expression, section, None, memory)?,
        };
        let mut caller = self.registers;
        caller.set(STACK_POINTER, end);
        for (register, how) in &rule.registers {
            let value = match how {
                &RegisterRule::Offset(offset) => self.read(end.wrapping_add_signed(offset)),
                &RegisterRule::ValOffset(offset) => Some(end.wrapping_add_signed(offset)),
                &RegisterRule::Register(other) => self.registers.get(other),
                RegisterRule::Expression(expression) => {
                    let at = self.evaluate(expression, section, Some(end), memory);
                    let is_stub = *register == PROGRAM_COUNTER && !rule.is_signal;
                    at.and_then(|at| {
                        if is_stub { self.read(at).or_else(|| memory(at)) } else { self.read(at) }
                    })
                }
                RegisterRule::ValExpression(it) => self.evaluate(it, section, Some(end), memory),
                _ => None,
            };
            match value {
                Some(value) => caller.set(*register, value),
                None if *register == PROGRAM_COUNTER => return None,
                // An epilogue has popped it, and the tables still name its place below the stack.
                None => {}
            }
        }
        Some(caller)
    }

    /// For code with no tables, such as Go's and most that is compiled at run time.
    fn by_frame_pointer(&self) -> Option<Registers> {
        let frame = self.registers.get(FRAME_POINTER)?;
        let frame = Some(frame).filter(|&frame| frame >= self.registers.stack_pointer())?;
        let mut caller = self.registers;
        caller.set(FRAME_POINTER, self.read(frame)?);
        caller.set(PROGRAM_COUNTER, self.read(frame.checked_add(WORD)?)?);
        caller.set(STACK_POINTER, frame.checked_add(2 * WORD)?);
        Some(caller)
    }

    fn evaluate(
        &self,
        expression: &UnwindExpression<usize>,
        section: &Section,
        frame_end: Option<u64>,
        memory: Memory,
    ) -> Option<u64> {
        let encoding = Encoding { address_size: WORD as u8, format: Format::Dwarf32, version: 4 };
        let mut evaluation = expression.get(section).ok()?.evaluation(encoding);
        evaluation.set_max_iterations(256);
        frame_end.into_iter().for_each(|end| evaluation.set_initial_value(end));
        let mut state = evaluation.evaluate();
        loop {
            state =
                match state.ok()? {
                    EvaluationResult::Complete => break,
                    EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                        evaluation.resume_with_memory(Value::Generic(self.read(address)?))
                    }
                    EvaluationResult::RequiresMemory { address, size: 4, .. } => evaluation
                        .resume_with_memory(Value::Generic((memory(address)? as u32).into())),
                    EvaluationResult::RequiresRegister { register, .. } => evaluation
                        .resume_with_register(Value::Generic(self.registers.get(register)?)),
                    _ => return None,
                };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}

fn is_outermost(rule: &Rule) -> bool {
    let returns =
        |(register, how): &(_, _)| *register == PROGRAM_COUNTER && *how != RegisterRule::Undefined;
    !rule.registers.iter().any(returns)
}

#[cfg(test)]
mod tests;
