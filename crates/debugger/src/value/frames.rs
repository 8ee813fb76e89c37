//! A wave's calls, and the registers that each of them had.

use std::rc::Rc;

use hetscope_dbgapi::{Register, Space};

use super::{Source, View};
use crate::code::unwind::{Kept, RETURN_ADDRESS, Row, State};
use crate::code::{Function, Level, Loaded};
use crate::error::Result;

const MOST_CALLS: usize = 512;

/// A function that has been called and has not returned.
pub struct Call {
    pub pc: u64,
    /// Within the instruction that is being carried out, which may be the one before `pc`.
    pub address: u64,
    pub code: Option<Loaded>,
    callee: Option<Rc<Call>>,
}

impl Call {
    fn new(code: &[Loaded], pc: u64, is_after: bool, callee: Option<Rc<Call>>) -> Rc<Call> {
        let address = pc.wrapping_sub(is_after.into());
        let code = code.iter().find(|it| it.module.function_at(it.own(address)).is_some()).cloned();
        Call { pc, address, code, callee }.into()
    }

    pub fn function(&self) -> Option<(&Loaded, &Function)> {
        self.code
            .as_ref()
            .and_then(|code| Some((code, code.module.function_at(code.own(self.address))?)))
    }

    pub fn is_kernel(&self) -> bool {
        self.function().is_some_and(|it| it.1.resources.is_some())
    }

    pub fn levels(&self) -> Vec<Level> {
        self.code
            .as_ref()
            .map_or_else(|| vec![Level::bare(None)], |it| it.module.levels(it.own(self.address)))
    }

    fn state(&self) -> Option<Rc<State>> {
        self.function().map(|(code, function)| code.module.state_at(function, code.own(self.pc)))
    }

    /// What a scalar register held when it was called.
    fn callers_scalar(&self, view: &mut View, number: u8) -> Option<u32> {
        let (kept, added) = self.state()?.scalar(number)?;
        let value = match kept {
            Kept::Scalar(number) => self.scalar(view, number)?,
            Kept::Lane(row, lane) => {
                let row = self.row(view, row)?;
                view.number(0, &row.skip(4 * u64::from(lane)), 4).ok()? as u32
            }
        };
        Some(value.wrapping_sub(added as u32))
    }

    pub fn scalar_source(&self, view: &mut View, number: u8) -> Option<Source> {
        match &self.callee {
            None => Some(Source::Register(Register::Scalar(number), 0)),
            Some(callee) => {
                Some(Source::known(&callee.callers_scalar(view, number)?.to_le_bytes()))
            }
        }
    }

    pub fn scalar(&self, view: &mut View, number: u8) -> Option<u32> {
        let source = self.scalar_source(view, number)?;
        view.number(0, &source, 4).ok().map(|it| it as u32)
    }

    /// Where the words of all lanes are.
    pub fn row(&self, view: &mut View, row: Row) -> Option<Source> {
        match (row, &self.callee) {
            (Row::Slot(base, offset), _) => {
                let ((pointer, added), scale) =
                    (self.state()?.pointer(base)?, self.code.as_ref()?.module.stack_scale());
                let address = (self.scalar(view, pointer)?.wrapping_sub(added as u32) / scale)
                    .wrapping_add_signed(offset);
                Some(Source::Memory(Space::Wave, u64::from(address) * u64::from(view.lanes)))
            }
            (_, Some(callee)) => callee.row(view, callee.state()?.row(row)?),
            (Row::Vector(number), None) => {
                Some(Source::Register(Register::Vector(number, view.lanes as u8), 0))
            }
            (Row::Accumulator(number), None) => {
                Some(Source::Register(Register::Accumulator(number), 0))
            }
        }
    }

    pub fn caller(self: &Rc<Call>, view: &mut View, code: &[Loaded]) -> Option<Rc<Call>> {
        let mut half = |number| self.callers_scalar(view, number).map(u64::from);
        let pc = (!self.is_kernel())
            .then(|| Some(half(RETURN_ADDRESS)? | half(RETURN_ADDRESS + 1)? << 32))??;
        let caller = Call::new(code, pc, true, Some(self.clone()));
        // A frame that does not follow a call is made of something else.
        let code = caller.code.as_ref()?;
        code.module.step_before(code.own(pc))?.is_call().then_some(caller.clone())
    }
}

/// A call, or a function that is inlined in one.
#[derive(Clone)]
pub struct Frame {
    pub call: Rc<Call>,
    /// How many calls lie within its own.
    pub depth: usize,
    /// Its index among the call's levels.
    pub index: usize,
    pub level: Level,
}

/// How a wave's place is to be shown.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// It has stopped for the instruction before its own.
    pub is_after: bool,
    /// The innermost that is shown. A line that starts with an inlined call has not yet entered it.
    pub level: Option<usize>,
}

#[derive(Clone)]
pub struct Stack {
    /// From the innermost, here and below.
    pub calls: Vec<Rc<Call>>,
    pub frames: Vec<Frame>,
}

impl Stack {
    /// Of at most so many calls.
    pub fn read(
        view: &mut View,
        code: &[Loaded],
        standing: Standing,
        most: usize,
    ) -> Result<Stack> {
        let mut calls = vec![Call::new(code, view.wave()?.pc, standing.is_after, None)];
        while calls.len() < most.min(MOST_CALLS)
            && let Some(caller) = calls[calls.len() - 1].caller(view, code)
        {
            calls.push(caller);
        }
        let mut frames = Vec::new();
        for (depth, call) in calls.iter().enumerate() {
            let levels = call.levels();
            let own = || levels.iter().rposition(|it| !it.is_library);
            let shown = if depth == 0 { standing.level.or_else(own) } else { None }
                .map_or(usize::MAX, |it| it.saturating_add(1));
            frames.extend(
                levels.into_iter().take(shown).enumerate().rev().map(|(index, level)| Frame {
                    call: call.clone(),
                    depth,
                    index,
                    level,
                }),
            );
        }
        if matches!(&frames[..], [.., body, stub] if stub.level.is_stub && body.level.name == stub.level.name)
        {
            frames.pop();
        }
        Ok(Stack { calls, frames })
    }

    /// The index of the innermost frame that is the user's own.
    pub fn first_own(&self) -> usize {
        self.frames.iter().position(|it| !it.level.is_library).unwrap_or(0)
    }

    pub fn is_whole(&self) -> bool {
        self.calls.last().is_some_and(|it| it.is_kernel())
    }
}
