//! Writes a trace in the layout of PyTorch's profiler, for the benchmark: `pytorch FILE BYTES`.
//!
//! As in real ones, all operators come first, and then each call with its arrows and kernel. It
//! prints the count of kernels.

use std::error::Error;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use fastrand::Rng;

/// What one launch adds to the file, with the events around it.
const LAUNCH_BYTES: u64 = 3100;
const LAUNCH_NS: u64 = 200_000;
const FIRST_NS: u64 = 4_458_676_416_788_066;
const LAUNCHES_PER_STEP: u64 = 900;
const THREAD: &str = r#""pid": 2910249, "tid": 2910249"#;
const OPERATORS: [&str; 8] =
    ["linear", "conv2d", "batch_norm", "relu_", "add_", "native_layer_norm", "mul", "_softmax"];

struct Micro(u64);

impl fmt::Display for Micro {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

fn complete(
    out: &mut impl Write,
    [category, name, place]: [&str; 3],
    [start, ns]: [u64; 2],
    arguments: fmt::Arguments,
) -> io::Result<()> {
    let (start, ns) = (Micro(start), Micro(ns));
    write!(
        out,
        "\n  {{\n    \"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", {place},\n    \
         \"ts\": {start}, \"dur\": {ns},\n    \"args\": {{\n      {arguments}\n    }}\n  }},"
    )
}

fn arrow(out: &mut impl Write, phase: char, id: u64, place: &str, time: u64) -> io::Result<()> {
    let (time, binding) = (Micro(time), if phase == 'f' { r#", "bp": "e""# } else { "" });
    write!(
        out,
        "\n  {{\n    \"ph\": \"{phase}\", \"id\": {id}, {place}, \"ts\": {time},\n    \
         \"cat\": \"ac2g\", \"name\": \"ac2g\"{binding}\n  }},"
    )
}

fn operators(out: &mut impl Write, rng: &mut Rng, launch: u64) -> io::Result<()> {
    let start = FIRST_NS + launch * LAUNCH_NS;
    if launch.is_multiple_of(LAUNCHES_PER_STEP) {
        let name = format!("ProfilerStep#{}", launch / LAUNCHES_PER_STEP);
        let times = [start, LAUNCHES_PER_STEP * LAUNCH_NS - 1];
        complete(out, ["user_annotation", &name, THREAD], times, format_args!("\"Ev Idx\": 0"))?;
    }
    let outer = format!("aten::{}", OPERATORS[launch as usize % OPERATORS.len()]);
    let all = [
        (outer.as_str(), 1, 180),
        ("aten::empty", 5, 10),
        ("aten::view", 20, 8),
        ("aten::as_strided", 23, 2),
        ("aten::addmm", 40, 120),
    ];
    for (id, (name, offset, micros)) in (5 * launch..).zip(all) {
        let times = [start + offset * 1000 + rng.u64(..900), micros * 1000 + rng.u64(..900)];
        let arguments =
            format_args!(r#""External id": {id},"Record function id": {id}, "Ev Idx": {id}"#);
        complete(out, ["cpu_op", name, THREAD], times, arguments)?;
    }
    Ok(())
}

fn calls(out: &mut impl Write, rng: &mut Rng, launch: u64) -> io::Result<()> {
    let (start, id) = (FIRST_NS + launch * LAUNCH_NS + 50_000 + rng.u64(..5000), 3 * launch + 3);
    for (at, name) in (0..).zip(["cudaStreamIsCapturing", "cudaEventRecord", "cudaLaunchKernel"]) {
        let (time, id) = (start + at * 20_000, id + at - 2);
        let arguments =
            format_args!("\"External id\": {id},\n      \"cbid\": 211, \"correlation\": {id}");
        complete(out, ["cuda_runtime", name, THREAD], [time, rng.u64(1000..15_000)], arguments)?;
        arrow(out, if at == 2 { 's' } else { 'f' }, id, THREAD, time)?;
    }
    let (kind, queue) = (launch % 97, r#""pid": 0, "tid": 7"#);
    let name = format!(
        "void at::native::vectorized_elementwise_kernel<{kind}, at::native::Functor<float>, \
         at::detail::Array<char*, 3> >(int, at::native::Functor<float>, at::detail::Array<char*, 3>)"
    );
    let (blocks, times) = (64 * (kind + 1), [start + 60_000, rng.u64(2000..150_000)]);
    let arguments = format_args!(
        r#""External id": {id},
      "queued": 0, "device": 0, "context": 1,
      "stream": 7, "correlation": {id},
      "registers per thread": 40,
      "shared memory": 400,
      "blocks per SM": 4.740741,
      "warps per SM": 75.851852,
      "grid": [{blocks}, 1, 1],
      "block": [128, 1, 1],
      "est. achieved occupancy %": 75"#
    );
    complete(out, ["kernel", &name, queue], times, arguments)?;
    arrow(out, 'f', id, queue, times[0])
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, bytes] = &arguments[..] else { return Err("give a file and its size".into()) };
    let launches = bytes.parse::<u64>()? / LAUNCH_BYTES;
    let (mut out, mut rng) = (BufWriter::new(File::create(path)?), Rng::with_seed(1));
    write!(out, "{{\n  \"schemaVersion\": 1,\n  \"traceEvents\": [")?;
    (0..launches).try_for_each(|launch| operators(&mut out, &mut rng, launch))?;
    (0..launches).try_for_each(|launch| calls(&mut out, &mut rng, launch))?;
    let last = r#"{"name": "process_name", "ph": "M", "pid": 2910249, "args": {"name": "python"}}"#;
    writeln!(out, "\n  {last}\n  ],\n  \"baseTimeNanoseconds\": 1711964646000000000\n}}")?;
    out.flush()?;
    println!("{launches}");
    Ok(())
}
