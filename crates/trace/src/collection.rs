//! What the recorder asks the agent to collect from AMD GPUs, and where that goes.
//!
//! Only the program learns which GPU it has, so the request has the passes for each target.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The request's file in the trace, while it is recorded.
pub const REQUEST: &str = "collect";
pub const COUNTERS_FOLDER: &str = "counters";
pub const THREAD_TRACES_FOLDER: &str = "thread-traces";
/// A counter's value in a table, where the simulator has none.
pub const NOT_SIMULATED: &str = "not simulated";

/// Each is done for the first so many launches of each kernel.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Task {
    /// `accumulate` is 0 for no, 1 for coarsely and 2 for finely.
    Count {
        name: String,
        block: String,
        event: u32,
        accumulate: u8,
        launches: u64,
    },
    Trace {
        bytes: u64,
        launches: u64,
    },
}

/// By target, the tasks of each pass, or why there can be none.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Collection(pub BTreeMap<String, Result<Vec<Vec<Task>>, String>>);

impl Collection {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).unwrap_or_default()
    }

    pub fn parse(bytes: &[u8]) -> Option<Collection> {
        postcard::from_bytes(bytes).ok()
    }

    pub fn passes(&self, target: &str) -> Result<&[Vec<Task>], String> {
        self.0
            .get(target)
            .ok_or(format!("{target} is not supported"))?
            .as_deref()
            .map_err(Clone::clone)
    }
}

/// The pass, from 1, and the trace's folder, from the value of [`crate::layout::COLLECT_VARIABLE`].
pub fn split_variable(value: &[u8]) -> Option<(u32, &[u8])> {
    let (pass, rest) = value.split_at(value.iter().position(|&it| it == b':')?);
    Some((str::from_utf8(pass).ok()?.parse().ok().filter(|&it| it > 0)?, &rest[1..]))
}
