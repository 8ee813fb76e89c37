//! The time that recording adds to a kernel's launch, with the default modules.

use super::calls::LOOP_NS;
use super::lab::Lab;
use super::table::Row;
use super::tool::Tool::{Bare, Ours};
use super::tool::Workload;

const LAUNCHES: u64 = 100_000;
const TARGET_NS: f64 = 1000.0;

pub fn added_time(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    // The libraries come before the source, so the linker must not drop them as unneeded.
    lab.compile("cc -Wl,--no-as-needed -lOpenCL", "opencl_launches")?;
    crate::output(crate::test::cuda_double("13").current_dir(lab.path("")))?;
    lab.compile(
        "cc @cuda.flags runtime/static.o -Wl,--no-as-needed -l:libcuda.so.1",
        "cuda_launches",
    )?;

    let compare = |launcher, command: &str, function| {
        let (command, calls) = (format!("./{command} {LAUNCHES}"), vec![(function, LAUNCHES)]);
        lab.compare(&[Ours], Workload { command, launcher, calls, ..Workload::default() })
    };
    let opencl = compare("", "opencl_launches plain", "clEnqueueNDRangeKernel")?;
    let timed = compare("", "opencl_launches timed", "clEnqueueNDRangeKernel")?;
    let cuda = compare("env LD_LIBRARY_PATH=cupti", "cuda_launches", "cudaLaunchKernel")?;

    let mut rows = Vec::new();
    for (what, runs) in [
        ("an OpenCL launch on PoCL", opencl),
        ("the same, in a program that profiles already", timed),
        ("a CUDA launch on the double", cuda),
    ] {
        let bare = runs.best(Bare, LOOP_NS)? / LAUNCHES as f64;
        let title = format!("Time added to {what} ({bare:.0} ns untraced)");
        rows.push(
            Row::alone(&title, "ns", runs.added(Ours, LOOP_NS)? / LAUNCHES as f64)
                .at_most(TARGET_NS),
        );
    }
    Ok(rows)
}
