//! AMD GPUs' targets, code objects and instructions, with no ROCm.

mod code_object;
mod constants;
mod containers;
mod decode;
mod immediates;
mod operand;
pub mod table;
mod target;
mod text;

pub use code_object::{CodeObject, Function, Kernel, ObjectError, Parameter, Resources};
pub use containers::{Found, find_code};
pub use decode::{Decoder, Instruction};
pub use operand::{Access, File, Half, Operand, Registers, Value};
pub use target::{Family, Target};
