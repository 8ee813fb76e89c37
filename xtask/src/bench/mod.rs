//! `cargo xtask bench`: hetscope's costs beside its peers', which `docs/performance.md` explains.

mod analysis;
mod calls;
mod debugger;
mod frames;
mod import;
mod kernel;
mod lab;
mod lammps;
mod launch;
mod process;
mod reading;
mod sampling;
mod simulator;
mod startup;
mod table;
mod tables;
mod threads;
mod tool;
mod viewer;

use std::path::PathBuf;

use anyhow::Context;

use self::lab::Lab;
use self::table::Row;

type Measure = fn(&Lab) -> anyhow::Result<Vec<Row>>;

const MEASURES: &[(&str, Measure)] = &[
    ("mutex", calls::mutex),
    ("malloc", calls::malloc),
    ("function", calls::function),
    ("mpi", calls::round_trip),
    ("launch", launch::added_time),
    ("frames", frames::rate),
    ("threads", threads::scaling),
    ("startup", startup::delay),
    ("sampling", sampling::overhead),
    ("report", reading::report),
    ("analysis", analysis::ranks),
    ("viewer", viewer::timeline),
    ("query", tables::query),
    ("import", import::pytorch),
    ("kernel", kernel::disassembly),
    ("sim", simulator::product),
    ("hip", simulator::programs),
    ("debug", debugger::answers),
    ("lammps", lammps::melt),
];

const PACKAGES: &[&str] = &[
    "eztrace",
    "uftrace",
    "linux-perf",
    "openmpi-bin",
    "libopenmpi-dev",
    "lammps",
    "lammps-examples",
    "python3",
    "ocl-icd-opencl-dev",
    "pocl-opencl-icd",
    "python3-pip",
    "clang-22",
    "lld-22",
    "llvm-22",
    "oclgrind",
    "xvfb",
    "xauth",
    "mesa-vulkan-drivers",
    "libgl1-mesa-dri",
    "vulkan-tools",
    "glmark2-x11",
    "libegl-dev",
    "libgles-dev",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// What to measure [default: all]
    #[arg(value_name = "NAME", value_parser = Vec::from_iter(MEASURES.iter().map(|m| m.0)))]
    names: Vec<String>,
    /// Measure this hetscope instead of building one; a relative path is from the checkout's root
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// Each figure is the best of this many runs
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let program = arguments.program.clone().map_or_else(crate::dist::build, Ok)?;
    let program =
        program.canonicalize().with_context(|| format!("cannot find {}", program.display()))?;
    crate::packages::install(PACKAGES)?;

    let lab = Lab::new(program, arguments.rounds)?;
    let mut rows = Vec::new();
    for (name, measure) in MEASURES {
        if arguments.names.is_empty() || arguments.names.iter().any(|chosen| chosen == name) {
            eprintln!("measuring {name}");
            rows.extend(measure(&lab).with_context(|| format!("cannot measure {name}"))?);
        }
    }
    print!("{}\n\n{}", lab.conditions()?, table::markdown(&rows));
    Ok(())
}
