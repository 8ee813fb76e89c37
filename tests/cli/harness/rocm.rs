//! Programs for AMD's real runtime, which the simulator runs.

use std::sync::LazyLock;

use super::{CLANG, Sandbox};

/// Those that Debian's HIP knows.
pub const HIP_TARGETS: [&str; 2] = ["gfx90a", "gfx1030"];

/// It takes a while, so all tests share it.
static BUILT: LazyLock<&str> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/rocm");
    let targets = HIP_TARGETS.map(|it| format!("--offload-arch={it}")).join(" ");
    Sandbox::new().ok(&format!(
        "mkdir -p '{folder}'; cd '{folder}'; cc -shared -fPIC $SRC/rocm/roctx.c -o libroctx64.so
         hipcc {targets} -O2 -g -pthread $SRC/rocm/work.hip -o work -L. -lroctx64 -Wl,-rpath,$PWD"
    ));
    folder
});

impl Sandbox {
    /// With `./work`.
    pub fn with_hip() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("cp '{}/work' .", *BUILT));
        sandbox
    }

    /// With `./hsa` and its `k.co`.
    pub fn with_hsa() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!(
            "cc -g -O2 $SRC/rocm/hsa.c -o hsa -lhsa-runtime64
             {CLANG} -mcpu=gfx90a -mcode-object-version=4 -g $SRC/rocm/kernel.cl -o k.co"
        ));
        sandbox
    }
}

pub fn in_hip(marker: &str) -> String {
    super::marked("rocm/work.hip", marker).replace("rocm/", "")
}
