//! One table of functions for each module, and the functions that the agent watches for itself.

pub mod annotations;
mod children;
pub mod compiler;
pub mod cuda;
pub mod functions;
pub mod graphics;
pub mod libraries;
mod lifecycle;
mod memory;
pub mod mpi;
pub mod opencl;
pub mod openmp;
mod posixio;
mod pthread;
pub mod python;
pub mod rocm;
pub mod starpu;
mod stdio;
