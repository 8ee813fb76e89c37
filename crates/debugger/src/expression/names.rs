//! What names mean: variables, the work-item's ids, registers, and earlier results.

use std::rc::Rc;

use hetscope_dbgapi::{Register, Space};

use crate::code::types::{Link, Member, Scalar, Shape, Type};
use crate::code::unwind::Row;
use crate::error::{Error, Result, meaningless};
use crate::value::{Item, Look, OPTIMISED_OUT, Source, Value};

fn triple(numbers: [u32; 3]) -> Value {
    let kind = Link::Made(Type::scalar(Scalar::Unsigned, 4));
    let members = (0..).zip(["x", "y", "z"]).map(|(index, name)| Member {
        name: Some(name.into()),
        kind: kind.clone(),
        bit: 32 * index,
        bits: None,
        is_base: false,
        is_virtual: false,
    });
    let kind = Type {
        name: "dim3".into(),
        bytes: 12,
        shape: Shape::Record(members.collect()),
        is_vector: false,
    };
    Value::at(kind.into(), Source::known(numbers.map(u32::to_le_bytes).as_flattened()))
}

/// By HIP's name or OpenCL's.
fn ids(name: &str) -> Option<fn(&Item) -> [u32; 3]> {
    Some(match name {
        "threadIdx" | "get_local_id" => |it| it.thread,
        "blockIdx" | "get_group_id" => |it| it.block,
        "blockDim" | "get_local_size" => |it| it.packet.group.map(Into::into),
        "gridDim" | "get_num_groups" => |it| it.packet.groups(),
        "$item" | "get_global_id" => Item::global,
        "get_global_size" => |it| it.packet.grid,
        _ => return None,
    })
}

/// A vector register is the lane's word of it.
pub fn register_value(look: &mut Look, register: Register) -> Result<Value> {
    let (call, lane, view) = (look.current()?.call.clone(), u64::from(look.lane), look.view()?);
    let word = || {
        Rc::new(Type {
            name: "word".into(),
            bytes: 4,
            shape: Shape::Scalar(Scalar::Signed),
            is_vector: false,
        })
    };
    let (kind, source) = match register {
        Register::Vector(number, _) => {
            (word(), call.row(view, Row::Vector(number)).map(|it| it.skip(4 * lane)))
        }
        Register::Accumulator(number) => {
            (word(), call.row(view, Row::Accumulator(number)).map(|it| it.skip(4 * lane)))
        }
        Register::Scalar(number) => (word(), call.scalar_source(view, number)),
        Register::Pc => {
            let source = if call.pc == view.wave()?.pc {
                Source::Register(register, 0)
            } else {
                Source::known(&call.pc.to_le_bytes())
            };
            (Type::pointer(Type::scalar(Scalar::Unsigned, 4), Space::Generic), Some(source))
        }
        _ => (
            Type::scalar(
                Scalar::Unsigned,
                register.bytes(view.wave()?.architecture.generation) as u64,
            ),
            Some(Source::Register(register, 0)),
        ),
    };
    Ok(Value::at(kind, source.unwrap_or(Source::Missing(OPTIMISED_OUT))))
}

impl Look<'_> {
    pub fn item(&mut self) -> Result<Item> {
        let (lane, view) = (self.lane, self.view()?);
        Item::of(view.gpu, view.id, lane)
            .map_or_else(|| meaningless(format!("lane {lane} is no work-item")), Ok)
    }

    pub fn register_named(&mut self, name: &str) -> Result<Register> {
        let wave = self.view()?.wave()?;
        let found = wave.registers().find(|it| it.name(wave.architecture.generation) == name);
        found.ok_or_else(|| Error::NoSuch {
            what: "register",
            which: format!("`{name}`"),
            listing: "info all-registers",
        })
    }

    fn dollar(&mut self, name: &str) -> Result<Value> {
        let index = match name {
            "lane" => return self.view().map(drop).map(|()| Value::int(self.lane.into())),
            "wave" => return self.view().map(drop).map(|()| Value::int(self.number.into())),
            "" => self.history.len(),
            "$" => self.history.len().saturating_sub(1),
            _ => match name.parse() {
                Ok(index) => index,
                Err(_) => return self.register_named(name).and_then(|it| register_value(self, it)),
            },
        };
        self.history
            .get(index.wrapping_sub(1))
            .cloned()
            .map_or_else(|| meaningless(format!("there is no `${name}` yet")), Ok)
    }

    fn local(&mut self, name: &str) -> Result<Option<Value>> {
        if self.wave.is_none() {
            return Ok(None);
        }
        if let Some((_, value)) = self.variables(|it| it.name == name)?.into_iter().next() {
            return Ok(Some(value));
        }
        // A method's object has members, and a lambda's has what it has captured.
        let Some((_, this)) = self.variables(|it| it.name == "this")?.into_iter().next() else {
            return Ok(None);
        };
        let Shape::Pointer(to, _) = &this.kind.shape else { return Ok(None) };
        let member = to.get().members().into_iter().find(|it| it.name.as_deref() == Some(name));
        member.map(|it| Ok(self.target(&this)?.member(&it))).transpose()
    }

    pub(super) fn named(&mut self, name: &str) -> Result<Value> {
        if let Some(value) = self.local(name)? {
            return Ok(value);
        }
        match (name, ids(name), name.strip_prefix('$')) {
            ("true" | "false", ..) => {
                Ok(Value::whole(Type::scalar(Scalar::Bool, 1), (name == "true").into()))
            }
            ("nullptr" | "NULL", ..) => Ok(Value::int(0)),
            ("warpSize", ..) => Ok(Value::int(self.view()?.lanes.into())),
            (_, Some(ids), _) => Ok(triple(ids(&self.item()?))),
            (.., Some(name)) => self.dollar(name),
            _ => self.global(name),
        }
    }

    /// Nothing is run on the GPU.
    pub(super) fn call(&mut self, name: &str, argument: &Value) -> Result<Value> {
        let number = self.number(argument)?;
        match (name, ids(name).filter(|_| name.starts_with("get_"))) {
            ("isnan", _) => Ok(Value::int(number.real().is_nan().into())),
            ("isinf", _) => Ok(Value::int(number.real().is_infinite().into())),
            ("abs" | "fabs" | "fabsf", _) if number.real() < 0.0 => {
                self.combine("-", &Value::int(0), argument)
            }
            ("abs" | "fabs" | "fabsf", _) => Ok(argument.clone()),
            (_, Some(ids)) => match ids(&self.item()?).get(number.whole() as usize) {
                Some(&id) => Ok(Value::whole(Type::scalar(Scalar::Unsigned, 8), id.into())),
                None => meaningless("a dimension is 0, 1 or 2"),
            },
            _ => meaningless(format!(
                "`{name}` cannot be called; only abs, isnan, isinf and OpenCL's functions for ids can"
            )),
        }
    }
}
