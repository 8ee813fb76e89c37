//! Builds kernels of tests/programs for the simulator, and launches them.

use std::fs;

use super::{Ran, Sandbox};

pub const CLANG: &str = "clang-22 --target=amdgcn-amd-amdhsa -nogpulib";
pub const TARGETS: [&str; 4] = ["gfx90a", "gfx942", "gfx1030", "gfx1100"];
pub const OPENCL: &str = "-include $SRC/../../crates/kernel/include/opencl.h";

impl Sandbox {
    /// As `k.co`. `build` is a target and more flags.
    pub fn build_kernels(&self, source: &str, build: &str) {
        self.ok(&format!(
            "{CLANG} {OPENCL} -w -g -cl-std=CL2.0 -mcpu={build} $SRC/{source} -o k.co"
        ));
    }

    /// In groups of 128, with a buffer `out` that these keys describe, and a number `n`.
    pub fn launch(&self, kernel: &str, (items, n): (u32, u32), out: &str, flags: &str) -> Ran {
        let file = format!(
            "kernel = '{kernel}'\ngrid = {items}\ngroup = 128\n[[arg]]\nname = 'out'\ntype = 'int'\n{out}\n\
             [[arg]]\nname = 'n'\ntype = 'int'\nvalue = {n}\n"
        );
        fs::write(self.path("launch.toml"), file).unwrap();
        self.run(&format!("hetscope sim k.co --launch launch.toml -o results {flags}"))
    }

    pub fn words(&self, file: &str) -> Vec<i32> {
        let bytes = fs::read(self.path(file)).unwrap();
        bytes.as_chunks().0.iter().map(|word| i32::from_le_bytes(*word)).collect()
    }
}
