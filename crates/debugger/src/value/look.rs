//! Reads and changes values as one lane sees them in one frame.

use std::rc::Rc;

use gimli::{AttributeValue, Reader as _};
use hetscope_dbgapi::Space;

use super::location::{self, Machine};
use super::{Call, Frame, Number, OPTIMISED_OUT, Source, Stack, Value, View};
use crate::code::dwarf::Die;
use crate::code::names::Thing;
use crate::code::types::{Link, Scalar, Shape, Type};
use crate::code::unwind::{FRAME_POINTER, Row, STACK_POINTER};
use crate::code::{Loaded, Variable};
use crate::error::{Error, Result, meaningless};

/// Of one value that is read as a whole.
const MOST_BYTES: u64 = 1 << 20;

/// With no wave, it can work out constants.
pub struct Look<'a> {
    pub wave: Option<(View<'a>, Stack)>,
    pub frame: usize,
    pub lane: u32,
    /// What users call the wave.
    pub number: u32,
    pub code: &'a [Loaded],
    /// The values that have been printed.
    pub history: &'a [Value],
}

/// A variable's surroundings.
struct Around<'a, 'b> {
    view: &'a mut View<'b>,
    call: &'a Rc<Call>,
    code: &'a Loaded,
    all: &'a [Loaded],
    lane: u32,
    variable: Die,
}

impl Around<'_, '_> {
    fn evaluate(&mut self, die: Die, name: gimli::DwAt) -> Option<super::Pieces> {
        let info = &self.code.module.info;
        let expression = location::expression(info, die, name, self.code.own(self.call.address))?;
        location::evaluate(expression, info.unit(die).inner.encoding(), self)
    }

    fn pieces(&mut self) -> Option<super::Pieces> {
        let module = &self.code.module;
        if module.info.attribute(self.variable, gimli::DW_AT_location).is_none()
            && module.is_shared(self.variable)
        {
            return Some(vec![(u64::MAX, self.in_lds())]);
        }
        self.evaluate(self.variable, gimli::DW_AT_location)
    }

    fn in_lds(&mut self) -> Source {
        let calls =
            std::iter::successors(Some(self.call.clone()), |it| it.caller(self.view, self.all));
        let outermost = calls.take(512).last();
        let kernel = outermost.as_ref().and_then(|it| it.function()).map(|it| it.1);
        self.code
            .module
            .lds_offset(kernel, self.variable)
            .map_or_else(Source::Missing, |it| Source::Memory(Space::Local, it))
    }
}

impl Machine for Around<'_, '_> {
    fn lane(&self) -> u32 {
        self.lane
    }

    fn scalar(&mut self, number: u8) -> Option<Source> {
        self.call.scalar_source(self.view, number)
    }

    fn row(&mut self, row: Row) -> Option<Source> {
        self.call.row(self.view, row)
    }

    fn load(&mut self, source: &Source, bytes: usize) -> Option<u64> {
        self.view.number(self.lane, source, bytes).ok()
    }

    fn stack_address(&mut self, register: u8) -> Option<u64> {
        Some((self.call.scalar(self.view, register)? / self.code.module.stack_scale()).into())
    }

    fn frame_base(&mut self) -> Option<u64> {
        let (module, address) = (&self.code.module, self.code.own(self.call.address));
        // A kernel's frame is the first, whatever it says.
        if self.call.is_kernel() {
            return Some(0);
        }
        let function = module.scopes.all[module.scopes.nest(address).next()?].die;
        match *location::expression(&module.info, function, gimli::DW_AT_frame_base, address)?
            .bytes()
        {
            [0x90, 64] => self.stack_address(STACK_POINTER),
            [0x90, 65] => self.stack_address(FRAME_POINTER),
            // It cannot be given in terms of itself.
            ref other if other.contains(&gimli::DW_OP_fbreg.0) => None,
            _ => match self.evaluate(function, gimli::DW_AT_frame_base)?.first()?.1 {
                Source::Memory(Space::Lane, address) => Some(address),
                Source::Memory(Space::Wave, address) => Some(address / u64::from(self.view.lanes)),
                _ => None,
            },
        }
    }

    fn place(&mut self, space: Space, address: u64) -> Source {
        match (space, address) {
            (Space::Local, 0) => self.in_lds(),
            (Space::Local, _) => Source::Memory(space, address),
            (_, 0) => Source::Missing(OPTIMISED_OUT),
            _ => Source::Memory(Space::Global, self.code.absolute(address)),
        }
    }

    fn address(&self, index: gimli::DebugAddrIndex) -> Option<u64> {
        let info = &self.code.module.info;
        info.dwarf.address(&info.unit(self.variable).inner, index).ok()
    }

    fn space(&self, number: u64) -> Space {
        self.code.module.info.unit(self.variable).space(number)
    }
}

impl<'a> Look<'a> {
    pub fn view(&mut self) -> Result<&mut View<'a>> {
        self.wave.as_mut().map(|it| &mut it.0).ok_or(Error::NoWave)
    }

    pub fn stack(&self) -> Result<&Stack> {
        self.wave.as_ref().map(|it| &it.1).ok_or(Error::NoWave)
    }

    pub fn current(&self) -> Result<&Frame> {
        let missing =
            || Error::NoSuch { what: "frame", which: self.frame.to_string(), listing: "backtrace" };
        self.stack()?.frames.get(self.frame).ok_or_else(missing)
    }

    fn value_of(&mut self, code: &Loaded, variable: Die) -> Result<Value> {
        let (info, call, lane, all) =
            (&code.module.info, self.current()?.call.clone(), self.lane, self.code);
        let kind = Link::of(info, variable).get();
        let pieces = match info.attribute(variable, gimli::DW_AT_const_value).map(|it| it.1) {
            Some(AttributeValue::Block(bytes)) => {
                return Ok(Value::at(kind, Source::known(&bytes.to_slice().unwrap_or_default())));
            }
            Some(AttributeValue::Sdata(number)) => return Ok(Value::whole(kind, number.into())),
            Some(other) => return Ok(Value::whole(kind, other.udata_value().unwrap_or(0).into())),
            None => Around { view: self.view()?, call: &call, code, all, lane, variable }.pieces(),
        };
        Ok(Value { kind, pieces: pieces.unwrap_or_default(), bits: None })
    }

    /// What the kernel's argument was at the launch. The packet has it, whatever the compiler has kept.
    pub fn at_entry(&mut self, name: &str) -> Result<Value> {
        let (arguments, stack) = (self.item()?.packet.arguments, self.stack()?);
        let find = || {
            let (frame, (code, kernel)) = (stack.frames.last()?, stack.calls.last()?.function()?);
            let variables = frame.call.code.as_ref()?.module.scopes.all
                [*frame.level.scopes.first()?]
            .variables(&code.module.info);
            let parameters = Vec::from_iter(
                kernel.resources.as_ref()?.parameters.iter().filter(|it| !it.is_hidden()),
            );
            let own = Vec::from_iter(variables.iter().filter(|it| it.is_argument));
            let (variable, parameter) = own
                .iter()
                .zip(&parameters)
                .find(|it| it.0.name == name && own.len() == parameters.len())?;
            let kind = Some(Link::of(&code.module.info, variable.die).get())
                .filter(|it| it.bytes == u64::from(parameter.size))?;
            Some(Value::at(
                kind,
                Source::Memory(Space::Global, arguments.wrapping_add(parameter.offset.into())),
            ))
        };
        find().map_or_else(
            || {
                meaningless(format!(
                    "`{name}` is none of the kernel's arguments, and only those have an `@entry`"
                ))
            },
            Ok,
        )
    }

    /// The frame's. One of a kernel's that is optimised out is there as it was at the launch.
    pub fn arguments(&mut self) -> Result<Vec<(String, Value)>> {
        let (mut all, is_outermost) =
            (self.variables(|it| it.is_argument)?, self.frame + 1 == self.stack()?.frames.len());
        for argument in all.iter_mut().filter(|it| is_outermost && it.1.pieces.is_empty()) {
            if let Ok(value) = self.at_entry(&argument.0) {
                *argument = (format!("{}@entry", argument.0), value);
            }
        }
        Ok(all)
    }

    /// The frame's, from the innermost block on.
    pub fn variables(
        &mut self,
        is_wanted: impl Fn(&Variable) -> bool,
    ) -> Result<Vec<(String, Value)>> {
        let Frame { call, level, .. } = self.current()?.clone();
        let Some(code) = &call.code else { return Ok(Vec::new()) };
        let all = level
            .scopes
            .iter()
            .rev()
            .flat_map(|&it| code.module.scopes.all[it].variables(&code.module.info));
        all.filter(|it| is_wanted(it))
            .map(|it| Ok((it.name.clone(), self.value_of(code, it.die)?)))
            .collect()
    }

    /// The frame's own first.
    fn modules(&self) -> Vec<Loaded> {
        self.current()
            .ok()
            .and_then(|it| it.call.code.clone())
            .into_iter()
            .chain(self.code.iter().cloned())
            .collect()
    }

    /// As the frame's function sees it.
    fn thing(&self, name: &str, wants_type: bool) -> Result<Option<(Loaded, Thing)>> {
        let function = self.current().map_or("", |it| &it.level.name);
        let found = |code: Loaded| {
            code.module
                .scopes
                .names
                .find(name, function, wants_type)
                .transpose()
                .map(|it| Ok((code.clone(), it?)))
        };
        self.modules().into_iter().find_map(found).transpose()
    }

    /// Compilers do not describe an `extern __shared__` array, but the launch has made room for it.
    fn unknown(&mut self, name: &str) -> Error {
        let fixed = self
            .stack()
            .ok()
            .and_then(|it| Some(it.calls.last()?.function()?.1.resources.as_ref()?.lds_bytes));
        match (fixed, self.item()) {
            (Some(fixed), Ok(item)) if item.packet.lds_bytes > fixed => Error::Expression(format!(
                "there is no `{name}` here; if it is `extern __shared__`, it is at `local#{fixed:#x}`, or the next multiple of its alignment"
            )),
            (_, Err(Error::NoWave)) => Error::NoWave,
            _ => Error::NoSymbol(name.into()),
        }
    }

    /// A variable, a template's parameter or an enumerator.
    pub fn global(&mut self, name: &str) -> Result<Value> {
        match self.thing(name, false)? {
            Some((code, Thing::Variable(die))) => self.value_of(&code, die),
            Some((code, Thing::Enumerator(die, kind))) => {
                let number = code.module.info.number(die, gimli::DW_AT_const_value).unwrap_or(0);
                Ok(Value::whole(
                    Link::Described(code.module.info.clone(), Some(kind)).get(),
                    number.into(),
                ))
            }
            _ => Err(self.unknown(name)),
        }
    }

    pub fn type_named(&self, name: &str) -> Result<Option<Rc<Type>>> {
        if let Some(kind) = Type::built_in(name) {
            return Ok(Some(kind));
        }
        Ok(match self.thing(name, true)? {
            Some((code, Thing::Type(die))) => {
                Some(Link::Described(code.module.info.clone(), Some(die)).get())
            }
            _ => None,
        })
    }

    fn read(&mut self, value: &Value, mut bytes: &mut [u8]) -> Result {
        for (count, source) in &value.pieces {
            let part = bytes.split_off_mut(..bytes.len().min(*count as usize)).unwrap_or_default();
            match &mut self.wave {
                _ if part.is_empty() => {}
                Some((view, _)) => view.read(self.lane, source, part)?,
                None => source.read_known(part)?,
            }
        }
        if bytes.is_empty() { Ok(()) } else { Err(Error::Missing(OPTIMISED_OUT)) }
    }

    fn stored_bytes(value: &Value) -> u64 {
        value.bits.map_or(value.kind.bytes, |(first, count)| (first + count).div_ceil(8).into())
    }

    pub fn bytes(&mut self, value: &Value) -> Result<Vec<u8>> {
        if value.kind.bytes > MOST_BYTES {
            return meaningless("that is over 1 MiB; take a part of it, as with `array[100]@10`");
        }
        let mut bytes = vec![0; Look::stored_bytes(value) as usize];
        self.read(value, &mut bytes).map(|()| bytes)
    }

    /// A copy that stays as it is now, as far as it can be read.
    pub fn snapshot(&mut self, value: &Value) -> Value {
        let source = self.bytes(value).map_or(Source::Missing("not kept"), |it| Source::known(&it));
        Value { pieces: vec![(u64::MAX, source)], ..value.clone() }
    }

    /// Its bits, of which the highest is repeated if it is to be signed.
    pub fn bits(&mut self, value: &Value, is_signed: bool) -> Result<i128> {
        let (mut bytes, size) = ([0; 16], Look::stored_bytes(value).clamp(1, 16) as usize);
        self.read(value, &mut bytes[..size])?;
        let (first, count) = value.bits.unwrap_or((0, 8 * size as u32));
        let top = u128::from_le_bytes(bytes) << (128 - first - count);
        Ok(if is_signed { top as i128 >> (128 - count) } else { (top >> (128 - count)) as i128 })
    }

    pub fn number(&mut self, value: &Value) -> Result<Number> {
        let scalar = match value.kind.shape {
            Shape::Scalar(scalar) | Shape::Enumeration(scalar, _) => scalar,
            Shape::Pointer(..) | Shape::Reference(..) => Scalar::Unsigned,
            _ => return meaningless(format!("a value of type `{}` is no number", value.kind.name)),
        };
        let bits = self.bits(value, scalar == Scalar::Signed)?;
        Ok(match (scalar, value.kind.bytes) {
            (Scalar::BrainFloat, _) => Number::Real(half::bf16::from_bits(bits as u16).into()),
            (Scalar::Float, 2) => Number::Real(half::f16::from_bits(bits as u16).into()),
            (Scalar::Float, 4) => Number::Real(f32::from_bits(bits as u32).into()),
            (Scalar::Float, _) => Number::Real(f64::from_bits(bits as u64)),
            _ => Number::Whole(bits),
        })
    }

    /// What a pointer or a reference points at.
    pub fn target(&mut self, value: &Value) -> Result<Value> {
        match &value.kind.shape {
            Shape::Pointer(to, space) | Shape::Reference(to, space) => {
                Ok(Value::at(to.get(), Source::Memory(*space, self.bits(value, false)? as u64)))
            }
            Shape::Array(of, _) => Ok(value.part(of.clone(), 0)),
            _ => meaningless(format!(
                "a value of type `{}` is no pointer; cast it, as with `(float *)`",
                value.kind.name
            )),
        }
    }

    /// `new` has the same type.
    pub fn assign(&mut self, value: &Value, new: &Value) -> Result {
        let mut bytes = self.bytes(new)?;
        if let Some((first, count)) = value.bits {
            let (mut old, mask) = (self.bytes(value)?, ((1_u128 << count) - 1) << first);
            let size = old.len();
            old.resize(16, 0);
            let old = u128::from_le_bytes(old.try_into().unwrap_or_default());
            bytes = (old & !mask | (self.bits(new, false)? as u128) << first & mask).to_le_bytes()
                [..size]
                .to_vec();
        }
        self.bytes(value)?;
        let (lane, mut rest) = (self.lane, &bytes[..]);
        for (count, source) in &value.pieces {
            let part = rest.split_off(..rest.len().min(*count as usize)).unwrap_or_default();
            if !part.is_empty() {
                self.view()?.write(lane, source, part)?;
            }
        }
        Ok(())
    }
}
