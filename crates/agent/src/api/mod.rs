//! One table of functions for each module, and the functions that the agent watches for itself.

mod children;
pub mod cuda;
mod lifecycle;
mod memory;
pub mod mpi;
pub mod opencl;
mod posixio;
mod pthread;
mod stdio;
