//! What a recording takes in beyond its modules, and what it leaves out.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Focus {
    /// Patterns for the program's own functions.
    pub functions: Vec<String>,
    pub templates: Vec<Template>,
    /// Patterns for the names of calls. With none to include, all are.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Shorter calls are only counted.
    pub shortest_ns: u64,
    /// The time to record, from the recording's start.
    pub from_ns: Option<u64>,
    pub to_ns: Option<u64>,
    /// Whether processes start paused. By default, those do that call `eztrace_start`.
    pub starts_paused: Option<bool>,
    pub max_bytes: Option<u64>,
    /// Whether each draw and dispatch gets its own GPU time.
    pub times_draws: bool,
    pub capture_frame: Option<u64>,
    /// Patterns for the names of calls at which the program stops, or `error`.
    pub break_on: Vec<String>,
}

/// A function that a template file describes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub name: String,
    /// The first ones, as far as their places are known.
    pub parameters: Vec<Parameter>,
    pub before: Vec<Action>,
    pub after: Vec<Action>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub kind: Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    /// With its number of bits.
    Signed(u8),
    Unsigned(u8),
    Float,
    Double,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Begin(String),
    End,
    Mark(String),
    Set(String, Value),
    Add(String, Value),
    Subtract(String, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Number(f64),
    /// By its place among the template's.
    Parameter(usize),
}

impl Focus {
    pub fn is_default(&self) -> bool {
        *self == Focus::default()
    }

    pub fn has_window(&self) -> bool {
        self.from_ns.is_some() || self.to_ns.is_some()
    }

    pub fn filters_names(&self) -> bool {
        !self.include.is_empty() || !self.exclude.is_empty()
    }

    /// For the agent, with the Unix time from which the window counts.
    pub fn encode(&self, started_unix_ns: u64) -> Vec<u8> {
        postcard::to_allocvec(&(started_unix_ns, self)).unwrap_or_default()
    }

    pub fn decode(bytes: &[u8]) -> Option<(u64, Focus)> {
        postcard::from_bytes(bytes).ok()
    }
}
