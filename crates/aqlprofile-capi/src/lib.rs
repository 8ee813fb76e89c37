//! The C interface of `libhsa-amd-aqlprofile64.so.1`, which `include/aqlprofile.h` describes.
//!
//! Every exported function is unsafe in the same way: its pointers must be null or valid as that
//! header says, and its callbacks must do what they are for.

mod agents;
mod counters;
mod first;
mod handles;
mod hsa;
mod memory;
mod pump;
mod status;
mod streaming;
mod trace;
