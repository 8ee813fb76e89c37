//! Tests that drive the built program as a user does. They are one binary, which links once.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod harness;

mod annotations;
mod answers;
mod aqlprofile;
mod attach;
mod calls;
mod children;
mod counters;
mod cuda;
mod damage;
mod dbgapi;
mod debug_frames;
mod debug_language;
mod debug_life;
mod debug_stops;
mod doctor;
mod events;
mod export;
mod eztrace;
mod formats;
mod functions;
mod graphics;
mod hosts;
mod import;
mod installation;
mod job_samples;
mod kernel_inputs;
mod kernels;
mod launchers;
mod libraries;
mod limits;
mod monitors;
mod mpi;
mod mpi_four;
mod opencl;
mod openmp;
mod otf2;
mod power;
mod presentmon;
mod refusals;
mod rocm;
mod sampled_names;
mod signals;
mod sim_checks;
mod sim_instructions;
mod sim_launches;
mod sim_programs;
mod sites;
mod stacks;
mod stalls;
mod survival;
mod timer;
mod view;
