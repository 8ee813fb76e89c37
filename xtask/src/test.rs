//! Checks the whole workspace, on a machine that has only Rust.

use anyhow::{Context, ensure};

const PACKAGES: &[&str] = &[
    "gcc",
    "g++",
    "gfortran",
    "binutils",
    "util-linux",
    "mount",
    "passwd",
    "iproute2",
    "hostname",
    "openmpi-bin",
    "libopenmpi-dev",
    "mpich",
    "libmpich-dev",
    "lammps",
    "lammps-examples",
    "ocl-icd-opencl-dev",
    "opencl-clhpp-headers",
    "pocl-opencl-icd",
    "clpeak",
    "python3-pip",
    "python3-mpi4py",
    "hpcc",
    "clang-14",
    "hipcc",
    "libamdhip64-dev",
    "rocminfo",
    "clang-22",
    "clang-tools-22",
    "lld-22",
    "llvm-22",
    "glslang-tools",
    "libvulkan1",
    "mesa-vulkan-drivers",
    "libgl1-mesa-dri",
    "libvulkan-dev",
    "vulkan-tools",
    "vulkan-validationlayers",
    "libgl-dev",
    "libegl-dev",
    "libgles-dev",
    "libx11-dev",
    "libvkd3d-dev",
    "vkd3d-demos",
    "glmark2-x11",
    "glmark2-es2-x11",
    "xvfb",
    "xauth",
    "libomp-14-dev",
    "libblas-dev",
    "libnetcdf-dev",
    "libpnetcdf-dev",
    "libstarpu-dev",
    "pkg-config",
    "otf2-tools",
    "pajeng",
    "eztrace",
    "gdb",
    "linux-perf",
    "golang-1.19-go",
    "default-jre-headless",
    "procps",
];

const STEPS: [&[&str]; 3] = [
    &["fmt", "--all", "--check"],
    &["clippy", "--workspace", "--all-targets", "--locked", "--", "--deny", "warnings"],
    &["test", "--workspace", "--locked", "--no-fail-fast"],
];

pub fn run() -> anyhow::Result<()> {
    crate::packages::install(PACKAGES)?;
    crate::output(&mut cuda_double("headers"))?;
    crate::python::check()?;
    crate::web::install()?;
    crate::web::check()?;
    // A minimal toolchain lacks the linters.
    if ["fmt", "clippy"].iter().any(|tool| crate::output(&mut crate::cargo(&[tool, "-V"])).is_err())
    {
        let mut rustup = std::process::Command::new("rustup");
        crate::output(rustup.args(["component", "add", "rustfmt", "clippy"]))?;
    }
    for step in STEPS {
        let status = crate::cargo(step).status().context("cannot start Cargo")?;
        ensure!(status.success(), "`cargo {}` failed", step.join(" "));
    }
    crate::web::test()
}

pub fn scratch() -> std::path::PathBuf {
    crate::root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("tmp")
}

/// Runs the script that builds the doubles of CUDA, with its headers where the tests keep them.
pub fn cuda_double(task: &str) -> std::process::Command {
    let mut script =
        std::process::Command::new(crate::root().join("tests/programs/cuda_double/double.sh"));
    script.arg(task).arg(scratch().join("cuda"));
    script
}
