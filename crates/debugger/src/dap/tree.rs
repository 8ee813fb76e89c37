//! The tree of frames, scopes and variables that an editor opens a node at a time.

use hetscope_dbgapi::{Register, RegisterClass};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::code::types::{Shape, Type};
use crate::error::{Error, Result};
use crate::expression::{parse, register_value};
use crate::session::Focus;
use crate::value::{Format, Item, Look, Value};

/// Of variables or instructions in one answer.
const MOST_ROWS: u64 = 10_000;

#[derive(Clone)]
pub enum Node {
    Frame,
    Locals,
    /// The locals again, each of which opens to its value in every lane.
    AllLanes,
    Item,
    Registers,
    /// An expression in every lane.
    Lanes(String),
    /// With an expression for it.
    Value(String, Value),
}

/// What the editor refers to by numbers from one.
#[derive(Default)]
pub struct Handles(Vec<(Focus, Node)>);

impl Handles {
    pub fn add(&mut self, focus: Focus, node: Node) -> usize {
        self.0.push((focus, node));
        self.0.len()
    }

    pub fn get(&self, handle: &Json) -> Result<(Focus, Node)> {
        let found = handle.as_u64().and_then(|it| self.0.get((it as usize).checked_sub(1)?));
        found.cloned().ok_or(Error::Usage("that frame or variable is from an earlier stop".into()))
    }
}

pub struct Child {
    pub name: String,
    pub path: String,
    pub lane: u32,
    pub value: Result<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Window {
    #[serde(alias = "startFrame")]
    pub start: u64,
    #[serde(alias = "levels", alias = "instructionCount")]
    pub count: u64,
    pub instruction_offset: i64,
    pub offset: i64,
}

impl Window {
    pub fn most(&self) -> usize {
        (if self.count == 0 { MOST_ROWS } else { self.count.min(MOST_ROWS) }) as usize
    }
}

/// What it opens to.
fn opened(look: &mut Look, value: &Value) -> Option<Value> {
    let is_pointer = matches!(value.kind.shape, Shape::Pointer(..) | Shape::Reference(..));
    let inner = if is_pointer {
        look.target(value)
            .ok()
            .filter(|it| !matches!(it.kind.shape, Shape::Opaque) && look.bits(it, false).is_ok())?
    } else {
        value.clone()
    };
    match inner.child_count() {
        0 => is_pointer.then(|| inner.part(Type::array(inner.kind.clone(), 1), 0)),
        _ => Some(inner),
    }
}

pub fn children(
    look: &mut Look,
    node: &Node,
    lanes: &[(u32, Option<Item>, bool)],
    window: &Window,
) -> Result<Vec<Child>> {
    let lane = look.lane;
    let plain = |name: String, path: String, value| Child { name, path, lane, value };
    let all = match node {
        Node::Value(path, value) => {
            let path = |name: &str| {
                format!(
                    "{}{}{name}",
                    if path.contains([' ', '*', '&', '@', '+', '-']) {
                        format!("({path})")
                    } else {
                        path.clone()
                    },
                    if name.starts_with('[') { "" } else { "." }
                )
            };
            return Ok(value
                .children(window.start)
                .take(window.most())
                .map(|(name, value)| plain(name.clone(), path(&name), Ok(value)))
                .collect());
        }
        Node::Frame | Node::Locals | Node::AllLanes => {
            let mut all = [look.arguments()?, look.variables(|it| !it.is_argument)?].concat();
            let mut names = std::collections::HashSet::new();
            all.retain(|it| names.insert(it.0.clone()));
            all.into_iter().map(|(name, value)| plain(name.clone(), name, Ok(value))).collect()
        }
        Node::Item => {
            let names = ["threadIdx", "blockIdx", "blockDim", "gridDim", "$item", "$lane", "$wave"];
            Vec::from(
                names.map(|it| {
                    plain(it.into(), it.into(), parse(it).and_then(|it| look.evaluate(&it)))
                }),
            )
        }
        Node::Registers => {
            let wave = look.view()?.wave()?;
            let (generation, mut all) = (
                wave.architecture.generation,
                Vec::from_iter(wave.registers().filter(|&it| RegisterClass::General.has(it))),
            );
            all.sort_by_key(|it| {
                (
                    matches!(it, Register::Vector(..) | Register::Accumulator(_)),
                    matches!(it, Register::Scalar(_)),
                )
            });
            all.into_iter()
                .map(|it| {
                    plain(
                        it.name(generation),
                        format!("${}", it.name(generation)),
                        register_value(look, it),
                    )
                })
                .collect()
        }
        Node::Lanes(path) => {
            let expression = parse(path)?;
            Vec::from_iter(lanes.iter().map(|&(lane, item, is_active)| {
                look.lane = lane;
                let item =
                    item.map(|it| format!(", item {}", it.text(it.global()))).unwrap_or_default();
                Child {
                    name: format!(
                        "lane {lane}{item}{}",
                        if is_active { "" } else { ", not active" }
                    ),
                    path: path.clone(),
                    lane,
                    value: look.evaluate(&expression),
                }
            }))
        }
    };
    Ok(all.into_iter().skip(window.start as usize).take(window.most()).collect())
}

pub fn variable(
    look: &mut Look,
    handles: &mut Handles,
    focus: Focus,
    child: Child,
    format: Format,
) -> Json {
    look.lane = child.lane;
    let mut body = json!({"name": child.name, "evaluateName": child.path, "variablesReference": 0});
    match child.value {
        Ok(value) => {
            (body["value"], body["type"]) =
                (look.short_text(&value, format).into(), value.kind.name.clone().into());
            if let Some(inner) = opened(look, &value) {
                body[if matches!(inner.kind.shape, Shape::Array(..)) {
                    "indexedVariables"
                } else {
                    "namedVariables"
                }] = inner.child_count().min(i32::MAX as u64).into();
                body["variablesReference"] = handles
                    .add(Focus { lane: child.lane, ..focus }, Node::Value(child.path, inner))
                    .into();
            }
        }
        Err(error) => body["value"] = format!("<{error}>").into(),
    }
    body
}
