//! Vector instructions. Most do the same in every lane: those are a [`Meaning`], to which the encoding
//! adds where the sources come from and how they and the result are modified.

mod convert;
mod divide;
mod dpp;
mod float;
mod forms;
mod integer;
mod lanewise;
mod matrix;
mod meaning;
mod narrow;
mod rounding;
mod shuffle;
mod source;

pub use self::float::{maximum, minimum};
pub use self::lanewise::Workspace;
use self::meaning::Meaning;
pub use self::narrow::brain;
pub use self::shuffle::build as across_lanes;
use super::{Action, Decoded};

/// What a name without its `v_` means. `it` has the modifiers that choose among variants.
fn meaning(name: &str, it: &Decoded) -> Option<Meaning> {
    convert::meaning(name)
        .or_else(|| float::meaning(name, it))
        .or_else(|| integer::meaning(name, it))
}

pub fn build(it: &Decoded) -> Option<Action> {
    across_lanes(it).or_else(|| matrix::build(it)).or_else(|| forms::build(it))
}
