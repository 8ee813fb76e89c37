//! What rocprofv3 writes: tables as CSV, and rocpd databases.

pub mod rocpd;
mod rows;
mod sheet;
pub mod tables;

use crate::model::names::Class;
use crate::model::{Model, Shape, Span};

const TOOL: &str = "rocprofv3";

/// A call or a range of the API that rocprofv3 calls `domain`.
fn region(
    model: &mut Model,
    domain: &[u8],
    name: &[u8],
    start: Option<i64>,
    end: Option<i64>,
) -> Span {
    let has = |word: &str| {
        domain.split(|&byte| byte == b'_').any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    };
    let class = match has("marker") {
        true if start == end => Class::Mark,
        true => Class::Roctx,
        false if has("hip") || has("hsa") => Class::Call,
        false => Class::Range,
    };
    Span::between(model.names.id(class, name), start, end)
}

/// AMD's grids count work-items.
fn shape(items: [u32; 3], block: [u32; 3], registers: u32, shared_bytes: u32) -> Shape {
    let blocks = |axis: usize| if block[axis] == 0 { 0 } else { items[axis].div_ceil(block[axis]) };
    Shape { grid: [0, 1, 2].map(blocks), block, registers, shared_bytes }
}
