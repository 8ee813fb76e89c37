//! AMD GPUs' targets, code objects and instructions, with no ROCm.

mod constants;
mod decode;
mod immediates;
mod operand;
pub mod table;
mod target;
mod text;

pub use decode::{Decoder, Instruction};
pub use operand::{Access, File, Half, Operand, Registers, Value};
pub use target::{Family, Target};
