//! Counters and thread traces, in files as rocprofv3 writes them.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;

use hetscope_trace::collection::{COUNTERS_FOLDER, NOT_SIMULATED, REQUEST, THREAD_TRACES_FOLDER};

use super::code::Object;
use super::runtime::Gpu;
use crate::device::{check_size, keep, own_name, pass_and_folder, write};
use crate::system;

/// The pass, from 1, and what the recorder asks for in all of them.
pub fn request() -> Option<(u32, Vec<u8>)> {
    let (pass, folder) = pass_and_folder();
    Some((pass?, fs::read(folder.join(REQUEST)).unwrap_or_default()))
}

pub fn keep_for_trace(gpu: &Gpu, object: &Object) {
    keep(
        THREAD_TRACES_FOLDER,
        &format!("{}_{}_code_object_id_{}.out", own_name(), gpu.target, object.id),
        &[object.file],
    );
}

pub fn write_trace(gpu: &Gpu, engine: u32, dispatch: u64, header: Option<u64>, data: Range<u64>) {
    let name = format!("{}_{}_shader_engine_{engine}_{dispatch}.att", own_name(), gpu.number);
    let header = header.as_slice();
    keep(
        THREAD_TRACES_FOLDER,
        &name,
        &[
            [header.as_ptr() as u64, size_of_val(header) as u64],
            [data.start, data.end - data.start],
        ],
    );
}

/// A spreadsheet would take some for formulas.
fn cell(text: &str) -> String {
    format!(
        "\"{}{}\"",
        if text.starts_with(['=', '+', '-', '@']) { "'" } else { "" },
        text.replace('"', "\"\"")
    )
}

fn append(pass: u32, name: &str, titles: &str, rows: &str) {
    write(
        &format!("{COUNTERS_FOLDER}/pass_{pass}"),
        &format!("{}_{name}.csv", own_name()),
        |path| {
            let mut file = File::options().create(true).append(true).open(path)?;
            let (had, text) = (file.metadata()?.len(), [titles, rows].concat());
            check_size(had + text.len() as u64)?;
            file.write_all(if had == 0 { text.as_bytes() } else { rows.as_bytes() })
        },
    );
}

pub fn describe(pass: u32, Gpu { number, target, name, topology, .. }: &Gpu) {
    let titles = "Logical_Node_Id,Agent_Type,Name,Product_Name,Cu_Count,Num_Shader_Banks,Simd_Arrays_Per_Engine,Num_Xcc\n";
    append(
        pass,
        "agent_info",
        titles,
        &format!(
            "{number},GPU,{target},{},{},{},{},{}\n",
            cell(name),
            topology.units,
            topology.engines,
            topology.arrays,
            topology.dies
        ),
    );
}

pub fn write_counters<'a>(
    pass: u32,
    gpu: &Gpu,
    dispatch: u64,
    kernel: &str,
    [start, end]: [u64; 2],
    values: impl Iterator<Item = (&'a str, Option<u64>)>,
) {
    let titles = "Dispatch_Id,Agent_Id,Process_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n";
    // No rate is to be made of a simulator's times.
    let times = if gpu.is_simulated { ",".into() } else { format!("{start},{end}") };
    let (launch, mut rows) = (
        format!("{dispatch},{},{},{}", gpu.number, system::process_id(), cell(kernel)),
        String::new(),
    );
    for (name, value) in values {
        _ = writeln!(
            rows,
            "{launch},{},{},{times}",
            cell(name),
            value.map_or(NOT_SIMULATED.into(), |it| it.to_string())
        );
    }
    append(pass, "counter_collection", titles, &rows);
}
