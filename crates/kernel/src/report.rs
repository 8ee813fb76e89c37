//! The results, as `--json` writes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

pub use crate::classes::Class;

#[derive(Serialize)]
pub struct Report {
    pub file: String,
    pub kernels: Vec<Summary>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.file.rsplit('/').next().unwrap_or_default(), self.line)
    }
}

/// An instruction, and its line if that is known.
#[derive(Clone, Debug, Serialize)]
pub struct Position {
    pub address: u64,
    #[serde(flatten)]
    pub place: Option<Place>,
}

impl std::fmt::Display for Position {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.place {
            Some(place) => place.fmt(out),
            None => write!(out, "{:#x}", self.address),
        }
    }
}

pub type Mix = BTreeMap<Class, u32>;

#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub symbol: String,
    pub target: String,
    pub wave_size: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub code_bytes: u64,
    /// Absent, as is all that follows, for an unknown target.
    #[serde(flatten)]
    pub occupancy: Option<Occupancy>,
    pub instruction_count: u32,
    pub unknown_instructions: u32,
    pub mix: Mix,
    pub peak: Option<Peak>,
    pub loops: Vec<Loop>,
    pub advice: Vec<Advice>,
    #[serde(flatten)]
    pub details: Option<Details>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Vgprs,
    Sgprs,
    Lds,
    GroupSize,
}

impl Resource {
    pub fn title(self) -> &'static str {
        match self {
            Resource::Vgprs => "VGPRs",
            Resource::Sgprs => "SGPRs",
            Resource::Lds => "LDS",
            Resource::GroupSize => "group size",
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Occupancy {
    pub waves_per_simd: u32,
    pub max_waves_per_simd: u32,
    /// The size of work-group that it holds for.
    pub group_size: u32,
    /// Empty at the hardware's most.
    pub limited_by: Vec<Resource>,
    pub next_step: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Peak {
    pub live_vgprs: u32,
    #[serde(flatten)]
    pub position: Position,
}

#[derive(Serialize)]
pub struct Loop {
    /// Of its first instruction, and the line of its branch back.
    #[serde(flatten)]
    pub position: Position,
    /// 1 for an outermost one. Those inside it follow it.
    pub depth: u32,
    /// With the loops inside it, as are `mix` and `live_vgprs`.
    pub instructions: u32,
    pub mix: Mix,
    pub live_vgprs: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    SpillInLoop,
    ScratchInLoop,
    DoublePrecision,
    NarrowLoads,
    GroupSize,
    DynamicStack,
}

#[derive(Serialize)]
pub struct Advice {
    pub kind: Topic,
    pub sentence: String,
    #[serde(flatten)]
    pub position: Position,
}

#[derive(Serialize)]
pub struct Details {
    pub instructions: Vec<Line>,
    pub blocks: Vec<Block>,
    pub curves: Vec<Curve>,
}

#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub position: Position,
    pub text: String,
    pub class: Class,
    pub live_vgprs: u16,
    pub live_sgprs: u16,
}

#[derive(Serialize)]
pub struct Block {
    /// Indices into the instructions, the second just past its last.
    pub first: u32,
    pub end: u32,
    /// Indices into the blocks.
    pub successors: Vec<u32>,
    pub loop_depth: u32,
    /// The function that starts here.
    pub function: Option<String>,
}

/// The waves as one resource varies and the others stay.
#[derive(Serialize)]
pub struct Curve {
    pub resource: Resource,
    pub value: u32,
    /// Each is the highest value of a stretch, and its waves.
    pub steps: Vec<(u32, u32)>,
}
